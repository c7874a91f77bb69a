"""What examples.jsonl and result.json hold for a perturbation. None marks a figure that is undefined.

A row where a figure is undefined is counted, and never averaged in.
"""

import math
from collections import Counter
from collections.abc import Sequence
from fractions import Fraction
from typing import Literal

import numpy as np
from pydantic import computed_field

from tokenproof._base.figures import Estimate, Figures, Interval
from tokenproof._document.blocks import Mark, Passage, Quote
from tokenproof._perturb.settings import PerturbSettings
from tokenproof._statistics import estimate, interval

SCRAMBLED = 0.5
"""A correlation below this is another explanation. An audit's least_stability has the same default."""

_CURVE_STEP = Fraction(1, 20)
_AREA_BUDGET = 0.5  # the paper's
_EDITS_NAMED = 8


class Edit(Figures):
    """`old` is the characters from `start` to `end` of the original text or, in segment 1, of its pair."""

    start: int
    end: int
    old: str
    new: str
    segment: int = 0


class Effect(Figures):
    """What one rewording does to one model's explanation."""

    prediction_kept: bool
    figures: dict[str, float | None]


class Outcome(Effect):
    """What one search found for one row."""

    perturbed: str
    perturbed_pair: str | None
    edits: list[Edit]
    pcc: float | None
    curve: list[float | None]
    """The PCC at each budget of the run's curve."""
    transfer: dict[str, Effect]
    rejected: dict[str, int]
    """How many candidates each filter turned down."""
    queries: int
    """How many explanations the search asked for."""


class WordScores(Figures):
    """A word's score in the original and in the rewording."""

    start: int
    end: int
    segment: int
    before: float | None
    after: float | None


class PerturbedRow(Outcome):
    """One text, with the rewording that changed its explanation most."""

    row: int
    text: str
    pair: str | None
    prediction: str
    truncated: bool
    words: list[WordScores]
    """With offsets into the original."""
    baselines: dict[str, Outcome]


class CurvePoint(Figures):
    """The mean correlation at one budget."""

    budget: float
    pcc: float | None
    pcc_interval: Interval | None
    rows: int


class Effects(Figures):
    """What the rewordings do to an explanation, over all the rows."""

    figures: dict[str, Estimate]
    flipped: int
    """Rows whose prediction changed. Their explanations are not compared."""


class Outcomes(Effects):
    pcc: float | None
    pcc_interval: Interval | None
    curve: list[CurvePoint]
    area: float | None
    area_interval: Interval | None
    area_budget: float
    """The area runs from a budget of 0 to this one, which is also its largest value."""
    unchanged: int
    """Rows that got no edit."""
    edits: int
    queries: int
    transfer: dict[str, Effects]


class Baseline(Outcomes):
    """The figures of a search that was run for comparison."""

    ratio: float | None
    """The main search's mean 1 − PCC over this one's, on the rows where both are defined."""
    ratio_interval: Interval | None


class Fragility(Outcomes):
    summary: str
    rows: int
    baselines: dict[str, Baseline]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def verdict(self) -> Literal["fragile", "stable", "unclear", "untested"]:
        """Whether the interval of `pcc` lies below 0.5, above or across. Another search may find more."""
        if self.pcc is None or not self.edits:
            return "untested"
        low, high = self.pcc_interval or (-1, 1)
        return "fragile" if high < SCRAMBLED else "stable" if low >= SCRAMBLED else "unclear"


class Stability(Figures):
    """What rewording did to one method in an audit."""

    pcc: Estimate
    edits: int
    worst: PerturbedRow | None


def curve_budgets(budget: float) -> list[float]:
    """0, 0.05, 0.1 and so on, ending with `budget`."""
    return [*(float(i * _CURVE_STEP) for i in range(math.ceil(Fraction(repr(budget)) / _CURVE_STEP))), budget]


def summarize(rows: Sequence[PerturbedRow], settings: PerturbSettings) -> Fragility:
    main = _outcomes(rows, settings)
    baselines = {
        name: _baseline(rows, [row.baselines[name] for row in rows], settings) for name in settings.against
    }
    summary = _sentence(rows, main, baselines.get("ra"), settings)
    return Fragility(**dict(main), summary=summary, rows=len(rows), baselines=baselines)


def paired_pccs(first: Sequence[Outcome], second: Sequence[Outcome]) -> np.ndarray:
    """(2, rows), for the rows where both are defined."""
    pairs = [(a.pcc, b.pcc) for a, b in zip(first, second, strict=True) if None not in (a.pcc, b.pcc)]
    return np.array(pairs, dtype=float).reshape(-1, 2).T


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
    ours, theirs = 1 - paired_pccs(main, rows)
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
    scrambled = sum(pcc < SCRAMBLED for pcc in compared)
    by_chance = "" if random is None or random.pcc is None else f" (random synonyms: {random.pcc:.2f})"
    flips = f" {main.flipped:,} more changed their prediction and are left out." if main.flipped else ""
    return (
        f"With up to {100 * settings.budget:g}% of the words replaced and the prediction kept, "
        f"{settings.method} explanations have a mean correlation of {main.pcc:.2f} with the originals"
        f"{by_chance}. It is below {SCRAMBLED} in {scrambled:,} of {len(compared):,} rows.{flips}"
    )


def substitutions(rows: Sequence[PerturbedRow]) -> dict[str, dict[str, int]]:
    """The semi-universal table: how often each word was replaced by each synonym, most often first."""
    counts = Counter((edit.old.lower(), edit.new.lower()) for row in rows for edit in row.edits)
    table: dict[str, dict[str, int]] = {}
    for (old, new), count in counts.most_common():
        table.setdefault(old, {})[new] = count
    return table


def reworded(row: PerturbedRow, prefix: str = "") -> Quote:
    """The edits are underlined in both."""
    growths = {(edit.segment, edit.start): len(edit.new) - len(edit.old) for edit in row.edits}
    before, after, shift = [], [], [0, 0]
    for word in row.words:
        is_edit, start = (word.segment, word.start) in growths, word.start + shift[word.segment]
        shift[word.segment] += growths.get((word.segment, word.start), 0)
        if word.before is not None:
            before.append(Mark(word.start, word.end, word.before, is_edit, word.segment))
        if word.after is not None:
            after.append(Mark(start, word.end + shift[word.segment], word.after, is_edit, word.segment))
    passages = [
        Passage(row.text, before, row.pair, row.truncated, "Original"),
        Passage(row.perturbed, after, row.perturbed_pair, row.truncated, "Reworded"),
    ]
    swaps = ", ".join(f"{edit.old} → {edit.new}" for edit in row.edits[:_EDITS_NAMED])
    caption = f"{prefix}Row {row.row + 1} · {row.prediction} both times · correlation {row.pcc:.2f} · {swaps}"
    return Quote(passages, caption + ", …" * (len(row.edits) > _EDITS_NAMED))
