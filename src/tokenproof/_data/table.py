"""Named columns of raw cells: what every source of data is turned into first."""

import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from tokenproof._base.errors import InputError, flag, listing
from tokenproof._data.examples import is_chat, place_of
from tokenproof._data.limits import require_within_limit

# Names are in the form that `column_key` gives. The first for each role is the conventional one.
USUAL_NAMES = {
    "text": ("text", "sentence", "review", "content", "comment", "message", "body", "tweet", "document"),
    "label": ("label", "labels", "class", "target", "category", "sentiment"),
    "rationale": ("marked", "rationale", "rationales"),
    "question": ("question", "query", "user_input", "input"),
    "context": ("context", "contexts", "passages", "documents", "retrieved_contexts", "retrieval_context"),
    "answer": ("answer", "response", "actual_output", "output"),
}
PAIR_NAMES = (
    ("text", "text_pair"),
    ("text", "pair"),
    ("sentence1", "sentence2"),
    ("text1", "text2"),
    ("premise", "hypothesis"),
    ("question1", "question2"),
    ("question", "sentence"),
)
CHAT_NAMES = ("messages", "conversation", "chat")

_CHOSEN_AS = {"context": "text", "question": "pair", "answer": "label"}

FASTTEXT_PREFIX = "__label__"
_DEEPEST_PATH_OFFERED = 8


def column_key(name: object) -> str:
    """Column names match whatever their case and spacing."""
    return "_".join(unicodedata.normalize("NFC", str(name)).casefold().split())


def column_flag(role: str) -> str:
    return getattr(flag, f"{_CHOSEN_AS.get(role, role)}_column")


@dataclass(frozen=True)
class FaultyCell:
    """A spreadsheet's cell that holds no value, though it is not empty."""

    fault: str


@dataclass(frozen=True)
class Table:
    source: str
    names: list[str]
    length: int
    """The number of rows."""
    column: Callable[[int], Sequence[Any]]
    """Reads one column, so that one which is not in use costs nothing and cannot fail."""
    class_names: dict[str, list[str]] = field(default_factory=dict)
    """For a column of class indices, the names that its data set gives them."""
    lines: Sequence[int] = ()
    """Where each row starts, as an editor or a spreadsheet numbers the file."""
    not_text: frozenset[int] = frozenset()
    """The columns whose type rules texts out."""
    has_header_row: bool = False
    """Whether the names come from a row, which could have been data."""
    remarks: tuple[str, ...] = ()
    """How it was read, where there was a choice: its encoding, its sheet, its header's line."""
    sha256: str | None = None
    """Of a file's unpacked bytes."""
    nested: Sequence[str] = ()
    """The paths to the strings inside the first row's objects, for a message to offer."""

    @classmethod
    def of_rows(cls, source: str, names: Iterable[Any], rows: Sequence[Sequence[Any]]) -> "Table":
        headers = list(map(str, names))
        require_within_limit(source, columns=len(headers))
        return cls(source, headers, len(rows), lambda index: [row[index] for row in rows])

    @classmethod
    def of_records(cls, source: str, records: Iterable[Any]) -> "Table":
        """Each record is a text, a chat, a (text, pair) tuple or a mapping."""
        mappings = [_as_mapping(source, number, record) for number, record in enumerate(records, 1)]
        names = list(dict.fromkeys(name for mapping in mappings for name in mapping))
        require_within_limit(source, cells=len(names) * len(mappings))
        table = cls.of_rows(source, names, [[mapping.get(name) for name in names] for mapping in mappings])
        return replace(table, nested=list(_paths_to_strings(mappings[0]))) if mappings else table

    @classmethod
    def of_columns(cls, source: str, columns: Mapping[Any, Any]) -> "Table":
        """Each column is a sequence, or a mapping from row names to cells as pandas writes it."""
        cells = [column.values() if isinstance(column, Mapping) else column for column in columns.values()]
        if any(isinstance(column, str) or not isinstance(column, Iterable) for column in cells):
            raise InputError(f"{source} is not a table. Give a list of rows, or a list of cells per column.")
        try:
            return cls.of_rows(source, columns, list(zip(*cells, strict=True)))
        except ValueError:
            raise InputError(
                f"The columns of {source} differ in length. Give each one cell per row."
            ) from None

    def with_field(self, name: str) -> "Table":
        """With one more column, if the name is no column's but a path into one, as `data.text` is."""
        outer, *path = name.split(".")
        if not path or self.has(name) or not self.has(outer):
            return self
        cells = [_field_of(cell, path) for cell in self.column(self.find(outer))]
        if all(cell is None for cell in cells):
            return self
        added = len(self.names)
        return replace(
            self, names=[*self.names, name], column=lambda i: cells if i == added else self.column(i)
        )

    def how_to_choose(self, role: str) -> str:
        inside = f", or a path such as {listing(self.nested)}" if self.nested else ""
        return f"Pass {column_flag(role)} with one of: {listing(self.names)}{inside}."

    def rows(self) -> Iterator[tuple[Any, ...]]:
        """With every column."""
        return zip(*map(self.column, range(len(self.names))), strict=True)

    def where(self, row: int) -> str:
        return place_of(row, self.source, self.lines)

    def find(self, name: str, role: str = "text") -> int:
        matches = [i for i, header in enumerate(self.names) if column_key(header) == column_key(name)]
        if not matches:
            raise InputError(f"{self.source} has no column {name!r}. {self.how_to_choose(role)}")
        if len(matches) > 1:
            raise InputError(f"{self.source} has {len(matches)} columns called {name!r}. Rename all but one.")
        return matches[0]

    def has(self, name: str) -> bool:
        return any(column_key(header) == column_key(name) for header in self.names)


def _as_mapping(source: str, number: int, record: Any) -> Mapping[Any, Any]:
    if isinstance(record, Mapping):
        return record
    if isinstance(record, str) or is_chat(record):
        return {"text": record}
    if isinstance(record, tuple | list) and len(record) == 2 and all(isinstance(x, str) for x in record):
        return {"text": record[0], "pair": record[1]}
    raise InputError(
        f"Row {number} of {source} is {listing([record])}. Give a text, a pair of texts, "
        'or an object such as {"text": ..., "label": ...}.'
    )


def _field_of(cell: Any, path: Sequence[str]) -> Any:
    """None where the path leads nowhere."""
    for step in path:
        if isinstance(cell, Mapping):
            cell = cell.get(step)
        elif isinstance(cell, list | tuple | np.ndarray) and step.isdecimal() and int(step) < len(cell):
            cell = cell[int(step)]
        else:
            return None
    return cell


def _paths_to_strings(cell: Any, path: tuple[str, ...] = ()) -> Iterator[str]:
    """Those below the top level, through each list's first item."""
    if isinstance(cell, str) and len(path) > 1:
        yield ".".join(path)
    elif isinstance(cell, Mapping | list) and len(path) < _DEEPEST_PATH_OFFERED:
        for step, inner in cell.items() if isinstance(cell, Mapping) else enumerate(cell[:1]):
            yield from _paths_to_strings(inner, (*path, str(step)))
