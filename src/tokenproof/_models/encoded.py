"""One row as a model reads it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tokenproof._data.examples import Example
from tokenproof._data.words import Span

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
