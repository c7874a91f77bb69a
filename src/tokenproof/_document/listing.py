"""Unrounded figures in rows: as a data frame, or as CSV in which a text stays a text."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TextIO

if TYPE_CHECKING:
    from pandas import DataFrame

CSV_ENCODING = "utf-8-sig"  # without the mark, a spreadsheet would not take the file for UTF-8


class Listing(NamedTuple):
    columns: Sequence[str]
    rows: Sequence[Sequence[Any]]

    @classmethod
    def of(cls, columns: str, rows: Iterable[Sequence[Any]]) -> "Listing":
        """The columns' names are parted by spaces."""
        return cls(columns.split(), list(rows))

    def to_frame(self, index: Any = None) -> "DataFrame":
        """`index` is that of the frame that was read. A listing of its rows takes it, for joining."""
        from pandas import DataFrame  # slow to import

        frame = DataFrame(list(self.rows), columns=list(self.columns))
        if index is not None and {"row", "id"} <= {*self.columns}:
            frame.index = index[frame["row"].tolist()]
        return frame

    def write_csv(self, path: Path) -> None:
        with path.open("w", encoding=CSV_ENCODING, newline="") as file:
            write_rows(file, [self.columns, *self.rows])


def own_index(data: Any) -> Any:
    """That of a pandas frame or series. None for other data, or if it only counts the rows."""
    if not hasattr(data, "iloc") or list(data.index) == list(range(len(data))):
        return None
    return data.index


def write_rows(file: TextIO, rows: Iterable[Sequence[Any]]) -> None:
    """The file must be open with `newline=""`."""
    csv.writer(file).writerows(map(_inert, row) for row in rows)


def _inert(cell: Any) -> Any:
    """A spreadsheet would run a text that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@")) else cell
