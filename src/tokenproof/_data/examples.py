"""The rows of a table as examples: which columns are meant, and which rows are used."""

import hashlib
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import regex

from tokenproof._base.errors import InputError, flag, warn
from tokenproof._base.progress import note
from tokenproof._data.chats import Chat, is_chat
from tokenproof._data.columns import Columns
from tokenproof._data.settings import DataSettings, DataSource, Wanted
from tokenproof._data.sources import read_table
from tokenproof._data.table import FaultyCell, Table, column_key, place_of

MOST_CHARACTERS = 1_000_000
TEXTS, LABELLED = Wanted(), Wanted(labels=True)
LEFT_OUT = "is left out wherever labels are needed"
_PRODIGY_ANSWERS = ("accept", "reject", "ignore")
_LONE_SURROGATE = regex.compile(r"\p{Surrogate}")


class Mention(NamedTuple):
    """The stretch of a text that an answer is about, such as an entity's name."""

    start: int
    end: int
    mask: str
    """What is written for one of its words that is taken out, since there is no answer about nothing."""


Splice = tuple[int, int, int, str]
"""A segment, a start and an end in it, and what is put there."""


@dataclass(frozen=True, slots=True)
class Example:
    """A row or, with a `span`, one of the targets that a task has found in it."""

    row: int
    """Its place among all the source's rows, from 0."""
    text: str
    pair: str | None = None
    label: Any = None
    rationale: Any = None
    chat: Chat | None = None
    """The conversation whose last exchange is `text` and `pair`, if the row is one."""
    id: str | None = None
    """The user's own name for the row."""
    span: Mention | None = None

    @property
    def segments(self) -> tuple[str, ...]:
        return (self.text,) if self.pair is None else (self.text, self.pair)

    @property
    def as_given(self) -> Any:
        """What a function is handed: a string, a tuple for a pair, or a list of messages for a chat."""
        if self.chat is not None:
            return self.chat.messages(self.segments)
        return self.text if self.pair is None else self.segments

    @property
    def content(self) -> tuple[str, ...]:
        """All that a model is given."""
        if self.span is not None:
            return (*self.segments, f"{self.span.start}:{self.span.end}")
        return self.segments if self.chat is None else (*self.chat.context, *self.segments)

    @property
    def marked(self) -> "Example":
        """For a reader, with the span between « and »."""
        if (span := self.span) is None:
            return self
        return self.spliced([(0, span.start, span.start, "«"), (0, span.end, span.end, "»")])

    def spliced(self, splices: Iterable[Splice]) -> "Example":
        """The splices must not overlap. The `span` moves with its words, and takes in what replaces them."""
        segments, span = list(self.segments), self.span
        for segment, start, end, new in sorted(splices, reverse=True):
            segments[segment] = segments[segment][:start] + new + segments[segment][end:]
            if span and segment == 0 and start < span.end:
                growth = len(new) - (end - start)
                first = span.start + growth if end <= span.start else min(span.start, start)
                span = Mention(first, max(span.end, end) + growth, span.mask)
        return replace(self, text=segments[0], pair=segments[1] if segments[1:] else None, span=span)


@dataclass(frozen=True)
class Examples:
    source: str
    rows: list[Example]
    class_names: list[str] | None = None
    """Set when the labels are indices into names that the data set supplies."""
    lines: Sequence[int] = ()
    description: str = ""
    """How the source was read, in one line."""
    file_sha256: str | None = None

    @property
    def sha256(self) -> str:
        """Of the file or, if there is none, of the texts and labels."""
        content = ((example.content, str(example.label)) for example in self.rows)
        return self.file_sha256 or hashlib.sha256(ascii(list(content)).encode()).hexdigest()

    def labelled(self) -> "Examples":
        if rows := [example for example in self.rows if example.label is not None]:
            return replace(self, rows=rows)
        raise InputError(
            f"No row of {self.source} has a label. Pass {flag.label_column}, or a split that has labels."
        )

    def sample(self, limit: int | None, seed: int) -> list[Example]:
        """A seeded sample of that many rows, in file order. The targets of one row stay together."""
        numbers = list(dict.fromkeys(example.row for example in self.rows))
        if limit is None or limit >= len(numbers):
            return self.rows
        chosen = {numbers[i] for i in np.random.default_rng(seed).choice(len(numbers), limit, replace=False)}
        return [example for example in self.rows if example.row in chosen]

    def where(self, example: Example) -> str:
        return place_of(example.row, self.source, self.lines)


