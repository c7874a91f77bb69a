"""Kinds overlap: years have digits, and so do codes. Of those that tell one story, the best is kept."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from tokenproof._checks.kinds.meanings import centre_of
from tokenproof._checks.kinds.trials import Tested

_PREFERENCE = {"shape": 1, "list": 1, "spelling": 0.8, "meaning": 0.6}  # for a name that says more
_OVERLAP = 0.25  # of the words of a group that the audit made up, whose edge is vague
_ALIKE, _TYPICAL = 0.35, 30  # a cosine, between the centres of so many members of each of two kinds


def weight(one: Tested) -> float:
    """About the root of the variance that it explains, so the true kind beats its parts and its wholes."""
    return float(one.rises.mean()) * math.sqrt(len(one.proposal.holders)) * _PREFERENCE[one.kind.family]


def merged(confirmed: Iterable[Tested], bar: float) -> dict[Tested, list[str]]:
    """Each that is kept, with the names of those that it takes in. `bar` is the least rise that counts."""
    kept: dict[Tested, list[str]] = {}
    for one in sorted(confirmed, key=weight, reverse=True):
        if any(other.kind.name == one.kind.name for other in kept):  # it is on the texts' other side
            continue
        stronger = [other for other in kept if other.proposal.towards == one.proposal.towards]
        if stronger and (whole := _explaining(one, stronger, bar)):
            kept[whole] = list(dict.fromkeys([*kept[whole], one.kind.name]))
        else:
            kept[one] = []
    return kept


def _explaining(one: Tested, stronger: Sequence[Tested], bar: float) -> Tested | None:
    """The stronger kind that has most of its words, or most of its effect, or else much its meaning."""
    places = _places(one)
    shared = {other: places & _places(other) for other in stronger}
    nearest = max(stronger, key=lambda other: len(shared[other]))
    is_own = np.array([not any(other.kind.holds(t.member) for other in stronger) for t in one.trials])
    if 2 * len(set().union(*shared.values())) > len(places) or not is_own.any():
        return nearest
    if shared[nearest] and one.rises[is_own].mean() < max(bar, one.rises.mean() / 2):
        return nearest
    if one.kind.family != "meaning":
        return None
    if len(shared[nearest]) >= _OVERLAP * len(places):
        return nearest
    likeness = {other: float(_centre(one) @ _centre(other)) for other in stronger}
    closest = max(stronger, key=likeness.__getitem__)
    return closest if likeness[closest] >= _ALIKE else None


def _places(one: Tested) -> set[tuple[int, int]]:
    return {(i, n) for i, runs in one.proposal.holders.items() for run in runs for n in run}


def _centre(one: Tested) -> np.ndarray:
    return centre_of(one.kind.supply[:_TYPICAL] if one.kind.family in ("list", "meaning") else ())
