"""The cells of one sheet of an xlsx workbook.

openpyxl streams a sheet. python-calamine would hold all of its rectangle, which one far cell makes vast.
"""

import io
from collections.abc import Iterator
from contextlib import closing
from typing import Any, NamedTuple
from zipfile import ZipFile

from tokenproof._base.errors import InputError, flag, listing
from tokenproof._data.grids import Line
from tokenproof._data.limits import failing_as, require_within_limit
from tokenproof._data.table import FaultyCell, column_key


class Sheet(NamedTuple):
    name: str
    lines: list[Line]
    """The rows that hold something, all of one width."""


def read_sheet(source: str, content: bytes, name: str | None, fix: str) -> Sheet:
    """With no name, the only visible sheet that holds data."""
    resave = "Save it again from a spreadsheet program, or as CSV"
    with failing_as(f"{source} cannot be read as an xlsx workbook", source, resave):
        # zipfile reads no more of a member than the size that it declares.
        members = ZipFile(io.BytesIO(content)).infolist()
        require_within_limit(source, sum(member.file_size for member in members))
        with closing(_opened(content, stored_values=False)) as book:
            titles = _candidates(source, book.worksheets, name)
            sheets = [Sheet(title, _filled_lines(source, content, book[title])) for title in titles]
    filled = [sheet for sheet in sheets if sheet.lines]
    if len(filled) > 1:
        names = listing(sheet.name for sheet in filled)
        raise InputError(f"{source} has {len(filled)} sheets with data: {names}. {fix}.")
    return filled[0] if filled else Sheet(name or "", [])


def _opened(content: bytes, *, stored_values: bool) -> Any:
    import openpyxl

    return openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=stored_values)


def _candidates(source: str, sheets: list[Any], name: str | None) -> list[str]:
    if name is None:
        return [sheet.title for sheet in sheets if sheet.sheet_state == "visible"]
    titles = [sheet.title for sheet in sheets]
    if not (named := [title for title in titles if column_key(title) == column_key(name)]):
        raise InputError(f"{source} has no sheet {name!r}. Pass {flag.sheet} with one of: {listing(titles)}.")
    return [name] if name in named else named


def _filled_lines(source: str, content: bytes, sheet: Any) -> list[Line]:
    lines: dict[int, list[Any]] = {}
    formulas: dict[int, list[int]] = {}
    for number, cells in _rows(source, sheet):
        if any(cell.value is not None for cell in cells):
            lines[number] = list(map(_value, cells))
            if columns := [column for column, cell in enumerate(cells) if cell.data_type == "f"]:
                formulas[number] = columns
    if formulas:  # openpyxl gives either formulas or their values, and a missing value looks like no cell
        with closing(_opened(content, stored_values=True)) as book:
            for number, cells in _rows(source, book[sheet.title]):
                for column in formulas.get(number, ()):
                    lines[number][column] = _value_of_formula(cells[column])
    lines = {number: cells for number, cells in lines.items() if any(cell != "" for cell in cells)}
    width = max(map(len, lines.values()), default=0)
    require_within_limit(source, cells=width * len(lines))
    return [(number, [*cells, *[""] * (width - len(cells))]) for number, cells in lines.items()]


def _rows(source: str, sheet: Any) -> Iterator[tuple[int, tuple[Any, ...]]]:
    sheet.reset_dimensions()  # one formatted cell in a far corner would stretch every row and column to it
    cells_read = 0
    for number, cells in enumerate(sheet.rows, 1):
        cells_read += len(cells) or 1
        require_within_limit(source, cells=cells_read)
        if cells:
            yield number, cells


def _value(cell: Any) -> Any:
    value = cell.value
    if cell.data_type == "e":
        return FaultyCell(f"the error {value}")
    if isinstance(value, str) and "_x" in value:  # a carriage return is stored as _x000D_
        from openpyxl.utils.escape import unescape

        return unescape(value)
    return "" if value is None else value  # as in a CSV file


def _value_of_formula(cell: Any) -> Any:
    if cell.value is None and cell.data_type != "str":  # that type marks a stored empty string
        return FaultyCell("a formula with no stored value")
    return _value(cell)
