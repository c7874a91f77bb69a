"""The parts of a document. All their text is plain: only a renderer escapes it.

A block that is None or empty is left out, so a writer need not ask whether there is anything to say.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Tone = Literal["pass", "warn", "fail", "note"]
FACTS_HEADER = ("Item", "Value")
SIGNS = {"pass": "✓", "warn": "!", "fail": "✗", "note": "i"}


@dataclass(frozen=True)
class Paragraph:
    """A bare string is a plain paragraph."""

    text: str
    style: Literal["note", "strong", "warning", "item"]

    def __bool__(self) -> bool:
        return bool(self.text)


def note(text: str) -> Paragraph:
    return Paragraph(text, "note")


@dataclass(frozen=True)
class Decision:
    """What a document opens with."""

    tone: Tone
    headline: str
    text: str = ""


@dataclass(frozen=True)
class Verdict:
    """One judgement, behind a badge such as "pass" or "closed"."""

    tone: Tone
    badge: str
    text: str


@dataclass(frozen=True)
class Step:
    """Something to do, with the command that does it."""

    text: str
    command: str | None = None


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""
    brief: Sequence[Sequence[str]] | None = None
    """The rows that the terminal and Markdown keep, if not all. They must hold every finding."""
    of_words: bool = False
    """Whether each row starts with a word. A page can then search and sort it."""

    def __bool__(self) -> bool:
        return bool(self.rows)

    def shortened(self) -> "Table":
        if self.brief is None or len(self.brief) == len(self.rows):
            return self
        cut = f"These are {len(self.brief):,} of {len(self.rows):,} rows, and the full report has them all."
        return Table(self.header, self.brief, f"{self.note} {cut}".strip())


class Mark(NamedTuple):
    """Some characters of a text or, in segment 1, of its pair."""

    start: int
    end: int
    score: float | None = None
    underlined: bool = False
    segment: int = 0


@dataclass(frozen=True)
class Piece:
    text: str
    score: float | None = None
    heat: float = 0.0
    """The score over the largest in its passage, from −1 to 1."""
    underlined: bool = False
    unread: bool = False


@dataclass(frozen=True)
class Passage:
    """A user's text, in which marks underline words or colour them by their scores."""

    text: str
    marks: Sequence[Mark] = ()
    pair: str | None = None
    truncated: bool = False
    title: str = ""

    def segments(self) -> list[list[Piece]]:
        texts = [self.text] if self.pair is None else [self.text, self.pair]
        return [[piece for piece in self._pieces(*one) if piece.text] for one in enumerate(texts)]

    def _pieces(self, segment: int, text: str) -> Iterator[Piece]:
        largest, done = max((abs(mark.score or 0) for mark in self.marks), default=0.0) or 1.0, 0
        for mark in (mark for mark in self.marks if mark.segment == segment):
            yield Piece(text[done : mark.start], unread=self.truncated and done == 0)
            yield Piece(text[mark.start : mark.end], mark.score, (mark.score or 0) / largest, mark.underlined)
            done = mark.end
        yield Piece(text[done:], unread=self.truncated)


@dataclass(frozen=True)
class Quote:
    """Passages side by side, under a caption."""

    passages: Sequence[Passage]
    caption: str = ""


@dataclass(frozen=True)
class ColourKey:
    """Says what the colours of passages mean."""


@dataclass(frozen=True)
class Figure:
    """A plot for a page. It shows nothing that a table does not hold, since other renderings lack it."""

    description: str
    draw: Callable[["Axes"], object]
    inches: tuple[float, float] = (4.6, 2.9)


class Point(NamedTuple):
    word: str
    x: float
    y: float
    caption: str
    shape: Literal["dot", "down", "up"] = "dot"
    is_named: bool = False


@dataclass(frozen=True)
class WordPlot:
    """A figure of words on two scales from 0 to 100, each of which can be pointed at and searched for."""

    title: str
    x_label: str
    y_label: str
    points: Sequence[Point]

    def __bool__(self) -> bool:
        return bool(self.points)


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence["Block"]
    level: Literal["main", "finding", "detail", "folded"] = "finding"
    """Every rendering has `main` and `finding`, and only a page the others.

    In print the appendix starts after `main`, and what is `folded` is there only if the reader opened it.
    """
    subject: str = ""
    """The words by which a page's search finds it."""

    def __bool__(self) -> bool:
        return any(self.blocks)

    @property
    def is_essential(self) -> bool:
        return self.level in ("main", "finding")


Block = (
    str
    | Paragraph
    | Decision
    | Verdict
    | Step
    | Table
    | Quote
    | ColourKey
    | Figure
    | WordPlot
    | Section
    | None
)


@dataclass(frozen=True)
class Document:
    title: str
    blocks: Sequence[Block]


def walk(blocks: Iterable[Block]) -> Iterator[Block]:
    """Every block that is not empty, each section before what it holds."""
    for block in filter(None, blocks):
        yield block
        if isinstance(block, Section):
            yield from walk(block.blocks)


def facts_table(facts: Mapping[str, object]) -> Table:
    def shown(value: object) -> str:
        return ", ".join(map(str, value)) if isinstance(value, list) else str(value)

    rows = [[name, shown(value)] for name, value in facts.items() if value not in (None, "", [])]
    return Table(FACTS_HEADER, rows)
