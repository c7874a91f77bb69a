"""Reading a study's file, and the table of published figures that it names."""

import tomllib
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from tokenproof._base.errors import InputError, listing
from tokenproof._data.decoding import decode, read_bytes
from tokenproof._data.examples import is_missing
from tokenproof._data.files import read_file
from tokenproof._data.settings import DataSettings, TableSettings
from tokenproof._data.table import column_key

PACKAGED = Path(__file__).with_name("packaged")

CellOptions = dict[str, Any]


class DataFiles(TableSettings):
    train: str
    eval: str | None = None
    """Without it, a fifth of `train` is held out."""
    rationale_column: str | None = None


class Definition(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    title: str = ""
    about: str = ""
    published: str | None = None
    show: list[str] = []
    data: dict[str, DataFiles] = {}
    shared: CellOptions = {}
    grid: list[CellOptions] = Field(min_length=1)

    def grids(self, size: str, keys_of: Callable[[CellOptions], set[str]]) -> list[CellOptions]:
        """Each over the shared table, and at the small size under both of their `small` tables.

        A shared key passes by the grids that do not take it, provided that one does.
        """
        layers = [[self.shared, grid] for grid in self.grid]
        if size == "small":
            layers = [[*stack, *(layer.get("small", {}) for layer in stack)] for stack in layers]
        grids = list(map(merged, layers))
        taken = set().union(*map(keys_of, grids))
        passing = [
            taken - keys_of(grid) - merged(stack[1::2]).keys()
            for grid, stack in zip(grids, layers, strict=True)
        ]
        return [
            {key: value for key, value in grid.items() if key not in ("small", *dropped)}
            for grid, dropped in zip(grids, passing, strict=True)
        ]


def merged(layers: Sequence[Any]) -> CellOptions:
    """Later ones win, and a `train` table is merged key by key."""
    result: CellOptions = {}
    for layer in layers:
        if not isinstance(layer, Mapping):
            raise InputError("`small` must be a table, such as small = { limit = 1000 }.")
        for key, value in layer.items():
            are_tables = isinstance(value, dict) and isinstance(result.get(key), dict)
            result[key] = {**result[key], **value} if are_tables else value
    return result


def locate(name: str) -> Path:
    names = sorted(file.stem for file in PACKAGED.glob("*.toml"))
    if name in names:
        return PACKAGED / f"{name}.toml"
    if not name.lower().endswith(".toml"):
        raise InputError(f"There is no study {name!r}. Name a .toml file, or one of: {', '.join(names)}.")
    return Path(name).expanduser()


def read_definition(file: Path) -> Definition:
    try:
        return Definition.model_validate(tomllib.loads(decode(str(file), read_bytes(file))))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{file} is not TOML: {error}. Correct it.") from None
    except ValidationError as error:
        # A typo explains more.
        problem = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        key = listing([".".join(map(str, problem["loc"]))])
        if problem["type"] == "extra_forbidden":
            known = DataFiles if len(problem["loc"]) > 1 else Definition
            raise InputError(
                f"{file} has the unknown key {key}. Choose from: {', '.join(known.model_fields)}."
            ) from None
        raise InputError(f"In {file}, the key {key} is wrong: {problem['msg']}. Correct it.") from None


def read_assignments(assignments: Sequence[str], option: str) -> CellOptions:
    """From `key=value`, where a value is TOML or else plain text, and `train.epochs` reaches into `train`."""
    layers = []
    for assignment in assignments:
        key, has_value, text = assignment.partition("=")
        if not has_value:
            raise InputError(f"{option} cannot be {assignment!r}. Write it as key=value, such as seed=0.")
        try:
            value = tomllib.loads(f"value = {text}")["value"]
        except (tomllib.TOMLDecodeError, RecursionError):
            value = text
        for part in reversed(key.strip().split(".")):
            value = {part: value}
        layers.append(value)
    return merged(layers)


@dataclass(frozen=True)
class Published:
    """A row of the table, whose other columns say which cells its figures are about."""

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
