"""Every answer and score of a model, by the text and the question, so that none is asked for again."""

import hashlib
import json
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from tokenproof._base.progress import Advance, part_of, stage
from tokenproof._data.examples import Example
from tokenproof._probing.coalitions import FITS, SAMPLED
from tokenproof._probing.corpus import Corpus
from tokenproof._probing.edits import Probe
from tokenproof._probing.measurements import Predict, Prober, chunks_of
from tokenproof._probing.texts import PerWord
from tokenproof._store import Store, agree, words_in

SAMPLER = 2
"""Raise it when shapley or lime-style come to draw other readings, so that stored scores are passed over."""

_TOKENS_AT_ONCE = 6000  # what a stopped run can lose
_INTACT, _SCORES, _AS_TEXT = "intact", "scores", "text"

Entries = dict[str, list[float]]
"""A key is a text's digest, a space, and what was asked about the text."""


class Record:
    """A corpus, asked through a store. It names each question, and marks it for the spot check."""

    def __init__(self, store: Store[list[float]], corpus: Corpus) -> None:
        self.store, self.corpus, self._digest = store, corpus, cache(self._digest_of)

    def prober(self) -> Prober:
        return Prober(self.corpus.texts, self.corpus.head, self._predict, rough=cache(self._rough))

    def word_scores(self, methods: Sequence[str]) -> dict[str, PerWord]:
        """Each method's scores for the model's answers."""
        found = self._by_method(methods, self._scores_key)
        return {name: list(map(np.array, rows)) for name, rows in found.items()}

    def samples(self, methods: Sequence[str]) -> list[int]:
        """For each text, the most coalitions that one of these sampled methods took to settle."""
        found = self._by_method(methods, self._samples_key)
        return [int(np.max(counts)) for counts in zip(*found.values(), strict=True)]

    def logits(self, examples: Sequence[Example]) -> np.ndarray:
        """Of edited texts that are no probes of the corpus."""

        def compute(asked: Sequence[Example]) -> Iterator[Entries]:
            if asked:
                yield dict(zip(map(_text_key, asked), self.corpus.model.logits(asked).tolist(), strict=True))

        def marks(example: Example) -> list[Hashable]:
            return [_AS_TEXT if self.corpus.head.follows_logits else example.content]

        keys = list(map(_text_key, examples))
        known = self.store.values(dict(zip(keys, examples, strict=True)), compute, marks, self._agree)
        return np.array([known[key] for key in keys], dtype=float)

    def _by_method(self, methods: Sequence[str], key: Callable[[int, str], str]) -> dict[str, list[Any]]:
        texts = self.corpus.texts
        longest_first = sorted(range(len(texts)), key=lambda i: -texts[i].tokens)
        asked = {key(i, name): (i, name) for i in longest_first for name in methods}
        known = self.store.values(asked, self._scores, self._scores_marks, self._agree)
        return {name: [known[key(i, name)] for i in range(len(texts))] for name in methods}

    def _predict(self, probes: Sequence[Probe], advance: Advance) -> np.ndarray:
        keys = list(map(self._probe_key, probes))
        asked, compute = dict(zip(keys, probes, strict=True)), partial(self._logits, advance)
        known = self.store.values(asked, compute, self._probe_marks, self._agree)
        return np.array([known[key] for key in keys], dtype=float)

    def _rough(self) -> Predict | None:
        """Its answers are not kept."""
        rough = self.corpus.model.rough()
        return None if rough is self.corpus.model else self.corpus.read_by(rough).predict

    def _probe_key(self, probe: Probe) -> str:
        asked = (
            [probe.operation, *map(str, probe.words), *map(ascii, probe.new)] if probe.words else [_INTACT]
        )
        return " ".join([self._digest(probe.text), *asked])

    def _scores_key(self, row: int, method: str) -> str:
        return f"{self._digest(row)} {self._scores_question(method)}"

    def _samples_key(self, row: int, method: str) -> str:
        return f"{self._digest(row)} samples of {self._scores_question(method)}"

    def _logits(self, advance: Advance, probes: Sequence[Probe]) -> Iterator[Entries]:
        if probes:
            logits = self.corpus.predict(probes, advance).tolist()
            yield dict(zip(map(self._probe_key, probes), logits, strict=True))
        else:
            advance(1)

    def _scores(self, wanted: Sequence[tuple[int, str]]) -> Iterator[Entries]:
        """Rows that lack the same methods are explained together."""
        lacking: dict[int, tuple[str, ...]] = {}
        for row, method in wanted:
            lacking[row] = (*lacking.get(row, ()), method)
        for methods in dict.fromkeys(lacking.values()):
            rows = [row for row, own in lacking.items() if own == methods]
            tokens = np.array([self.corpus.texts[row].tokens for row in rows])
            with stage("Explaining") as advance:
                for chunk in chunks_of(tokens, _TOKENS_AT_ONCE):
                    progress = part_of(advance, tokens[chunk].sum() / tokens.sum())
                    yield dict(self._scored([rows[n] for n in chunk], methods, progress))

    def _probe_marks(self, probe: Probe) -> Iterable[Hashable]:
        """Every unedited text is asked for again, and some texts with each kind of edit and each new word."""
        if probe.words and self.corpus.head.follows_logits:
            return [probe.operation, *words_in(probe.new)]
        return [self._probe_key(probe)]

    def _scores_marks(self, wanted: tuple[int, str]) -> Iterator[Hashable]:
        """A hook can change one word's scores alone. With a method of many passes, looking costs too much."""
        row, method = wanted
        yield method if self.corpus.head.follows_logits else self._scores_key(row, method)
        if method not in (*FITS, "ig"):
            yield from ((method, word) for word in words_in(self.corpus.texts[row].example.content))

    def _agree(self, key: str, now: list[float], earlier: list[float]) -> bool:
        least_size = 0 if key.split()[1] == _SCORES else 1
        return agree(now, earlier, self.corpus.model.precision, least_size, self.corpus.head.jitter)

    def _scored(
        self, rows: Sequence[int], methods: Sequence[str], advance: Advance
    ) -> Iterator[tuple[str, list[float]]]:
        chosen = self.corpus.sample(rows)
        for row, text, scored in zip(rows, chosen.texts, chosen.scored(methods, advance), strict=True):
            yield self._probe_key(Probe.intact(row)), scored.logits.tolist()
            for name in methods:
                yield self._scores_key(row, name), text.by_word(scored.scores[name], name in FITS).tolist()
                if name in SAMPLED:
                    yield self._samples_key(row, name), [float(scored.diagnostics[f"{name} samples"])]

    def _digest_of(self, row: int) -> str:
        digest = _digest_of(self.corpus.rows[row].example)
        return digest if self.corpus.unit == "word" else f"{digest}/{self.corpus.unit}"

    def _scores_question(self, method: str) -> str:
        options = self.corpus.options
        if method in SAMPLED:
            effort = f" effort {options.effort}" if options.effort < 1 else ""
            return f"{_SCORES} {method} {options.samples} sampler {SAMPLER}{effort}"
        start = f"{options.baseline_id}{' in its template' * options.keeps_template}"
        path = f" {options.steps} {options.tolerance} {start}" if method == "ig" else ""
        return f"{_SCORES} {method} {'log-odds' if options.log_odds else 'logit'}{path}"


def _digest_of(example: Example) -> str:
    return hashlib.sha256(json.dumps(example.content).encode()).hexdigest()[:20]


def _text_key(example: Example) -> str:
    return f"{_digest_of(example)} {_AS_TEXT}"
