"""One row as a model reads it."""

from dataclasses import dataclass

from tokenproof._data.examples import Example
from tokenproof._data.words import Span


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
