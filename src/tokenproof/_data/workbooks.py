"""The cells of an xlsx workbook's one sheet."""

import io
import zlib
from contextlib import closing
from typing import Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile, ZipFile

from tokenproof._data.grids import Line
from tokenproof._data.limits import require_few_enough_cells, require_within_limit
from tokenproof._errors import InputError, first_line


def sheet_lines(source: str, content: bytes) -> list[Line]:
    import openpyxl

    try:
        # zipfile reads no more of a member than the size that it declares.
        require_within_limit(source, sum(own.file_size for own in ZipFile(io.BytesIO(content)).infolist()))
        with closing(openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)) as book:
            sheets = [lines for sheet in book.worksheets if (lines := _filled_lines(source, sheet))]
    except InputError:
        raise
    except (BadZipFile, EOFError, KeyError, OSError, ParseError, ValueError, zlib.error) as error:
        raise InputError(f"{source} is not an xlsx workbook: {first_line(error)}. Save it again.") from error
    if len(sheets) > 1:
        raise InputError(f"{source} has {len(sheets)} sheets with data. Save the one to use by itself.")
    return sheets[0] if sheets else []


def _filled_lines(source: str, sheet: Any) -> list[Line]:
    """The rows that hold a value, all of one width."""
    sheet.reset_dimensions()  # one formatted cell in a far corner would stretch every row and column to it
    lines, cells_read = [], 0
    for number, cells in enumerate(sheet.values, 1):
        cells_read += len(cells) or 1
        require_few_enough_cells(source, cells_read)
        if cells.count(None) < len(cells):
            lines.append((number, cells))
    width = max((len(cells) for _, cells in lines), default=0)
    require_few_enough_cells(source, width * len(lines))
    return [(number, [*cells, *[None] * (width - len(cells))]) for number, cells in lines]
