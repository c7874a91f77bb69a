"""The outside methods of one audit: functions that are asked now, and a file that was written before."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tokenproof._base.errors import InputError, first_line, listing, warn
from tokenproof._base.progress import stage
from tokenproof._data.examples import Example
from tokenproof._data.labels import class_index
from tokenproof._explainers.files import ExplanationFile, StoredExplanation
from tokenproof._explainers.spans import ScoredSpan, checked, on_words, require_name
from tokenproof._explainers.targets import Target
from tokenproof._models.head import Head
from tokenproof._probing.texts import PerWord, Text

Explainer = Callable[[list[Any], list[str]], Any]
"""From texts and the names of their classes to a list of (start, end, score) for each text."""

_TEXTS_PER_CALL = 16


@dataclass(frozen=True)
class Outside:
    explainers: Mapping[str, Explainer] = field(default_factory=dict)
    file: ExplanationFile | None = None

    @classmethod
    def of(cls, explainers: Any, explanations: Any) -> "Outside":
        explainers = {} if explainers is None else explainers
        if not (isinstance(explainers, Mapping) and all(map(callable, explainers.values()))):
            raise InputError("explainers must map each name to a function of (texts, targets).")
        for name in explainers:
            require_name(name)
        outside = cls(explainers, None if explanations is None else ExplanationFile.read(explanations))
        if twice := [name for name in explainers if outside.names.count(name) > 1]:
            raise InputError(f"{listing(twice)} names an explainer and a method of the file. Rename one.")
        return outside

    @property
    def names(self) -> list[str]:
        return [*self.explainers, *(self.file.lines if self.file else ())]

    def among(self, examples: Sequence[Example]) -> Sequence[Example]:
        """All methods are graded on the same texts, so a file narrows the audit to those that it explains."""
        if self.file is None:
            return examples
        explained = list(filter(self.file.explains, examples))
        if not explained:
            raise InputError(
                f"No row of the data is explained by every method of {self.file.source}. Its `text` must be "
                "the row's, character for character."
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
                _line_for(lines[text.example.segments], head, classes[i])
                for lines in self.file.lines.values()
            )
        ]
        if not kept:
            raise InputError(
                f"No `target` in {self.file.source} is the model's answer to its text. The model's classes "
                f"are {listing(head.labels)}: explain the predicted one, or pass --classes."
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
        targets: list[str] = [Target.of(head, *row) for row in zip(classes, logits, strict=True)]
        spans = {name: _asked(name, explainer, texts, targets) for name, explainer in self.explainers.items()}
        for name, lines in self.file.lines.items() if self.file else ():
            found = (
                _line_for(lines[t.example.segments], head, explained)
                for t, explained in zip(texts, classes, strict=True)
            )
            spans[name] = [line.spans if line else [] for line in found]
        return {name: list(map(on_words, by_text, texts)) for name, by_text in spans.items()}


def _line_for(
    lines: Sequence[StoredExplanation], head: Head, classes: np.ndarray
) -> StoredExplanation | None:
    """A target is matched as a label is: by its name, or else by its index."""
    answer = head.describe_classes(classes)

    def is_the_answer(line: StoredExplanation) -> bool:
        index = class_index(line.target, head.labels)
        return (str(line.target) if index is None else head.labels[index]).casefold() == answer.casefold()

    return next(filter(is_the_answer, lines), None)


def _asked(
    name: str, explainer: Explainer, texts: Sequence[Text], targets: list[str]
) -> list[list[ScoredSpan]]:
    spans = []
    with stage(f"Explaining with {name}") as advance:
        for start in range(0, len(texts), _TEXTS_PER_CALL):
            examples = [text.example for text in texts[start : start + _TEXTS_PER_CALL]]
            try:
                answer = explainer(
                    [row.as_given for row in examples], targets[start : start + _TEXTS_PER_CALL]
                )
            except Exception as error:  # the user's code may raise anything
                raise InputError(
                    f"The explainer {name!r} raised {type(error).__name__}: {first_line(error)}."
                ) from error
            is_list = isinstance(answer, list | tuple) or hasattr(answer, "__array__")
            if not (
                is_list and len(answer) == len(examples) and all(hasattr(row, "__iter__") for row in answer)
            ):
                raise InputError(
                    f"The explainer {name!r} must return a list of (start, end, score) for each of the "
                    f"{len(examples)} texts. tokenproof.from_shap, from_lime and from_captum make one."
                )
            for example, row in zip(examples, answer, strict=True):
                spans.append(checked(row, example, f"The explanation of row {example.row + 1} by {name!r}"))
            advance(len(examples) / len(texts))
    return spans
