"""Code can change while weights and names do not, so some stored answers are asked for again."""

import math
import random
import re
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

_SHARE_ASKED_AGAIN = 1 / 32
# Of the largest value. Other batches and devices round differently, and a backward pass magnifies that.
_ROUNDING, _ROUNDING_IN_16_BITS = 0.005, 0.2
_LEAST_ROUNDING = 1e-5
_WORD = re.compile(r"[^\W\u2e80-\U0010ffff]+|\S")  # from U+2E80 on, scripts may put no space between words


class StaleError(Exception):
    """A stored answer was asked for again, and differs. Others may have been used, so the run starts over."""


@dataclass
class SpotCheck:
    """Picks the stored answers to ask for again, as a run comes to need them.

    A rule on one word changes too few answers for a random sample to meet one. So each answer has marks, such
    as its words, and the first two with each mark are picked too: two, since one may have been right by luck.
    """

    watched: set[str] = field(default_factory=set)
    """Words that are picked every time."""
    left: float = math.inf
    """After so many picks, only the random sample is taken."""
    _once: set[Hashable] = field(default_factory=set)
    _twice: set[Hashable] = field(default_factory=set)
    _random: random.Random = field(default_factory=lambda: random.Random(0))

    def picks(self, marks: Iterable[Hashable]) -> bool:
        marks = set(marks if self.left > 0 else ())
        new = {mark for mark in marks if mark not in self._twice or str(mark).casefold() in self.watched}
        self._twice |= new & self._once
        self._once |= new
        is_picked = bool(new) or self._random.random() < _SHARE_ASKED_AGAIN
        self.left -= is_picked
        return is_picked


def words_in(texts: Iterable[str]) -> list[str]:
    """Marks for a spot check, as they are spelt."""
    return [word for text in texts for word in _WORD.findall(text)]


def agree(now: Any, earlier: Any, precision: str, least_size: float = 0) -> bool:
    """Whether two arrays differ by rounding alone. None stands for NaN.

    Logits that happen to lie near 0 are rounded like any others, and so need a `least_size`.
    """
    a, b = np.asarray(now, dtype=float), np.asarray(earlier, dtype=float)
    size = np.abs(a).max(where=np.isfinite(a), initial=least_size)
    slack = (_ROUNDING_IN_16_BITS if "16" in precision else _ROUNDING) * size + _LEAST_ROUNDING
    return a.shape == b.shape and np.allclose(a, b, rtol=0, atol=slack, equal_nan=True)
