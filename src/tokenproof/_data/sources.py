"""Whatever the user gave as DATA becomes a table."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

from tokenproof._data.files import READERS, format_suffix, read_file
from tokenproof._data.hub import read_hub, table_of_dataset
from tokenproof._data.table import Table
from tokenproof._errors import InputError, listing
from tokenproof._settings import DataSettings

DataSource: TypeAlias = str | os.PathLike[str] | Iterable[Any]
"""A file, a hub name, a list of texts, pairs or mappings, a data frame, or a `datasets.Dataset`."""

_HUB_NAME = re.compile(r"\w[\w.-]*(/[\w.-]+)?(:[^:/\s]+){0,2}")


def read_table(data: Any, settings: DataSettings, *, for_training: bool = False) -> Table:
    if isinstance(data, str | os.PathLike):
        return _read_named(os.fspath(data), settings, for_training)
    if hasattr(data, "features") and hasattr(data, "column_names") and hasattr(data, "to_dict"):
        return table_of_dataset("the data set", data)
    if hasattr(data, "itertuples"):  # pandas, which has several kinds of missing value
        cells = data.astype(object).where(data.notna(), None)
        return Table("the data frame", [str(name) for name in data.columns], cells.to_numpy().tolist())
    if hasattr(data, "to_dicts"):  # polars
        return Table.of_records("the data frame", data.to_dicts())
    if isinstance(data, Mapping):
        if any(hasattr(split, "column_names") for split in data.values()):
            raise InputError(f"The data set has the splits {listing(data)}. Pass one of them.")
        return Table.of_columns("the data", data)
    if isinstance(data, Iterable):
        return Table.of_records("the data", data)
    raise InputError(f"Cannot read a {type(data).__name__} as data. Pass a file, a list or a data frame.")


def _read_named(name: str, settings: DataSettings, for_training: bool) -> Table:
    path = Path(os.path.expanduser(name))  # Path.expanduser raises on an unknown "~name"
    # The os.path tests are false for a name that no file could have; Path's raise.
    is_folder, exists = os.path.isdir(path), os.path.exists(path)
    if is_folder:
        raise InputError(f"{name} is a folder. Name a data file inside it.")
    if exists:
        return read_file(path, settings)
    if format_suffix(path) in READERS:
        raise InputError(f"The file {name} does not exist. Check the path.")
    if _HUB_NAME.fullmatch(name):
        return read_hub(name, for_training=for_training)
    raise InputError(
        f"There is no file {listing([name])}. Check the path, or pass a text itself with --text."
    )
