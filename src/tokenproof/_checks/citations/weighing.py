"""Which passages a statement needs, from its log-odds with some of them left out.

A passage counts by its share of the gain, which is what the whole context adds to those log-odds. So one rule
serves a statement of two words and one of fifty. Each reading is asked for only once the rule turns on it.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

Passages = frozenset[int]
NONE: Passages = frozenset()

_SURE = 3.0  # log-odds of 95%. A second copy of a fact makes a sure statement surer, and is no cause of it.
_LEAST_GAIN = 0.1  # of the log-odds with no context. Any text at all moves a long statement a little.
_HOLDS = 0.4  # of the gain, from one passage alone. One that only shares the topic gives less.
_ADDS = 0.15  # of the gain, on top of other passages
_PLAIN_RISE, _PLAIN_SHARE = 5.0, 0.5  # enough too: log-odds, and the share of what the cited ones leave
_COVERED = 0.5  # of what the cited passages give, which a backup takes over


class Effect(NamedTuple):
    """What a passage adds to the log-odds."""

    rise: float
    beside: Passages
    """The others that were kept meanwhile."""


@dataclass(frozen=True)
class Weighing:
    read: Callable[[Passages], float]
    """The statement's log-odds when only these passages are kept."""
    passages: Sequence[int]
    """All of them, with the likeliest sources first. The order saves readings."""
    cited: Passages
    least_effect: float

    def log_odds(self, kept: Collection[int]) -> float:
        return min(self.read(frozenset(kept)), _SURE)

    def rise(self, added: Collection[int], beside: Collection[int] = NONE) -> float:
        return self.log_odds({*added, *beside}) - self.log_odds(beside)

    @cached_property
    def gain(self) -> float:
        return self.rise(self.passages)

    @cached_property
    def needs_context(self) -> bool:
        return self.gain >= max(self.least_effect, -_LEAST_GAIN * self.log_odds(NONE))

    @cached_property
    def used(self) -> dict[int, Effect]:
        """The cited passages that do something once their backups are out."""
        if not self.needs_context:
            return {}
        used, known, held = dict(self._holders), {*self._holders, *self.uncited}, {*self.cited, *self.uncited}
        if len(held) == 1 or (left := self.rise(held, known)) < self._least:
            return used
        for one in sorted(held - known):
            if (effect := self._effect(one, known)).rise >= max(self._least, _HOLDS * left):
                used[one] = effect  # it gives the rest of the statement
            elif (effect := self._effect(one, held)).rise >= self._least:
                used[one] = effect  # as a step of an inference, it works only beside the others
        return used

    @cached_property
    def uncited(self) -> dict[int, Effect]:
        """The other passages that give what the cited ones do not."""
        held, found = set(self.cited), dict[int, Effect]()
        while self.needs_context and (gap := self.rise(self.passages, held)) >= self._least:
            others = [one for one in self.passages if one not in held]
            best = self._strongest(others, held, enough=max(self._least, gap - self._least))
            if (effect := self._effect(best, held)).rise < self._least:  # they work only together
                needed = {one: self._effect(one, self.passages) for one in others}
                return found | {one: effect for one, effect in needed.items() if effect.rise >= self._least}
            held.add(best)
            if not self._is_backup(best):
                found[best] = effect
        return found

    @property
    def _least(self) -> float:
        """What a passage must add. A few planted words are a small share of a long quotation's gain."""
        plain = max(_PLAIN_RISE, -_PLAIN_SHARE * self.log_odds(self.cited))
        return max(self.least_effect, min(_ADDS * self.gain, plain))

    @cached_property
    def _holders(self) -> dict[int, Effect]:
        """The cited passages that give much of the statement by themselves."""
        alone = {one: self._effect(one, NONE) for one in sorted(self.cited)}
        return {one: effect for one, effect in alone.items() if effect.rise >= _HOLDS * self.gain}

    def _effect(self, passage: int, among: Collection[int]) -> Effect:
        others = frozenset(among) - {passage}
        return Effect(self.rise([passage], others), others)

    def _strongest(self, others: Sequence[int], held: Collection[int], enough: float) -> int:
        """Or the first that is strong enough."""
        first = next((one for one in others if self.rise([one], held) >= enough), None)
        return max(others, key=lambda one: self.rise([one], held)) if first is None else first

    def _is_backup(self, other: int) -> bool:
        """It holds the fact that a cited passage holds, perhaps in words that are closer to the answer's."""
        return bool(self._holders) and self.rise(self.cited, [other]) < _COVERED * self.rise(self.cited)
