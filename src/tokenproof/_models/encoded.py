"""One row as a model reads it, and which of its tokens make up each word or visible token."""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tokenproof._data.examples import Example
from tokenproof._data.words import Span, trimmed, word_spans
from tokenproof._models.settings import Unit

# Attention maps grow with the square of the length, so longer texts are read only when asked for.
DEFAULT_MOST_TOKENS = 2048

Row = Mapping[str, Sequence[int]]
"""One text's `input_ids`, and any other lists with one entry per token."""


@dataclass(frozen=True, slots=True)
class Encoded:
    example: Example
    inputs: dict[str, list[int]]
    spans: list[Span]
    segments: list[int | None]
    """Which text each token comes from. None for a special token, which the template added."""
    truncated: bool

    @property
    def ids(self) -> list[int]:
        return self.inputs["input_ids"]

    def read_span(self, segment: int) -> Span:
        """The stretch of that text which the tokens cover."""
        spans = [span for span, side in zip(self.spans, self.segments, strict=True) if side == segment]
        return (spans[0][0], spans[-1][1]) if spans else (0, 0)

    @property
    def special(self) -> list[bool]:
        return [segment is None for segment in self.segments]


@dataclass(slots=True)
class TextUnit:
    segment: int
    start: int
    end: int
    tokens: list[int]


def units_of(encoded: Encoded, unit: Unit) -> list[TextUnit]:
    """Units never overlap, and between them they hold every token of a text that has visible characters."""
    units = []
    for segment, text in enumerate(encoded.example.segments):
        tokens = [i for i, side in enumerate(encoded.segments) if side == segment]
        spans = [trimmed(text, encoded.spans[i]) for i in tokens]
        if unit == "word":
            spans = _widened_to_words(text, spans, encoded.truncated)
        units += _merged(segment, tokens, spans)
    return units


def unit_numbers(encoded: Encoded, units: Sequence[TextUnit]) -> list[int]:
    """For each token, the number of its unit counting from 1, or 0 if it has none."""
    numbers = [0] * len(encoded.ids)
    for number, unit in enumerate(units, 1):
        for token in unit.tokens:
            numbers[token] = number
    return numbers


def _widened_to_words(text: str, spans: list[Span | None], truncated: bool) -> list[Span | None]:
    visible = [span for span in spans if span]
    if not visible:
        return spans
    # A word that the cut went through ends at the cut.
    first, last = (visible[0][0], visible[-1][1]) if truncated else (0, len(text))
    starts, ends = zip(*word_spans(text, within=(first, last)), strict=True)

    def widened(start: int, end: int) -> Span:
        return max(first, starts[bisect_right(starts, start) - 1]), min(last, ends[bisect_left(ends, end)])

    return [widened(*span) if span else None for span in spans]


def _merged(segment: int, tokens: list[int], spans: list[Span | None]) -> list[TextUnit]:
    """Tokens that share characters form one unit. Those of white space alone join the next, or the last."""
    units: list[TextUnit] = []
    blank: list[int] = []
    for token, span in zip(tokens, spans, strict=True):
        if span is None:
            blank.append(token)
            continue
        unit = TextUnit(segment, *span, [*blank, token])
        blank = []
        while units and units[-1].end > unit.start:
            last = units.pop()
            unit = TextUnit(
                segment, min(last.start, unit.start), max(last.end, unit.end), last.tokens + unit.tokens
            )
        units.append(unit)
    if units:
        units[-1].tokens += blank
    return units
