"""`study`: a grid of runs, with each figure beside its published one."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any, Unpack

from tokenproof._api.keywords import StudyKeywords
from tokenproof._api.manipulate import manipulate
from tokenproof._api.perturb import perturb
from tokenproof._api.running import Running, running, versions
from tokenproof._api.signatures import takes
from tokenproof._api.train import train
from tokenproof._base.errors import InputError, warn
from tokenproof._base.settings import StudySettings
from tokenproof._results.output import TABULATED
from tokenproof._results.runs import StudyResult
from tokenproof._results.stored import RESULT, load_result
from tokenproof._results.study import CellOutcome, StudyCell
from tokenproof._study.cell_run import stored_outcome
from tokenproof._study.cells import Cell
from tokenproof._study.inputs import Inputs, set_aside
from tokenproof._study.plan import Plan, plan
from tokenproof._study.running import SHARED_PASSES, CellOutcomes, cells_left, run_cells
from tokenproof._study.soundness import reasons_void

_CALLS: dict[str, Callable[..., Any]] = {"train": train, "manipulate": manipulate, "perturb": perturb}


@takes(StudySettings)
def study(
    study: str | os.PathLike[str],
    *,
    out: str | os.PathLike[str],
    overwrite: bool = False,
    quiet: bool = False,
    **options: Unpack[StudyKeywords],
) -> StudyResult:
    """Run a packaged study by its name, or a .toml file.

    The same call resumes, and a change reruns the cells that it touches. `overwrite` reruns them all.
    A cell that fails raises no error: it is counted in the result's `failed`.
    """
    settings, name = StudySettings.parse(options), os.fspath(study)
    planned = plan(name, settings)
    folder = Path(out).expanduser()
    cell_folder = Path(os.path.expanduser(settings.cell_folder or folder / "cells")).absolute()
    claimed = None if settings.dry_run else folder
    with running(claimed, overwrite or _holds_the_study(folder, name), quiet, TABULATED, study=name) as run:
        every = [*planned.references, *planned.cells]
        inputs = Inputs(cell_folder, outputs=[folder, cell_folder])
        unusable = {cell.name for cell in every} if overwrite else inputs.outdated(every)
        outcomes: CellOutcomes = {
            cell.name: stored
            for cell in every
            if cell.name not in unusable and (stored := stored_outcome(cell_folder / cell.name))
        }
        if not settings.dry_run and (left := cells_left(planned, outcomes)):
            if overwrite:
                shutil.rmtree(cell_folder / SHARED_PASSES, ignore_errors=True)
            for cell_name in unusable:
                set_aside(cell_folder / cell_name)
            for cell in left:
                inputs.record(cell)
            outcomes |= run_cells(left, _CALLS, planned.seconds, cell_folder, settings)
        result = _result(planned, outcomes, settings, run)
        if result.failed:
            warn(f"{result.failed} of {len(result.cells)} cells failed. The same command tries them again.")
        return run.store(result)


def _holds_the_study(folder: Path, name: str) -> bool:
    """Its tables are drawn from the cells, which all stay, so drawing them again loses nothing."""
    try:
        earlier = load_result(folder / RESULT)
    except InputError:
        return False
    return earlier.kind == "study" and Path(earlier.settings["study"]).name == Path(name).name


def _result(planned: Plan, outcomes: CellOutcomes, settings: StudySettings, run: Running) -> StudyResult:
    def described(cell: Cell) -> StudyCell:
        outcome = outcomes.get(cell.name)
        if (
            isinstance(outcome, str)
            and cell.reference
            and isinstance(cause := outcomes[cell.reference.name], str)
        ):
            outcome = f"{outcome} {cause}"
        known = {**cell.settings.model_dump(), **cell.shown}
        return StudyCell(
            **(dict(outcome) if isinstance(outcome, CellOutcome) else {}),
            name=cell.name,
            settings=cell.shown,
            reference=cell.reference.name if cell.reference else None,
            status="planned" if outcome is None else "failed" if isinstance(outcome, str) else "done",
            error=outcome if isinstance(outcome, str) else None,
            published={
                k: v for row in planned.published if row.is_about(known) for k, v in row.figures.items()
            },
            estimated_seconds=planned.seconds.get(cell.name),
            void=reasons_void(cell, outcome.figures) if isinstance(outcome, CellOutcome) else [],
        )

    cells = list(map(described, planned.cells))
    return StudyResult(
        settings={**run.inputs, **settings.model_dump()},
        environment=versions(),
        seconds=run.seconds,
        out=run.out,
        title=planned.definition.title or Path(run.inputs["study"]).stem,
        about=" ".join(planned.definition.about.split()),
        show=planned.show,
        cells=cells,
        references=list(map(described, planned.references)),
        failed=sum(cell.status == "failed" for cell in cells),
    )
