"""What the command line does to a study's grids: --only narrows them, and --override changes them."""

from pathlib import Path
from typing import Any

from tokenproof._base.errors import InputError, flag, listing
from tokenproof._study.cells import PATH_KEYS, SETTINGS, keys_of, located_from
from tokenproof._study.definition import CellOptions, merged, read_assignments
from tokenproof._study.settings import StudySettings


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
    paths = {key: located_from(Path(), value) for key, value in options.items() if key in PATH_KEYS}
    tables = {key: _from_here(value) for key, value in options.items() if isinstance(value, dict)}
    return options | paths | tables
