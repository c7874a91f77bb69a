"""What a function returns: checked, and turned into logits."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tokenproof._base.errors import InputError, flag, listing
from tokenproof._models.given import untracked
from tokenproof._models.head import MULTI, REGRESSION, SINGLE, Head
from tokenproof._models.objects.forms import labels_in

Reply = list[Any]
"""To one text, as it is stored: a row of numbers, or the names of the labels that were given."""

_SUM_TOLERANCE = 0.02  # wide enough for 16 bits
_RANGE_TOLERANCE = 1e-3  # fastText adds 1e-5 to each probability
_MOST_DECIMALS = 6
_HIGHEST_FLOOR = 0.005
# A rule that answers 0.1 or 0.9 is exact. So many values on one grid show rounding.
_VALUES_THAT_SHOW_ROUNDING = 5


def as_replies(answer: Any, texts: int, name: str) -> list[Reply]:
    if (labels := labels_in(answer)) and len(labels) == texts:
        return labels
    return as_table(answer, texts, name).tolist()


def as_table(answer: Any, texts: int, name: str) -> np.ndarray:
    """(texts, outputs), in float64."""
    wanted = "It must return one row of class probabilities for each text, or else one class for each."
    try:
        array = np.asarray(untracked(answer))
    except (RuntimeError, TypeError, ValueError):
        raise InputError(f"{name} returned rows that do not form one array of numbers. {wanted}") from None
    if array.dtype.kind not in "biuf":
        first = array.flat[0] if array.size else answer
        fix = " A pipeline gives them all with top_k=None." if isinstance(first, dict) else ""
        raise InputError(f"{name} returned {listing([first])} in place of a number. {wanted}{fix}")
    if array.ndim not in (1, 2) or len(array) != texts or not array.size:
        raise InputError(f"{name} returned an array of shape {array.shape} for {texts} texts. {wanted}")
    return array.astype(float).reshape(texts, -1)


def decimals_of(values: np.ndarray) -> int | None:
    """The places that the values were rounded to, if they were. They may have passed through float32."""
    fits = (np.allclose(values, values.round(d), rtol=1e-7, atol=0) for d in range(_MOST_DECIMALS + 1))
    return next((d for d, fit in enumerate(fits) if fit), None)


@dataclass
class Scale:
    """One model's answers. Their logits stay the same for as long as it lives."""

    name: str
    head: Head
    _floor: float | None = field(default=None, init=False)
    """What stands for a probability of 0. It is fixed at the first, below all that came before."""
    _least: float = field(default=1.0, init=False)

    @property
    def is_raw(self) -> bool:
        """Whether its scores are its logits."""
        return self.head.kind == REGRESSION or self.head.measure == "margin"

    def table(self, replies: Sequence[Reply], texts: Sequence[str]) -> np.ndarray:
        """(texts, outputs), checked."""
        table = as_table(replies, len(replies), self.name) if replies else np.empty((0, self.head.width))

        def refuse(wrong: np.ndarray | np.bool, cause: str) -> None:
            if wrong.any():
                row = int(wrong.argmax())
                raise self._refusal(replies[row], texts[row], cause)

        if (columns := table.shape[1]) != len(self.head.labels):
            raise InputError(
                f"{self.name} returned an array of shape {table.shape}, but the classes are "
                f"{listing(self.head.labels)}. Return a column for each class, and name each in "
                f"{flag.classes}."
            )
        refuse(~np.isfinite(table).all(-1), "It must give no NaN or infinity, even for an empty text.")
        if self.is_raw:
            return table
        refuse(
            (np.abs(table - 0.5) > 0.5 + _RANGE_TOLERANCE).any(-1),
            "Probabilities lie between 0 and 1. If these are logits, apply a softmax; if they are raw "
            f"scores, pass {flag(problem_type=REGRESSION)}.",
        )
        if self.head.kind == SINGLE:
            decimals, excess = decimals_of(table), table.sum(-1) - 1
            rounding = 0 if decimals is None else min(0.5, columns * 0.505 * 10.0**-decimals)
            if decimals == 0:  # every class rounds to 0 if none is over a half
                excess = excess.clip(min=0)
            refuse(
                np.abs(excess) > max(_SUM_TOLERANCE, rounding),
                "Probabilities of classes sum to 1. If these are logits, apply a softmax; if the labels "
                f"are independent, pass {flag(problem_type=MULTI)}.",
            )
        return table

    def _refusal(self, reply: Reply, text: str, cause: str) -> InputError:
        values = ", ".join(f"{one:.3g}" if isinstance(one, float) else listing([one]) for one in reply[:6])
        return InputError(f"{self.name} returned [{values}] for {listing([text])}. {cause}")

    def logits(self, table: np.ndarray) -> np.ndarray:
        if self.is_raw:
            return table
        p = self._outcomes(table.clip(0, 1))
        self._least = min(self._least, p.min(where=p > 0, initial=1))
        if self._floor is None and (p <= 0).any():
            decimals = decimals_of(table)
            self._floor = min(_HIGHEST_FLOOR, self._least / 2, 0.5 * 10.0 ** -(decimals or 0))
        log_p = np.log(p.clip(min=self._floor or 0))
        return log_p[0] if self.head.kind == SINGLE else log_p[0] - log_p[1]

    def blur(self, table: np.ndarray) -> np.ndarray:
        """Per row, how far its answer's log-odds may be from the true ones, for lack of digits."""
        if self.is_raw:
            return np.zeros(len(table))
        decimals = decimals_of(table) if len(np.unique(table)) >= _VALUES_THAT_SHOW_ROUNDING else None
        error = 0.0 if decimals is None else 0.5 * 10.0**-decimals
        ordered = np.sort(table.clip(0, 1), axis=-1)
        top = ordered[:, -1]
        rest = ordered[:, :-1].sum(-1) if self.head.kind == SINGLE else 1 - top
        slope = top * rest
        return np.divide(error, slope, out=np.full(len(table), np.inf), where=slope > 0)

    def _outcomes(self, table: np.ndarray) -> np.ndarray:
        return table[None] if self.head.kind == SINGLE else np.stack([table, 1 - table])
