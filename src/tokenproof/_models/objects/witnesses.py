"""The few texts on which an object is watched: those on which its handling of a text would show."""

import heapq
from collections.abc import Callable, Sequence
from dataclasses import replace

from tokenproof._data.examples import Example
from tokenproof._data.words import word_spans

_FIRST, _WORDS_ALONE = 4, 24
_SHORT = 2000  # characters
_TRAITS: tuple[Callable[[str], bool], ...] = (
    lambda text: text != text.lower(),
    lambda text: text != text.strip(),
    lambda text: not text.isascii(),
    lambda text: not text.strip(),
)


def longest_of(rows: Sequence[Example]) -> list[Example]:
    """In bytes and in words, since a cut may count either, or tokens."""
    in_bytes = heapq.nlargest(2, rows, key=lambda row: sum(len(text.encode()) for text in row.segments))
    return [*in_bytes, max(rows, key=lambda row: sum(text.count(" ") for text in row.segments))]


def witnesses_among(rows: Sequence[Example]) -> list[Example]:
    marked = [next((row for row in rows if any(map(has, row.segments))), rows[0]) for has in _TRAITS]
    return list({row.content: row for row in [*rows[:_FIRST], *marked, *longest_of(rows)]}.values())


def words_alone(rows: Sequence[Example], first: str = "") -> list[Example]:
    """The rows' first words, each as a text. They draw answers that the rows do not."""
    found = (
        text[start:end]
        for row in rows[:_WORDS_ALONE]
        for text in row.segments
        for start, end in word_spans(text)
    )
    words = list(dict.fromkeys([first, *found]))[:_WORDS_ALONE]
    return [replace(rows[0], text=word, pair=rows[0].pair and word) for word in words]


def variations_of(rows: Sequence[Example]) -> list[Example]:
    """As edits might leave them: with capitals, a rare word or more length, though no row has those."""
    first, longest = (replace(row, text=row.text[:_SHORT]) for row in (rows[0], longest_of(rows)[0]))
    return [
        replace(first, text=first.text.upper()),
        replace(first, text=f"Unquotably {first.text}"),
        replace(longest, text=f"{longest.text} {longest.text}"[:_SHORT]),
    ]
