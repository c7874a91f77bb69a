"""Words and sentences, which are the same for every model, and where they stand in a text."""

import unicodedata
from collections.abc import Iterable
from itertools import pairwise

import regex

Span = tuple[int, int]

_CONTEXT = 100  # characters, since a boundary depends on what surrounds it
_CHARACTERS_AT_ONCE = 2000
_UNICODE_BOUNDARY = regex.compile(r"\b", regex.WORD | regex.V1)
_LINE_BREAK_TAGS = regex.compile(r"(?:<br ?/?>\s*)+", regex.IGNORECASE)


def word_spans(text: str, within: Span | None = None) -> list[Span]:
    """The runs between Unicode word boundaries (UAX 29), white space aside: all, or those around a span."""
    start, end = (max(0, within[0] - _CONTEXT), within[1] + _CONTEXT) if within else (0, len(text))
    part = text[start:end]
    boundaries = {0, len(part), *(match.start() for match in _UNICODE_BOUNDARY.finditer(part))}
    cuts = [start + boundary for boundary in sorted(boundaries)]
    return [span for run in pairwise(cuts) if (span := trimmed(text, run))]


def sentence_spans(text: str) -> list[Span]:
    """In any script, with the abbreviations of English. A word lies in exactly one.

    A quotation or a bracket is not cut. A blank line ends a sentence, and so does a <br />, which joins it.
    """
    from sentencex import get_sentence_boundaries

    plain = _LINE_BREAK_TAGS.sub(lambda tags: "\n\n".rjust(len(tags[0])), text)
    plain = plain.encode(errors="replace").decode()  # the library refuses half of a surrogate pair
    found = ((one["start_index"], one["end_index"]) for one in get_sentence_boundaries("en", plain))
    starts = [span[0] for run in found if (span := trimmed(plain, run))]
    between_words = {start for start, _ in word_spans(text)} if starts[1:] else set()
    cuts = [0, *(start for start in starts[1:] if start in between_words), len(text)]
    return [span for run in pairwise(cuts) if (span := trimmed(text, run))]


def trimmed(text: str, span: Span) -> Span | None:
    """The span without the white space at its ends, or None if nothing else is in it."""
    start, end = span
    piece = text[start:end]
    if not piece.strip():
        return None
    return end - len(piece.lstrip()), start + len(piece.rstrip())


def occurrences(text: str, phrases: Iterable[str], within: Span | None = None) -> list[Span]:
    """Where the phrases stand as whole words, in any case. "well-made" is a phrase of three words."""
    spans = word_spans(text, within)
    words = [folded(text[start:end]) for start, end in spans]
    found = []
    for phrase in phrases:
        wanted = [folded(phrase[start:end]) for start, end in word_spans(phrase)]
        for first in range(len(words) - len(wanted) + 1):
            if wanted and words[first : first + len(wanted)] == wanted:
                found.append((spans[first][0], spans[first + len(wanted) - 1][1]))
    return found


def holds(text: str, phrase: str) -> bool:
    """It reads no further than the first occurrence."""
    for start in range(0, len(text), _CHARACTERS_AT_ONCE):
        end = start + _CHARACTERS_AT_ONCE
        found = occurrences(text, [phrase], within=(start, end + len(phrase)))
        if any(start <= first < end for first, _ in found):
            return True
    return False


def folded(word: str) -> str:
    return unicodedata.normalize("NFC", word).casefold().replace("’", "'")
