"""Whatever the user gave as DATA becomes a table."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from tokenproof._base.errors import InputError, flag, listing
from tokenproof._base.shell import HELD_OUT_ROWS, MORE_TEXTS, TRAINING_ROWS
from tokenproof._data.arrow import table_of_dataset
from tokenproof._data.files import READERS, format_suffix, read_file
from tokenproof._data.hub import HUB_NAME, read_hub
from tokenproof._data.settings import DataSettings
from tokenproof._data.table import Table


@dataclass(frozen=True)
class ReadFile(os.PathLike[str]):
    """A file's name, with its table if that has been read already."""

    name: str
    table: Table

    def __fspath__(self) -> str:
        return self.name


def read_table(data: Any, settings: DataSettings, *, for_training: bool = False) -> Table:
    if isinstance(data, ReadFile):
        return data.table
    if isinstance(data, str | os.PathLike):
        file = file_named(os.fspath(data))
        return read_file(file, settings) if file else read_hub(os.fspath(data), for_training=for_training)
    if hasattr(data, "features") and hasattr(data, "column_names"):
        return table_of_dataset("the data set", data)
    if hasattr(data, "itertuples"):
        return _of_pandas(data)
    if hasattr(data, "to_dicts"):  # polars
        return Table("the data frame", data.columns, len(data), cache(lambda i: data.to_series(i).to_list()))
    if hasattr(data, "to_pylist") and hasattr(data, "column_names"):  # pyarrow
        return Table("the table", data.column_names, len(data), cache(lambda i: data.column(i).to_pylist()))
    if isinstance(data, Mapping):
        if any(hasattr(split, "column_names") for split in data.values()):
            raise InputError(f"The data set has the splits {listing(data)}. Pass one of them.")
        return Table.of_columns("the data", data)
    if isinstance(data, Iterable):
        return Table.of_records("the data", data)
    raise InputError(f"Cannot read a {type(data).__name__} as data. Pass a file, a list or a data frame.")


def file_named(name: str) -> Path | None:
    """None if the name can only be the hub's."""
    path = Path(os.path.expanduser(name))  # Path.expanduser raises on an unknown "~name"
    # The os.path tests are false for a name that no file could have; Path's raise.
    if os.path.isdir(path):
        raise InputError(f"{name} is a folder. Name a data file inside it.")
    if os.path.exists(path):
        return path
    if format_suffix(path) in READERS:
        raise InputError(f"The file {name} does not exist. Check the path.")
    if name in (TRAINING_ROWS, HELD_OUT_ROWS, MORE_TEXTS):
        raise InputError(f"{name} stands for a file of yours. Put that file's name in its place.")
    if HUB_NAME.fullmatch(name):
        return None
    raise InputError(
        f"There is no file {listing([name])}. Check the path, or pass a text itself with {flag.text}."
    )


def _of_pandas(frame: Any) -> Table:
    @cache
    def column(index: int) -> list[Any]:
        cells = frame.iloc[:, index]
        return cells.astype(object).where(cells.notna(), None).tolist()  # it has several kinds of missing

    return Table("the data frame", [str(name) for name in frame.columns], len(frame), column)
