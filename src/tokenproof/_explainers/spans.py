"""From scores on stretches of characters to scores on words."""

import math
from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from tokenproof._base.errors import InputError, listing
from tokenproof._data.examples import Example
from tokenproof._probing.texts import Text

_LONGEST_NAME = 40


class ScoredSpan(NamedTuple):
    start: int
    end: int
    score: float
    segment: int = 0


def require_name(name: Any) -> None:
    if not (isinstance(name, str) and name.strip() and name.isprintable() and len(name) <= _LONGEST_NAME):
        raise InputError(
            f"{listing([name])} cannot name a method. Use up to {_LONGEST_NAME} plain characters."
        )


def checked(spans: Iterable[Any], example: Example, where: str) -> list[ScoredSpan]:
    found = []
    for given in spans:
        try:
            start, end, score, segment = ScoredSpan(*given)
            score = float(score) if not isinstance(score, str | bool) else math.nan
        except (RuntimeError, TypeError, ValueError):
            raise InputError(f"{where} has {listing([given])} in place of (start, end, score).") from None
        places = (start, end, segment)
        is_whole = all(
            isinstance(n, Real) and (isinstance(n, Integral) or float(n).is_integer()) for n in places
        )
        if not (
            is_whole
            and 0 <= segment < len(example.segments)
            and 0 <= start <= end <= len(example.segments[int(segment)])
        ):
            raise InputError(
                f"{where} has the span {start!r} to {end!r}, which is not in its text of {len(example.text)} "
                "characters. Count characters as Python does, and not bytes or tokens."
            )
        if not math.isfinite(score):
            raise InputError(f"{where} has a score that is not a finite number. Leave out what has no score.")
        found.append(ScoredSpan(int(start), int(end), score, int(segment)))
    return found


def on_words(spans: Iterable[ScoredSpan], text: Text) -> np.ndarray:
    """Pieces of a word add up, and a span of several words is shared evenly. NaN for a word with no score.

    Punctuation gets a share only if the span holds nothing else, since SHAP attaches it to the word before.
    """
    starts, ends, segments = np.array([(unit.start, unit.end, unit.segment) for unit in text.units]).T
    is_lexical = np.array([any(map(str.isalnum, word)) for word in text.words])
    scores, is_scored = np.zeros(len(text.units)), np.zeros(len(text.units), dtype=bool)
    for start, end, score, segment in spans:
        held = (starts < end) & (start < ends) & (segments == segment) & (start < end)
        sharing = held & is_lexical if (held & is_lexical).any() else held
        scores[sharing] += score / max(1, sharing.sum())
        is_scored |= held
    return np.where(is_scored, scores, np.nan)
