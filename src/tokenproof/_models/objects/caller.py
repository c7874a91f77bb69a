"""Calling a function whose every call may cost: in batches, once for each text, and within a budget."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from tokenproof._base.errors import InputError, first_line, flag, warn
from tokenproof._base.progress import Advance, unheard
from tokenproof._data.examples import Example
from tokenproof._models.head import REGRESSION, Head
from tokenproof._models.objects.probabilities import Scale, as_table
from tokenproof._store import Store, digest_of, words_in

Function = Callable[[list[Any]], Any]

TEXTS_PER_CALL = 64
FIRST_ROWS = 16

_ASKED_AGAIN = 4
_NOTICEABLE_CHANGE, _FATAL_CHANGE = 1e-3, 0.02  # of a probability
_STALE_LOG_ODDS, _STALE_NOISES, _LAST_DIGIT = 0.01, 10, 1e-6  # a stored answer may be off by their sum


class Caller:
    def __init__(
        self,
        function: Function,
        name: str,
        head_for: Callable[[int], Head],
        first_rows: Sequence[Example],
        stored: Store[list[float]],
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
        self._function, self._stored, self._batch_size = function, stored, batch_size or TEXTS_PER_CALL
        self._has_warned, self._noise = False, 0.0
        stored.spot_check.left = most_calls // 2  # or it might never get further
        distinct = list({_digest(row): row for row in first_rows}.values())
        earlier = stored.count()
        first = distinct[: min(self._batch_size, _ASKED_AGAIN if earlier else FIRST_ROWS, most_calls)]
        table = self._call(first)
        self.scale = Scale(name, head_for(table.shape[1]))
        self._check(first, table)
        if earlier:
            self._resume(first, table, earlier)
        stored.keep(_by_text(first, table))
        self._witnesses = first[:_ASKED_AGAIN]
        self.require_steady()
        self.logits(distinct)  # so that the floor under a probability of 0 is set on more than one row
        self.first_answers = self.table(distinct)

    @property
    def committed(self) -> int:
        """What a plan starts from."""
        return self.calls + self.set_aside

    def logits(self, rows: Sequence[Example], advance: Advance = unheard) -> np.ndarray:
        return self.scale.logits(self.table(rows, advance))

    def table(self, rows: Sequence[Example], advance: Advance = unheard) -> np.ndarray:
        keys = list(map(_digest, rows))
        asked = dict(zip(keys, rows, strict=True))
        answers = self._stored.values(asked, partial(self._in_batches, advance), _marks, self._agree)
        return np.array([answers[key] for key in keys]).reshape(len(rows), len(self.scale.head.labels))

    def plan(self, calls: int | None = None) -> str:
        """The cost, for the user to read before it is paid."""
        expected = "" if calls is None else f"up to about {calls:,} and "
        return (
            f"The model will be sent {expected}no more than {self.most_calls:,} texts ({flag.max_calls}), "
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
            self._stored.clear()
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
                f"{self.name} was asked about {self.calls:,} texts, and the run needs more than "
                f"{flag(max_calls=self.most_calls)} allows. {self._how_to_resume()}"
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

    def _in_batches(self, advance: Advance, rows: Sequence[Example]) -> Iterator[dict[str, list[float]]]:
        for start in range(0, len(rows), self._batch_size):
            batch = rows[start : start + self._batch_size]
            table = self._call(batch)
            self._check(batch, table)
            yield _by_text(batch, table)
            advance(len(batch) / len(rows))
        if not rows:
            advance(1)

    def _resume(self, rows: Sequence[Example], table: np.ndarray, count: int) -> None:
        """The first rows tell another function or file at once. The spot check finds smaller changes."""
        stored = self._stored.get(map(_digest, rows))
        earlier = [stored.get(_digest(row), []) for row in rows]
        left = f"answers that a stopped run left in {self._stored.file or 'memory'}"
        if {*map(len, earlier)} == {table.shape[1]} and _change(
            np.array(earlier), table
        ) <= _NOTICEABLE_CHANGE:
            warn(f"Going on from the {count:,} {left}.")
        else:
            self._stored.start_afresh()
            warn(f"The {left} are of other rows or another model.")

    def _agree(self, _: str, answer: list[float], earlier: list[float]) -> bool:
        """On the scale of log-odds, where a change in a sure answer is as large as any other."""
        now = np.array(answer)
        slope = np.maximum(np.abs(now), 1) if self.scale.head.kind == REGRESSION else now * (1 - now)
        slack = _STALE_LOG_ODDS * np.abs(slope) + _STALE_NOISES * self._noise + _LAST_DIGIT
        return bool((np.abs(now - earlier) <= slack).all())

    def _how_to_resume(self) -> str:
        if not (kept := self._stored.count()):
            return ""
        where = self._stored.file or "memory"
        return (
            f"Its {kept:,} answers are kept in {where}: to go on, run again without {flag(overwrite=True)}."
        )


def _digest(row: Example) -> str:
    return digest_of(row.content)[:20]


def _by_text(rows: Sequence[Example], table: np.ndarray) -> dict[str, list[float]]:
    return dict(zip(map(_digest, rows), table.tolist(), strict=True))


def _marks(row: Example) -> list[Hashable]:
    """The first texts that are made from a row include the row itself, on which accuracy rests."""
    return [row.row, *words_in(row.content)]


def _change(a: np.ndarray, b: np.ndarray) -> float:
    """Raw scores may be of any size, so above 1 it is relative."""
    return float(np.abs(a - b).max() / max(1, np.abs(a).max()))
