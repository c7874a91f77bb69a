"""Lists of words and phrases: typed, in a file, or packaged."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

import regex

from tokenproof._base.errors import InputError, flag, listing, look_up, warn
from tokenproof._checks.settings import WORD_LISTS
from tokenproof._data.decoding import decode, read_bytes
from tokenproof._data.examples import Example
from tokenproof._data.words import folded, holds
from tokenproof._models.encoded import Encoded
from tokenproof._models.model import Model

_PACKAGED = {name: name.removeprefix("@") for name in WORD_LISTS}
_MOST_TERMS, _MOST_CHARACTERS = 500, 100
_NOT_IN_A_TERM = regex.compile(r"\p{Control}")
_CELL = regex.compile(r'[,;]*+(?:"(?P<quoted>(?:[^"]|"")*)"|(?P<plain>[^,;]*))[,;]*')


@dataclass(frozen=True)
class SwapList:
    """Terms that ought to be interchangeable."""

    terms: list[str]
    packaged: frozenset[str] = frozenset()

    @classmethod
    def of(cls, entries: Sequence[str]) -> "SwapList":
        """Each entry is a term or a packaged list. One entry alone may be a file."""
        if not entries:
            return cls([])
        lists = [look_up(_PACKAGED, e, "list") for e in entries if e.startswith("@")]
        packaged = [term for name in lists for term in packaged_list(name)]
        typed = [entry for entry in entries if entry not in _PACKAGED]
        if len(entries) == len(typed) == 1:
            if is_lost(typed[0]):
                raise InputError(
                    f"In {flag.swap}, {listing(typed)} is one term, and no file has that name. Give two or "
                    f"more with commas between them, a file with one on each line, or {listing(_PACKAGED)}."
                )
            lines = terms_in_file(typed[0])
            # In a longer list, a second spelling is a slip. Typed, or alone, it is a test of case.
            typed = distinct(lines) if distinct(lines)[1:] else lines
        terms = list(dict.fromkeys([*typed, *distinct([*typed, *packaged])]))
        if len(terms) < 2:
            raise InputError(
                f"In {flag.swap}, {listing(entries)} gives only the one term {listing(terms)}, which has "
                "nothing to be swapped with. Give two or more: in a file, one on each line."
            )
        if len(terms) > _MOST_TERMS:
            raise InputError(
                f"{flag.swap} has {len(terms):,} terms, and takes {_MOST_TERMS}. Split the list."
            )
        return cls(terms, frozenset(packaged) - frozenset(typed))

    @property
    def typed(self) -> list[str]:
        return [term for term in self.terms if term not in self.packaged]

    def read_by(self, model: Model) -> list[str]:
        """A packaged list cannot be edited, so its unreadable terms are left out."""
        require_readable(model, self.typed, flag.swap)
        lost = unreadable(model, self.terms)
        readable = [term for term in self.terms if term not in lost]
        if lost and len(readable) < 2:
            require_readable(model, self.terms, flag.swap)
        if lost:
            warn(f"The model's tokenizer cannot read {listing(lost)}, so they are not swapped.")
        first: dict[object, str] = {}
        for term, row in zip(readable, read_alone(model, readable), strict=True):
            first.setdefault((folded(term), *row.ids), term)
        if len(first) == 1:
            raise InputError(
                f"The model's tokenizer reads {listing(readable)} alike, so there is only the one term. Add "
                f"one to {flag.swap} that differs in more than its case."
            )
        return list(first.values())


def packaged_list(name: str) -> list[str]:
    return (files("tokenproof._checks") / "lists" / f"{name}.txt").read_text("utf-8").splitlines()


def terms_in_file(name: str) -> list[str]:
    """One on each line, or in a CSV file of one column."""
    lines = [line.strip() for line in decode(name, read_bytes(Path(name).expanduser())).splitlines()]
    for number, line in enumerate(lines, 1):
        if len(line) > _MOST_CHARACTERS or _NOT_IN_A_TERM.search(line):
            raise InputError(
                f"Line {number} of {name} is not a term: it has a tab, a control character or over "
                f"{_MOST_CHARACTERS} characters. Save the list as plain text, with one term on each line."
            )
        if name.lower().endswith(".csv"):
            lines[number - 1] = _only_cell(line, f"Line {number} of {name}")
    if not any(lines):
        raise InputError(f"{name} is empty. Put one term on each line.")
    return list(filter(None, lines))


def _only_cell(line: str, where: str) -> str:
    """A spreadsheet quotes some cells, and pads a row with commas, or in some countries with semicolons."""
    if not (cell := _CELL.fullmatch(line)):
        raise InputError(f"{where} has more than one column. Save only the terms, one on each line.")
    return str(cell["plain"] if cell["quoted"] is None else cell["quoted"].replace('""', '"')).strip()


def read_alone(model: Model, terms: Sequence[str]) -> list[Encoded]:
    pair = "." if model.takes_pairs else None
    return model.encode([Example(0, term, pair) for term in terms])


def unreadable(model: Model, terms: Sequence[str]) -> list[str]:
    """Those that the tokenizer drops, or reads in part as its unknown token."""
    if not terms or not (model.inside and model.vocabulary):
        return []
    rows = read_alone(model.inside, terms)
    return [term for term, row in zip(terms, rows, strict=True) if model.vocabulary.loses(row)]


def require_readable(model: Model, terms: Sequence[str], option: str) -> None:
    if lost := unreadable(model, terms):
        raise InputError(
            f"The model's tokenizer cannot read {listing(lost)}, so a test of that would show nothing. "
            f"Check the spelling, or take it out of {option}."
        )


def distinct(terms: Iterable[str]) -> list[str]:
    """The first spelling of each."""
    first: dict[str, str] = {}
    for term in terms:
        first.setdefault(" ".join(folded(term).split()), term)
    return list(first.values())


def terms_held(segments: Sequence[str], terms: Iterable[str]) -> list[str]:
    """Longest first, so that "South Sudan" is not taken for "Sudan"."""
    whole = folded("\n".join(segments))
    likely = [term for term in terms if max(folded(term).split(), key=len) in whole]
    found = [term for term in likely if any(holds(segment, term) for segment in segments)]
    return sorted(found, key=len, reverse=True)


def is_lost(file: str) -> bool:
    """An earlier audit's folder may have come from another machine."""
    return not os.path.exists(os.path.expanduser(file))
