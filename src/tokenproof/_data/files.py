"""One reader per file format."""

import hashlib
import io
import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from tokenproof._base.errors import InputError, flag
from tokenproof._data.arrow import table_of_parquet
from tokenproof._data.decoding import decode_data, read_bytes
from tokenproof._data.grids import delimiter_in_plain_text, table_of_delimited, table_of_grid
from tokenproof._data.limits import too_large
from tokenproof._data.settings import DataSettings
from tokenproof._data.table import FASTTEXT_PREFIX, Table
from tokenproof._data.workbooks import read_sheet

_FASTTEXT_LABEL = re.compile(rf"(?<!\S){FASTTEXT_PREFIX}(\S+)\s*")


def read_file(path: Path, settings: DataSettings) -> Table:
    source, suffix = str(path), format_suffix(path)
    if suffix not in READERS:
        raise InputError(
            f"Cannot tell the format of {path} from its name. End it with one of "
            f"{', '.join(READERS)}, and then .gz if it is compressed."
        )
    fix = f"name its encoding with {flag.encoding}, or save it as UTF-8"
    try:
        content = read_bytes(path)
        body, encoding = (
            (content, None) if suffix in _BINARY else decode_data(source, content, settings.encoding, fix)
        )
        table = READERS[suffix](source, body, settings)
    except MemoryError:
        raise too_large(source) from None
    remarks = (f"as {encoding}", *table.remarks) if encoding else table.remarks
    return replace(table, remarks=remarks, sha256=hashlib.sha256(content).hexdigest())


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


def _filled_lines(text: str) -> dict[int, str]:
    # str.splitlines would also break at U+2028 and form feeds, which occur inside texts.
    stream = io.StringIO(text, newline=None)
    return {number: line.removesuffix("\n") for number, line in enumerate(stream, 1) if line.strip()}


def _plain_text(source: str, text: str, settings: DataSettings) -> Table:
    lines = _filled_lines(text)
    texts = list(lines.values())
    # A text may mention fastText's prefix, so most lines must hold a label.
    if FASTTEXT_PREFIX in text and 2 * len(list(filter(_FASTTEXT_LABEL.search, texts))) > len(texts):
        table = Table.of_records(source, _fasttext_records(texts))
        return replace(table, lines=list(lines), remarks=("in fastText's format",))
    if delimiter := delimiter_in_plain_text(texts, settings):
        return table_of_delimited(delimiter, source, text, settings)
    if texts and all("\t" in line.strip() for line in texts) and settings.text_column != "text":
        if settings.text_column is None:
            raise InputError(
                f"Every line of {source} holds a tab. If it is a table, pass {flag.text_column} with a "
                f"column's name, or {flag(header=False)} and its number. If each line is one text, "
                f"pass {flag(text_column='text')}."
            )
        return table_of_delimited("\t", source, text, settings)
    return replace(Table.of_records(source, texts), lines=list(lines), remarks=("a text a line",))


def _fasttext_records(lines: Sequence[str]) -> Iterator[dict[str, Any]]:
    """fastText takes any word with the prefix for a label, wherever it stands."""
    labels = [_FASTTEXT_LABEL.findall(line) for line in lines]
    has_several = any(len(own) > 1 for own in labels)
    for line, own in zip(lines, labels, strict=True):
        label = None if not own else own if has_several else own[0]
        yield {"text": _FASTTEXT_LABEL.sub("", line).strip(), "label": label}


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
    sheet = read_sheet(source, content, settings.sheet, f"Pass {flag.sheet} with one")
    table = table_of_grid(source, sheet.lines, settings)
    return replace(table, remarks=(f"sheet {sheet.name!r}", *table.remarks))


_BINARY = (".parquet", ".xlsx")
READERS: dict[str, Callable[[str, Any, DataSettings], Table]] = {
    ".csv": partial(table_of_delimited, ","),
    ".tsv": partial(table_of_delimited, "\t"),
    ".json": _json,
    ".jsonl": _json_lines,
    ".ndjson": _json_lines,
    ".parquet": lambda source, content, _: table_of_parquet(source, content),
    ".xlsx": _xlsx,
    ".txt": _plain_text,
}
"""Each takes a file's name, and its text or, for a binary format, its bytes."""
