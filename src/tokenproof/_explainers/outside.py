"""The outside methods of one audit: functions that are asked now, and what was written before."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from tokenproof._base.errors import InputError, first_line, flag, listing, warn
from tokenproof._base.progress import Advance, in_batches, stage
from tokenproof._data.examples import Example
from tokenproof._data.labels import class_index
from tokenproof._explainers.spans import ExplanationFile, StoredExplanation, checked, on_words, require_name
from tokenproof._explainers.stated import LOGGED
from tokenproof._explainers.targets import Target
from tokenproof._models.head import Head
from tokenproof._probing.texts import PerWord, Text

Explainer = Callable[[list[Any], list[str]], Any]
"""From texts and the names of their classes to a list of (start, end, score) for each text."""

_TEXTS_PER_CALL = 16
_LOGGED_PER_BLANK = 8


@dataclass(frozen=True)
class Outside:
    explainers: Mapping[str, Explainer] = field(default_factory=dict)
    file: ExplanationFile | None = None
    has_reasons: bool = False
    """Whether the rows bring reasons that were logged."""

    @classmethod
    def of(cls, explainers: Mapping[str, Explainer], explanations: Any, has_reasons: bool) -> "Outside":
        for name in explainers:
            require_name(name)
        file = None if explanations is None else ExplanationFile.read(explanations)
        outside = cls(explainers, file, has_reasons)
        if has_reasons and outside.names.count(LOGGED) > 1:
            raise InputError(f"{LOGGED!r} names the method of {flag.reasons_column}. Rename your own.")
        if twice := [name for name in explainers if outside.names.count(name) > 1]:
            raise InputError(f"{listing(twice)} names an explainer and a method of the file. Rename one.")
        return outside

    @property
    def names(self) -> list[str]:
        return [*self.explainers, *(self.file.lines if self.file else ()), *[LOGGED] * self.has_reasons]

    def among(self, examples: Sequence[Example]) -> Sequence[Example]:
        """All methods are graded on the same texts, so a file narrows the audit to those that it explains."""
        if self.has_reasons:
            examples = list(_mostly_with_reasons(examples))
        if self.file is None:
            return examples
        explained = list(filter(self.file.explains, examples))
        if not explained:
            raise InputError(
                f"No row of the data is explained by every method of {self.file.source}. Its `text` must be "
                "the row's, character for character, and an entity's line needs its `span`."
            )
        if len(explained) < len(examples):
            warn(
                f"Only the {len(explained):,} of {len(examples):,} rows that {self.file.source} explains "
                "are audited."
            )
        return explained

    def for_the_answer(self, texts: Sequence[Text], head: Head, classes: np.ndarray) -> list[int]:
        """The texts that the file explains for the class that the model gives them."""
        if self.file is None:
            return list(range(len(texts)))
        kept = [
            i
            for i, text in enumerate(texts)
            if all(
                _line_for(lines[text.example.content], head, classes[i]) for lines in self.file.lines.values()
            )
        ]
        if not kept:
            raise InputError(
                f"No `target` in {self.file.source} is the model's answer to its text. The model's classes "
                f"are {listing(head.labels)}: explain the predicted one, or pass {flag.classes}."
            )
        if len(kept) < len(texts):
            warn(
                f"{len(texts) - len(kept):,} texts are left out, since {self.file.source} explains another "
                "class than the model's answer."
            )
        return kept

    def word_scores(self, texts: Sequence[Text], head: Head, logits: np.ndarray) -> dict[str, PerWord]:
        """For the answers in these logits. NaN for the words that a method leaves unscored."""
        classes = head.answer_classes(logits)
        scores = {}
        for name, explainer in self.explainers.items():
            with stage(f"Explaining with {name}") as advance:
                targets = list(map(partial(Target.of, head), texts, classes, logits))
                scores[name] = scores_from(name, explainer, texts, targets, advance)
        for name, lines in self.file.lines.items() if self.file else ():
            found = (_line_for(lines[text.example.content], head, classes[i]) for i, text in enumerate(texts))
            scores[name] = list(map(on_words, (line.spans if line else [] for line in found), texts))
        return scores


def _mostly_with_reasons(examples: Sequence[Example]) -> Iterator[Example]:
    """A few rows without any stay, ungraded. A log may explain one answer, and an audit needs two."""
    if all(row.reasons is None for row in examples):
        raise InputError(
            f"None of the audited rows has reasons. Check {flag.reasons_column} and {flag.limit}."
        )
    room = 0
    for row in examples:
        if row.reasons is not None or room >= _LOGGED_PER_BLANK:
            room += 1 if row.reasons is not None else -_LOGGED_PER_BLANK
            yield row


def _line_for(
    lines: Sequence[StoredExplanation], head: Head, classes: np.ndarray
) -> StoredExplanation | None:
    """A target is matched as a label is: by its name, or else by its index."""
    answer = head.describe_classes(classes)

    def is_the_answer(line: StoredExplanation) -> bool:
        index = class_index(line.target, head.labels)
        return (str(line.target) if index is None else head.labels[index]).casefold() == answer.casefold()

    return next(filter(is_the_answer, lines), None)


def scores_from(
    name: str, explainer: Explainer, texts: Sequence[Text], targets: Sequence[Target], advance: Advance
) -> PerWord:
    """NaN for the words that it leaves unscored."""
    scores = []
    for batch in in_batches(range(len(texts)), _TEXTS_PER_CALL, advance):
        try:
            answer = explainer([texts[i].example.as_given for i in batch], [targets[i] for i in batch])
        except (Exception, SystemExit) as error:  # the user's code may raise anything
            raise InputError(
                f"The explainer {name!r} raised {type(error).__name__}: {first_line(error)}."
            ) from error
        is_list = isinstance(answer, list | tuple) or hasattr(answer, "__array__")
        if not (is_list and len(answer) == len(batch) and all(hasattr(row, "__iter__") for row in answer)):
            raise InputError(
                f"The explainer {name!r} must return a list of (start, end, score) for each of the "
                f"{len(batch)} texts. tokenproof.from_shap, from_lime and from_captum make one."
            )
        for text, spans in zip((texts[i] for i in batch), answer, strict=True):
            where = f"The explanation of row {text.example.row + 1} by {name!r}"
            scores.append(on_words(checked(spans, text.example, where), text))
    return scores
