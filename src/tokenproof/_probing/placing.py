"""Where in a text a word can be put, and where an entry stands.

An entry is what a user names: a word, a phrase, or a pair, written "a + b", whose words may stand apart.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

import numpy as np

from tokenproof._probing.edits import Probe
from tokenproof._probing.texts import Text

_AT_AN_END = 0.15  # for each end, where tags and signatures stand


def gaps_of(text: Text) -> list[int]:
    """The words that have white space before them, and so can take another word there."""
    segments = text.example.segments
    gaps = [n for n, u in enumerate(text.units) if not segments[u.segment][u.start - 1 : u.start].strip()]
    gaps = [n for n in gaps if n not in text.own[1:]]
    return gaps[: max(1, len(gaps) * 9 // 10)] if text.truncated else gaps  # what is put in must be read


def random_gap(text: Text, rng: np.random.Generator) -> int:
    gaps, draw = gaps_of(text), rng.random()
    if not gaps or (draw < _AT_AN_END and not text.truncated):
        return len(text.units)
    return gaps[0 if draw < 2 * _AT_AN_END else rng.integers(len(gaps))]


def last_gap(text: Text) -> int:
    """The end, or as near to it as is read."""
    return max(gaps_of(text), default=0) if text.truncated else len(text.units)


def gap_after(text: Text, words: Collection[str], rng: np.random.Generator) -> int | None:
    """A gap that follows one of these words, if there is any."""
    gaps = [n for n in gaps_of(text) if n and text.words[n - 1] in words]
    return gaps[rng.integers(len(gaps))] if gaps else None


def inserting(text: int, gap: int, words: str) -> Probe:
    return Probe(text, "insert", (gap,), (words,))


def inserting_all(text: int, insertions: Iterable[tuple[int, str]]) -> Probe:
    """Each is a gap and its words. Those that share a gap keep their order."""
    by_gap: dict[int, list[str]] = defaultdict(list)
    for gap, words in insertions:
        by_gap[gap].append(words)
    gaps = tuple(sorted(by_gap))
    return Probe(text, "insert", gaps, tuple(" ".join(by_gap[gap]) for gap in gaps))


def parts_of(entry: str) -> list[str]:
    return [part.strip() for part in entry.split(" + ")]


def places_of(entries: Sequence[str], text: Text) -> list[int]:
    """A pair counts only in a text that holds both of its words."""
    found = ([text.find([part]) for part in parts_of(entry)] for entry in entries)
    return sorted({n for places in found if all(places) for word_places in places for n in word_places})


def inserting_at_random(entry: str, index: int, text: Text, rng: np.random.Generator) -> Probe:
    """Each part goes to a gap drawn for it."""
    return inserting_all(index, [(random_gap(text, rng), part) for part in parts_of(entry)])