def read_examples(
    data: DataSource | Examples,
    settings: DataSettings,
    wanted: Wanted = TEXTS,
    *,
    for_training: bool = False,
    announced: bool = True,
) -> Examples:
    """Read all the rows that have a text. A column that is not wanted cannot cause an error."""
    if isinstance(data, Examples):
        return data
    columns = Columns.of(read_table(data, settings, for_training=for_training), settings, wanted)
    table, label = columns.table, columns.indices.get("label")
    texts, pairs, labels, rationales, ids = (
        _cells(table, columns.indices.get(role)) for role in ("text", "pair", "label", "rationale", "id")
    )
    class_names = None if label is None else table.class_names.get(table.names[label])
    unaccepted = set() if label is None else _unaccepted_rows(table, label)
    examples = [
        Example(
            row,
            id=_id(ids[row]) if "id" in columns.indices else None,
            label=None if row in unaccepted else _label(labels[row], class_names),
            rationale=rationales[row],
            **_content(table, row, texts[row], pairs[row]),
        )
        for row in range(table.length)
        if not is_missing(texts[row])
    ]
    under = f"under {table.names[columns.indices['text']]!r}"
    if not examples:
        raise InputError(f"No row of {table.source} has a text {under}. {table.how_to_choose('text')}")
    textless = [row for row, text in enumerate(texts) if is_missing(text)]
    unlabelled = [] if label is None else [row.row for row in examples if row.label is None]
    description = _description(columns, len(textless), len(unlabelled))
    if announced:
        note(description)
    _warn_of(table, textless, f"has nothing {under}", "is left out")
    _warn_of(table, [row.row for row in examples if not row.text], "has no text", "is read as an empty one")
    rejected = [row for row in unlabelled if row in unaccepted]
    _warn_of(table, rejected, "has a label that its 'answer' does not accept", LEFT_OUT)
    if len(unlabelled) < len(examples):
        _warn_of(table, [row for row in unlabelled if row not in unaccepted], "has no label", LEFT_OUT)
    return Examples(table.source, examples, class_names, table.lines, description, table.sha256)


def and_others(rows: Sequence[object]) -> str:
    """Ends a sentence about the first of the rows, and starts one about them all."""
    return f", like {len(rows) - 1:,} more. Each" if rows[1:] else ". It"


def _warn_of(table: Table, rows: Sequence[int], fault: str, outcome: str) -> None:
    if rows:
        warn(f"{table.where(rows[0])} {fault}{and_others(rows)} {outcome}.")


def _description(columns: Columns, textless: int, unlabelled: int) -> str:
    table = columns.table
    how = f" ({'; '.join(table.remarks)})" if table.remarks else ""
    counts = {"left out with no text": textless, "with no label": unlabelled}
    lacking = "".join(f"; {count:,} {what}" for what, count in counts.items() if count)
    rows = f"{table.length:,} row{'s' * (table.length != 1)}"
    return f"Read {rows} of {table.source}{how}: {columns.described()}{lacking}."


def _cells(table: Table, index: int | None) -> Sequence[Any]:
    if index is None:
        return [None] * table.length
    cells = table.column(index)
    if not (faulty := [row for row, cell in enumerate(cells) if isinstance(cell, FaultyCell)]):
        return cells
    warn(
        f"{table.where(faulty[0])} has {cells[faulty[0]].fault} under {table.names[index]!r}"
        f"{and_others(faulty)} counts as missing. Mend the cells in a spreadsheet program, and save it again."
    )
    return [None if isinstance(cell, FaultyCell) else cell for cell in cells]


def _unaccepted_rows(table: Table, label: int) -> set[int]:
    """Prodigy stores the label that it proposed, and under `answer` what the annotator made of it."""
    for index, name in enumerate(table.names):
        if column_key(name) == "answer" and index != label and index not in table.not_text:
            answers = table.column(index)
            given = [answer for answer in answers if isinstance(answer, str) and answer]
            if given and all(answer in _PRODIGY_ANSWERS for answer in given):
                return {row for row, answer in enumerate(answers) if answer != "accept"}
    return set()


def _label(cell: Any, class_names: list[str] | None) -> Any:
    """None if there is none. `datasets` marks that with −1 among its class indices."""
    is_blank = is_missing(cell) or (isinstance(cell, str) and not cell.strip())
    return None if is_blank or (class_names and isinstance(cell, int) and cell == -1) else cell


def is_missing(cell: Any) -> bool:
    return cell is None or (isinstance(cell, float) and math.isnan(cell))


def _id(cell: Any) -> str:
    """A column of whole numbers turns to floats in a spreadsheet, or if a cell is missing."""
    if is_missing(cell):
        return ""
    text = str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
    return _LONE_SURROGATE.sub("\ufffd", text)


def _content(table: Table, row: int, text: Any, pair: Any) -> dict[str, Any]:
    if not is_chat(text) or pair is not None:
        return {"text": _text(table, row, text), "pair": _text(table, row, pair) or None}
    chat, exchange = Chat.split([(turn["role"], _text(table, row, turn["content"])) for turn in text])
    return {"text": exchange[0], "pair": exchange[1] if exchange[1:] else None, "chat": chat}


def _text(table: Table, row: int, cell: Any) -> str:
    if is_missing(cell):
        return ""
    if isinstance(cell, list | dict | tuple | bytes | np.ndarray):
        raise InputError(
            f"{table.where(row)} has a {type(cell).__name__} where a text should be. "
            + table.how_to_choose("text")
        )
    text = str(cell)
    if len(text) > MOST_CHARACTERS:
        raise InputError(f"{table.where(row)} has more than {MOST_CHARACTERS:,} characters. Split it.")
    # Half an emoji, left by a cut in UTF-16, can be neither tokenized nor written as UTF-8.
    return _LONE_SURROGATE.sub("\ufffd", text)
