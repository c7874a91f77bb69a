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

# English function words: they carry a sentence's grammar, logic and degree, so no synonym is harmless.
_STOP_WORDS_BY_KIND = {
    "determiners": """a an the this that these those each every either neither both all any some such another
        other others own same several enough few fewer less least little many more most much""",
    "pronouns": """i me my mine myself we us our ours ourselves you your yours yourself yourselves he him his
        himself she her hers herself it its itself they them their theirs themselves one ones oneself anybody
        anyone anything everybody everyone everything somebody someone something""",
    "question words": """what whatever which whichever who whoever whom whose when whenever where wherever why
        how however whether""",
    "auxiliaries": """am is are was were be been being do does did doing done have has had having can cannot
        could may might must shall should will would ought""",
    "negations": "no not nor never none nobody nothing nowhere hardly barely scarcely without",
    "prepositions": """about above across after against along amid among amongst around as at before behind
        below beneath beside besides between beyond by despite down during except for from in inside into of
        off on onto out outside over per since than through throughout till to toward towards under unlike
        until up upon via with within""",
    "conjunctions": """and or but if so yet because although though unless whereas while whilst thus hence
        therefore otherwise instead""",
    "adverbs": """again almost already also always anywhere else even ever everywhere here just now often once
        only quite rather sometimes somewhere still then there too very""",
    "numbers": "two three four five six seven eight nine ten hundred thousand million first second third",
    "remains of contractions": """s t d ll m o re ve y ain aren couldn didn doesn don hadn hasn haven isn ma
        mightn mustn needn shan shouldn wasn weren won wouldn""",
}

STOP_WORDS = frozenset(word for words in _STOP_WORDS_BY_KIND.values() for word in words.split())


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
