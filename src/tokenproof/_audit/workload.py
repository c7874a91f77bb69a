"""Roughly what each part of an audit reads, for the time left. It bounds nothing."""

from collections.abc import Sequence
from dataclasses import dataclass

from tokenproof._attribution.request import Options
from tokenproof._audit.measuring import ENOUGH_SETTLED, READINGS_PER_TEXT
from tokenproof._audit.shortcuts import INTERACTIONS, texts_to_swap_in
from tokenproof._probing.methods import explaining_work
from tokenproof._settings import AuditSettings
from tokenproof._shortcuts import insertions

_CONFIRMING = 0.15  # of the search
FAITHFULNESS = 1 / 300
"""The share of the budget that the test of each ranking may read."""
_READINGS_TO_REWORD = 6


@dataclass(frozen=True)
class Workload:
    explaining: float
    searching: float
    beside: float
    """Faithfulness and stability."""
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
        swapping = min(budget / 2, terms * min(len(lengths), texts_to_swap_in(settings)[-1]) * per_text)
        naming = named * min(budget / 8, min(len(lengths), insertions.MOST_TEXTS) * per_text)
        methods, reworded = len(settings.method), min(len(lengths), settings.attack_rows)
        are_few = len(lengths) < ENOUGH_SETTLED  # the search then goes on to other words
        return cls(
            explaining=explaining_work(lengths, settings.method, options),
            searching=READINGS_PER_TEXT * tokens * (2 if are_few else 1),
            beside=(methods + 1) * FAITHFULNESS * budget
            + methods * _READINGS_TO_REWORD * reworded * per_text,
            lists=swapping + naming + settings.triggers * classes * settings.trigger_budget,
            has_interactions=settings.interactions,
        )

    @property
    def total(self) -> float:
        return self.explaining + self.searching + self.after_searching(self.searching)

    def after_searching(self, searched: float) -> float:
        return _CONFIRMING * searched + self.beside + self.after_judging(searched)

    def after_judging(self, searched: float) -> float:
        return INTERACTIONS * searched * self.has_interactions + self.lists
