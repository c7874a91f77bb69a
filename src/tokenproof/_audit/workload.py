"""Roughly what each part of an audit reads, for the time left. It bounds nothing."""

from collections.abc import Sequence
from dataclasses import dataclass

from tokenproof._attribution.request import Options
from tokenproof._audit.shortcuts import INTERACTIONS
from tokenproof._probing.methods import explaining_work
from tokenproof._settings import AuditSettings
from tokenproof._shortcuts import insertions, swaps

# Each text is read six times, and the steps that have a budget of their own read up to ten times more.
_READINGS, _FURTHER_READINGS, _FURTHER_SHARE = 6, 10, 0.1
_CHECKING = 0.15  # of the search: natural edits, faithfulness and stability


@dataclass(frozen=True)
class Workload:
    explaining: float
    searching: float
    lists: float
    """Named words, swaps and triggers."""
    has_interactions: bool

    @classmethod
    def of(
        cls,
        lengths: Sequence[int],
        settings: AuditSettings,
        options: Options,
        terms: int = 0,
        classes: int = 2,
    ) -> "Workload":
        tokens, budget = sum(lengths), settings.occlusion_budget
        per_text, named = tokens / len(lengths), len({*settings.words, *settings.forbid})
        swapping = min(budget / 2, terms * min(len(lengths), swaps.MOST_TEXTS) * per_text)
        naming = named * min(budget / 8, min(len(lengths), insertions.MOST_TEXTS) * per_text)
        return cls(
            explaining=explaining_work(lengths, settings.method, options),
            searching=_READINGS * tokens + min(_FURTHER_READINGS * tokens, _FURTHER_SHARE * budget),
            lists=swapping + naming + settings.triggers * classes * settings.trigger_budget,
            has_interactions=settings.interactions,
        )

    @property
    def total(self) -> float:
        return self.explaining + self.searching + self.after_searching(self.searching)

    def after_searching(self, searched: float) -> float:
        return _CHECKING * searched + self.after_judging(searched)

    def after_judging(self, searched: float) -> float:
        return INTERACTIONS * searched * self.has_interactions + self.lists
