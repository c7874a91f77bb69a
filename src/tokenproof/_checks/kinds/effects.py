"""What each single word does, from the measurements that the audit has already made."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tokenproof._checks.evidence import Evidence
from tokenproof._checks.shifts import log_odds_by_direction
from tokenproof._probing.edits import Probe
from tokenproof._probing.measurements import Measurements

_LIKE_FREQUENCY = 3  # times as common, or as rare
_LEAST_SLOPE = 0.1


def log_odds_of(measured: Measurements, probes: Sequence[Probe]) -> np.ndarray:
    """(probes, directions)"""
    return np.stack(list(log_odds_by_direction(measured.head, measured.logits(probes)).values()), axis=1)


@dataclass(frozen=True)
class WordEffects:
    """For the words on one side of the texts."""

    words: list[str]
    effects: np.ndarray
    """(words, directions): the rise in log-odds that each gives a text."""
    counts: np.ndarray
    """How many texts hold each."""

    @classmethod
    def of(cls, evidence: Evidence, side: int) -> "WordEffects":
        """The mean of its removals and of its reading alone, which is scaled to count like one of them."""
        measured, alone, removals = evidence.measured, {}, defaultdict(list)
        for probe in measured:
            text = measured.texts[probe.text]
            if len({text.words[n] for n in probe.words if n < len(text.words)}) == 1:
                if text.sides[probe.words[0]] != side:
                    continue
                if probe.operation == "isolate":
                    alone[text.words[probe.words[0]]] = probe
                elif probe.operation in ("mask", "replace"):
                    removals[text.words[probe.words[0]]].append(probe)
        words = list(alone)
        read = log_odds_of(measured, list(alone.values()))
        read -= np.median(read, axis=0) if words else 0
        if not measured.head.has_confidence:
            read = _fitted(evidence, words, side)
        tried = np.array([len(removals[word]) for word in words], dtype=int)
        probes, falls = [probe for word in words for probe in removals[word]], np.zeros_like(read)
        intact = log_odds_of(measured, [Probe.intact(probe.text) for probe in probes])
        np.add.at(falls, np.arange(len(words)).repeat(tried), intact - log_odds_of(measured, probes))
        slope = (falls * read).sum() / ((tried[:, None] * read**2).sum() or 1)
        effects = (falls + max(slope, _LEAST_SLOPE) * read) / (tried[:, None] + 1)
        counts = Counter(word for text in measured.texts for word in text.places)
        return cls(words, effects, np.array([counts[word] for word in words]))

    @cached_property
    def places(self) -> dict[str, int]:
        return {word: n for n, word in enumerate(self.words)}

    def rows(self, words: Sequence[str]) -> list[int]:
        """Of those that were measured."""
        return [self.places[word] for word in words if word in self.places]

    def tail_shares(self, words: Sequence[str], kin: Sequence[str], direction: int) -> list[float]:
        """For each word, the share of those of like frequency that do as much. Its `kin` are left out."""
        effects, is_other = self.effects[:, direction], np.ones(len(self.words), bool)
        is_other[self.rows(kin)] = False
        shares = []
        for n in self.rows(words):
            ratios = self.counts / self.counts[n]
            peers = effects[is_other & (ratios <= _LIKE_FREQUENCY) & (ratios >= 1 / _LIKE_FREQUENCY)]
            shares.append((1 + int((peers >= effects[n]).sum())) / (1 + len(peers)))
        return shares


def _fitted(evidence: Evidence, words: Sequence[str], side: int) -> np.ndarray:
    """A label says little of a word alone. The lexicon has its weight for the answers of its own texts."""
    measured, directions = evidence.measured, list(evidence.measured.head.directions())
    weights = {word: np.zeros(len(directions)) for word in words}
    for i, (text, support) in enumerate(zip(measured.texts, evidence.lexicon.support, strict=True)):
        if (answer := measured.answer(i)) in directions:
            for word, its_side, weight in zip(text.words, text.sides, support, strict=True):
                if its_side == side and word in weights:
                    weights[word][directions.index(answer)] = weight
    return np.array(list(weights.values())).reshape(len(words), len(directions))
