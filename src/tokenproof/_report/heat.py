"""A heat map as a run of pieces of the user's own text, for the terminal and for pages alike."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tokenproof._comparison.figures import ShownRow
from tokenproof._report.plain import visible
from tokenproof._results.explanation import Explanation

# Orange and blue stay apart under the common kinds of colour blindness, and both carry black text.
FOR, AGAINST = (245, 150, 40), (85, 160, 235)


@dataclass(frozen=True)
class Piece:
    text: str
    score: float | None = None
    """None for what lies between the scored pieces."""
    heat: float = 0.0
    """The score over the largest in its row, from −1 to 1."""
    target: bool = False
    unread: bool = False

    @property
    def rgb(self) -> tuple[int, ...]:
        full = FOR if self.heat > 0 else AGAINST
        return tuple(round(255 + (channel - 255) * abs(self.heat)) for channel in full)


Mark = tuple[int, int, int, float, bool]  # segment, start, end, score, whether it is a target


def explanation_heat(row: Explanation) -> list[list[Piece]]:
    marks = [(f.segment, f.start, f.end, f.score, False) for f in row.features]
    return _heat(row.text, row.pair, marks, row.truncated)


def shown_row_heat(row: ShownRow, scores: Sequence[float]) -> list[list[Piece]]:
    marks = [(u.segment, u.start, u.end, score, u.target) for u, score in zip(row.units, scores, strict=True)]
    return _heat(row.text, row.pair, marks, row.truncated)


def _heat(text: str, pair: str | None, marks: Sequence[Mark], truncated: bool) -> list[list[Piece]]:
    largest = max((abs(mark[3]) for mark in marks), default=0.0) or 1.0

    def pieces(segment: int, text: str) -> Iterator[Piece]:
        done = 0
        for _, start, end, score, target in (mark for mark in marks if mark[0] == segment):
            yield Piece(visible(text[done:start]), unread=truncated and done == 0)
            yield Piece(visible(text[start:end]), score, score / largest, target)
            done = end
        yield Piece(visible(text[done:]), unread=truncated)

    texts = [text] if pair is None else [text, pair]
    return [[piece for piece in pieces(i, own) if piece.text] for i, own in enumerate(texts)]
