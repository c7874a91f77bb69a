"""Published figures: a table whose other columns say which cells each row is about."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tokenproof._base.errors import InputError, listing
from tokenproof._data.examples import is_missing
from tokenproof._data.files import read_file
from tokenproof._data.settings import DataSettings
from tokenproof._data.table import column_key


@dataclass(frozen=True)
class Published:
    where: dict[str, str]
    figures: dict[str, float]

    def is_about(self, settings: Mapping[str, Any]) -> bool:
        return all(_spelled(settings.get(key)) == _spelled(value) for key, value in self.where.items())


def read_published(file: Path, figures: Collection[str], keys: Collection[str]) -> list[Published]:
    """An empty cell fits any setting, or gives no figure."""
    table = read_file(file, DataSettings())
    names = list(map(column_key, table.names))
    # A separator at the end of every line makes a column with neither name nor content.
    used = [name for i, name in enumerate(names) if name or any(row[i] for row in table.rows())]
    if unknown := [name for name in used if name not in figures and name not in keys]:
        raise InputError(f"{file} has the column {listing(unknown)}, which is no key or figure. Rename it.")
    rows = []
    for number, cells in enumerate(table.rows(), 1):
        given = {
            name: str(cell).strip() for name, cell in zip(names, cells, strict=True) if not is_missing(cell)
        }
        given = {name: text for name, text in given.items() if text}
        try:
            values = {name: _finite(text) for name, text in given.items() if name in figures}
        except ValueError as error:
            raise InputError(
                f"Row {number} of {file} has a bad figure: {error}. Write it like 0.83."
            ) from None
        rows.append(Published({name: text for name, text in given.items() if name not in figures}, values))
    return rows


def _spelled(value: Any) -> str:
    text = ",".join(value) if isinstance(value, list) else str(value)
    try:
        return repr(float(text))
    except ValueError:
        return text.casefold()


def _finite(text: str) -> float:
    if (value := float(text)) - value != 0:
        raise ValueError(f"{text!r} is not finite")
    return value
