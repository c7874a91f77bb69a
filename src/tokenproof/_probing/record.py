"""Every answer and score of a model, by the text and the question, so that none is asked for again."""

import hashlib
import json
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, partial

import numpy as np

from tokenproof._base.progress import Advance, part_of, stage
from tokenproof._probing.coalitions import FITS, SAMPLED
from tokenproof._probing.corpus import Corpus
from tokenproof._probing.edits import Probe
from tokenproof._probing.measurements import Predict, chunks_of
from tokenproof._probing.texts import PerWord, Text
from tokenproof._store.identity import Identity, SpotCheck, StaleError, agree, words_in

Key = tuple[str, str]
"""A text's digest, and what was asked about it."""

Entries = dict[Key, list[float]]

SAMPLER = 2
"""Raise it when shapley or lime-style come to draw other readings, so that stored scores are passed over."""

_TOKENS_AT_ONCE = 6000  # what a stopped run can lose
_INTACT, _SCORES = "intact", "scores"


@dataclass
class Record:
    identity: Identity = field(default_factory=lambda: Identity({}))
    """Of the model that gave the answers."""
    entries: Entries = field(default_factory=dict)
    keep: Callable[[Entries], None] | None = field(default=None, compare=False)
    """Told of new entries as they come."""
    unconfirmed: set[Key] = field(default_factory=set, compare=False)
    """The entries of earlier runs that this one has not needed yet. Some are asked for again when it does."""
    spot_check: SpotCheck = field(default_factory=SpotCheck, compare=False)

    def take_over(self, earlier: "Record") -> None:
        self.entries.update(earlier.entries)
        self.unconfirmed.update(earlier.entries)

    def predicting(self, corpus: Corpus) -> Predict:
        return partial(self._predict, corpus, _digests(corpus))

    def word_scores(self, corpus: Corpus, methods: Sequence[str]) -> dict[str, PerWord]:
        """Each method's scores for the model's answers."""
        digest, questions = _digests(corpus), {name: _scores_question(name, corpus) for name in methods}
        rows_lacking: dict[tuple[str, ...], list[int]] = {}
        for i in sorted(range(len(corpus.rows)), key=lambda i: -corpus.texts[i].tokens):
            if lacking := tuple(
                name
                for name in methods
                if self._must_ask((digest(i), questions[name]), _scores_marks(name, corpus.texts[i]), corpus)
            ):
                rows_lacking.setdefault(lacking, []).append(i)
        for lacking, rows in rows_lacking.items():
            tokens = np.array([corpus.texts[i].tokens for i in rows])
            with stage("Explaining") as advance:
                for chunk in chunks_of(tokens, _TOKENS_AT_ONCE):
                    progress = part_of(advance, tokens[chunk].sum() / tokens.sum())
                    self._add(_scored(corpus, [rows[n] for n in chunk], lacking, digest, progress), corpus)
        return {
            name: [np.array(self.entries[digest(i), questions[name]]) for i in range(len(corpus.rows))]
            for name in methods
        }

    def samples(self, corpus: Corpus, methods: Sequence[str]) -> list[int]:
        """For each text, the most coalitions that one of these sampled methods took to settle."""
        self.word_scores(corpus, methods)
        digest, questions = _digests(corpus), [_samples_question(name, corpus) for name in methods]
        return [int(max(self.entries[digest(i), q][0] for q in questions)) for i in range(len(corpus.rows))]

    def _predict(
        self, corpus: Corpus, digest: Callable[[int], str], probes: Sequence[Probe], advance: Advance
    ) -> np.ndarray:
        keys = [(digest(probe.text), _probe_question(probe)) for probe in probes]
        # So every unedited text is asked for again, and some texts with each kind of edit and each new word.
        if new := [
            probe
            for key, probe in dict(zip(keys, probes, strict=True)).items()
            if self._must_ask(key, [probe.operation, *words_in(probe.new)] if probe.words else [key], corpus)
        ]:
            self._add(_predicted(corpus, new, digest, advance), corpus)
        else:
            advance(1)
        return np.array([self.entries[key] for key in keys], dtype=float)

    def _must_ask(self, key: Key, marks: Iterable[Hashable], corpus: Corpus) -> bool:
        # An object with a `predict` of its own has decisions that no stored logits tell.
        decides_itself = corpus.head.own is not None and bool(corpus.head.own.decisions)
        if key in self.unconfirmed and not decides_itself and not self.spot_check.picks(marks):
            self.unconfirmed.remove(key)
        return key in self.unconfirmed or key not in self.entries

    def _add(self, entries: Entries, corpus: Corpus) -> None:
        for key in self.unconfirmed.intersection(entries):
            least_size = 0 if key[1].startswith(_SCORES) else 1
            if not agree(entries[key], self.entries[key], corpus.model.precision, least_size):
                raise StaleError
            self.unconfirmed.remove(key)
        new = {key: values for key, values in entries.items() if key not in self.entries}
        self.entries.update(new)
        if self.keep:
            self.keep(new)


def _predicted(
    corpus: Corpus, probes: Sequence[Probe], digest: Callable[[int], str], advance: Advance
) -> Entries:
    keys = [(digest(probe.text), _probe_question(probe)) for probe in probes]
    return dict(zip(keys, corpus.predict(probes, advance).tolist(), strict=True))


def _scored(
    corpus: Corpus,
    rows: Sequence[int],
    methods: Sequence[str],
    digest: Callable[[int], str],
    advance: Advance,
) -> Entries:
    chosen = corpus.sample(rows)
    texts, scored = chosen.texts, chosen.scored(methods, advance)
    answers = {(digest(i), _INTACT): row.logits.tolist() for i, row in zip(rows, scored, strict=True)}
    answers |= {
        (digest(i), _samples_question(name, corpus)): [float(row.diagnostics[f"{name} samples"])]
        for i, row in zip(rows, scored, strict=True)
        for name in methods
        if name in SAMPLED
    }
    return answers | {
        (digest(i), _scores_question(name, corpus)): text.by_word(row.scores[name], name in FITS).tolist()
        for i, text, row in zip(rows, texts, scored, strict=True)
        for name in methods
    }


def _digests(corpus: Corpus) -> Callable[[int], str]:
    @cache
    def digest(index: int) -> str:
        return hashlib.sha256(json.dumps(corpus.rows[index].example.content).encode()).hexdigest()[:20]

    return digest


def _probe_question(probe: Probe) -> str:
    return (
        " ".join([probe.operation, *map(str, probe.words), *map(ascii, probe.new)])
        if probe.words
        else _INTACT
    )


def _scores_marks(method: str, text: Text) -> Iterator[Hashable]:
    """A hook can change one word's scores alone. Under a method of many passes, looking costs too much."""
    yield method
    if method not in (*FITS, "ig"):
        yield from ((method, word) for word in words_in(text.example.content))


def _samples_question(method: str, corpus: Corpus) -> str:
    return f"samples of {_scores_question(method, corpus)}"


def _scores_question(method: str, corpus: Corpus) -> str:
    options = corpus.options
    if method in SAMPLED:
        effort = f" effort {options.effort}" if options.effort < 1 else ""
        return f"{_SCORES} {method} {options.samples} sampler {SAMPLER}{effort}"
    path = f" {options.steps} {options.tolerance} {options.baseline_id}" if method == "ig" else ""
    return f"{_SCORES} {method} {'log-odds' if options.log_odds else 'logit'}{path}"
