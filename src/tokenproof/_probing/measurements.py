"""Asking a model about edited texts, and keeping what it said. No probe is ever asked twice."""

import copy
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property

import numpy as np

from tokenproof._base.progress import Advance, part_of, stage
from tokenproof._models.head import Head, Labels
from tokenproof._probing.edits import Probe
from tokenproof._probing.texts import Text

Predict = Callable[[Sequence[Probe], Advance], np.ndarray]
"""All that probing needs of a model: a row of logits for each edited text."""

_TOKENS_AT_ONCE = 16_000  # what a stopped run can lose


class Measurements:
    """What has been learned about some texts. Reading it asks the model nothing."""

    def __init__(self, texts: Sequence[Text], head: Head, intact: np.ndarray) -> None:
        self.texts, self.head, self.intact = texts, head, intact.astype(float)
        self.classes = head.answer_classes(intact).astype(float)
        self._logits: dict[Probe, np.ndarray] = {}
        self._falls: dict[Probe, float] = {}
        self.add(list(map(Probe.intact, range(len(texts)))), intact)

    def add(self, probes: Sequence[Probe], logits: np.ndarray) -> None:
        rows, logits = [probe.text for probe in probes], logits.astype(float)
        intact, classes = self.intact[rows], self.classes[rows]
        is_edit = np.array([probe.operation != "isolate" for probe in probes], bool)
        logits[is_edit] = self.head.beside(logits[is_edit], intact[is_edit])
        falls = self.head.log_odds(intact, classes) - self.head.log_odds(logits, classes)
        self._logits.update(zip(probes, logits, strict=True))
        self._falls.update(zip(probes, falls.tolist(), strict=True))

    def copy(self) -> "Measurements":
        other = copy.copy(self)
        other._logits, other._falls = dict(self._logits), dict(self._falls)
        return other

    def __contains__(self, probe: Probe) -> bool:
        return probe in self._falls

    def __iter__(self) -> Iterator[Probe]:
        return iter(self._falls)

    def fall(self, probe: Probe) -> float:
        """How far the edit lowers the answer's log-odds. NaN if that was not measured."""
        return self._falls.get(probe, math.nan)

    def logits(self, probes: Iterable[Probe]) -> np.ndarray:
        rows = np.array([self._logits[probe] for probe in probes])
        return rows.reshape(-1, self.head.width)

    @cached_property
    def margins(self) -> np.ndarray:
        """How sure each answer is: its log-odds or, for a regression, its distance from the median."""
        return self.head.margins(self.intact, self.classes)

    @cached_property
    def answer_numbers(self) -> np.ndarray:
        """For each text, which of the distinct answers it gets."""
        return np.unique(self.classes, axis=0, return_inverse=True)[1].ravel()

    def labelled(self, texts: Iterable[int], labels: Labels | None) -> tuple[list[int], np.ndarray]:
        """Those of the texts that have a label, and their labels."""
        if labels is None:
            return [], np.empty(0)
        kept = [index for index in texts if self.texts[index].example in labels]
        return kept, labels.of(self.texts[index].example for index in kept)

    def answer(self, text: int) -> str:
        return self.head.describe_classes(self.classes[text])


class Prober:
    """Fills in the measurements. Cost is counted in the tokens that the model reads."""

    def __init__(
        self,
        texts: Sequence[Text],
        head: Head,
        predict: Predict,
        title: str = "Predicting",
        rough: Callable[[], Predict | None] = lambda: None,
    ) -> None:
        """`rough` gives a faster and less exact `predict`, if there is one."""
        self.texts, self._predict, self._rough = texts, predict, rough
        self.least_cost = 0
        """Of a probe. Where calls are scarce, it turns each budget of tokens into one of calls."""
        self.spent, self.tokens_read = 0.0, 0
        intact = [logits for _, logits in self._ask(list(map(Probe.intact, range(len(texts)))), title)]
        self.measured = Measurements(texts, head, np.concatenate(intact))

    def measure(self, probes: Iterable[Probe], title: str, budget: float = math.inf) -> None:
        """Takes the new probes in order, as far as the budget goes."""
        taken = []
        for probe in dict.fromkeys(probes):
            if budget <= 0:
                break
            if probe not in self.measured:
                taken.append(probe)
                budget -= self.cost(probe)
        for asked, logits in self._ask(taken, title):
            # A text that got no answer has no odds for an edit to move.
            intact = self.measured.intact[[probe.text for probe in asked]]
            is_void = self.measured.head.is_unanswered(intact) & [one.operation != "isolate" for one in asked]
            self.measured.add(asked, np.where(is_void[:, None], intact, logits))

    def screen(self, probes: Iterable[Probe], title: str, budget: float) -> Measurements:
        """As `measure`, but new answers may be rough. Those are not kept, and only say what to measure."""
        other = copy.copy(self)
        if rough := self._rough():
            other._predict, other.measured = rough, self.measured.copy()
        other.measure(probes, title, budget)
        self.spent, self.tokens_read = other.spent, other.tokens_read
        return other.measured

    def cost(self, probe: Probe) -> int:
        return max(self._tokens(probe), self.least_cost)

    def _tokens(self, probe: Probe) -> int:
        text = self.texts[probe.text]
        if probe.operation == "isolate":
            template = text.tokens - sum(len(unit.tokens) for unit in text.units)
            return template + len(text.units[probe.words[0]].tokens) + len(" ".join(probe.new).split())
        if probe.operation == "insert":
            return text.tokens + len(" ".join(probe.new).split())
        deleted = probe.words if probe.operation == "delete" else ()
        return text.tokens - sum(len(text.units[word].tokens) for word in deleted)

    def _ask(self, probes: list[Probe], title: str) -> Iterator[tuple[list[Probe], np.ndarray]]:
        if not probes:
            return
        costs = np.array([self._tokens(probe) for probe in probes]).clip(min=1)
        self.spent += costs.clip(min=self.least_cost).sum()
        self.tokens_read += int(costs.sum())
        with stage(title) as advance:
            for chunk in chunks_of(costs, _TOKENS_AT_ONCE):
                asked = [probes[i] for i in chunk]
                yield asked, self._predict(asked, part_of(advance, costs[chunk].sum() / costs.sum()))


def count_within(costs: Sequence[int], budget: float) -> int:
    """How many of the first ones the budget covers."""
    return int((np.cumsum(costs) <= budget).sum())


def chunks_of(costs: np.ndarray, most: float) -> list[np.ndarray]:
    """The indices, in runs that each cost about `most`."""
    ends = np.flatnonzero(np.diff(costs.cumsum() // most)) + 1
    return np.split(np.arange(len(costs)), ends) if len(costs) else []
