"""`study`: a grid of runs, with each figure beside its published one."""

import os
import shutil
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from tokenproof._api.running import Running, running, versions
from tokenproof._api.signatures import public
from tokenproof._base.errors import InputError, warn
from tokenproof._base.progress import stage
from tokenproof._cluster.connection import Cluster, connected
from tokenproof._results.output import RESULT
from tokenproof._results.stored import load_run
from tokenproof._results.study import CellOutcome, StudyCell, StudyResult
from tokenproof._study.cell_run import SHARED_PASSES, CellRun, stored_outcome
from tokenproof._study.cells import Cell
from tokenproof._study.inputs import Inputs, set_aside
from tokenproof._study.measures import reasons_void
from tokenproof._study.plan import Plan, plan
from tokenproof._study.settings import StudyCall

CellOutcomes = dict[str, CellOutcome | str]
"""By the cell's name. A text is the cause of a failure."""


@public(StudyCall)
def study(settings: StudyCall) -> StudyResult:
    """Run a packaged study by its name, or a .toml file.

    The same call resumes, and a change reruns the cells that it touches. `overwrite` reruns them all.
    A cell that fails raises no error: it is counted in the result's `failed`.
    """
    name, folder = os.fspath(settings.study), settings.out
    planned = plan(name, settings)
    cell_folder = Path(os.path.expanduser(settings.cell_folder or folder / "cells")).absolute()
    claim = settings.updated(
        out=None if settings.dry_run else folder,
        overwrite=settings.overwrite or _holds_the_study(folder, name),
    )
    with running(claim) as run:
        every = [*planned.references, *planned.cells]
        inputs = Inputs(cell_folder, outputs=[folder, cell_folder])
        unusable = {cell.name for cell in every} if settings.overwrite else inputs.outdated(every)
        outcomes: CellOutcomes = {
            cell.name: stored
            for cell in every
            if cell.name not in unusable and (stored := stored_outcome(cell_folder / cell.name))
        }
        if not settings.dry_run and (left := _cells_left(planned, outcomes)):
            if settings.overwrite:
                shutil.rmtree(cell_folder / SHARED_PASSES, ignore_errors=True)
            for cell_name in unusable:
                set_aside(cell_folder / cell_name)
            for cell in left:
                inputs.record(cell)
            runs = {cell.name: CellRun.of(cell, cell_folder, settings) for cell in left}
            shares = {name: planned.seconds.get(name, 1) for name in runs}
            with (
                connected(settings, settings.device) as cluster,
                stage(f"Running {len(runs)} cells") as advance,
            ):
                for cell_name, outcome in _finished(runs, cluster):
                    outcomes[cell_name] = outcome
                    advance(shares[cell_name] / sum(shares.values()))
        result = _result(planned, outcomes, settings, run)
        if result.failed:
            warn(f"{result.failed} of {len(result.cells)} cells failed. The same command tries them again.")
        return run.publish(result)


def _cells_left(planned: Plan, outcomes: CellOutcomes) -> list[Cell]:
    cells = [cell for cell in planned.cells if cell.name not in outcomes]
    needed = {cell.reference.name for cell in cells if cell.reference} - outcomes.keys()
    return [*(cell for cell in planned.references if cell.name in needed), *cells]


def _finished(
    runs: Mapping[str, CellRun], cluster: Cluster | None
) -> Iterator[tuple[str, CellOutcome | str]]:
    """Each cell as it ends, here or on a worker. None starts before its reference has ended."""
    needs = {name: run.reference.name for name, run in runs.items() if run.reference}
    waiting, under_way, failures = dict(runs), dict[Any, str](), dict[str, str]()
    while waiting or under_way:
        ready = [name for name in waiting if needs.get(name) not in (*waiting, *under_way.values())]
        outcome: CellOutcome | str
        if name := next((name for name in ready if needs.get(name) in failures), None):
            del waiting[name]
            outcome = f"Its reference could not be trained. {failures[needs[name]]}"
        elif cluster is None:
            name, outcome = ready[0], _attempt(waiting.pop(ready[0]))
        else:
            under_way |= {cluster.submit(_attempt, waiting.pop(name)): name for name in ready}
            (future,), _ = cluster.ray.wait(list(under_way))
            name, outcome = under_way.pop(future), _attempt(cluster.result, future)
        if isinstance(outcome, str):
            failures[name] = outcome
        yield name, outcome


def _attempt(work: Callable[..., CellOutcome], *arguments: Any) -> CellOutcome | str:
    try:
        return work(*arguments)
    except InputError as error:
        return str(error)
    except Exception as error:  # whatever goes wrong in one cell must not cost the others
        return f"{type(error).__name__}: {error}"


def _holds_the_study(folder: Path, name: str) -> bool:
    """Its tables are drawn from the cells, which all stay, so drawing them again loses nothing."""
    try:
        earlier = load_run(folder / RESULT)
    except InputError:
        return False
    return earlier.kind == "study" and Path(earlier.settings["study"]).name == Path(name).name


def _result(planned: Plan, outcomes: CellOutcomes, settings: StudyCall, run: Running) -> StudyResult:
    def described(cell: Cell) -> StudyCell:
        outcome = outcomes.get(cell.name)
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
        settings=settings.stored(),
        environment=versions(),
        seconds=run.seconds,
        out=run.out,
        title=planned.definition.title or Path(settings.study).stem,
        about=" ".join(planned.definition.about.split()),
        show=planned.show,
        cells=cells,
        references=list(map(described, planned.references)),
        failed=sum(cell.status == "failed" for cell in cells),
    )
