"""A study's cells, as its result.json holds them, and their means over seeds."""

import json
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from tokenproof._base.figures import Figures

CellKind = Literal["manipulate", "perturb", "train", "statistics"]


class CellOutcome(Figures):
    """What a finished cell leaves in its folder, as cell.json."""

    format: Literal[1] = 1
    figures: dict[str, float | None] = {}
    curves: dict[str, list[tuple[float, float | None]]] = {}
    """Per search of a perturbation, the mean PCC at each budget."""
    seconds: float | None = None
    warnings: list[str] = []
    threads: int | None = None
    precision: str | None = None
    """What it trained in or, if it did not train, measured in. A seed repeats only with the same two."""


class StudyCell(CellOutcome):
    """One run of a study, with its figures and the published ones."""

    name: str
    """Its folder among the cells."""
    settings: dict[str, Any]
    reference: str | None
    """The name of the cell that trained its model."""
    status: Literal["done", "failed", "planned"]
    error: str | None = None
    published: dict[str, float] = {}
    estimated_seconds: float | None = None
    void: list[str] = []
    """Why its figures support no claim, if they do not."""


@dataclass(frozen=True)
class SeedGroup:
    """Cells that differ in their seed alone."""

    settings: dict[str, Any]
    cells: list[StudyCell]

    @property
    def done(self) -> list[StudyCell]:
        return [cell for cell in self.cells if cell.status == "done"]

    @property
    def sound(self) -> list[StudyCell]:
        """Those that means are taken over."""
        return [cell for cell in self.done if not cell.void]

    def mean(self, figure: str) -> float | None:
        values = self._values(figure)
        return statistics.fmean(values) if values else None

    def spread(self, figure: str) -> float | None:
        """The sample standard deviation, which takes two seeds."""
        values = self._values(figure)
        return statistics.stdev(values) if len(values) > 1 else None

    def published(self, figure: str) -> float | None:
        return self.cells[0].published.get(figure)

    def _values(self, figure: str) -> list[float]:
        return [value for cell in self.sound if (value := cell.figures.get(figure)) is not None]


def grouped(cells: Sequence[StudyCell]) -> list[SeedGroup]:
    groups: dict[str, SeedGroup] = {}
    for cell in cells:
        settings = {key: value for key, value in cell.settings.items() if key != "seed"}
        groups.setdefault(json.dumps(settings, sort_keys=True), SeedGroup(settings, [])).cells.append(cell)
    return list(groups.values())


def axes_of(groups: Sequence[SeedGroup]) -> list[str]:
    """The keys that tell the groups apart. One that merely follows from earlier keys is left out."""
    keys = ["kind", "model", "data", "goal", "method", *(key for group in groups for key in group.settings)]
    axes: list[str] = []

    def told_apart(by: Sequence[str]) -> int:
        return len({json.dumps([group.settings.get(key) for key in by]) for group in groups})

    for key in dict.fromkeys(keys):
        if told_apart([*axes, key]) > told_apart(axes):
            axes.append(key)
    return axes or ["model", "data"]
