"""Whatever the user gave as DATA becomes a table."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from tokenproof._base.errors import InputError, first_line, flag, listing
from tokenproof._base.hub import advice_on, cache_if_unreachable
from tokenproof._base.shell import HELD_OUT_ROWS, MORE_TEXTS, TRAINING_ROWS
from tokenproof._data.arrow import table_of_dataset
from tokenproof._data.files import READERS, format_suffix, read_file
from tokenproof._data.settings import DataSettings
from tokenproof._data.table import Table

# A split may be sliced and joined, as in test[:500] or train[:10%]+test.
_PART = r"(?:[^:/\s\[\]]|\[[^\]]*\])+"
HUB_NAME = re.compile(rf"\w[\w.-]*(/[\w.-]+)?(:{_PART}){{0,2}}")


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


class KnownSet(NamedTuple):
    hub_id: str
    held_out: str = "test"
    """The held-out split that has labels."""
    class_names: list[str] | None = None
    """Where the hub's are cryptic."""


ALIASES = {
    "sst2": KnownSet("stanfordnlp/sst2", "validation"),
    "imdb": KnownSet("stanfordnlp/imdb"),
    "ag_news": KnownSet("fancyzhx/ag_news"),
    "mr": KnownSet("cornell-movie-review-data/rotten_tomatoes"),
    "yelp": KnownSet("fancyzhx/yelp_polarity", class_names=["negative", "positive"]),
}
_BY_NAME = ALIASES | {known.hub_id: known for known in ALIASES.values()}


def read_hub(name: str, *, for_training: bool) -> Table:
    """As `id[:config][:split]`. Training takes `train` by default, and all else a held-out split."""
    import datasets

    short, _, rest = name.partition(":")
    parts = re.findall(_PART, rest)
    known = _BY_NAME.get(short, KnownSet(short))
    split = parts[-1] if parts else "train" if for_training else known.held_out
    try:
        # `datasets` reads HF_DATASETS_OFFLINE, but does not tell the hub's client.
        with cache_if_unreachable(known.hub_id, "dataset", offline=datasets.config.HF_HUB_OFFLINE):
            dataset = datasets.load_dataset(known.hub_id, parts[0] if len(parts) > 1 else None, split=split)
    except Exception as error:  # the hub's clients share no base class of errors
        advice = advice_on(error) or "Check the path, or the name and split, as in sst2:train."
        raise InputError(
            f"{name!r} is not a file, and the hub gave no such data set ({first_line(error)}). {advice}"
        ) from error
    table = replace(table_of_dataset(name, dataset), remarks=(f"split {split!r}",))
    return replace(table, class_names={"label": known.class_names}) if known.class_names else table
