"""What explaining some texts will take of a model whose calls are counted, before any is paid for."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tokenproof._models.objects.caller import Caller
from tokenproof._probing.coalitions import most_effort, readings


@dataclass(frozen=True)
class CallBudget:
    caller: Caller
    methods: Sequence[str]
    samples: int | None
    words: np.ndarray
    """How many each text has."""
    explanations: np.ndarray | int = 1
    """How often each is explained."""
    other_calls: np.ndarray | int = 0
    """For each text."""
    besides: int = 0
    """For the whole run."""

    def readings(self, effort: float) -> np.ndarray:
        """The most that one explanation of each text takes."""
        lengths, places = np.unique(self.words, return_inverse=True)
        most = [readings(n, self.methods, self.samples, effort).at_most for n in lengths.tolist()]
        return np.array(most)[places]

    def totals(self, readings: np.ndarray) -> np.ndarray:
        """The calls of a run that ends after each text."""
        return np.cumsum(readings * self.explanations + self.other_calls) + self._fixed

    def covers(self, readings: np.ndarray) -> int:
        """How many of the first texts."""
        return int((self.totals(readings) <= self.caller.most_calls).sum())

    def effort_for(self, texts: int) -> float:
        """The highest at which so many texts are covered, or else 0."""
        return most_effort(lambda effort: self.covers(self.readings(effort)) >= texts)

    def needed(self, readings: np.ndarray, texts: int) -> int:
        """For so many texts like these."""
        return int(texts * (self.totals(readings)[-1] - self._fixed) / len(readings) + self._fixed)

    @cached_property
    def _fixed(self) -> int:
        """Calls that are made later come out of the plan, and are not added to it."""
        return self.caller.committed + self.besides
