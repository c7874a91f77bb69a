"""Lists of results as data frames, and as CSV in which a text stays a text."""

import csv
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, TextIO

if TYPE_CHECKING:
    from pandas import DataFrame

TableRow = dict[str, Any]

CSV_ENCODING = "utf-8-sig"  # without the mark, a spreadsheet would not take the file for UTF-8


def frame_of(columns: Sequence[str], records: Iterable[TableRow]) -> "DataFrame":
    from pandas import DataFrame  # slow to import

    return DataFrame(list(records), columns=list(columns))


class CsvTable:
    def __init__(self, file: TextIO, columns: Sequence[str]) -> None:
        """The file must be open with `newline=""`."""
        self._writer = csv.DictWriter(file, columns)
        self._writer.writerow({name: inert(name) for name in columns})

    def add(self, records: Iterable[TableRow]) -> None:
        self._writer.writerows({name: inert(cell) for name, cell in record.items()} for record in records)


def inert(cell: Any) -> Any:
    """A spreadsheet would run a text that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@")) else cell
