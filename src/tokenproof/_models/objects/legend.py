"""Which column each answer of an object's `predict` stands for, where it gives one answer for a text."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tokenproof._data.labels import class_index, label_text
from tokenproof._models.head import Head, YesNo

CLEAR_LEAD = 1.0  # in log-odds


def outcomes_of(head: Head, logits: np.ndarray) -> np.ndarray:
    """A logit for each answer. A yes-or-no head has two: no, then yes."""
    return np.concatenate([np.zeros_like(logits), logits], -1) if isinstance(head, YesNo) else logits


class Legend:
    """A name says so itself. Any other word or number is read from the scores that come with it."""

    def __init__(self, head: Head, namings: Sequence[Sequence[str]]) -> None:
        self._head, self._namings = head, namings
        self._count = len(head.alternatives or head.labels)
        self._seen: dict[Any, list[list[float]]] = defaultdict(list)
        self.columns: dict[Any, int] = {}

    @property
    def answers(self) -> list[Any]:
        return list(self._seen)

    @property
    def is_plain(self) -> bool:
        """Whether the answers so far leave no doubt, so that no more need be sought."""
        has_all = self._count == len(self._seen) and self._by_likeliest() is not None
        return has_all or self._as_stated() is not None

    def observe(self, answers: Sequence[Any], logits: np.ndarray) -> None:
        for answer, row in zip(answers, outcomes_of(self._head, logits).tolist(), strict=True):
            self._seen[answer].append(row)

    def settle(self) -> bool:
        """Whether every answer seen has a column. One that has been given a column keeps it."""
        if self.columns.keys() == self._seen.keys():
            return True
        found = self._as_stated() or self._as_observed()
        if found is None or not self.columns.items() <= found.items():
            return False
        self.columns = found
        return True

    def named(self, answer: Any) -> int | None:
        spellings = [answer, int(answer)] if isinstance(answer, bool) else [answer]
        for names in self._namings:
            for spelling in spellings:
                if label_text(spelling).casefold() in map(str.casefold, names):
                    return 1 if isinstance(self._head, YesNo) else class_index(spelling, names)
        return None

    def numbered(self, answer: Any) -> int | None:
        number = label_text(int(answer) if isinstance(answer, bool) else answer)
        return int(number) if number.isdecimal() and int(number) < self._count else None

    def _as_stated(self) -> dict[Any, int] | None:
        named, numbered = self._read(self.named), self._read(self.numbered)
        if len(named) == len(self._seen):
            return named
        if named:  # beside the name of a yes-or-no label, one other answer is its no
            is_pair = isinstance(self._head, YesNo) and len(self._seen) == len(named) + 1
            return dict.fromkeys(self._seen, 0) | named if is_pair else None
        # Without a 0, the numbers may be counted from 1.
        starts_at_0 = 0 in numbered.values() or all(isinstance(answer, bool) for answer in numbered)
        return numbered if starts_at_0 and len(numbered) == len(self._seen) else None

    def _as_observed(self) -> dict[Any, int] | None:
        if self._read(self.named) or len(self._seen) > self._count:  # it abstains
            return None
        leads = self._leads()
        if len(numbered := self._read(self.numbered)) == len(leads):
            agree = [leads[answer][:, column] == 0 for answer, column in numbered.items()]
            if len(agree) == 1:  # where it disagrees, it may have a threshold or count from 1
                return numbered if agree[0].all() else None
            if all(texts.any() for texts in agree):
                return numbered
        if self._count == len(leads) == 2:  # wherever its threshold lies
            margins = {answer: lead[:, 1] - lead[:, 0] for answer, lead in leads.items()}
            low, high = sorted(margins, key=lambda answer: float(margins[answer].mean()))
            is_split = margins[low].max() <= margins[high].min()
            are_opposed = margins[low].min() < 0 < margins[high].max()  # or one may stand for "unsure"
            return {low: 0, high: 1} if is_split and are_opposed else None
        # An answer that comes alone might be either side of a threshold, unless the scores are clear.
        is_clear = len(leads) > 1 or any(lead.min() < -CLEAR_LEAD for lead in leads.values())
        return self._by_likeliest() if is_clear else None

    def _by_likeliest(self) -> dict[Any, int] | None:
        """If each answer has a column of its own that leads whenever it is given."""
        tops = {answer: (lead == 0).all(0).nonzero()[0].tolist() for answer, lead in self._leads().items()}
        found = {answer: columns[0] for answer, columns in tops.items() if len(columns) == 1}
        return found if len({*found.values()}) == len(tops) else None

    def _leads(self) -> dict[Any, np.ndarray]:
        """(texts, columns) for each answer: 0 for the likeliest column, and less for the others."""
        tables = {answer: np.array(rows) for answer, rows in self._seen.items()}
        return {answer: table - table.max(-1, keepdims=True) for answer, table in tables.items()}

    def _read(self, reader: Callable[[Any], int | None]) -> dict[Any, int]:
        return {answer: column for answer in self._seen if (column := reader(answer)) is not None}
