"""From grids to cells. A cell is named by its options and data. `inputs.py` sees to what names stand for.

The command line comes first: --only narrows the grids, and --override changes them.
"""

import hashlib
import json
import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

from tokenproof._base.errors import InputError, flag, listing, look_up
from tokenproof._base.options import Settings
from tokenproof._cluster.settings import ClusterSettings
from tokenproof._data.settings import TableSettings
from tokenproof._models.networks.content import file_digest
from tokenproof._perturb.settings import PerturbSettings
from tokenproof._results.migration import as_in_cell_names
from tokenproof._results.study import CellKind
from tokenproof._study.data import DataSet
from tokenproof._study.definition import CellOptions, merged, read_assignments
from tokenproof._study.settings import StudySettings
from tokenproof._training import recipes
from tokenproof._training.settings import FitSettings, ManipulateSettings

_MOST_CELLS = 10_000


SETTINGS: dict[CellKind, type[Settings]] = {
    "manipulate": ManipulateSettings,
    "perturb": PerturbSettings,
    "train": FitSettings,
    "statistics": Settings,
}

_CELL_KEYS = ("kind", "model", "data", "train")
# How a file is read belongs to its [data] table, and where work runs to the command.
_ELSEWHERE = {*TableSettings.model_fields, *ClusterSettings.model_fields, "rationale_column", "device"}
_INHERITED = ("seed", "recipe", "max_length", "embeddings", "precision", "problem_type", "classes")
_PATH_KEYS = ("model", "embeddings", "synonyms", "masked_model", "encoder", "nli_model", "language_model")


@dataclass(frozen=True)
class Cell:
    name: str
    kind: CellKind
    shown: CellOptions
    """Its keys as the study gives them."""
    model: str
    data: DataSet
    options: CellOptions
    """For the call that `kind` names."""
    reference: "Cell | None"
    """The cell that trains its model. None if it needs none, or the model is trained already."""

    @cached_property
    def settings(self) -> Any:
        return SETTINGS[self.kind].parse(self.options)


def keys_of(grid: CellOptions) -> set[str]:
    kind = grid.get("kind", "manipulate")
    if not isinstance(kind, str):
        raise InputError("The key 'kind' takes one name. Give each kind a [[grid]] of its own.")
    known: Mapping[str, type[Settings]] = {str(name): settings for name, settings in SETTINGS.items()}
    return {*_CELL_KEYS, *look_up(known, kind, "kind").model_fields} - _ELSEWHERE


def require_known_keys(grid: CellOptions) -> None:
    tables = [("", grid, keys_of(grid))]
    if isinstance(training := grid.get("train", {}), dict):
        tables.append(("train.", training, set(FitSettings.model_fields) - _ELSEWHERE))
    elif training is not False:
        raise InputError(
            "The key 'train' is a table of options, or false for a model that is trained already."
        )
    for prefix, table, known in tables:
        if unknown := [prefix + key for key in table if key not in known]:
            raise InputError(
                f"It has the unknown key {listing(unknown)}. Choose from: {', '.join(sorted(known))}."
            )
    if missing := [key for key in ("model", "data") if key not in grid]:
        raise InputError(f"It lacks the key {listing(missing)}. Add it there, or under [shared].")


class CellMaker:
    def __init__(self, home: Path, data_set: Callable[[str], DataSet]) -> None:
        self._home, self._data_set, self._digest = home, cache(data_set), cache(_digest)

    def cells(self, grid: CellOptions) -> Iterator[Cell]:
        """Every list is an axis."""
        axes = {key: value if isinstance(value, list) else [value] for key, value in grid.items()}
        if empty := [key for key, values in axes.items() if not values]:
            raise InputError(f"The key {listing(empty)} lists nothing. Give it a value.")
        if prod(map(len, axes.values())) > _MOST_CELLS:
            raise InputError(f"It has more than {_MOST_CELLS:,} cells. Split the study.")
        for values in product(*axes.values()):
            yield self._cell({"kind": "manipulate", **dict(zip(axes, values, strict=True))})

    def _cell(self, shown: CellOptions) -> Cell:
        if wrong := [key for key in ("model", "data") if not isinstance(shown[key], str)]:
            raise InputError(f"The key {listing(wrong)} takes a name, or a list of names.")
        kind: CellKind = shown["kind"]
        training, data = shown.get("train", {}), self._data_set(shown["data"])
        given = {**(training or {}), **shown} if kind == "train" else shown
        located = {key: _located_from(self._home, v) if key in _PATH_KEYS else v for key, v in given.items()}
        options = {key: value for key, value in located.items() if key not in _CELL_KEYS}
        settings = _with_recipe(SETTINGS[kind].parse(options))

        reference = None
        if kind in ("manipulate", "perturb") and training is not False:
            # The paper's reference is the same training, less the explanation loss.
            inherited = FitSettings.model_fields if options.get("recipe") == "paper" else _INHERITED
            inherited_options = {
                key: value for key, value in shown.items() if key in ("model", "data", *inherited)
            }
            reference = self._cell({**inherited_options, "kind": "train", **training})

        changed = settings.model_dump(exclude_defaults=True)
        facts = {"model": located["model"], **as_in_cell_names(changed, getattr(settings, "log_odds", False))}
        facts |= {key: self._digest(facts[key]) for key in _PATH_KEYS if key in facts}
        identity = [facts, data.train.digest, data.eval.digest, reference and reference.name]
        digest = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()
        return Cell(f"{kind}-{digest[:12]}", kind, shown, located["model"], data, options, reference)


