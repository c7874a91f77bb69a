"""The one kind of probe: a text, some of its words, and an operation on them.

An entry is what a user names: a word, a phrase, or a pair, written "a + b", whose words may stand apart.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import zip_longest
from typing import Literal, NamedTuple, TypeVar

import numpy as np

from tokenproof._data.examples import Example, Mention, Splice
from tokenproof._data.words import word_spans
from tokenproof._probing.texts import Text

T = TypeVar("T")

Operation = Literal["mask", "delete", "replace", "swap", "insert", "isolate"]
RemovalKind = Literal["mask", "delete"]
REMOVALS = ("mask", "delete")

_AT_AN_END = 0.15  # for each end, where tags and signatures stand


class Probe(NamedTuple):
    text: int
    """The index of the text."""
    operation: Operation
    words: tuple[int, ...] = ()
    """Indices, in rising order. An insertion goes before its word, or past the last one at the end."""
    new: tuple[str, ...] = ()
    """For each of the words, what replaces it or is inserted there. For `isolate`, which keeps one word and
    deletes the rest, what is put before and after it. A `swap` replaces whole phrases: in it, a word with
    nothing new joins the one before."""

    @classmethod
    def intact(cls, text: int) -> "Probe":
        return cls(text, "delete")

    @classmethod
    def removing(cls, text: int, words: Sequence[int], removal: RemovalKind = "mask") -> "Probe":
        return cls(text, removal, tuple(sorted(map(int, words)))) if len(words) else cls.intact(text)


def edited(text: Text, probe: Probe) -> Example:
    """The probe as plain text, in which masking is deletion. Every other character stays as it was."""
    if probe.operation == "isolate":
        return _isolated(text, probe.words[0], *probe.new or ("", ""))
    if probe.operation == "replace" and not any(probe.new):
        return without_words(text, probe.words)
    news = probe.new or [""] * len(probe.words)
    return text.example.spliced(
        _splice(text, probe.operation, index, new) for index, new in zip(probe.words, news, strict=True)
    )


def _splice(text: Text, operation: Operation, index: int, new: str) -> Splice:
    if index == len(text.units):
        *others, last = text.example.segments
        return len(others), len(last.rstrip()), len(last), f" {new}" if last.strip() else new
    unit, span = text.units[index], text.example.span
    if operation == "insert":
        return unit.segment, unit.start, unit.start, f"{new} "
    start, end = unit.start, unit.end
    if operation == "swap" and not new:
        start = text.units[index - 1].end
    if span and index in text.own:  # the "'s" after a name is no part of it
        start, end = max(start, span.start), min(end, span.end)
        new = new if operation == "swap" else new or span.mask
    return unit.segment, start, end, new


def _isolated(text: Text, index: int, before: str, after: str) -> Example:
    if text.own:
        alone = without_words(text, {*range(len(text.units))} - {index})
        end = len(alone.text)
        return alone.spliced([(0, 0, 0, before and f"{before} "), (0, end, end, after and f" {after}")])
    segments = [""] * len(text.example.segments)
    segments[text.units[index].segment] = f"{before} {text.spelling(index)} {after}".strip()
    return text.example.with_segments(segments)


def without_words(text: Text, words: Collection[int]) -> Example:
    """The text as it would be written without them: with no doubled space, and no two words run together.

    The target's own words are masked instead.
    """
    segments, own, shift = [], text.own, 0
    for segment, whole in enumerate(text.example.segments):
        units = [(n, unit) for n, unit in enumerate(text.units) if unit.segment == segment]
        pieces, end, is_after_gap = list[str](), 0, False
        for n, unit in units:
            space, end = whole[end : unit.start], unit.end
            if n in words and n not in own:
                is_after_gap = True
                continue
            word = whole[unit.start : unit.end]
            if is_after_gap:
                space = "" if not pieces else space or " " * _would_join(pieces[-1][-1], word[0])
            if own and n == own[0]:
                shift = len("".join(pieces) + space) - unit.start
            pieces.append(space + word)
            is_after_gap = False
        segments.append("".join(pieces) + ("" if text.truncated else whole[end:]))
    example = text.example.with_segments(segments)
    if (span := example.span) is None:
        return example
    masks = (_splice(text, "mask", n, "") for n in own if n in words)
    moved = replace(example, span=Mention(span.start + shift, span.end + shift, span.mask))
    return moved.spliced((0, start + shift, end + shift, mask) for _, start, end, mask in masks)


@lru_cache(4096)
def _would_join(last: str, first: str) -> bool:
    return len(word_spans(last + first)) == 1


def in_turns(lists: Iterable[Sequence[T]]) -> Iterator[T]:
    """The first of each, then the second of each, so that a budget cuts all alike."""
    return (item for turn in zip_longest(*lists) for item in turn if item is not None)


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
