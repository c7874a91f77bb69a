"""A file of explanations in the form of `explain`'s lines."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from tokenproof._base.errors import InputError, listing
from tokenproof._data.examples import Example
from tokenproof._data.settings import DataSettings
from tokenproof._data.sources import read_table
from tokenproof._explainers.spans import ScoredSpan, checked, require_name

_FIELDS = ("text", "method", "target", "features")


class StoredExplanation(NamedTuple):
    target: Any
    spans: list[ScoredSpan]


@dataclass(frozen=True)
class ExplanationFile:
    source: str
    lines: dict[str, dict[tuple[str, ...], list[StoredExplanation]]]
    """By method, and then by text. A text may be explained for several classes."""

    @classmethod
    def read(cls, file: Any) -> "ExplanationFile":
        if isinstance(file, str | os.PathLike) and not os.path.isfile(os.path.expanduser(file)):
            raise InputError(f"The file {file} does not exist. Check --explanations.")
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
            example = Example(number, text, pair)
            same_text = lines.setdefault(line["method"], {}).setdefault(example.segments, [])
            same_text.append(StoredExplanation(line["target"], _spans(line["features"], example, where)))
        return cls(table.source, lines)

    def explains(self, example: Example) -> bool:
        return all(example.segments in by_text for by_text in self.lines.values())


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
