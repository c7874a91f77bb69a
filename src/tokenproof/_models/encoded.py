"""One row as a model reads it, and which of its tokens make up each word or visible token."""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from tokenproof._data.examples import Example, Mention
from tokenproof._data.words import Span, sentence_spans, trimmed, word_spans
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
        if unit != "token":
            name = None if segment else encoded.example.span
            spans = _widened(text, spans, encoded.truncated, unit, name)
        units += _merged(segment, tokens, spans)
    return units


def unit_numbers(encoded: Encoded, units: Sequence[TextUnit]) -> list[int]:
    """For each token, the number of its unit counting from 1, or 0 if it has none."""
    numbers = [0] * len(encoded.ids)
    for number, unit in enumerate(units, 1):
        for token in unit.tokens:
            numbers[token] = number
    return numbers


def _widened(
    text: str, spans: list[Span | None], truncated: bool, unit: Unit, name: Mention | None
) -> list[Span | None]:
    visible = [span for span in spans if span]
    if not visible:
        return spans
    # A unit that the cut went through ends at the cut.
    first, last = (visible[0][0], visible[-1][1]) if truncated else (0, len(text))
    units = word_spans(text, within=(first, last)) if unit == "word" else _sentences(text, first, last, name)
    starts, ends = zip(*units, strict=True)

    def widened(start: int, end: int) -> Span:
        return max(first, starts[bisect_right(starts, start) - 1]), min(last, ends[bisect_left(ends, end)])

    return [widened(*span) if span else None for span in spans]


def _sentences(text: str, first: int, last: int, name: Mention | None) -> list[Span]:
    """An entity's name stands apart from the rest of its sentence, since it is never deleted."""
    cuts = {first, last, *(first + start for start, _ in sentence_spans(text[first:last]))}
    if name:
        cuts = {cut for cut in cuts if not name.start < cut < name.end} | {name.start, name.end}
    return [span for run in pairwise(sorted(cuts)) if (span := trimmed(text, run))]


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
