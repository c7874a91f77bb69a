"""What a cell's files and models held when it was made. A hub name may move, and a folder may change."""

import json
import shutil
from collections.abc import Collection, Sequence
from functools import cache, partial
from pathlib import Path

from filelock import FileLock

from tokenproof._base.errors import listing, warn
from tokenproof._models.given import commit_of
from tokenproof._models.networks.checkpoints import OWN_NETWORKS
from tokenproof._models.networks.content import content_of
from tokenproof._perturb.attack import settled
from tokenproof._perturb.resuming import read_by_perturb
from tokenproof._results.migration import commit_behind
from tokenproof._results.output import write_whole
from tokenproof._study.cells import Cell
from tokenproof._study.models import TINY

_INPUTS, _REPLACED = "inputs.json", "replaced"


class Inputs:
    def __init__(self, cell_folder: Path, outputs: Collection[Path]) -> None:
        self._folder, self._content = cell_folder, cache(partial(content_of, outputs=outputs))

    def record(self, cell: Cell) -> None:
        """Before the cell runs, so that it also covers the work that a stopped run leaves."""
        content = {key: self._content(name) for key, name in _read_by(cell).items()}
        known = self._recorded(cell) | {key: digest for key, digest in content.items() if digest}
        write_whole(self._folder / cell.name / _INPUTS, json.dumps(known).encode())

    def outdated(self, cells: Sequence[Cell]) -> set[str]:
        """The names of the stored cells whose keys stand for other content today."""
        changes = {cell.name: self._changes(cell) for cell in cells if (self._folder / cell.name).exists()}
        if names := sorted(set().union(*changes.values())):
            warn(
                f"{listing(names)} changed since {sum(map(bool, changes.values()))} of the stored cells were "
                f"made, so those do not count. A run moves them to {self._folder / _REPLACED}."
            )
        return {cell for cell, changed in changes.items() if changed}

    def _changes(self, cell: Cell) -> set[str]:
        """What the hub cannot tell just now is taken to be as it was."""
        if earlier := self._recorded(cell):
            names = _read_by(cell).items()
            return {
                name
                for key, name in names
                if key in earlier and self._content(name) not in (earlier[key], None)
            }
        if cell.reference:  # with no record of its own, it lasts as long as its reference
            return {cell.model} if self._recorded(cell.reference) else self._changes(cell.reference)
        commit = commit_behind(self._folder / cell.name)
        return (
            {cell.model}
            if commit and self._content(cell.model) and commit_of(cell.model) != commit
            else set()
        )

    def _recorded(self, cell: Cell) -> dict[str, str]:
        try:
            return dict(json.loads((self._folder / cell.name / _INPUTS).read_bytes()))
        except (OSError, TypeError, ValueError):
            return {}


def set_aside(cell: Path) -> None:
    """A cell's folder may hold days of work, so the last one of each name is kept."""
    if not cell.exists():
        return
    with FileLock(cell.with_suffix(".lock")):
        place = cell.parent / _REPLACED / cell.name
        shutil.rmtree(place, ignore_errors=True)
        place.parent.mkdir(exist_ok=True)
        cell.rename(place)


def _read_by(cell: Cell) -> dict[str, str]:
    """By key, the names of the files and models that the cell's figures rest on."""
    names = {} if cell.model in (TINY, *OWN_NETWORKS) else {"model": cell.model}
    if cell.model in OWN_NETWORKS and (cell.kind == "train" or cell.options.get("recipe") == "paper"):
        names["embeddings"] = cell.settings.embeddings
    if cell.kind == "perturb":
        names |= read_by_perturb(settled(cell.settings))
    if cell.reference:
        names |= {f"train.{key}": name for key, name in _read_by(cell.reference).items()}
    return names
