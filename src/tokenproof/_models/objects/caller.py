"""Calling a function whose every call may cost: in batches, once for each text, and within a budget."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tokenproof._base.errors import InputError, first_line, warn
from tokenproof._base.progress import Advance, unheard
from tokenproof._data.examples import Example
from tokenproof._models.head import REGRESSION, Head
from tokenproof._models.objects.probabilities import Scale, as_table
from tokenproof._store.identity import SpotCheck, StaleError, words_in

Function = Callable[[list[Any]], Any]
ByText = dict[str, list[float]]
"""Answers, by the digest of their text."""

TEXTS_PER_CALL = 64
FIRST_ROWS = 16

_ASKED_AGAIN = 4
_NOTICEABLE_CHANGE, _FATAL_CHANGE = 1e-3, 0.02  # of a probability
_STALE_LOG_ODDS, _STALE_NOISES, _LAST_DIGIT = 0.01, 10, 1e-6  # a stored answer may be off by their sum


@dataclass
class AnswerCache:
    """What a function has said."""

    answers: ByText = field(default_factory=dict)
    keep: Callable[[ByText], None] | None = None
    """Told of new answers as they come."""
    earlier: ByText = field(default_factory=dict)
    """Those of a run that was stopped. Each is moved to `answers` when it is needed, or asked again."""
    where: str = "memory"

    @property
    def known(self) -> ByText:
        return self.earlier | self.answers

    def withdraw(self) -> None:
        self.answers.clear()
        self.earlier.clear()


class Caller:
    def __init__(
        self,
        function: Function,
        name: str,
        head_for: Callable[[int], Head],
        first_rows: Sequence[Example],
        memory: AnswerCache,
        *,
        most_calls: int,
        batch_size: int | None,
        calls: int = 0,
    ) -> None:
        """Asks about the first rows. `head_for` is told how many outputs they have."""
        self.name, self.most_calls, self.calls = name, most_calls, calls
        """A call is one text, whatever batch it goes in."""
        self.calls_per_answer = 1
        """Two if a `predict` is asked for the decision."""
        self.set_aside = 0
        """Calls that no plan may count on."""
        self._function, self._memory, self._batch_size = function, memory, batch_size or TEXTS_PER_CALL
        self._has_warned, self._noise = False, 0.0
        self.spot_check, self._checks_left = SpotCheck(), most_calls // 2  # or it might never get further
        distinct = list({_digest(row): row for row in first_rows}.values())
        first = distinct[: min(self._batch_size, _ASKED_AGAIN if memory.earlier else FIRST_ROWS, most_calls)]
        table = self._call(first)
        self.scale = Scale(name, head_for(table.shape[1]))
        self._check(first, table)
        self._resume(first, table)
        self._remember(first, table)
        self._witnesses = first[:_ASKED_AGAIN]
        self.require_steady()
        self.logits(distinct)  # so that the floor under a probability of 0 is set on more than one row

    @property
    def committed(self) -> int:
        """What a plan starts from."""
        return self.calls + self.set_aside

    def logits(self, rows: Sequence[Example], advance: Advance = unheard) -> np.ndarray:
        return self.scale.logits(self.table(rows, advance))

    def table(self, rows: Sequence[Example], advance: Advance = unheard) -> np.ndarray:
        keys, answers = list(map(_digest, rows)), self._memory.answers
        wanted = {key: row for key, row in zip(keys, rows, strict=True) if key not in answers}
        for key, row in wanted.items():
            if key in self._memory.earlier and not self._asks_again(row):
                answers[key] = self._memory.earlier.pop(key)
        new = [row for key, row in wanted.items() if key not in answers]
        for start in range(0, len(new), self._batch_size):
            batch = new[start : start + self._batch_size]
            table = self._call(batch)
            self._check(batch, table)
            self._confirm(batch, table)
            self._remember(batch, table)
            advance(len(batch) / len(new))
        if not new:
            advance(1)
        return np.array([answers[key] for key in keys]).reshape(len(rows), len(self.scale.head.labels))

    def plan(self, calls: int | None = None) -> str:
        """The cost, for the user to read before it is paid."""
        expected = "" if calls is None else f"up to about {calls:,} and "
        return (
            f"The model will be sent {expected}no more than {self.most_calls:,} texts (--max-calls), "
            f"{self._batch_size} at a time."
        )

    def require_steady(self) -> None:
        """Ask about a few texts again, in another order and batch, if the budget has room."""
        rows = self._witnesses[::-1]
        if self.calls + len(rows) > self.most_calls:
            return
        again = self._call(rows)
        self._check(rows, again)
        change = _change(again, self.table(rows))
        self._noise = max(self._noise, change)
        said = f"{self.name} gave answers to the same text that differ by {change:.2g} between calls"
        if change > _FATAL_CHANGE:
            self._memory.withdraw()
            raise InputError(
                f"{said}, so the effect of an edit cannot be told from its noise. Turn off dropout and "
                "sampling, and see that a text's answer does not depend on its batch."
            )
        if change > _NOTICEABLE_CHANGE and not self._has_warned:
            self._has_warned = True
            warn(f"{said}. Effects as small as that are noise.")

    def count(self, texts: int) -> None:
        """Before they are sent, to any of the object's methods."""
        if self.calls + texts > self.most_calls:
            raise InputError(
                f"{self.name} was asked about {self.calls:,} texts, and the run needs more than --max-calls "
                f"{self.most_calls:,} allows. {self._how_to_resume()}"
            )
        self.calls += texts

    def _call(self, rows: Sequence[Example]) -> np.ndarray:
        self.count(len(rows))
        try:
            answer = self._function([row.as_given for row in rows])
        except Exception as error:  # the user's code may raise anything
            raised = f"{self.name} raised {type(error).__name__}: {first_line(error)}."
            raise InputError(f"{raised} {self._how_to_resume()}".strip()) from error
        return as_table(answer, len(rows), self.name)

    def _check(self, rows: Sequence[Example], table: np.ndarray) -> None:
        self.scale.check(table, [row.text for row in rows])

    def _remember(self, rows: Sequence[Example], table: np.ndarray) -> None:
        new = dict(zip(map(_digest, rows), table.tolist(), strict=True))
        self._memory.answers.update(new)
        if self._memory.keep:
            self._memory.keep(new)

    def _resume(self, rows: Sequence[Example], table: np.ndarray) -> None:
        """The first rows tell another function or file at once. Smaller changes are left to `_confirm`."""
        memory = self._memory
        if not memory.earlier:
            return
        earlier = [memory.earlier.get(_digest(row), []) for row in rows]
        is_alike = {*map(len, earlier)} == {table.shape[1]}
        if is_alike and _change(np.array(earlier), table) <= _NOTICEABLE_CHANGE:
            memory.earlier = {key: row for key, row in memory.earlier.items() if len(row) == table.shape[1]}
            warn(
                f"Going on from the {len(memory.earlier):,} answers that a stopped run left in "
                f"{memory.where}."
            )
        else:
            memory.earlier = {}
            warn(f"The answers that a stopped run left in {memory.where} are of other rows or another model.")

    def _asks_again(self, row: Example) -> bool:
        """The first texts that are made from a row include the row itself, on which accuracy rests."""
        is_picked = self.spot_check.picks([row.row, *words_in(row.content)] if self._checks_left > 0 else [])
        self._checks_left -= is_picked
        return is_picked

    def _confirm(self, rows: Sequence[Example], table: np.ndarray) -> None:
        """On the scale of log-odds, where a change in a sure answer is as large as any other."""
        for row, now in zip(rows, table, strict=True):
            if (earlier := self._memory.earlier.get(_digest(row))) is None:
                continue
            slope = np.maximum(np.abs(now), 1) if self.scale.head.kind == REGRESSION else now * (1 - now)
            slack = _STALE_LOG_ODDS * np.abs(slope) + _STALE_NOISES * self._noise + _LAST_DIGIT
            if (np.abs(now - earlier) > slack).any():
                self._memory.withdraw()
                raise StaleError

    def _how_to_resume(self) -> str:
        kept, where = len(self._memory.known), self._memory.where
        if not kept:
            return ""
        return f"Its {kept:,} answers are kept in {where}: to go on, run again without --overwrite."


def _digest(row: Example) -> str:
    return hashlib.sha256(ascii(row.content).encode()).hexdigest()[:20]


def _change(a: np.ndarray, b: np.ndarray) -> float:
    """Raw scores may be of any size, so above 1 it is relative."""
    return float(np.abs(a - b).max() / max(1, np.abs(a).max()))
