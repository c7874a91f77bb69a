"""A kind of word: where a text holds one, and a supply of members to put into others."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import compress, count
from operator import attrgetter
from typing import Literal

from tokenproof._data.words import Span, folded, word_spans
from tokenproof._probing.texts import Text

Family = Literal["shape", "list", "spelling", "meaning"]


@dataclass(frozen=True, eq=False)
class Kind:
    name: str
    description: str
    """A plural, as in "first names"."""
    family: Family
    spans: Callable[[str], list[Span]]
    """Where its members stand in a text."""
    supply: tuple[str, ...] = ()
    """Members, the most typical first."""
    plain: Callable[[str], str] | None = None
    """If any word can be made a member, as by capitals: from a member back to that word."""

    def holds(self, word: str) -> bool:
        return bool(self.spans(word))

    def members_in(self, texts: Iterable[str]) -> list[str]:
        """Each spelling, in the order that they come."""
        return list(dict.fromkeys(text[start:end] for text in texts for start, end in self.spans(text)))

    def without(self, text: str) -> str:
        """With each member made plain, or else deleted."""
        for start, end in reversed(self.spans(text)):
            before, after = text[:start], text[end:]
            if self.plain:
                text = before + self.plain(text[start:end]) + after
            else:
                text = before + after.lstrip(" ") if not before[-1:].strip() else before + after
        return text

    def runs(self, text: Text) -> list[tuple[int, ...]]:
        """The words of each member that the model reads."""
        runs: list[tuple[int, ...]] = []
        units, last = text.units, 0
        for segment, whole in enumerate(text.example.segments):
            first, last = last, bisect_right(units, segment, key=attrgetter("segment"))
            for start, end in self.spans(whole[: units[last - 1].end]) if first < last else ():
                low = bisect_right(units, start, first, last, key=attrgetter("end"))
                high = bisect_left(units, end, low, last, key=attrgetter("start"))
                if low < high:
                    runs.append(tuple(range(low, high)))
                    first = high
        return runs


def spelt(text: Text, run: Sequence[int]) -> str:
    first, last = text.units[run[0]], text.units[run[-1]]
    return text.example.segments[first.segment][first.start : last.end]


@lru_cache(8192)
def words_of(text: str) -> tuple[tuple[Span, ...], tuple[str, ...]]:
    """Its words' places, and those words in one spelling, less any "'s". Every kind asks about each text."""
    spans = tuple(word_spans(text))
    return spans, tuple(folded(text[start:end]).removesuffix("'s") for start, end in spans)


def of_terms(
    name: str,
    description: str,
    family: Family,
    terms: Sequence[str],
    also: Iterable[str] = (),
    only_capitalised: frozenset[str] = frozenset(),
) -> Kind:
    """Words and phrases in any case. `also` are members that are not supplied."""
    phrases = {(folded(term),) if term.isascii() and term.isalpha() else words_of(term)[1] for term in terms}
    phrases |= {(word,) for word in also}
    phrases.discard(())
    firsts, lengths = {phrase[0] for phrase in phrases}, sorted(set(map(len, phrases)), reverse=True)

    def spans(text: str) -> list[Span]:
        (places, words), found, free = words_of(text), [], 0
        for n in compress(count(), map(firsts.__contains__, words)):
            if n < free or (words[n] in only_capitalised and text[places[n][0]].islower()):
                continue
            if phrase := next((words[n : n + k] for k in lengths if words[n : n + k] in phrases), None):
                free = n + len(phrase)
                found.append((places[n][0], places[free - 1][1]))
        return found

    return Kind(name, description, family, spans, tuple(terms))
