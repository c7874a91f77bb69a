"""One reader per file format."""

import hashlib
import io
import json
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from tokenproof._base.errors import InputError
from tokenproof._base.settings import DataSettings
from tokenproof._data.annotations import fasttext_records, is_fasttext
from tokenproof._data.arrow import table_of_parquet
from tokenproof._data.decoding import decode_data, read_bytes
from tokenproof._data.grids import delimiter_in_plain_text, table_of_delimited, table_of_grid
from tokenproof._data.table import Table
from tokenproof._data.workbooks import read_sheet

FileReader = Callable[[str, bytes, DataSettings], Table]


def read_file(path: Path, settings: DataSettings) -> Table:
    suffix = format_suffix(path)
    if suffix not in READERS:
        raise InputError(
            f"Cannot tell the format of {path} from its name. End it with one of "
            f"{', '.join(READERS)}, and then .gz if it is compressed."
        )
    try:
        content = read_bytes(path)
        table = READERS[suffix](str(path), content, settings)
    except MemoryError:
        raise InputError(f"{path} does not fit in this machine's memory. Split it or cut it down.") from None
    return replace(table, sha256=hashlib.sha256(content).hexdigest())


def format_suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def parse_json(source: str, text: str, line: int | None = None) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        hint = "If it holds one object per line, name it .jsonl" if line is None else "Mend or remove it"
        raise InputError(
            f"Line {line or error.lineno} of {source} is not JSON: {error.msg}. {hint}."
        ) from None
    except (RecursionError, ValueError):
        raise InputError(f"{source} has JSON nested too deeply or a number too long. Flatten it.") from None


def _of_text(parse: Callable[[str, str, DataSettings], Table]) -> FileReader:
    def read(source: str, content: bytes, settings: DataSettings) -> Table:
        text, encoding = decode_data(source, content, settings.encoding)
        table = parse(source, text, settings)
        return replace(table, remarks=(f"as {encoding}", *table.remarks)) if encoding else table

    return read


def _filled_lines(text: str) -> dict[int, str]:
    # str.splitlines would also break at U+2028 and form feeds, which occur inside texts.
    stream = io.StringIO(text, newline=None)
    return {number: line.removesuffix("\n") for number, line in enumerate(stream, 1) if line.strip()}


def _csv(source: str, text: str, settings: DataSettings) -> Table:
    return table_of_delimited(source, text, ",", settings)


def _tsv(source: str, text: str, settings: DataSettings) -> Table:
    return table_of_delimited(source, text, "\t", settings)


def _plain_text(source: str, text: str, settings: DataSettings) -> Table:
    lines = _filled_lines(text)
    if is_fasttext(texts := list(lines.values())):
        table = Table.of_records(source, fasttext_records(texts))
        return replace(table, lines=list(lines), remarks=("in fastText's format",))
    if delimiter := delimiter_in_plain_text(texts, settings):
        return table_of_delimited(source, text, delimiter, settings)
    if lines and all("\t" in line.strip() for line in texts):
        if settings.text_column is None:
            raise InputError(
                f"Every line of {source} holds a tab. If it is a table, pass --text-column with a column's "
                "name, or --no-header and its number. If each line is one text, pass --text-column text."
            )
        if settings.text_column != "text":
            return _tsv(source, text, settings)
    return replace(Table.of_records(source, texts), lines=list(lines), remarks=("a text a line",))


def _json_lines(source: str, text: str, settings: DataSettings) -> Table:
    lines = _filled_lines(text)
    records = (parse_json(source, line, number) for number, line in lines.items())
    return replace(Table.of_records(source, records), lines=list(lines))


def _json(source: str, text: str, settings: DataSettings) -> Table:
    value = parse_json(source, text.rstrip() or "[]")
    if not isinstance(value, dict):
        return Table.of_records(source, value if isinstance(value, list) else [value])
    wrapped = [
        rows for rows in value.values() if isinstance(rows, list) and rows and isinstance(rows[0], dict)
    ]
    if len(wrapped) == 1:  # {"data": [rows]}
        return Table.of_records(source, wrapped[0])
    if all(isinstance(column, list | dict) for column in value.values()):
        return Table.of_columns(source, value)
    return Table.of_records(source, [value])


def _xlsx(source: str, content: bytes, settings: DataSettings) -> Table:
    sheet = read_sheet(source, content, settings.sheet)
    table = table_of_grid(source, sheet.lines, settings)
    return replace(table, remarks=(f"sheet {sheet.name!r}", *table.remarks))


READERS: dict[str, FileReader] = {
    ".csv": _of_text(_csv),
    ".tsv": _of_text(_tsv),
    ".json": _of_text(_json),
    ".jsonl": _of_text(_json_lines),
    ".ndjson": _of_text(_json_lines),
    ".parquet": lambda source, content, _: table_of_parquet(source, content),
    ".xlsx": _xlsx,
    ".txt": _of_text(_plain_text),
}