def _located_from(home: Path, name: Any) -> Any:
    """The whole path, if the name is of something in `home`. Workers start elsewhere."""
    if isinstance(name, list):
        return [_located_from(home, item) for item in name]
    path = os.path.join(home, os.path.expanduser(name)) if isinstance(name, str) else ""
    return os.path.abspath(path) if os.path.exists(path) else name


def _with_recipe(settings: Settings) -> Settings:
    """So that spelling out a recipe's own value makes no new cell."""
    if isinstance(settings, ManipulateSettings):
        settings = recipes.with_loss_defaults(settings, is_own_reference=settings.recipe != "paper")
    return recipes.with_opening_defaults(settings) if isinstance(settings, FitSettings) else settings


def _digest(name: str) -> str:
    """Of a file, or of the files at the top of a folder. A name on the hub stands for itself."""
    if not (os.path.isabs(name) and os.path.exists(name)):
        return name
    path, digest = Path(name), hashlib.sha256()
    for file in sorted(entry for entry in (path.iterdir() if path.is_dir() else [path]) if entry.is_file()):
        digest.update(bytes.fromhex(file_digest(file)))
    return digest.hexdigest()


def chosen(grids: list[CellOptions], settings: StudySettings) -> dict[int, CellOptions]:
    """The grids that still have cells, by their numbers in the file."""
    only, overrides = (_assigned(grids, settings, option) for option in ("only", "override"))
    overrides = _from_here(overrides)
    if settings.precision != "auto":
        overrides["precision"] = settings.precision
    kept = {n: narrowed for n, grid in enumerate(grids, 1) if (narrowed := _narrowed(grid, only)) is not None}
    if not kept:
        raise InputError(
            f"No cell has {' and '.join(settings.only)}. List the cells with {flag(dry_run=True)}."
        )
    return {
        number: merged([grid, {key: value for key, value in overrides.items() if key in keys_of(grid)}])
        for number, grid in kept.items()
    }


def _assigned(grids: list[CellOptions], settings: StudySettings, option: str) -> CellOptions:
    assigned = read_assignments(getattr(settings, option), getattr(flag, option))
    if unknown := [key for key in assigned if not any(key in keys_of(grid) for grid in grids)]:
        raise InputError(f"No grid takes the key {listing(unknown)}. Take it out of {getattr(flag, option)}.")
    return assigned


def _narrowed(grid: CellOptions, only: CellOptions) -> CellOptions | None:
    """A key that the grid leaves out has its command's default. None if no cell is left."""
    fields = SETTINGS[grid.get("kind", "manipulate")].model_fields
    whole = {"kind": "manipulate", **{name: field.default for name, field in fields.items()}, **grid}
    left = {key: [v for v in _listed(whole.get(key)) if v in _listed(wanted)] for key, wanted in only.items()}
    if not all(left.values()):
        return None
    return {key: left.get(key, value) if isinstance(value, list) else value for key, value in grid.items()}


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _from_here(options: CellOptions) -> CellOptions:
    """A path on the command line starts from the working folder, and not from the study file's."""
    paths = {key: _located_from(Path(), value) for key, value in options.items() if key in _PATH_KEYS}
    tables = {key: _from_here(value) for key, value in options.items() if isinstance(value, dict)}
    return options | paths | tables
