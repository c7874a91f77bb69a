"""The model under test reads rewordings. One pass gives both its answer and the score of each word."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from tokenproof._attribution.options import Options, Scored
from tokenproof._attribution.settings import MethodSettings
from tokenproof._data.examples import Example
from tokenproof._models.encoded import TextUnit
from tokenproof._models.model import Model
from tokenproof._perturb.rewording import Rewording, as_example, current_spans, unedited
from tokenproof._probing.corpus import Corpus
from tokenproof._probing.measurements import chunks_of
from tokenproof._probing.methods import options_of, require_support

_CHARACTERS_AT_ONCE = 500_000


@dataclass(frozen=True, slots=True)
class Reading:
    scores: np.ndarray
    """Per word, the mean of its pieces. NaN for a word that has no token of its own."""
    logits: np.ndarray
    classes: np.ndarray
    keeps_prediction: bool = True
    truncated: bool = False


@dataclass(frozen=True, slots=True)
class Query:
    rewording: Rewording
    original: Reading | None = field(default=None, compare=False)
    """Whose class is explained, and whose prediction should be kept."""
    zeroed: int | None = None
    """The index of a word whose embedding is set to zero."""


@dataclass(frozen=True)
class Reader:
    """A search makes new texts at every step, so this holds none: each batch is a corpus of its own."""

    model: Model
    method: str
    options: Options

    @classmethod
    def of(cls, model: Model, method: str, settings: MethodSettings) -> "Reader":
        options = options_of(model, settings)
        require_support(model, method, options)
        return cls(model, method, options)

    def open(self, examples: Sequence[Example]) -> list[Rewording]:
        """The examples as words, as far as the model reads them."""
        originals = []
        for text in Corpus.of(self.model, self.options, examples).texts:
            read = [(0, len(segment)) for segment in text.example.segments]
            if text.truncated:
                by_segment = [[unit for unit in text.units if unit.segment == i] for i in range(len(read))]
                read = [(units[0].start, units[-1].end) if units else (0, 0) for units in by_segment]
            originals.append(unedited(text.example, read))
        return originals

    def prediction(self, reading: Reading) -> str:
        return self.model.head.answer(reading.logits)

    def read(self, queries: Sequence[Query]) -> list[Reading]:
        """Either all the queries have an `original`, or none has."""
        # A long text has thousands of candidates, and their tokens need not all be held at once.
        sizes = np.array([sum(map(len, query.rewording._example.segments)) for query in queries])
        chunks = ([queries[n] for n in chunk] for chunk in chunks_of(sizes, _CHARACTERS_AT_ONCE))
        return [reading for chunk in chunks for reading in self._read(chunk)]

    def _read(self, queries: Sequence[Query]) -> Iterator[Reading]:
        corpus = Corpus.of(self.model, self.options, [as_example(query.rewording) for query in queries])
        tokens = [
            _tokens_by_word(query.rewording, text.units)
            for query, text in zip(queries, corpus.texts, strict=True)
        ]
        zeroed = [
            () if query.zeroed is None else indices.get(query.zeroed, ())
            for query, indices in zip(queries, tokens, strict=True)
        ]
        originals = [query.original.classes for query in queries if query.original is not None]
        corpus = replace(corpus, explained=np.stack(originals) if originals else None)
        results, head = self._score(corpus, zeroed if any(zeroed) else None), self.model.head
        for query, indices, text, result in zip(queries, tokens, corpus.rows, results, strict=True):
            pieces, scores = result.scores[self.method].tolist(), np.full(len(query.rewording.words), np.nan)
            for word, its_tokens in indices.items():
                scores[word] = sum(pieces[token] for token in its_tokens) / len(its_tokens)
            kept = query.original is None or head.agrees(result.logits, query.original.logits)
            yield Reading(scores, result.logits, result.classes, kept, text.truncated)

    def _score(self, corpus: Corpus, zeroed: Sequence[Sequence[int]] | None) -> list[Scored]:
        return corpus.scored([self.method], zeroed=zeroed)


def _tokens_by_word(rewording: Rewording, units: Sequence[TextUnit]) -> dict[int, list[int]]:
    """Words that a token joins are scored as one, under the first."""
    spans = current_spans(rewording)
    starts = [(segment, start) for segment, start, _ in spans]
    tokens = {}
    for unit in units:
        word = bisect_right(starts, (unit.segment, unit.start)) - 1
        if word >= 0 and spans[word][0] == unit.segment and unit.start < spans[word][2]:
            tokens[word] = unit.tokens
    return tokens
