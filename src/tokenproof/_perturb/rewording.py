"""A text with some words replaced. Every other character stays, and every word keeps its number."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby

import regex

from tokenproof._data.examples import Example
from tokenproof._data.words import Span, word_spans
from tokenproof._perturb.figures import Edit

_PASSAGE_WORDS = 64
_SENTENCE_ENDS = ".!?…"

LETTERS = regex.compile(r"\p{L}[\p{L}\p{M}]*")

# What may touch a word that stands alone. Anything else makes it part of a compound, an address or markup.
_BREAK = r"[\s,—–…]|--|\.\.\."
_EMOJI = r"\p{So}\p{Sk}\ufe0f\u200d"
_OPENING = regex.compile(rf"(?:^|{_BREAK}|>)[\p{{Ps}}\p{{Pi}}\"'`*¿¡{_EMOJI}]*\Z")
_CLOSING = regex.compile(rf"[\p{{Pe}}\p{{Pf}}\"'`*.;:!?{_EMOJI}]*(?:\Z|{_BREAK}|<)")
# Some corpora split contractions, as in "ca n't" and "it 's".
_CLITIC = r"(?:n['’]t|['’](?:s|re|ve|ll|d|m|t|em))\b"
_SPLIT_CLITIC = regex.compile(rf"\s{_CLITIC}", regex.IGNORECASE)
_WHOLE_CLITIC = regex.compile(_CLITIC, regex.IGNORECASE)
_SURROUNDINGS = 20


@dataclass(frozen=True, slots=True)
class Word:
    """A word or punctuation mark, from `start` to `end` of the text or, in segment 1, of the pair.

    `before` and `after` are the rest of its passage: a short text whole, or a few sentences of a long one.
    """

    text: str
    start: int
    end: int
    segment: int
    before: str
    after: str

    @property
    def passage(self) -> str:
        return self.before + self.text + self.after

    def context(self, words: int) -> tuple[str, str]:
        """`before` and `after`, each cut to this many space-separated words."""
        return " ".join(self.before.split(" ")[-words - 1 :]), " ".join(self.after.split(" ")[: words + 1])

    @property
    def _passage_place(self) -> tuple[int, int]:
        return self.segment, self.start - len(self.before)


@dataclass(frozen=True)
class Rewording:
    _example: Example
    words: tuple[Word, ...] = field(repr=False, compare=False)
    """The original's words, as far as the model reads."""
    swaps: Mapping[int, str] = field(default_factory=dict)
    """From a word's index to the word that replaces it."""

    def __hash__(self) -> int:
        return hash((self._example.row, frozenset(self.swaps.items())))

    def with_swap(self, index: int, new: str) -> "Rewording":
        return replace(self, swaps={**self.swaps, index: new})

    @property
    def text(self) -> str:
        return as_example(self).text

    @property
    def pair(self) -> str | None:
        return as_example(self).pair

    @property
    def edits(self) -> list[Edit]:
        """In reading order, with offsets into the original."""
        swapped = ((self.words[index], new) for index, new in sorted(self.swaps.items()))
        return [Edit(start=w.start, end=w.end, old=w.text, new=new, segment=w.segment) for w, new in swapped]


def unedited(example: Example, read: Sequence[Span]) -> Rewording:
    """`read` is the stretch of each segment that the model reads."""
    words = []
    for segment, (text, (first, last)) in enumerate(zip(example.segments, read, strict=True)):
        spans = [(first + start, first + end) for start, end in word_spans(text[first:last])]
        for passage in _passages(text, spans):
            left, right = passage[0][0], passage[-1][1]
            words += [Word(text[a:b], a, b, segment, text[left:a], text[b:right]) for a, b in passage]
    return Rewording(example, tuple(words))


def as_example(rewording: Rewording) -> Example:
    swapped = ((rewording.words[index], new) for index, new in rewording.swaps.items())
    return rewording._example.spliced((word.segment, word.start, word.end, new) for word, new in swapped)


def current_spans(rewording: Rewording) -> list[tuple[int, int, int]]:
    """Each word's segment, start and end in the reworded text."""
    spans, growth = [], [0, 0]
    for index, word in enumerate(rewording.words):
        start = word.start + growth[word.segment]
        length = len(rewording.swaps.get(index, word.text))
        spans.append((word.segment, start, start + length))
        growth[word.segment] += length - len(word.text)
    return spans


def changes(rewording: Rewording) -> Iterator[tuple[Word, Word]]:
    """Each replaced word as it was, and as it now stands among the other edits of its passage."""
    words, spans = rewording.words, current_spans(rewording)
    for (_, left), group in groupby(sorted(rewording.swaps), lambda index: words[index]._passage_place):
        indices = list(group)
        swaps = ((0, words[i].start - left, words[i].end - left, rewording.swaps[i]) for i in indices)
        passage = Example(0, words[indices[0]].passage).spliced(swaps).text
        now_left = spans[indices[0]][1] - len(words[indices[0]].before)
        for index in indices:
            segment, start, end = spans[index]
            before, after = passage[: start - now_left], passage[end - now_left :]
            yield words[index], Word(rewording.swaps[index], start, end, segment, before, after)


def passage_pairs(rewording: Rewording) -> list[tuple[str, str]]:
    """Every passage, before and after the edits."""
    reworded = {old._passage_place: new.passage for old, new in changes(rewording)}
    samples = {word._passage_place: word for word in rewording.words}
    return [(word.passage, reworded.get(place, word.passage)) for place, word in samples.items()]


def _passages(text: str, spans: list[Span]) -> Iterator[list[Span]]:
    """Taggers and language models read one passage at a time, so their cost does not grow with the text."""
    while len(spans) > _PASSAGE_WORDS:
        gaps = [i for i in range(1, _PASSAGE_WORDS + 1) if spans[i - 1][1] < spans[i][0]]
        stops = [i for i in gaps if text[spans[i - 1][1] - 1] in _SENTENCE_ENDS]
        cut = (stops or gaps or [_PASSAGE_WORDS])[-1]
        yield spans[:cut]
        spans = spans[cut:]
    if spans:
        yield spans


def is_replaceable(word: Word, text: str) -> bool:
    """`text` is the whole segment, since a word at the edge of a passage may go on beyond it."""
    before, after = text[max(0, word.start - _SURROUNDINGS) : word.start], text[word.end :][:_SURROUNDINGS]
    return bool(
        LETTERS.fullmatch(word.text)
        and _casing(word.text)
        and _OPENING.search(before)
        and _CLOSING.match(after)
        and not _SPLIT_CLITIC.match(after)
        and not _WHOLE_CLITIC.fullmatch(before[-1:] + word.text)
    )


def fitted(word: Word, synonyms: Iterable[str]) -> list[str]:
    """The synonyms that are one word and another word, once each, in the word's case."""
    recase = _casing(word.text) or str
    recased = (recase(new.strip()) for new in synonyms)
    fitting = (new for new in recased if LETTERS.fullmatch(new) and new.casefold() != word.text.casefold())
    return list(dict.fromkeys(fitting))


def _casing(word: str) -> Callable[[str], str] | None:
    """None for a word such as "iPhone", whose case no other word can take."""
    return next((recase for recase in (str.lower, str.capitalize, str.upper) if recase(word) == word), None)
