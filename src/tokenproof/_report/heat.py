"""A heat map as a run of pieces of the user's own text, for the terminal and for pages alike."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from tokenproof._audit.figures import Excerpt, RemovalExample
from tokenproof._base.plain import visible
from tokenproof._manipulation.figures import ShownRow
from tokenproof._perturb.figures import PerturbedRow
from tokenproof._report.wording import row_name
from tokenproof._results.explanation import Explanation

# Orange and blue stay apart under the common kinds of colour blindness, and both carry black text.
FOR, AGAINST = (245, 150, 40), (85, 160, 235)
_STRONG = 0.75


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
    def score_text(self) -> str:
        return f"{self.score:+.2g}" if abs(self.score or 0) < 1 else f"{self.score:+.1f}"

    @property
    def is_strong(self) -> bool:
        """Whether its score is written out unasked."""
        return self.target or abs(self.heat) >= _STRONG

    @property
    def rgb(self) -> tuple[int, ...]:
        full = FOR if self.heat > 0 else AGAINST
        return tuple(round(255 + (channel - 255) * abs(self.heat)) for channel in full)


Mark = tuple[int, int, int, float, bool]  # segment, start, end, score, whether to underline it


def explanation_heat(row: Explanation) -> list[list[Piece]]:
    marks = [(f.segment, f.start, f.end, f.score, False) for f in row.features]
    return _heat(row.text, row.pair, marks, row.truncated)


def shown_row_heat(row: ShownRow, scores: Sequence[float]) -> list[list[Piece]]:
    marks = [(u.segment, u.start, u.end, score, u.target) for u, score in zip(row.units, scores, strict=True)]
    return _heat(row.text, row.pair, marks, row.truncated)


def perturbed_row_heat(row: PerturbedRow) -> dict[str, list[list[Piece]]]:
    """The original and the rewording, with the edits underlined in both."""
    growths = {(edit.segment, edit.start): len(edit.new) - len(edit.old) for edit in row.edits}
    before, after, shift = [], [], [0, 0]
    for word in row.words:
        is_edit, start = (word.segment, word.start) in growths, word.start + shift[word.segment]
        shift[word.segment] += growths.get((word.segment, word.start), 0)
        if word.before is not None:
            before.append((word.segment, word.start, word.end, word.before, is_edit))
        if word.after is not None:
            after.append((word.segment, start, word.end + shift[word.segment], word.after, is_edit))
    return {
        "Original": _heat(row.text, row.pair, before, row.truncated),
        "Reworded": _heat(row.perturbed, row.perturbed_pair, after, row.truncated),
    }


def excerpt_heat(excerpt: Excerpt, method: str, ids: Mapping[int, str]) -> dict[str, list[list[Piece]]]:
    """What the method shows, beside what taking each word out does."""
    shown = [(0, w.start, w.end, w.score, w.marked) for w in excerpt.words]
    measured = [(0, w.start, w.end, w.effect, w.marked) for w in excerpt.words if w.effect is not None]
    title = f"{row_name(excerpt.row, ids)}, answered {excerpt.prediction}: what {method} highlights"
    return {
        visible(title): _heat(excerpt.text, None, shown, False),
        "The effect of editing each word": _heat(excerpt.text, None, measured, False),
    }


def marked_pieces(example: RemovalExample) -> list[tuple[str, bool]]:
    """The text in pieces, each with whether it is the word."""
    cuts = [0, *(edge for span in example.spans for edge in span), len(example.text)]
    return [(visible(example.text[start:end]), n % 2 == 1) for n, (start, end) in enumerate(pairwise(cuts))]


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
    return [[piece for piece in pieces(i, segment) if piece.text] for i, segment in enumerate(texts)]
