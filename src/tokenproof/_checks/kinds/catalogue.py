"""From a name to its kind: the user's own, a packaged one, or one that an audit made up."""

import math
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from functools import lru_cache

import regex

from tokenproof._base.errors import InputError, flag
from tokenproof._checks.kinds.finding import FORM_NAMES, PREFIX
from tokenproof._checks.kinds.kind import Kind, of_terms, words_of
from tokenproof._checks.kinds.meanings import listed_kinds, meaning_kind
from tokenproof._checks.kinds.shapes import affix_kind, shapes
from tokenproof._checks.terms import distinct, is_lost, terms_in_file
from tokenproof._data.words import Span

_NAME = regex.compile(r"\w[\w-]*")
_LITERAL = r"(?:[^][\\|(){}^$*+?.]|\\\W)++"
_COMMA = regex.compile(r"(?<=\p{Letter}) ?[,;] ?(?=\w)")
_MOST_MEMBERS, _MOST_REPEATS = 20_000, 100_000
_LONGEST_MEMBER, _MOST_PARTS = 200, 12  # in characters, and in words
_SECONDS_PER_MATCH = 0.1


def packaged_kinds() -> list[Kind]:
    return [*shapes(), *listed_kinds()]


def kind_named(name: str, own: Mapping[str, Kind]) -> Kind:
    """The user's own come first. A form of the whole text is no kind of word."""
    known = {kind.name: kind for kind in packaged_kinds()} | dict(own)
    if kind := known.get(name) or affix_kind(name) or meaning_kind(name):
        return kind
    names = sorted([*known, *FORM_NAMES])
    hint = "".join(f" Did you mean {PREFIX}{near}?" for near in get_close_matches(name, names, 1))
    raise InputError(
        f"There is no kind called {name!r}.{hint} Define it with {flag.kind}, or choose one of: "
        f"{', '.join(names)}; or a name such as ending-ly, starting-un, containing-z or like-red-blue-green."
    )


def own_kinds(definitions: Sequence[str]) -> dict[str, Kind]:
    """Each is NAME=PATTERN or NAME=@FILE."""
    kinds: dict[str, Kind] = {}
    for definition in definitions:
        name, _, rule = definition.partition("=")
        if not _NAME.fullmatch(name := name.strip().casefold()) or not rule.strip():
            raise InputError(
                f"{flag.kind} takes NAME=PATTERN or NAME=@FILE, and not {definition!r}. "
                "A name has letters, digits and hyphens."
            )
        if name in kinds or name in FORM_NAMES:
            raise InputError(f"There is already a kind or a form called {name!r}. Rename one in {flag.kind}.")
        kinds[name] = _defined(name, rule)
    return kinds


def _defined(name: str, rule: str) -> Kind:
    description = f"“{name}” words"
    if rule.startswith("@"):
        if is_lost(rule[1:]):
            raise InputError(
                f"The kind {name} is to be read from {rule[1:]!r}, and no file has that name. "
                "If you meant a pattern that starts with @, write [@]."
            )
        terms = terms_in_file(rule[1:])
    elif regex.fullmatch(rf"{_LITERAL}(?:\|{_LITERAL})*+", rule):  # plain words, with | between them
        terms = [regex.sub(r"\\(.)", r"\1", term).strip() for term in regex.findall(_LITERAL, rule)]
    else:
        return Kind(name, description, "shape", _Pattern(name, rule).spans)
    # Other options take a,b,c. A list from Python is escaped, and means what it says.
    if len(terms) == 1 and "\\" not in rule and (parts := _COMMA.split(terms[0]))[1:]:
        raise InputError(
            f"The kind {name} has the one member {terms[0]!r}. For several, put each on a line of a file, "
            f"or write {name}={'|'.join(parts)}."
        )
    if len(terms) > _MOST_MEMBERS:
        raise InputError(
            f"The kind {name} has {len(terms):,} members, and takes {_MOST_MEMBERS:,}. Split it."
        )
    return of_terms(name, description, "list", distinct(filter(None, terms)))


class _Pattern:
    """It must match whole words: one, or several that stand together, as in AB-12."""

    def __init__(self, name: str, pattern: str) -> None:
        self._name, self._spans_spaces = name, " " in pattern or r"\s" in pattern
        # The compiler writes a counted repeat out in full.
        counts = (max(1, int(count[:9])) for count in regex.findall(r"\{\s*(\d+)", pattern))
        if math.prod(counts) > _MOST_REPEATS:
            raise self._refusal("has counts in braces that are too large. Lower them, or use +")
        try:
            self._compiled = regex.compile(pattern)
        except (regex.error, RecursionError, ValueError) as error:
            raise self._refusal(f"is not a regular expression: {error}") from None
        self._matches = lru_cache(100_000)(self._match)

    def spans(self, text: str) -> list[Span]:
        (places, _), found, free = words_of(text), [], 0
        for first, (start, _) in enumerate(places):
            if first < free:
                continue
            ends: list[int] = []
            for next_start, end in places[first : first + _MOST_PARTS]:
                if end - start > _LONGEST_MEMBER or (
                    ends and next_start > ends[-1] and not self._spans_spaces
                ):
                    break
                ends.append(end)
            if count := next(
                (n for n in range(len(ends), 0, -1) if self._matches(text[start : ends[n - 1]])), 0
            ):
                found.append((start, ends[count - 1]))
                free = first + count
        return found

    def _match(self, words: str) -> bool:
        try:
            return self._compiled.fullmatch(words, timeout=_SECONDS_PER_MATCH) is not None
        except (TimeoutError, MemoryError):
            raise self._refusal(
                "takes too long to match. Avoid a repeat inside a repeat, as in (a+)+"
            ) from None

    def _refusal(self, fault: str) -> InputError:
        return InputError(f"In {flag.kind}, the pattern of {self._name} {fault}.")
