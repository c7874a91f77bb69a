"""Texts as words, with a model's answers, and what those answers become when words are taken away."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from torch import Tensor

from tokenproof._attribution.occlusion import masked
from tokenproof._attribution.request import Options
from tokenproof._attribution.scoring import engine_row, score_rows
from tokenproof._attribution.units import TextUnit, units_of
from tokenproof._data.words import folded, occurrences
from tokenproof._models.batching import Row, predict
from tokenproof._models.classifier import Classifier, Encoded
from tokenproof._progress import stage

Removal = Literal["masking", "deletion"]
REMOVALS: tuple[Removal, ...] = ("masking", "deletion")

Cut = tuple[int, Sequence[int]]
"""A text's index, and the indices of the words to take out of it."""

PerWord = list[np.ndarray]
"""For each text, an array with one entry per word."""


@dataclass(frozen=True)
class Text:
    encoded: Encoded
    units: list[TextUnit]
    words: list[str]
    """In one spelling for every case."""

    @classmethod
    def of(cls, encoded: Encoded) -> "Text":
        units, segments = units_of(encoded, "word"), encoded.example.segments
        return cls(encoded, units, [folded(segments[u.segment][u.start : u.end]) for u in units])

    @property
    def tokens(self) -> int:
        return len(self.encoded.ids)

    def find(self, phrases: Iterable[str]) -> list[int]:
        """The words that make up the phrases, wherever they stand."""
        spans = [occurrences(text, phrases) for text in self.encoded.example.segments]
        return [
            i
            for i, unit in enumerate(self.units)
            if any(unit.start < end and start < unit.end for start, end in spans[unit.segment])
        ]

    def without(
        self, words: Iterable[int], options: Options, removal: Removal, row: Row | None = None
    ) -> Row:
        """The model's inputs, or any `row` of lists with an entry per token, less these words."""
        gone = {token for word in words for token in self.units[word].tokens}
        options = replace(options, mask_id=None) if removal == "deletion" else options
        return masked(row or self.encoded.inputs, [token in gone for token in range(self.tokens)], options)

    def by_word(self, token_scores: np.ndarray) -> np.ndarray:
        return np.array([token_scores[unit.tokens].sum() for unit in self.units], dtype=float)


@dataclass(frozen=True)
class Answers:
    classifier: Classifier
    options: Options
    texts: list[Text]
    logits: Tensor

    @classmethod
    def of(cls, classifier: Classifier, options: Options, texts: list[Text], title: str) -> "Answers":
        with stage(title) as advance:
            logits = predict(
                classifier.network, [t.encoded.inputs for t in texts], options.most_rows, advance
            )
        return cls(classifier, options, texts, logits)

    def subset(self, indices: Sequence[int]) -> "Answers":
        return replace(self, texts=[self.texts[i] for i in indices], logits=self.logits[list(indices)])

    @property
    def classes(self) -> Tensor:
        """What is explained is the model's own answer, so no label is needed."""
        head = self.classifier.network.head
        if head.is_yes_no:
            return head.gold_classes(head.decide(self.logits))
        return head.one_hot(self.logits.argmax(-1))

    def prediction(self, index: int) -> str:
        head = self.classifier.network.head
        return head.describe_label(head.decide(self.logits[index]))

    def logits_without(self, cuts: Sequence[Cut], removal: Removal, title: str) -> Tensor:
        if not cuts:
            return self.logits[:0]
        rows = [self.texts[i].without(words, self.options, removal) for i, words in cuts]
        keys = [tuple(map(tuple, row.values())) for row in rows]
        distinct = dict(zip(keys, rows, strict=True))  # texts cut down to a word or two often coincide
        with stage(title) as advance:
            logits = predict(self.classifier.network, [*distinct.values()], self.options.most_rows, advance)
        place = {key: n for n, key in enumerate(distinct)}
        return logits[[place[key] for key in keys]]

    def falls(self, cuts: Sequence[Cut], removal: Removal, title: str) -> np.ndarray:
        """How far each cut lowers the log-odds of the answer."""
        log_odds, rows = self.classifier.network.head.log_odds, [i for i, _ in cuts]
        classes, without = self.classes[rows], self.logits_without(cuts, removal, title)
        return (log_odds(self.logits[rows], classes) - log_odds(without, classes)).double().numpy()

    def scores(self, methods: Sequence[str], title: str, classes: Tensor | None = None) -> dict[str, PerWord]:
        rows = [engine_row(text.encoded) for text in self.texts]
        classes = self.classes if classes is None else classes
        with stage(title) as advance:
            scored = score_rows(self.classifier, rows, methods, classes, self.options, advance)
        return {
            method: [text.by_word(row.scores[method]) for text, row in zip(self.texts, scored, strict=True)]
            for method in methods
        }
