"""When stored work may be used again: its inputs have the same content, and asking again gives the same."""

import hashlib
import json
import random
import re
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

import numpy as np

from tokenproof._base.errors import InputError

_SHARE_ASKED_AGAIN = 1 / 32
# Of the largest value. Other batches and devices round differently, and a backward pass magnifies that.
_ROUNDING, _ROUNDING_IN_16_BITS = 0.005, 0.2
_LEAST_ROUNDING = 1e-5
_WORD = re.compile(r"[^\W\u2e80-\U0010ffff]+|\S")  # from U+2E80 on, scripts may put no space between words


class OccupiedError(InputError):
    """The place for the output holds other work, which only --overwrite may discard."""


class StaleError(Exception):
    """A stored answer was asked for again, and differs. Others may have been used, so the run starts over."""


@dataclass(frozen=True)
class Identity:
    facts: Mapping[str, Any]
    """Under names that a user knows, since those that differ are shown."""

    @classmethod
    def of(cls, inputs: Mapping[str, Any], options: Mapping[str, Any]) -> Self:
        flags = {"--" + name.replace("_", "-"): value for name, value in options.items()}
        # As they will be read back, with lists for tuples.
        return cls(json.loads(json.dumps({"tokenproof's version": version("tokenproof"), **inputs, **flags})))

    @classmethod
    def read(cls, file: Path) -> Self:
        try:
            return cls(dict(json.loads(file.read_bytes())))
        except (OSError, TypeError, ValueError):
            raise OccupiedError(f"{file} is damaged. Pass --overwrite to start again.") from None

    def write(self, file: Path) -> None:
        file.write_text(json.dumps(self.facts), "ascii")

    def differences_from(self, earlier: "Identity") -> list[str]:
        names = {**self.facts, **earlier.facts}
        return [name for name in names if self.facts.get(name) != earlier.facts.get(name)]

    def require_same(self, earlier: "Identity", out: Path) -> None:
        """To go on with the unfinished run in `out`."""
        if changed := self.differences_from(earlier):
            raise another_run(out, changed)


def another_run(out: Path, differences: Iterable[str]) -> OccupiedError:
    return OccupiedError(
        f"{out} holds an unfinished run that differs in {', '.join(differences)}. Repeat that run's "
        "command to finish it, pass a different --out, or pass --overwrite to start again."
    )


@dataclass
class SpotCheck:
    """Picks the stored answers to ask for again, as a run comes to need them.

    A rule on one word changes too few answers for a random sample to meet one. So each answer has marks, such
    as its words, and the first two with each mark are picked too: two, since one may have been right by luck.
    """

    _watched: set[str] = field(default_factory=set)
    _once: set[Hashable] = field(default_factory=set)
    _twice: set[Hashable] = field(default_factory=set)
    _random: random.Random = field(default_factory=lambda: random.Random(0))

    def watch(self, phrases: Iterable[str]) -> None:
        """Pick every answer that one of their words marks, since a gate rests on each."""
        self._watched.update(word.casefold() for word in words_in(phrases) if word.isalnum())

    def picks(self, marks: Iterable[Hashable]) -> bool:
        marks = set(marks)
        new = {mark for mark in marks if mark not in self._twice or str(mark).casefold() in self._watched}
        self._twice |= new & self._once
        self._once |= new
        return bool(new) or self._random.random() < _SHARE_ASKED_AGAIN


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


def digest_of(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()
