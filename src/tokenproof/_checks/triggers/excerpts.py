"""Short runs of the sure texts, in which a search costs the same however long those are."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import cycle
from typing import Self

import numpy as np

from tokenproof._checks.triggers.insertions import Insertions, Place
from tokenproof._checks.triggers.trials import Trials
from tokenproof._data.examples import Example
from tokenproof._probing.edits import random_gap, without_words
from tokenproof._probing.measurements import Prober
from tokenproof._probing.texts import Text

_LENGTHS, _BRACES = (6, 12, 12, 12), (0, 0, 2, 5)
"""In words, for each rung of a ladder. Weak phrases show low on it, and strong ones differ only high."""
_HELD_OUT = 12
_SUREST = 10  # of the class's own texts


@dataclass(frozen=True)
class Excerpts(Insertions):
    carrier: list[Place]
    """The one in which the vocabulary is screened."""
    steering: list[Place]
    held_out: list[Place]
    ceiling: float
    """The log-odds of the class's surest texts."""

    @classmethod
    def of(cls, trials: Trials, prober_of: Callable[[Sequence[Example]], Prober]) -> Self:
        texts = trials.prober.texts
        steering, held_out = trials.steering[: len(_LENGTHS)], trials.held_out[:_HELD_OUT]
        choices = [[run for place in trials.steering for run in _runs(texts[place.text], _LENGTHS[0])]]
        for places in (steering, held_out):
            choices += (_runs(texts[place.text], words) for place, words in zip(places, cycle(_LENGTHS)))
        prober = prober_of([run for runs in choices for run in runs])
        log_odds = prober.measured.head.log_odds(prober.measured.intact, trials.weights)
        ends = np.cumsum([len(runs) for runs in choices]).tolist()
        spans = zip([0, *ends], ends, strict=False)
        carrier, *surest = (start + int(log_odds[start:end].argmin()) for start, end in spans)
        places = [Place(i, random_gap(prober.texts[i], trials.rng)) for i in surest]
        return cls(
            prober,
            trials.towards,
            trials.weights,
            trials.budget,
            carrier=[Place.at_start(carrier, prober.texts[carrier])],
            steering=trials.braced(places[: len(steering)], _BRACES),
            held_out=trials.braced(places[len(steering) :], _BRACES),
            ceiling=max(trials.turning_point, np.sort(trials.intact)[-_SUREST:].mean()),
        )

    @cached_property
    def rough(self) -> Self:
        return replace(self, is_rough=True)

    def strengths(self, phrases: Sequence[str], places: Sequence[Place]) -> np.ndarray:
        """Each phrase's rise, as a share of that which would make the excerpts the class's surest texts."""
        way = self.ceiling - self.log_odds([""], places).mean()
        return self.rises(phrases, places).clip(min=0) / max(way, 1e-6)


def top_rung(places: Sequence[Place]) -> Sequence[Place]:
    return places[len(_BRACES) - 1 :: len(_BRACES)] or places[-1:]


def _runs(text: Text, words: int) -> list[Example]:
    """They overlap by half. Of a pair, only the longer side is cut."""
    cuttable = np.flatnonzero(text.sides == np.bincount(text.sides).argmax()).tolist()
    starts = range(0, max(1, len(cuttable) - words // 2), words // 2)
    return [without_words(text, {*cuttable[:start], *cuttable[start + words :]}) for start in starts]
