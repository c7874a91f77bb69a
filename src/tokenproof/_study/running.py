"""Running the cells of a plan that are not done yet."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from tokenproof._base.progress import stage
from tokenproof._base.settings import StudySettings
from tokenproof._cluster.connection import connected
from tokenproof._results.study import CellOutcome
from tokenproof._study.cell_run import CellRun
from tokenproof._study.cells import Cell
from tokenproof._study.plan import Plan
from tokenproof._study.schedule import finished

SHARED_PASSES = "passes"

CellOutcomes = dict[str, CellOutcome | str]
"""By the cell's name. A text is the cause of a failure."""


def cells_left(planned: Plan, outcomes: CellOutcomes) -> list[Cell]:
    cells = [cell for cell in planned.cells if cell.name not in outcomes]
    needed = {cell.reference.name for cell in cells if cell.reference} - outcomes.keys()
    return [*(cell for cell in planned.references if cell.name in needed), *cells]


def run_cells(
    cells: list[Cell],
    calls: Mapping[str, Callable[..., Any]],
    seconds: Mapping[str, float],
    folder: Path,
    settings: StudySettings,
) -> CellOutcomes:
    def work(cell: Cell) -> CellRun:
        return CellRun(
            kind=cell.kind,
            model=cell.model,
            options={**cell.options, "device": settings.device},
            train_file=cell.data.train.copied_to(folder / "data"),
            eval_file=cell.data.eval.copied_to(folder / "data"),
            folder=folder / cell.name,
            reference=folder / cell.reference.name if cell.reference else None,
            memory=folder / SHARED_PASSES,
            keeps_model=settings.keep_models,
            call=calls.get(cell.kind),
        )

    needs = {cell.name: cell.reference.name for cell in cells if cell.reference}
    outcomes, shares = CellOutcomes(), {cell.name: seconds.get(cell.name, 1) for cell in cells}
    with (
        connected(settings, settings.device) as cluster,
        stage(f"Running {len(cells)} cells") as advance,
    ):
        for name, outcome in finished({cell.name: work(cell) for cell in cells}, needs, cluster):
            outcomes[name] = outcome
            advance(shares[name] / sum(shares.values()))
    return outcomes
