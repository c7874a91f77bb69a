"""One reader per file format."""

import gzip
import io
import json
import zlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import charset_normalizer

from tokenproof._data.grids import table_of_delimited, table_of_grid
from tokenproof._data.limits import require_few_enough_cells, require_within_limit
from tokenproof._data.table import Table
from tokenproof._data.workbooks import sheet_lines
from tokenproof._errors import InputError, first_line
from tokenproof._settings import DataSettings

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_PARQUET_ROWS_AT_ONCE = 128


def read_file(path: Path, settings: DataSettings) -> Table:
    suffix = format_suffix(path)
    if suffix not in READERS:
        raise InputError(
            f"Cannot tell the format of {path} from its name. End it with one of "
            f"{', '.join(READERS)}, and then .gz if it is compressed."
        )
    try:
        return READERS[suffix](str(path), read_bytes(path), settings)
    except MemoryError:
        raise InputError(f"{path} does not fit in this machine's memory. Split it or cut it down.") from None


def read_bytes(path: Path) -> bytes:
    opener: Callable[..., Any] = gzip.open if path.suffix.lower() == ".gz" else open
    content = io.BytesIO()
    try:
        with opener(path, "rb") as file:
            while chunk := file.read(2**20):  # one read up to the limit would reserve several times as much
                content.write(chunk)
                require_within_limit(str(path), content.tell())
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {path}: {first_line(error)}. Check the file and its name.") from error
    return content.getvalue()


def format_suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def decode(source: str, content: bytes, encoding: str | None = None) -> str:
    if encoding:
        try:
            return content.decode(encoding).removeprefix("\ufeff")
        except (LookupError, UnicodeError) as error:
            raise InputError(f"Cannot read {source}: {error}. Correct --encoding.") from None
    # Odd characters are the user's text. They must neither reject a file nor outrank valid UTF-8.
    readings = charset_normalizer.from_bytes(
        content, cp_isolation=_ENCODINGS, threshold=float("inf"), preemptive_behaviour=False
    )
    if not readings:
        raise InputError(f"{source} is not UTF-8, UTF-16 or Windows-1252. Name its encoding with --encoding.")
    return str(min(readings, key=lambda reading: _ENCODINGS.index(reading.encoding)))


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


def _filled_lines(source: str, content: bytes, settings: DataSettings) -> dict[int, str]:
    # str.splitlines would also break at U+2028 and form feeds, which occur inside texts.
    stream = io.StringIO(decode(source, content, settings.encoding), newline=None)
    return {number: line.removesuffix("\n") for number, line in enumerate(stream, 1) if line.strip()}


def _csv(source: str, content: bytes, settings: DataSettings) -> Table:
    return table_of_delimited(source, decode(source, content, settings.encoding), ",", settings)


def _tsv(source: str, content: bytes, settings: DataSettings) -> Table:
    return table_of_delimited(source, decode(source, content, settings.encoding), "\t", settings)


def _plain_text(source: str, content: bytes, settings: DataSettings) -> Table:
    lines = _filled_lines(source, content, settings)
    return replace(Table.of_records(source, lines.values()), lines=list(lines))


def _json_lines(source: str, content: bytes, settings: DataSettings) -> Table:
    lines = _filled_lines(source, content, settings)
    records = (parse_json(source, line, number) for number, line in lines.items())
    return replace(Table.of_records(source, records), lines=list(lines))


def _json(source: str, content: bytes, settings: DataSettings) -> Table:
    value = parse_json(source, decode(source, content, settings.encoding).rstrip() or "[]")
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


def _parquet(source: str, content: bytes, settings: DataSettings) -> Table:
    import pyarrow
    import pyarrow.parquet

    try:
        file = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(content))
        table = pyarrow.Table.from_batches(_parquet_batches(source, file), file.schema_arrow)
    except MemoryError:  # Arrow's is an ArrowException too
        raise
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"{source} is not a Parquet file: {first_line(error)}. Export it again.") from error
    # A file saved by `datasets` names its classes, and their order may differ from the model's.
    if b"huggingface" in (table.schema.metadata or {}):
        import datasets

        from tokenproof._data.hub import table_of_dataset

        return table_of_dataset(source, datasets.Dataset(table))
    return Table.of_columns(source, table.to_pydict())


def _parquet_batches(source: str, file: Any) -> Iterator[Any]:
    groups = [file.metadata.row_group(i) for i in range(file.num_row_groups)]
    require_within_limit(source, sum(group.total_byte_size for group in groups))
    values = sum(group.column(i).num_values for group in groups for i in range(group.num_columns))
    require_few_enough_cells(source, values)
    size = 0
    for batch in file.iter_batches(_PARQUET_ROWS_AT_ONCE):  # the sizes above count a repeated value once
        size += batch.nbytes
        require_within_limit(source, size)
        yield batch


def _xlsx(source: str, content: bytes, settings: DataSettings) -> Table:
    return table_of_grid(source, sheet_lines(source, content), settings)


READERS: dict[str, Callable[[str, bytes, DataSettings], Table]] = {
    ".csv": _csv,
    ".tsv": _tsv,
    ".json": _json,
    ".jsonl": _json_lines,
    ".ndjson": _json_lines,
    ".parquet": _parquet,
    ".xlsx": _xlsx,
    ".txt": _plain_text,
}
