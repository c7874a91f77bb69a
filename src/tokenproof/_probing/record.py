"""Every answer and score of a model, by the text and the question, so that none is asked for again."""

import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, partial

import numpy as np
import torch
from torch import Tensor

from tokenproof._errors import warn
from tokenproof._identity import Identity
from tokenproof._probing.coalitions import FITS
from tokenproof._probing.corpus import Corpus
from tokenproof._probing.edits import Probe
from tokenproof._probing.measurements import Predict, chunks_of
from tokenproof._probing.methods import explaining_work
from tokenproof._probing.scoring import Scorer
from tokenproof._probing.texts import PerWord
from tokenproof._progress import Advance, part_of, stage, unheard

Key = tuple[str, str]
"""A text's digest, and what was asked about it."""

Entries = dict[Key, list[float]]

_TOKENS_AT_ONCE = 6000  # what a stopped run can lose
_SPOT_CHECKS = 2
_INTACT = "intact"


@dataclass
class Record:
    identity: Identity = field(default_factory=lambda: Identity({}))
    """Of the model that gave the answers."""
    entries: Entries = field(default_factory=dict)
    keep: Callable[[Entries], None] | None = field(default=None, compare=False)
    """Told of new entries as they come."""

    def predicting(self, corpus: Corpus) -> Predict:
        return partial(self._predict, corpus, _digests(corpus))

    def word_scores(self, corpus: Corpus, methods: Sequence[str]) -> dict[str, PerWord]:
        """Each method's scores for the model's answers."""
        rows = range(len(corpus.rows))
        digest, questions = _digests(corpus), {name: _scores_question(name, corpus) for name in methods}
        missing = [
            name for name in methods if any((digest(i), questions[name]) not in self.entries for i in rows)
        ]
        left = [i for i in rows if any((digest(i), questions[name]) not in self.entries for name in missing)]
        left.sort(key=lambda i: -corpus.texts[i].tokens)
        tokens = np.array([corpus.texts[i].tokens for i in left], dtype=int)
        with stage("Explaining", explaining_work(tokens.tolist(), missing, corpus.options)) as advance:
            for chunk in chunks_of(tokens, _TOKENS_AT_ONCE):
                chosen = [left[n] for n in chunk]
                progress = part_of(advance, tokens[chunk].sum() / tokens.sum())
                self._add(_scored(corpus, chosen, missing, digest, progress))
        return {name: [np.array(self.entries[digest(i), questions[name]]) for i in rows] for name in methods}

    def verify(self, corpus: Corpus, methods: Sequence[str]) -> None:
        """Ask a few questions again. A model's code or hooks can change while its weights do not."""
        digest, rows = _digests(corpus), range(len(corpus.rows))
        known = [i for i in rows if (digest(i), _INTACT) in self.entries]
        if not (known := known[:_SPOT_CHECKS]):
            return
        scored = [
            m for m in methods if any((digest(i), _scores_question(m, corpus)) in self.entries for i in known)
        ]
        again = _scored(corpus, known, scored, digest, unheard)
        tolerance = 0.1 if "16" in corpus.model.precision else 1e-3
        for key in again.keys() & self.entries.keys():
            now, earlier = np.array(again[key]), np.array(self.entries[key])
            if (
                now.shape != earlier.shape
                or np.abs(now - earlier).max() > tolerance * np.abs(now).max() + 1e-6
            ):
                warn("The model no longer answers as it did, so the earlier measurements are not used.")
                self.entries = {}
                return

    def _predict(
        self, corpus: Corpus, digest: Callable[[int], str], probes: Sequence[Probe], advance: Advance
    ) -> Tensor:
        keys = [(digest(probe.text), _probe_question(probe)) for probe in probes]
        if new := [probe for probe, key in zip(probes, keys, strict=True) if key not in self.entries]:
            self._add(_predicted(corpus, new, digest, advance))
        else:
            advance(1)
        return torch.tensor([self.entries[key] for key in keys], dtype=torch.float64)

    def _add(self, entries: Entries) -> None:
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
    chosen, texts = [corpus.rows[i] for i in rows], [corpus.texts[i] for i in rows]
    scored = Scorer(corpus.model, corpus.options, chosen, texts).scores(methods, advance)
    answers = {(digest(i), _INTACT): row.logits.tolist() for i, row in zip(rows, scored, strict=True)}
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


def _scores_question(method: str, corpus: Corpus) -> str:
    options = corpus.options
    if method in FITS:
        return f"scores {method} {options.samples}"
    path = f" {options.steps} {options.tolerance} {options.baseline_id}" if method == "ig" else ""
    return f"scores {method} {'log-odds' if options.log_odds else 'logit'}{path}"
