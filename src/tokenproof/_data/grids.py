"""Find the table in delimited text or a worksheet, as people save them."""

import csv
import io
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

from tokenproof._base.errors import InputError, flag, warn
from tokenproof._data.limits import require_within_limit
from tokenproof._data.settings import DataSettings
from tokenproof._data.table import PAIR_NAMES, USUAL_NAMES, Table, column_key

_MOST_TITLE_ROWS = 20
_LINE_SAMPLED = 10_000  # characters
_DELIMITERS = ",\t;|"

Line = tuple[int, Sequence[Any]]  # its number in the file, and its cells


def table_of_grid(source: str, lines: list[Line], settings: DataSettings) -> Table:
    """Drop empty rows and the titles above the header, and give every row the header's width."""
    # In a table of one column, a quoted empty cell is an empty text, and not an empty row.
    one_column = all(len(cells) <= 1 for _, cells in lines)
    lines = [(number, cells) for number, cells in lines if _extent(cells) or (one_column and cells == [""])]
    if not lines:
        return Table.of_rows(source, [], [])
    remarks: tuple[str, ...] = ()
    if settings.header:
        top = _header_index(source, lines, settings)
        names = [str(cell).strip() for cell in lines[top][1]]
        if top:
            remarks = (f"header on line {lines[top][0]}, with what is above it left out",)
        lines = lines[top + 1 :]
    else:
        names = [str(i + 1) for i in range(len(lines[0][1]))]

    width = len(names)
    require_within_limit(source, cells=width * len(lines))
    for number, cells in lines:
        if _extent(cells) > width:
            raise InputError(
                f"Line {number} of {source} has {len(cells)} cells, but the table has {width} "
                "column(s). Put double quotes around any text that holds the separator."
            )
    rows = [[*cells[:width], *[None] * (width - len(cells))] for _, cells in lines]
    return replace(
        Table.of_rows(source, names, rows),
        lines=[number for number, _ in lines],
        has_header_row=settings.header,
        remarks=remarks,
    )


def delimiter_in_plain_text(lines: Sequence[str], settings: DataSettings) -> str | None:
    """Spreadsheets save tables as .txt too. A text may start "Review, then", so commas need two names."""
    for delimiter in sorted(_DELIMITERS) if lines else ():
        cells = [cell.strip(' "') for cell in lines[0][:_LINE_SAMPLED].split(delimiter)]
        if len(cells) > 1 and _known_names(cells, settings) >= (1 if delimiter == "\t" else 2):
            return delimiter
    return None


def table_of_delimited(usual_delimiter: str, source: str, text: str, settings: DataSettings) -> Table:
    delimiter = _delimiter(text, usual_delimiter, settings)
    require_within_limit(source, cells=text.count(delimiter) + max(map(text.count, "\r\n")))
    previous_limit = csv.field_size_limit(len(text) + 1)
    try:
        lines = _tab_lines(source, text) if delimiter == "\t" else _lines(source, text, delimiter)
    finally:
        csv.field_size_limit(previous_limit)
    return table_of_grid(source, lines, settings)


def _extent(cells: Sequence[Any]) -> int:
    """How far the filled cells reach."""
    filled = (n for n in range(len(cells), 0, -1) if str(cells[n - 1]).strip())
    return next(filled, 0)


def _header_index(source: str, lines: list[Line], settings: DataSettings) -> int:
    if settings.header_line is not None:
        numbers = [number for number, _ in lines]
        if settings.header_line not in numbers:
            raise InputError(
                f"No row of {source} starts on line {settings.header_line}. Correct {flag.header_line}."
            )
        return numbers.index(settings.header_line)
    rows = [cells for _, cells in lines[:_MOST_TITLE_ROWS]]
    extents, known = list(map(_extent, rows)), [_known_names(cells, settings) for cells in rows]
    top = 0
    for index in range(1, len(rows)):
        # A cell of data may read "review". So a header gives way only to a wider row with more names.
        is_wider = extents[index] > max(extents[:index])
        if known[index] > known[top] and (is_wider or (known[index] > 1 and not known[top])):
            top = index
    if top and max(extents[:top]) > 1:
        warn(
            f"Line {lines[top][0]} of {source} is taken for the header, and what is above it is left out. "
            f"Pass {flag.header_line} to confirm or change that."
        )
    return top


def _known_names(cells: Sequence[Any], settings: DataSettings) -> int:
    """How many of the cells name a column that we look for."""
    given = (settings.text_column, settings.pair_column, settings.label_column)
    wanted = {*USUAL_NAMES["text"], *USUAL_NAMES["label"], *(name for pair in PAIR_NAMES for name in pair)}
    wanted |= {column_key(name) for name in given if name}
    return len(wanted & {column_key(cell) for cell in cells})


def _delimiter(text: str, usual: str, settings: DataSettings) -> str:
    """Texts are full of commas and semicolons, so the header decides wherever there is one."""
    top = [line[:_LINE_SAMPLED] for line in islice(io.StringIO(text, newline=None), _MOST_TITLE_ROWS)]

    def likeness(delimiter: str) -> int:
        rows = (next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), []) for line in top)
        return max((_known_names(cells, settings) for cells in rows), default=0)

    best = max(usual + _DELIMITERS, key=likeness)
    if settings.header and likeness(best):
        return best
    if usual == "\t" and usual in text:  # texts seldom hold tabs, and often a comma each
        return usual
    try:
        return csv.Sniffer().sniff("".join(top), _DELIMITERS).delimiter
    except csv.Error:
        return usual


def _is_spaced(text: str, delimiter: str) -> bool:
    """Whether the file is typed as `id, text, label`, so that the spaces belong to the separators."""
    first = io.StringIO(text[:_LINE_SAMPLED], newline=None).readline()
    return 0 < first.count(delimiter) == first.count(delimiter + " ")


def _lines(source: str, text: str, delimiter: str, *, quoted: bool = True) -> list[Line]:
    reader = csv.reader(
        io.StringIO(text, newline=""),
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
        skipinitialspace=_is_spaced(text, delimiter),
        strict=True,
    )
    lines: list[Line] = []
    start = 1
    try:
        for cells in reader:
            require_within_limit(f"Line {start} of {source}", columns=len(cells))
            if any(cells) or len(cells) == 1:  # a spreadsheet may save a million empty rows
                lines.append((start, cells))
            start = reader.line_num + 1
    except csv.Error:
        raise InputError(
            f"The row that starts on line {start} of {source} has a stray quotation mark. Put double "
            'quotes around the whole cell, and write "" for each one inside it.'
        ) from None
    return lines


def _tab_lines(source: str, text: str) -> list[Line]:
    """Spreadsheets quote tab-separated cells; most corpora do not, and hold stray quotation marks."""
    literal = _lines(source, text, "\t", quoted=False)
    try:
        quoted = _lines(source, text, "\t")
    except InputError:
        return literal
    widths = {len(cells) for _, cells in literal}
    every_line_is_a_row = len(widths) == 1 and widths != {1}
    return literal if every_line_is_a_row and len(quoted) != len(literal) else quoted
