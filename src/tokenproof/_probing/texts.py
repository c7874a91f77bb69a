"""A row as the words that a model reads. Nothing here depends on the kind of model."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tokenproof._data.examples import Example
from tokenproof._data.words import Span, folded, occurrences
from tokenproof._models.encoded import Encoded, TextUnit, units_of
from tokenproof._models.settings import Unit

PerWord = list[np.ndarray]
"""For each text, an array with one entry per word."""

FEWEST_WORDS = 4
"""A rank among fewer says too little."""
FEWEST_UNITS = {"word": FEWEST_WORDS, "sentence": 2}

_CONTEXT_WORDS, _CONTEXT_SENTENCES = 20, 3


class Passage(NamedTuple):
    text: str
    spans: dict[int, Span]
    """Where each of its words stands in it, by the word's index in the whole."""


@dataclass(frozen=True)
class Text:
    example: Example
    units: list[TextUnit]
    tokens: int
    """What one reading of it costs."""
    truncated: bool = False
    unit: Unit = "word"
    """What its "words" are."""

    @classmethod
    def of(cls, encoded: Encoded, unit: Unit = "word") -> "Text":
        return cls(encoded.example, units_of(encoded, unit), len(encoded.ids), encoded.truncated, unit)

    @cached_property
    def words(self) -> list[str]:
        """In one spelling for every case."""
        return [folded(self.spelling(index)) for index in range(len(self.units))]

    @cached_property
    def places(self) -> dict[str, list[int]]:
        """Where each word stands."""
        places: dict[str, list[int]] = {}
        for index, word in enumerate(self.words):
            places.setdefault(word, []).append(index)
        return places

    @cached_property
    def own(self) -> list[int]:
        """The words that the answer is about, if it is not about the whole text."""
        if (span := self.example.span) is None:
            return []
        units = enumerate(self.units)
        return [n for n, u in units if u.segment == 0 and u.start < span.end and span.start < u.end]

    @cached_property
    def sides(self) -> list[int]:
        """For each word, 0 or 1: the two texts of a pair, or a target's own words and their context."""
        return [int(n not in self.own) if self.own else unit.segment for n, unit in enumerate(self.units)]

    def spelling(self, index: int) -> str:
        unit = self.units[index]
        return self.example.segments[unit.segment][unit.start : unit.end]

    def around(self, index: int) -> "Passage":
        """The part of the text that an example about this word shows."""
        segment = self.units[index].segment
        reach = _CONTEXT_SENTENCES if self.unit == "sentence" else _CONTEXT_WORDS
        near = [n for n, u in enumerate(self.units) if u.segment == segment and abs(n - index) <= reach]
        whole, span = self.example.marked.segments[segment], self.example.span
        marks = (span.start, span.end) if span else ()

        def past_the_marks(unit: TextUnit) -> Span:
            return unit.start + sum(at <= unit.start for at in marks), unit.end + sum(
                at < unit.end for at in marks
            )

        spans = {n: past_the_marks(self.units[n]) for n in near}
        start = spans[near[0]][0] - (self.units[near[0]].start in marks[:1])
        end = spans[near[-1]][1] + (self.units[near[-1]].end in marks[1:])
        before, after = "… " * bool(whole[:start].strip()), " …" * bool(whole[end:].strip())
        shift = len(before) - start
        return Passage(
            before + whole[start:end] + after, {n: (a + shift, b + shift) for n, (a, b) in spans.items()}
        )

    def find(self, phrases: Iterable[str]) -> list[int]:
        """The words that make up the phrases, wherever they stand."""
        spans = [self._occurrences(segment, phrases) for segment in range(len(self.example.segments))]
        return [
            i
            for i, unit in enumerate(self.units)
            if any(unit.start < end and start < unit.end for start, end in spans[unit.segment])
        ]

    def runs(self, phrase: str) -> list[list[int]]:
        """The words of each occurrence of the phrase, unless it overlaps the last or is half unread."""
        runs: list[list[int]] = []
        for segment in range(len(self.example.segments)):
            units = [(i, unit) for i, unit in enumerate(self.units) if unit.segment == segment]
            for start, end in self._occurrences(segment, [phrase]):
                run = [i for i, unit in units if unit.start < end and start < unit.end]
                if run and self.units[run[-1]].end >= end and not (runs and run[0] <= runs[-1][-1]):
                    runs.append(run)
        return runs

    def _occurrences(self, segment: int, phrases: Iterable[str]) -> list[Span]:
        read = [unit for unit in self.units if unit.segment == segment]
        text = self.example.segments[segment]
        return occurrences(text, phrases, (read[0].start, read[-1].end)) if read else []

    def by_token(self, word_scores: np.ndarray) -> np.ndarray:
        """Each piece of a word gets the word's score."""
        scores = np.zeros(self.tokens)
        for unit, score in zip(self.units, word_scores, strict=True):
            scores[unit.tokens] = score
        return scores

    def by_word(self, token_scores: np.ndarray, scored_whole: bool = False) -> np.ndarray:
        """The sum of each word's pieces, as `explain` shows by default, unless each has the word's score."""
        pool = np.mean if scored_whole else np.sum
        return np.array([pool(token_scores[unit.tokens]) for unit in self.units], dtype=float)
