"""Concealed words, decoys and favoured positions: where a method's ranks and the measured effects part.

Places are chosen by their effects alone, one per text. A ranking no worse than random gives each a uniform
percentile, so the sum of n of them has the Irwin-Hall distribution, and its tail is the p-value.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np
import scipy.stats

from tokenproof._audit.ranks import Occurrences

K = TypeVar("K", str, int)

_LISTED, _SURE = 0.05, 0.01  # false discovery rates
FEWEST_ROWS = 3

_LEANED_ON, _ENOUGH_ALONE, _IDLE, _IDLE_ALONE = 70, 80, 50, 70  # percentiles of one place's effect
_RELIED_ON, _NOT_RELIED_ON = 55, 60  # of the mean over all of a word's places
_CONCEALED, _DEEPLY_CONCEALED = 25, 15  # mean percentiles under the method
_DECOY, _BLATANT_DECOY = 75, 85


@dataclass(frozen=True)
class Suspect(Generic[K]):
    key: K
    places: np.ndarray
    """Indices into the occurrences."""
    q_value: float
    decisive: bool


def leaned_on(found: Occurrences) -> dict[str, np.ndarray]:
    """For each word that the model relies on, the places where it is among the answer's main backers.

    Where other cues back it up, masking does nothing, and only reading it alone shows that it is one.
    """
    is_needed = (found.support >= _LEANED_ON) & (found.effect > found.negligible)
    backs = is_needed | (found.support_alone >= _ENOUGH_ALONE)
    places = {
        word: found.one_per_text(own[backs[own]])
        for word, own in found.by_word.items()
        if len(own) >= FEWEST_ROWS
        and (found.influence[own].mean() >= _RELIED_ON or found.alone[own].mean() > _IDLE_ALONE)
    }
    return {word: own for word, own in places.items() if len(own) >= FEWEST_ROWS}


def concealed(found: Occurrences, method: str) -> list[Suspect[str]]:
    return _significant(leaned_on(found), found.shown[method].high, _CONCEALED, _DEEPLY_CONCEALED)


def decoys(found: Occurrences, method: str) -> list[Suspect[str]]:
    unused = {
        word: own for word, own in found.by_word.items() if found.influence[own].mean() <= _NOT_RELIED_ON
    }
    return _high_where_idle(found, method, unused)


def favoured_positions(found: Occurrences, method: str) -> list[Suspect[int]]:
    """All are tested: one that often holds a word that matters may also be favoured when it does not."""
    # In texts of one length, a position from the end is another's second name.
    names = {own.tobytes(): position for position, own in sorted(found.by_position.items())}
    return _high_where_idle(found, method, {own: found.by_position[own] for own in names.values()})


def _high_where_idle(found: Occurrences, method: str, groups: Mapping[K, np.ndarray]) -> list[Suspect[K]]:
    """Idle places do little both in their text and alone."""
    idle = (found.influence <= _IDLE) & (found.alone <= _IDLE_ALONE)
    places = {key: found.one_per_text(own[idle[own]]) for key, own in groups.items()}
    places = {key: own for key, own in places.items() if len(own) >= FEWEST_ROWS}
    return _significant(places, 100 - found.shown[method].low, 100 - _DECOY, 100 - _BLATANT_DECOY)


def _significant(
    places: Mapping[K, np.ndarray], depth: np.ndarray, floor: float, decisive: float
) -> list[Suspect[K]]:
    """The groups whose mean depth, a percentile, is surely and far below a half, surest first."""
    p_values = [uniform_sum_tail(depth[own] / 100) for own in places.values()]
    q_values = scipy.stats.false_discovery_control(p_values) if p_values else []
    suspects = [
        Suspect(key, own, float(q), bool(q <= _SURE and depth[own].mean() <= decisive))
        for (key, own), q in zip(places.items(), q_values, strict=True)
        if q <= _LISTED and depth[own].mean() <= floor
    ]
    return sorted(suspects, key=lambda suspect: suspect.q_value)


def uniform_sum_tail(shares: np.ndarray) -> float:
    """The chance that as many uniform draws sum to no more than these."""
    n = len(shares)
    if n > 50:  # the exact form is slow, and the normal's tail is the heavier
        return float(scipy.stats.norm.cdf(shares.sum(), n / 2, np.sqrt(n / 12)))
    return float(np.clip(scipy.stats.irwinhall.cdf(shares.sum(), n), 0, 1))
