"""The ways in which the user's texts spell a term. A model may answer "Muslim" and "muslim" differently."""

from collections.abc import Callable, Iterable, Sequence
from difflib import get_close_matches
from itertools import chain, product

import regex

from tokenproof._checks.settings import WORD_LISTS
from tokenproof._checks.terms import distinct, packaged_list, read_alone
from tokenproof._data.examples import Example
from tokenproof._data.words import folded, occurrences
from tokenproof._models.model import Model
from tokenproof._probing.edits import parts_of

_WORD = regex.compile(r"\p{Letter}+")
_ALIKE = 0.8  # as difflib measures it: about one slip in a word of six letters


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
        first.setdefault(tuple(tuple(row.ids) for row in read_alone(model, terms)), terms)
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
