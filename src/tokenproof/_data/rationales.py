"""The words that people marked in a text."""

import regex

from tokenproof._base.errors import InputError
from tokenproof._data.examples import Example, is_missing
from tokenproof._data.labels import as_list
from tokenproof._data.words import Span, occurrences

_MAJORITY = 0.5
_WITHOUT_OUTER_PUNCTUATION = regex.compile(r"\w(?:.*\w)?")


def marked_spans(example: Example) -> list[Span]:
    """Read a list of the marked words, or one share from 0 to 1 per space-separated word."""
    if is_missing(example.rationale) or not str(example.rationale).strip():
        return []
    marks = as_list(example.rationale)
    if marks is not None and all(isinstance(mark, str) for mark in marks):
        return occurrences(example.text, marks)

    chunks = list(regex.finditer(r"\S+", example.text))
    try:
        marked = [chunk for chunk, share in zip(chunks, marks or [], strict=True) if share >= _MAJORITY]
    except (TypeError, ValueError):
        raise InputError(
            f"The marks of row {example.row + 1} do not fit its text. Give a list of the marked words, "
            f"or one number for each of its {len(chunks)} space-separated words."
        ) from None
    # Whoever marks "great." means the word, not the full stop.
    return [
        (_WITHOUT_OUTER_PUNCTUATION.search(example.text, *chunk.span()) or chunk).span() for chunk in marked
    ]
