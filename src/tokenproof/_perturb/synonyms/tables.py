"""A table of synonyms: a JSON object, or rows that each hold a word and then its synonyms."""

import math
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tokenproof._base.errors import InputError, listing
from tokenproof._data.decoding import read_bytes
from tokenproof._data.files import format_suffix, parse_json
from tokenproof._data.table import FaultyCell
from tokenproof._data.vectors import read_text
from tokenproof._data.workbooks import read_sheet
from tokenproof._perturb.rewording import LETTERS, Word

_SUFFIXES = (".json", ".csv", ".tsv", ".xlsx")

_FIELD = re.compile(r"""[^\s,;|"'\[\]][^,;|\t\r\n"\[\]]*(?<![\s'])""")
_FORM = 'Give a JSON object such as {"film": ["movie"]}, or rows that each hold a word and then its synonyms.'


@dataclass(frozen=True)
class SynonymTable:
    entries: dict[str, dict[str, float]]
    """For each word in lower case, its synonyms with their weights, heaviest first. A list weighs nothing."""

    def __call__(self, words: Sequence[Word]) -> list[list[str]]:
        return [list(self.weights(word)) for word in words]

    def weights(self, word: Word) -> dict[str, float]:
        return self.entries.get(_folded(word.text), {})

    @classmethod
    def of(cls, source: str, content: Any) -> "SynonymTable":
        if not isinstance(content, Mapping):
            raise InputError(f"{source} is not a table of synonyms. {_FORM}")
        merged: dict[str, dict[str, float]] = {}
        for word, synonyms in content.items():
            weights = _weights(synonyms)
            if weights is None or not isinstance(word, str):
                raise InputError(
                    f"In {source}, the entry for {listing([word])} is not a list of words. {_FORM}"
                )
            merged.setdefault(_folded(word), {}).update({_folded(new): w for new, w in weights.items()})
        if not any(LETTERS.fullmatch(new) for synonyms in merged.values() for new in synonyms):
            raise InputError(f"{source} holds no synonym that is a single word. {_FORM}")
        return cls(
            {word: dict(sorted(weights.items(), key=lambda x: -x[1])) for word, weights in merged.items()}
        )


def read_synonym_table(path: Path) -> SynonymTable:
    source, suffix = str(path), format_suffix(path)
    if suffix == ".json":
        return SynonymTable.of(source, parse_json(source, read_text(path)))
    if suffix not in _SUFFIXES:
        raise InputError(
            f"{source} holds no word vectors, and a table's name must end in one of "
            f"{', '.join(_SUFFIXES)}. {_FORM}"
        )
    entries: dict[str, list[str]] = {}
    for cells in _rows(path):
        fields = (field for cell in cells if cell is not None for field in _FIELD.findall(str(cell)))
        if words := [field for field in fields if not field.isdecimal()]:  # a table may number its rows
            entries.setdefault(words[0], []).extend(words[1:])
    return SynonymTable.of(source, entries)


def _rows(path: Path) -> Iterable[Sequence[Any]]:
    """A word holds no separator and no quotation mark, so a line needs no dialect. A header is harmless."""
    if format_suffix(path) == ".xlsx":
        sheet = read_sheet(str(path), read_bytes(path), None, fix="Save the one to use by itself")
        return ([cell for cell in cells if not isinstance(cell, FaultyCell)] for _, cells in sheet.lines)
    return ([line] for line in read_text(path).splitlines())


def _weights(synonyms: Any) -> dict[str, float] | None:
    if isinstance(synonyms, list | tuple) and all(isinstance(new, str) for new in synonyms):
        return dict.fromkeys(synonyms, 0)
    if isinstance(synonyms, Mapping) and all(
        isinstance(new, str) and isinstance(weight, int | float) and -math.inf < weight < math.inf
        for new, weight in synonyms.items()
    ):
        return dict(synonyms)
    return None


def _folded(word: str) -> str:
    return unicodedata.normalize("NFC", word).strip().lower()
