"""Calling a function whose every call may cost: in batches, once for each text, and within a budget."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np

from tokenproof._base.errors import InputError, first_line, flag, warn
from tokenproof._base.progress import Advance, in_batches, unheard
from tokenproof._data.examples import Example
from tokenproof._models.objects.probabilities import Reply, Scale, as_replies
from tokenproof._store import Store, digest_of, words_in

Function = Callable[[list[Any]], Any]

TEXTS_PER_CALL = 64
FIRST_ROWS = 16

_ASKED_AGAIN = 4
_NOTICEABLE_CHANGE, _FATAL_CHANGE = 1e-3, 0.02  # of a probability
_STALE_LOG_ODDS, _STALE_NOISES, _LAST_DIGIT = 0.01, 10, 1e-6  # a stored answer may be off by their sum


class UnusableError(InputError):
    """Its first answers show that nothing can be measured on the model."""


@dataclass
class Caller:
    function: Function
    name: str
    stored: Store[Reply]
    most_calls: int
    batch_size: int
    calls: int = 0
    """A call is one text, whatever batch it goes in."""
    calls_per_answer: int = 1
    """Two if a `predict` is asked for the decision."""
    set_aside: int = 0
    """Calls that no plan may count on."""
    noise: float = 0.0
    """The share of the calls that give another label than the text's usual one."""
    repeats: float = 1.0
    """How often a text is asked about, on average and at the most, to outvote that noise."""
    _unsteadiness: float = 0.0

    is_billed: ClassVar[bool] = False

    def first_among(self, rows: Sequence[Example]) -> list[Example]:
        count = min(self.batch_size, _ASKED_AGAIN if self.stored.count() else FIRST_ROWS, self.most_calls)
        return _distinct(rows)[:count]

    def begin(self, scale: Scale, rows: Sequence[Example], replies: list[Reply]) -> None:
        """The replies, which told the scale, are to the `first_among` the rows."""
        self.scale, first = scale, self.first_among(rows)
        self.stored.spot_check.left = self.most_calls // 2  # or it might never get further
        table = self._as_table(first, replies)
        if earlier := self.stored.count():
            self._resume(first, table, earlier)
        self.stored.keep(_by_text(first, replies))
        self._witnesses = first[:_ASKED_AGAIN]
        self.require_steady()
        self.logits(_distinct(rows))  # so that the floor under a probability of 0 is set on more than one row
        self.first_answers = self.table(_distinct(rows))

    @property
    def committed(self) -> int:
        """What a plan starts from."""
        return self.calls + self.set_aside

    def logits(self, rows: Sequence[Example], advance: Advance = unheard) -> np.ndarray:
        return self.scale.logits(self.table(rows, advance))

    def table(self, rows: Sequence[Example], advance: Advance = unheard) -> np.ndarray:
        keys = list(map(_digest, rows))
        asked = dict(zip(keys, rows, strict=True))
        answers = self.stored.values(asked, partial(self._in_batches, advance), _marks, self._agree)
        return self._as_table(rows, [answers[key] for key in keys])

    def plan(self, calls: int | None = None) -> str:
        """The cost, for the user to read before it is paid."""
        expected = "" if calls is None else f"up to about {calls:,} and "
        return (
            f"The model will be sent {expected}no more than {self.most_calls:,} texts ({flag.max_calls}), "
            f"{self._at_a_time} at a time."
        )

    def require_steady(self) -> None:
        """Ask about a few texts again, in another order and batch, if the budget has room."""
        rows = self._witnesses[::-1]
        if self.calls + len(rows) > self.most_calls:
            return
        change = _change(self._as_table(rows, self.send(rows)), self.table(rows))
        was_steady = self._unsteadiness <= _NOTICEABLE_CHANGE
        self._unsteadiness = max(self._unsteadiness, change)
        said = f"{self.name} gave answers to the same text that differ by {change:.2g} between calls"
        if change > _FATAL_CHANGE:
            self.stored.clear()
            raise InputError(
                f"{said}, so the effect of an edit cannot be told from its noise. Turn off dropout and "
                "sampling, and see that a text's answer does not depend on its batch."
            )
        if change > _NOTICEABLE_CHANGE and was_steady:
            warn(f"{said}. Effects as small as that are noise.")

    def count(self, texts: int) -> None:
        """Before they are sent, to any of the object's methods."""
        if self.calls + texts > self.most_calls:
            raise InputError(
                f"{self.name} was asked about {self.calls:,} texts, and the run needs more than "
                f"{flag(max_calls=self.most_calls)} allows. {self._how_to_resume()}"
            )
        self.calls += texts

    def send(self, rows: Sequence[Example]) -> list[Reply]:
        """Whatever is stored."""
        replies = []
        for batch in in_batches(rows, self.batch_size):
            self.count(len(batch))
            replies += self._replies(batch)
        return replies

    def remarks(self) -> Iterator[str]:
        """What a reader should know of its answers so far."""
        yield from ()

    def is_bound(self, row: Example) -> bool:
        """Whether the odds of its answer are known only to be at least what its logits say."""
        return False

    def counts(self) -> dict[str, int]:
        """For a result's record."""
        return {"calls": self.calls}

    def _replies(self, batch: Sequence[Example]) -> list[Reply]:
        try:
            answer = self.function([row.as_given for row in batch])
        except Exception as error:  # the user's code may raise anything
            raise InputError(f"{raised(self.name, error)} {self._how_to_resume()}".strip()) from error
        return as_replies(answer, len(batch), self.name)

    @property
    def _at_a_time(self) -> int:
        return self.batch_size

    def _as_table(self, rows: Sequence[Example], replies: Sequence[Reply]) -> np.ndarray:
        return self.scale.table(replies, [row.text for row in rows])

    def _in_batches(self, advance: Advance, rows: Sequence[Example]) -> Iterator[dict[str, Reply]]:
        for batch in in_batches(rows, self.batch_size, advance):
            replies = self.send(batch)
            self._as_table(batch, replies)  # a faulty one is not kept
            yield _by_text(batch, replies)
        if not rows:
            advance(1)

    def _resume(self, rows: Sequence[Example], table: np.ndarray, count: int) -> None:
        """The first rows tell another function or file at once. The spot check finds smaller changes."""
        stored = self.stored.get(map(_digest, rows))
        left = f"answers that a stopped run left in {self.stored.file or 'memory'}"
        try:
            earlier = self._as_table(rows, [stored[_digest(row)] for row in rows])
        except (InputError, KeyError):
            earlier = table + np.inf
        if _change(table, earlier) <= _NOTICEABLE_CHANGE:
            warn(f"Going on from the {count:,} {left}.")
        else:
            self.stored.start_afresh()
            warn(f"The {left} are of other rows or another model.")

    def _agree(self, key: str, answer: Reply, earlier: Reply) -> bool:
        """On the scale of log-odds, where a change in a sure answer is as large as any other."""
        now = np.array(answer)
        slope = np.maximum(np.abs(now), 1) if self.scale.is_raw else now * (1 - now)
        slack = _STALE_LOG_ODDS * np.abs(slope) + _STALE_NOISES * self._unsteadiness + _LAST_DIGIT
        return bool((np.abs(now - earlier) <= slack).all())

    def _how_to_resume(self) -> str:
        if not (kept := self.stored.count()):
            return ""
        where = self.stored.file or "memory"
        return (
            f"Its {kept:,} answers are kept in {where}: to go on, run again without {flag(overwrite=True)}."
        )


def raised(name: str, error: Exception) -> str:
    return f"{name} raised {type(error).__name__}: {first_line(error)}."


def _digest(row: Example) -> str:
    return digest_of(row.content)[:20]


def _distinct(rows: Sequence[Example]) -> list[Example]:
    return list({row.content: row for row in rows}.values())


def _by_text(rows: Sequence[Example], replies: Sequence[Reply]) -> dict[str, Reply]:
    return dict(zip(map(_digest, rows), replies, strict=True))


def _marks(row: Example) -> list[Hashable]:
    """The first texts that are made from a row include the row itself, on which accuracy rests."""
    return [row.row, *words_in(row.content)]


def _change(a: np.ndarray, b: np.ndarray) -> float:
    """Raw scores may be of any size, so above 1 it is relative."""
    return float(np.abs(a - b).max() / max(1, np.abs(a).max()))
