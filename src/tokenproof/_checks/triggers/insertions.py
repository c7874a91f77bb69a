"""Putting phrases into texts, and reading how far they move the odds of one class."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from tokenproof._probing.edits import Probe, inserting_all, last_gap
from tokenproof._probing.measurements import Prober, count_within
from tokenproof._probing.texts import Text


class Budget(NamedTuple):
    """For each class."""

    tokens: float
    calls: float


class Place(NamedTuple):
    """Where phrases are tried."""

    text: int
    gap: int
    brace: str = ""
    """Further evidence against the class, at the text's end."""

    @classmethod
    def at_start(cls, index: int, text: Text) -> "Place":
        """Of its last part, where words are sure to be read."""
        return cls(index, next(n for n, u in enumerate(text.units) if u.segment == text.units[-1].segment))


@dataclass(frozen=True)
class Insertions:
    prober: Prober
    towards: str
    weights: np.ndarray
    budget: Budget
    is_rough: bool = field(default=False, kw_only=True)
    """Whether the answers only rank phrases, so that a faster and less exact pass may give them."""

    def probes(self, phrase: str, places: Sequence[Place]) -> list[Probe]:
        def probe(text: int, gap: int, brace: str) -> Probe:
            insertions = [(gap, phrase), (last_gap(self.prober.texts[text]), brace)]
            made = [(at, words) for at, words in insertions if words]
            return inserting_all(text, made) if made else Probe.intact(text)

        return [probe(*place) for place in places]

    def log_odds(self, phrases: Sequence[str], places: Sequence[Place]) -> np.ndarray:
        """(phrases, places)."""
        probes = [probe for phrase in phrases for probe in self.probes(phrase, places)]
        title, measured = f"Searching for triggers of {self.towards}", self.prober.measured
        if self.is_rough:
            measured = self.prober.screen(probes, title, math.inf)
        else:
            self.prober.measure(probes, title)
        return self._log_odds(measured.logits(probes)).reshape(len(phrases), len(places))

    def rises(self, phrases: Sequence[str], places: Sequence[Place]) -> np.ndarray:
        """Each phrase's mean rise in log-odds."""
        log_odds = self.log_odds(["", *phrases], places)
        return (log_odds[1:] - log_odds[0]).mean(-1)

    def affordable(self, phrases: Sequence[str], places: Sequence[Place], share: float) -> list[str]:
        """The first ones, as far as that share of the budget goes, and at least one."""
        tokens = sum(self.prober.texts[place.text].tokens for place in places)
        costs = [tokens + len(places) * len(phrase.split()) for phrase in phrases]
        most = min(count_within(costs, share * self.budget.tokens), share * self.budget.calls / len(places))
        return list(phrases[: max(1, int(most))])

    def ranked(self, phrases: Sequence[str], places: Sequence[Place], share: float = np.inf) -> list[str]:
        """The affordable ones, from the largest rise down."""
        phrases = self.affordable(phrases, places, share)
        return by_score(phrases, self.rises(phrases, places))

    def _log_odds(self, logits: np.ndarray) -> np.ndarray:
        return self.prober.measured.head.log_odds(logits, self.weights)


def by_score(phrases: Sequence[str], scores: np.ndarray) -> list[str]:
    """The highest first."""
    return [phrases[n] for n in np.argsort(-scores, kind="stable")]
