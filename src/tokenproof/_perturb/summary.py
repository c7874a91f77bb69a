"""From the rows to the run's figures. A row where a figure is undefined is counted, and never averaged in."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from tokenproof._perturb.budgets import curve_budgets
from tokenproof._perturb.figures import (
    Baseline,
    CurvePoint,
    Effect,
    Effects,
    Fragility,
    Outcome,
    Outcomes,
    PerturbedRow,
)
from tokenproof._perturb.settings import PerturbSettings
from tokenproof._statistics.bootstrap import estimate, interval

_AREA_BUDGET = 0.5  # the paper's
_SCRAMBLED = 0.5


def summarize(rows: Sequence[PerturbedRow], settings: PerturbSettings) -> Fragility:
    main = _outcomes(rows, settings)
    baselines = {
        name: _baseline(rows, [row.baselines[name] for row in rows], settings) for name in settings.against
    }
    summary = _sentence(rows, main, baselines.get("ra"), settings)
    return Fragility(**dict(main), summary=summary, rows=len(rows), baselines=baselines)


def substitutions(rows: Sequence[PerturbedRow]) -> dict[str, dict[str, int]]:
    """The semi-universal table: how often each word was replaced by each synonym, most often first."""
    counts = Counter((edit.old.lower(), edit.new.lower()) for row in rows for edit in row.edits)
    table: dict[str, dict[str, int]] = {}
    for (old, new), count in counts.most_common():
        table.setdefault(old, {})[new] = count
    return table


def _effects(rows: Sequence[Effect], seed: int) -> Effects:
    return Effects(
        figures={name: estimate([row.figures[name] for row in rows], seed) for name in rows[0].figures},
        flipped=sum(not row.prediction_kept for row in rows),
    )


def _outcomes(rows: Sequence[Outcome], settings: PerturbSettings) -> Outcomes:
    seed, budgets = settings.seed, curve_budgets(settings.budget)
    effects = _effects(rows, seed)
    points = [estimate([row.curve[i] for row in rows], seed) for i in range(len(budgets))]
    within = [budget for budget in budgets if budget <= _AREA_BUDGET]
    curves = [row.curve[: len(within)] for row in rows]
    area = estimate(
        [None if None in curve else np.trapezoid(np.array(curve), within) for curve in curves], seed
    )
    return Outcomes(
        **dict(effects),
        pcc=effects.figures["pcc"].mean,
        pcc_interval=effects.figures["pcc"].interval,
        curve=[
            CurvePoint(budget=budget, pcc=point.mean, pcc_interval=point.interval, rows=point.rows)
            for budget, point in zip(budgets, points, strict=True)
        ],
        area=area.mean,
        area_interval=area.interval,
        area_budget=within[-1],
        unchanged=sum(not row.edits for row in rows),
        edits=sum(len(row.edits) for row in rows),
        queries=sum(row.queries for row in rows),
        transfer={name: _effects([row.transfer[name] for row in rows], seed) for name in rows[0].transfer},
    )


def _baseline(main: Sequence[Outcome], rows: Sequence[Outcome], settings: PerturbSettings) -> Baseline:
    pairs = [(a.pcc, b.pcc) for a, b in zip(main, rows, strict=True) if None not in (a.pcc, b.pcc)]
    ours, theirs = 1 - np.array(pairs, dtype=float).reshape(-1, 2).T
    ratio = bounds = None
    if theirs.any():
        ratio = float(ours.sum() / theirs.sum())
        with np.errstate(divide="ignore", invalid="ignore"):  # a draw may hold no row that the baseline moved
            bounds = interval(np.divide, ours, theirs, seed=settings.seed)
    is_bounded = bounds is not None and np.isfinite(bounds).all()
    return Baseline(
        **dict(_outcomes(rows, settings)), ratio=ratio, ratio_interval=bounds if is_bounded else None
    )


def _sentence(
    rows: Sequence[PerturbedRow], main: Outcomes, random: Baseline | None, settings: PerturbSettings
) -> str:
    compared = [row.pcc for row in rows if row.pcc is not None]
    if main.pcc is None:
        return (
            "No explanations could be compared. That takes a text of two words or more, "
            "scores that differ, and a prediction that stays."
        )
    if not main.edits:
        return (
            "No word could be replaced, so this run says nothing about the explanations. "
            "Try a larger budget, other synonyms or longer texts."
        )
    scrambled = sum(pcc < _SCRAMBLED for pcc in compared)
    by_chance = "" if random is None or random.pcc is None else f" (random synonyms: {random.pcc:.2f})"
    flips = f" {main.flipped:,} more changed their prediction and are left out." if main.flipped else ""
    return (
        f"With up to {100 * settings.budget:g}% of the words replaced and the prediction kept, "
        f"{settings.method} explanations have a mean correlation of {main.pcc:.2f} with the originals"
        f"{by_chance}. It is below {_SCRAMBLED} in {scrambled:,} of {len(compared):,} rows.{flips}"
    )
