"""The fewest units that change an answer, and the fewest that keep it. No method's scores have a say."""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import accumulate, combinations
from math import comb, sqrt

import numpy as np

from tokenproof._data.words import sentence_spans
from tokenproof._proofs.case import Asking, Case, Units

Block = tuple[int, ...]
"""Neighbouring units."""
Test = Callable[[Units], Asking[bool]]

_SHORT = 48  # units, up to which each is deleted in turn
_FIRST_PARTS, _PARTS = 12, 4  # of a longer text, and then of each part that is split
_SURVEY_CALLS = 140
_FAINT = 0.1  # of the strongest unit's effect. A part that does less is not split.
_PAIRS, _PAIRS_AT_ONCE = 60, 4
_MOST_FOR_PAIRS = 8  # needed units. Where it takes more, a pair is too unlikely to be sought.


class Search:
    def __init__(self, case: Case) -> None:
        self.case = case
        self.falls: dict[Block, float] = {}
        """What deleting each part of the text does. The parts are single units wherever that mattered."""

    def enough(self) -> Asking[Units]:
        """It comes first, and surveys the text for both searches."""
        case = self.case
        yield from self._survey()
        if (yield from case.is_enough(frozenset())):
            return frozenset()
        order = _ranked(self.falls)
        start = yield from _first_few(order, case.is_enough)
        assert start is not None, "the whole text is enough"
        return (yield from _pared([n for n in order if n in start], case.is_enough))

    def needed(self, enough: Units) -> Asking[Units | None]:
        """Grows a set until the answer changes, pares it down, and then looks for a pair that would do."""
        case, best = self.case, self._best()
        if best and len(best) == 1:
            return best
        order = _ranked(self.falls, enough)
        yield from _first_few(order, case.is_needed)
        if not case.changing:  # a part that speaks for another answer may win once it stands alone
            yield from case.delete(case.everything.difference(part) for part in self.falls)
        if best := self._best():
            best = yield from _pared([n for n in order if n in best], case.is_needed)
        if best is None or 2 < len(best) <= _MOST_FOR_PAIRS:
            return (yield from self._pair(order, best or frozenset(), enough)) or best
        return best

    def is_smallest(self, size: int, are_kept: bool) -> bool:
        """Whether every set of fewer units was deleted or, if they `are_kept`, read alone."""
        count = len(self.case.everything)
        tried = sum((count - len(units) if are_kept else len(units)) < size for units in self.case.deletions)
        return tried == sum(comb(count, smaller) for smaller in range(size))

    def _best(self) -> Units | None:
        """The smallest deletion so far that changed the answer, and of those the one that did most."""
        falls = self.case.deletions
        return min(
            self.case.changing, key=lambda units: (len(units), -falls[units], sorted(units)), default=None
        )

    def _pair(self, order: list[int], needed: Units, enough: Units) -> Asking[Units | None]:
        """Those of the units that do most are tried first."""
        case = self.case
        singles = [n for n in order if (n,) in self.falls]
        rank = {n: (1 + place) / (1 + (n in needed) + (n in enough)) for place, n in enumerate(singles)}
        pairs = sorted(combinations(singles[:_SHORT], 2), key=lambda pair: rank[pair[0]] * rank[pair[1]])
        for start in range(0, min(len(pairs), _PAIRS), _PAIRS_AT_ONCE):
            yield from case.delete(pairs[start : start + _PAIRS_AT_ONCE])
            if (best := self._best()) and len(best) <= 2:
                return (yield from _pared(sorted(best), case.is_needed))
        return None

    def _survey(self) -> Asking[None]:
        """From coarse to fine. Only a part that may hold a stronger unit than those known is split."""
        case, falls, whole = self.case, self.falls, tuple(sorted(self.case.everything))
        parts = [(n,) for n in whole] if len(whole) <= _SHORT else self._split(whole, _FIRST_PARTS)
        while parts:
            yield from case.delete(parts)
            falls |= {part: case.deletions[frozenset(part)] for part in parts}
            if len(case.deletions) >= _SURVEY_CALLS or not (block := _most_promising(falls, case.margin)):
                return
            del falls[block]
            parts = self._split(block, _PARTS)

    def _split(self, block: Block, count: int) -> list[Block]:
        """Into about so many parts of like length: between sentences, as long as there are several."""
        gaps = range(1, len(block))
        places = [at for at in gaps if block[at] in self._sentence_starts] or gaps
        wanted = (len(block) * part / count for part in range(1, count))
        cuts = sorted({min(places, key=lambda at: abs(at - goal)) for goal in wanted})
        return [block[a:b] for a, b in zip([0, *cuts], [*cuts, len(block)], strict=True) if a < b]

    @cached_property
    def _sentence_starts(self) -> set[int]:
        text = self.case.text
        starts = [{start for start, _ in sentence_spans(whole)} for whole in text.example.segments]
        return {n for n, unit in enumerate(text.units) if unit.start in starts[unit.segment]}


def _most_promising(falls: dict[Block, float], margin: float) -> Block | None:
    """The part to split next. First come those that may beat the units which together change the answer."""
    singles = sorted((fall for block, fall in falls.items() if len(block) == 1), reverse=True)
    weakest = next((singles[n] for n, total in enumerate(accumulate(singles)) if total > margin), 0.0)
    bar = max(weakest, _FAINT * max(singles, default=0))
    # A part's other units may pull against a strong one, and the more so the more there are.
    spread = float(np.median([abs(fall) / sqrt(len(block)) for block, fall in falls.items()]))
    hopes = {block: fall + spread * sqrt(len(block)) for block, fall in falls.items() if len(block) > 1}
    if promising := [block for block in hopes if hopes[block] > bar]:
        return max(promising, key=hopes.__getitem__)
    # Where few units matter, any part that does anything may hold two that nearly cancel.
    is_settled = singles and singles[0] > margin
    active = [block for block in hopes if abs(falls[block]) > _FAINT * max(singles, default=0)]
    return None if is_settled else max(active, key=hopes.__getitem__, default=None)


def _ranked(falls: dict[Block, float], favoured: Units = frozenset()) -> list[int]:
    """Every unit, those that do most first. Where nothing tells them apart, the favoured ones lead."""
    shares = {n: fall / len(block) for block, fall in falls.items() for n in block}
    return sorted(shares, key=lambda n: (-shares[n], n not in favoured, n))


def _first_few(order: Sequence[int], passes: Test) -> Asking[Units | None]:
    """The first units that pass together, taking half as many again each time."""
    count = 1
    while not (yield from passes(units := frozenset(order[:count]))):
        if count >= len(order):
            return None
        count += max(1, count // 2)
    return units


def _pared(order: Sequence[int], passes: Test) -> Asking[Units]:
    """Drops units of a set that passes, the last first, until dropping any one would make it fail."""
    kept, step = list(order), max(1, len(order) // 4)
    while True:
        before = len(kept)
        for end in range(len(kept), 0, -step):
            if (yield from passes(frozenset(fewer := kept[: max(0, end - step)] + kept[end:]))):
                kept = fewer
        if step == 1 and len(kept) == before:
            return frozenset(kept)
        step = max(1, min(step // 2, len(kept) // 4))
