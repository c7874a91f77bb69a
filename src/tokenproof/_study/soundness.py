"""Whether a finished cell can support a claim. One that cannot is void, and takes no part in any mean."""

from collections.abc import Mapping

from tokenproof._statistics.shares import share_of
from tokenproof._study.cells import Cell

FEWEST_ROWS = 50
_LEAST_GAIN = 0.1  # of the way from always giving the commonest label to being always right
_MOST_UNCONVERGED = 0.1


def reasons_void(cell: Cell, figures: Mapping[str, float | None]) -> list[str]:
    if cell.kind == "statistics":
        return []
    reasons = []
    if (
        rows := _rows(cell, cell.settings.limit if cell.kind == "perturb" else cell.settings.eval_limit)
    ) < FEWEST_ROWS:
        reasons.append(f"It is measured on {rows} rows, and needs {FEWEST_ROWS}.")

    chance = cell.data.eval.commonest_share
    training_cell = cell.reference if cell.kind == "perturb" else cell
    tested = _rows(cell, training_cell.settings.eval_limit) if training_cell else 0
    for figure, whose in (("accuracy_before", "reference"), ("accuracy", "model")):
        if (accuracy := figures.get(figure)) is None:
            continue
        if share_of(round(accuracy * tested), tested).low < chance + _LEAST_GAIN * (1 - chance):
            reasons.append(f"Its {whose} does not clearly beat always giving the commonest label.")

    if (figures.get("unconverged") or 0) > _MOST_UNCONVERGED:
        reasons.append(
            "In over a tenth of its texts ig has not converged. Raise `steps`, or set `tolerance`."
        )
    return reasons


def _rows(cell: Cell, limit: int | None) -> int:
    return min(cell.data.eval.rows, limit or cell.data.eval.rows)
