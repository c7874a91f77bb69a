"""The one kind of probe: a text, some of its words, and an operation on them."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import zip_longest
from typing import Literal, NamedTuple, TypeVar

from tokenproof._data.examples import Example
from tokenproof._data.words import word_spans
from tokenproof._probing.texts import Text

T = TypeVar("T")

Operation = Literal["mask", "delete", "replace", "swap", "insert", "isolate"]
RemovalKind = Literal["mask", "delete"]
REMOVALS = ("mask", "delete")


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
    segments = list(text.example.segments)
    if probe.operation == "isolate":
        (index,), (before, after) = probe.words, probe.new or ("", "")
        segments = [""] * len(segments)
        segments[text.units[index].segment] = f"{before} {text.spelling(index)} {after}".strip()
        return _with_segments(text.example, segments)
    if probe.operation == "replace" and not any(probe.new):
        return without_words(text, probe.words)
    for index, new in reversed(list(zip(probe.words, probe.new or [""] * len(probe.words), strict=True))):
        if index == len(text.units):
            segments[-1] = f"{segments[-1].rstrip()} {new}".lstrip()
            continue
        unit = text.units[index]
        whole = segments[unit.segment]
        rest = f" {whole[unit.start :]}" if probe.operation == "insert" else whole[unit.end :]
        start = text.units[index - 1].end if probe.operation == "swap" and not new else unit.start
        segments[unit.segment] = whole[:start] + new + rest
    return _with_segments(text.example, segments)


def without_words(text: Text, words: Collection[int]) -> Example:
    """The text as it would be written without them: with no doubled space, and no two words run together."""
    segments = []
    for segment, whole in enumerate(text.example.segments):
        units = [(n, unit) for n, unit in enumerate(text.units) if unit.segment == segment]
        pieces, end, is_after_gap = list[str](), 0, False
        for n, unit in units:
            space, end = whole[end : unit.start], unit.end
            if n in words:
                is_after_gap = True
                continue
            word = whole[unit.start : unit.end]
            if is_after_gap:
                space = "" if not pieces else space or " " * _would_join(pieces[-1][-1], word[0])
            pieces.append(space + word)
            is_after_gap = False
        segments.append("".join(pieces) + ("" if text.truncated else whole[end:]))
    return _with_segments(text.example, segments)


@lru_cache(4096)
def _would_join(last: str, first: str) -> bool:
    return len(word_spans(last + first)) == 1


def _with_segments(example: Example, segments: Sequence[str]) -> Example:
    return replace(example, text=segments[0], pair=segments[1] if segments[1:] else None)


def in_turns(lists: Iterable[Sequence[T]]) -> Iterator[T]:
    """The first of each, then the second of each, so that a budget cuts all alike."""
    return (item for turn in zip_longest(*lists) for item in turn if item is not None)
