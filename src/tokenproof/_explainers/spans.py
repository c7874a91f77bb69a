"""Scores on stretches of characters: checking them, putting them on words, and reading a file of them."""

import math
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from tokenproof._base.errors import InputError, flag, listing
from tokenproof._data.examples import Example, Mention
from tokenproof._data.settings import DataSettings
from tokenproof._data.sources import read_table
from tokenproof._probing.texts import Text

_LONGEST_NAME = 40
_FIELDS = ("text", "method", "target", "features")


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
    if not text.units:
        return np.empty(0)
    starts, ends, segments = np.array([(unit.start, unit.end, unit.segment) for unit in text.units]).T
    is_lexical = np.array([any(map(str.isalnum, word)) for word in text.words])
    scores, is_scored = np.zeros(len(text.units)), np.zeros(len(text.units), dtype=bool)
    for start, end, score, segment in spans:
        held = (starts < end) & (start < ends) & (segments == segment) & (start < end)
        sharing = held & is_lexical if (held & is_lexical).any() else held
        scores[sharing] += score / max(1, sharing.sum())
        is_scored |= held
    return np.where(is_scored, scores, np.nan)


class StoredExplanation(NamedTuple):
    target: Any
    spans: list[ScoredSpan]


@dataclass(frozen=True)
class ExplanationFile:
    """In the form of `explain`'s lines."""

    source: str
    lines: dict[str, dict[tuple[str, ...], list[StoredExplanation]]]
    """By method, and then by text. A text may be explained for several classes."""

    @classmethod
    def read(cls, file: Any) -> "ExplanationFile":
        if isinstance(file, str | os.PathLike) and not os.path.isfile(os.path.expanduser(file)):
            raise InputError(f"The file {file} does not exist. Check {flag.explanations}.")
        if not isinstance(file, str | os.PathLike):
            file = [row.to_dict() if hasattr(row, "to_dict") else row for row in file]
        table = read_table(file, DataSettings())
        if missing := [name for name in _FIELDS if name not in table.names]:
            raise InputError(f"{table.source} has no {listing(missing)}. Each line needs {listing(_FIELDS)}.")
        lines: dict[str, dict[tuple[str, ...], list[StoredExplanation]]] = {}
        for number, cells in enumerate(table.rows()):
            line = dict(zip(table.names, cells, strict=True))
            where = f"Explanation {number + 1} of {table.source}"
            text, pair = line["text"], line.get("pair") or None
            if not (
                isinstance(text, str) and isinstance(pair, str | None) and isinstance(line["features"], list)
            ):
                raise InputError(f"{where} needs a `text` that is a string, and a list of `features`.")
            require_name(line["method"])
            example = Example(number, text, pair, span=_mention(line.get("span"), where))
            same_text = lines.setdefault(line["method"], {}).setdefault(example.content, [])
            same_text.append(StoredExplanation(line["target"], _spans(line["features"], example, where)))
        return cls(table.source, lines)

    def explains(self, example: Example) -> bool:
        return all(example.content in by_text for by_text in self.lines.values())


def _mention(span: Any, where: str) -> Mention | None:
    if span is None:
        return None
    if not (isinstance(span, Mapping) and all(isinstance(span.get(key), int) for key in ("start", "end"))):
        raise InputError(f"{where} has a `span` without a whole `start` and `end`.")
    return Mention(span["start"], span["end"], mask="")


def _spans(features: list[Any], example: Example, where: str) -> list[ScoredSpan]:
    if not all(isinstance(one, Mapping) and {"start", "end", "score"} <= one.keys() for one in features):
        raise InputError(f"{where} has a feature that lacks `start`, `end` or `score`.")
    spans = checked(
        ((f["start"], f["end"], f["score"], f.get("segment") or 0) for f in features), example, where
    )
    for feature, (start, end, _, segment) in zip(features, spans, strict=True):
        there, said = example.segments[segment][start:end], feature.get("text")
        if isinstance(said, str) and said.strip() != there.strip():
            raise InputError(
                f"{where} puts {listing([said])} at {start} to {end}, where its text has {listing([there])}. "
                "Count characters as Python does, and not bytes or tokens."
            )
    return spans
