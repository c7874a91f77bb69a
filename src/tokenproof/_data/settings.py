"""The options for reading data. They decide nothing stored, which is known by the rows that were read."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from tokenproof._base.options import AnyPath, Column, Settings, option

DataSource = AnyPath | Iterable[Any]
"""A file, a hub name, a list of texts, pairs or mappings, a data frame, or a `datasets.Dataset`."""
DATA_HELP = "A CSV, TSV, JSON, JSON Lines, Parquet, xlsx or text file, or a hub data set such as sst2:train."


@dataclass(frozen=True)
class Wanted:
    """What a command reads besides the texts."""

    labels: bool = False
    rationales: bool = False
    optional: bool = False
    """Whether those are read only if a column has a usual name for them, or is named."""
    rationale_column: str | None = None
    id_column: str | None = None
    reasons_column: str | None = None
    answers: bool = False
    """Whether each row is a question with its context, and perhaps its answer."""


class TableSettings(Settings):
    """How a file is read."""

    section = "Data"

    text_column: Column = option(
        None, "Column of the texts. The usual names are found unasked.", common=True, decides=False
    )
    pair_column: Column = option(None, "Column of the second text of each pair.", decides=False)
    label_column: Column = option(None, "Column of the labels.", common=True, decides=False)
    header: bool = option(
        True, "Whether a table names its columns. If not, they are called 1, 2, 3...", decides=False
    )
    header_line: int | None = option(
        None, "The line that names the columns, if titles stand above it.", ge=1, decides=False
    )
    sheet: str | None = option(
        None, "The name of the sheet to read, if a workbook has several.", decides=False
    )
    encoding: str | None = option(
        None, "A file's encoding, such as cp1252, if the one that is found is wrong.", decides=False
    )


class DataSettings(TableSettings):
    section = "Data"

    limit: int | None = option(
        None, "Use a seeded sample of this many rows, kept in file order.", ge=1, common=True, decides=False
    )
    seed: int = option(0, "Seed of every random choice.", ge=0, lt=2**32)

    @property
    def wanted(self) -> Wanted:
        return Wanted()


class IdSettings(Settings):
    section = "Data"

    id_column: Column = option(None, "Column of your own names for the rows, which the results then carry.")
