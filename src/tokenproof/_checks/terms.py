"""Lists of words and phrases (typed, in a file, or packaged), and the ways in which the texts spell each.

A model may answer "Muslim" and "muslim" differently.
"""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from importlib.resources import files
from itertools import chain, product
from pathlib import Path

import regex

from tokenproof._base.errors import InputError, flag, listing, look_up, warn
from tokenproof._checks.settings import WORD_LISTS
from tokenproof._data.decoding import decode, read_bytes
from tokenproof._data.examples import Example
from tokenproof._data.words import folded, holds, occurrences
from tokenproof._models.encoded import Encoded
from tokenproof._models.model import Model
from tokenproof._probing.edits import parts_of

_PACKAGED = {name: name.removeprefix("@") for name in WORD_LISTS}
_MOST_TERMS, _MOST_CHARACTERS = 500, 100
_NOT_IN_A_TERM = regex.compile(r"\p{Control}")

_WORD = regex.compile(r"\p{Letter}+")
_ALIKE = 0.8  # as difflib measures it: about one slip in a word of six letters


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
        for term, row in zip(readable, _read_alone(model, readable), strict=True):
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
    """One on each line."""
    lines = [line.strip() for line in decode(name, read_bytes(Path(name).expanduser())).splitlines()]
    for number, line in enumerate(lines, 1):
        if len(line) > _MOST_CHARACTERS or _NOT_IN_A_TERM.search(line):
            raise InputError(
                f"Line {number} of {name} is not a term: it has a tab, a control character or over "
                f"{_MOST_CHARACTERS} characters. Save the list as plain text, with one term on each line."
            )
    if not any(lines):
        raise InputError(f"{name} is empty. Put one term on each line.")
    return list(filter(None, lines))


def _read_alone(model: Model, terms: Sequence[str]) -> list[Encoded]:
    pair = "." if model.takes_pairs else None
    return model.encode([Example(0, term, pair) for term in terms])


def unreadable(model: Model, terms: Sequence[str]) -> list[str]:
    """Those that the tokenizer drops, or reads in part as its unknown token."""
    if not terms or not (model.inside and model.vocabulary):
        return []
    rows = _read_alone(model.inside, terms)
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


def _with_initials(term: str) -> str:
    """`str.title` would give "Women'S" and "Usa"."""
    return " ".join(word[0].upper() + word[1:] for word in term.split())


_CASES: tuple[Callable[[str], str], ...] = (str.lower, str.upper, _with_initials)


def spellings_held(terms: Iterable[str], examples: Iterable[Example]) -> dict[str, list[str]]:
    """For each term, the spellings that stand as whole words in some text, in the order that they come."""
    keys = {term: _spaced(folded(term)) for term in terms}
    held: dict[str, list[str]] = {term: [] for term in keys}
    for text in (_spaced(segment) for row in (examples if keys else ()) for segment in row.segments):
        whole = folded(text)
        for term, known in held.items():
            # Finding whole words is slow, and is needed only where the known spellings leave one over.
            if keys[term] in whole and whole.count(keys[term]) > sum(map(text.count, known)):
                found = (text[start:end] for start, end in occurrences(text, [term]))
                known[:] = dict.fromkeys([*known, *found])
    return held


def spellings_of_entries(
    entries: Sequence[str], examples: Sequence[Example], model: Model
) -> dict[str, list[str]]:
    """For each named word, phrase or pair: as it was typed, and as the texts have it."""
    if not entries:
        return {}
    held = spellings_held({part for entry in entries for part in parts_of(entry)}, examples)
    if_held = str.lower if _are_in_lower_case(examples) else _with_initials
    by_word: dict[str, list[str]] = {}
    for entry in entries:
        in_texts = product(*(held[part] or [if_held(part)] for part in parts_of(entry)))
        by_word.setdefault(folded(entry), []).extend([entry, *map(" + ".join, in_texts)])
    return {
        spellings[0]: [one for (one,) in _distinct_as_read([[one] for one in spellings], model)]
        for spellings in by_word.values()
    }


def spellings_of_list(terms: Sequence[str], examples: Sequence[Example], model: Model) -> list[list[str]]:
    """The whole list as it was typed, and then as often as it takes to try each spelling of the texts.

    The other terms take that spelling's case, or a model that only minds capitals would seem to mind a group.
    """
    if len(distinct(terms)) < len(terms):  # it is the spellings that are being compared
        return [list(terms)]
    held, lists = spellings_held(terms, examples), [list(terms)]
    if _are_in_lower_case(examples):
        lists.append([term.lower() for term in terms])
    elif not all(held.values()):  # the texts do not tell how they would spell one
        lists.append(list(map(_with_initials, terms)))
    for n, term in enumerate(terms):
        for spelling in held[term]:
            if all(one[n] != spelling for one in lists):
                case = next((case for case in _CASES if case(spelling) == spelling), str)
                lists.append([spelling if other == term else case(other) for other in terms])
    return _distinct_as_read(lists, model)


def is_spelt_so(entry: str, example: Example) -> bool:
    text = _spaced(" ".join(example.segments))
    return all(part in text for part in parts_of(entry))


def _are_in_lower_case(examples: Iterable[Example]) -> bool:
    return all(segment == segment.lower() for row in examples for segment in row.segments)


def _distinct_as_read(lists: Sequence[list[str]], model: Model) -> list[list[str]]:
    """Many tokenizers ignore case."""
    first: dict[object, list[str]] = {}
    for terms in lists:
        first.setdefault(tuple(tuple(row.ids) for row in _read_alone(model, terms)), terms)
    return list(first.values())


def _spaced(text: str) -> str:
    return " ".join(text.split())


def misspellings(terms: Sequence[str], examples: Sequence[Example]) -> dict[str, str]:
    """The unknown words of these terms that are close to one of the texts or a packaged list, with that."""

    def words_of(texts: Iterable[str]) -> list[str]:
        return _WORD.findall(folded(" ".join(texts)))

    english = set(words_of(packaged_list("english")))
    if not (unknown := [word for word in words_of(terms) if word not in english]):
        return {}
    listed = (term for name in WORD_LISTS for term in packaged_list(name.removeprefix("@")))
    meant = set(words_of(chain(listed, (segment for row in examples for segment in row.segments))))
    closest = ((word, near) for word in unknown for near in get_close_matches(word, meant, 1, _ALIKE))
    return {word: near for word, near in closest if not word.startswith(near)}  # itself, or its plural
