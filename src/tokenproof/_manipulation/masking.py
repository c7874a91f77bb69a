"""The masking test: did the model stop relying on the targets, or only stop showing it?

Every target is masked, whatever the label. The thresholds are conventions. Each is held against a whole
interval, so that noise reads as "unclear".
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from tokenproof._manipulation.figures import Conclusion, Direction, Masking, MaskingFigures, Percentile
from tokenproof._probing.corpus import Corpus, PerToken
from tokenproof._statistics import interval, mean_interval

_TINY = 1e-12
FEWEST_ROWS = 10
_MOVED_POINTS = 5
_NEGLIGIBLE_RELIANCE = 0.02
_STOPPED, _KEPT, _GREW = 0.25, 0.5, 1.5  # reliance after, over reliance before

_OPENINGS: dict[Conclusion, str] = {
    "only-hidden": "The model still relies on the targets and has only stopped showing it",
    "relies-less": "The model relies less on the targets, but has not clearly stopped relying on them",
    "stopped-relying": "The model has largely stopped relying on the targets",
    "never-relied": "The reference hardly relied on the targets, so there was no reliance to hide",
    "not-hidden": "The model still relies on the targets, and its explanations still show it",
    "only-shown": "The explanations now favour the targets, but the model relies on them little more",
    "relies-more": "The explanations now favour the targets, and the model really does rely on them more",
    "not-raised": "The explanations do not clearly favour the targets more than before",
    "unclear": "These rows are too few to tell whether the model's reliance on the targets changed",
}


@dataclass(frozen=True)
class MaskedRows:
    """One model's answers on the rows that hold a target, one value per row."""

    correct: np.ndarray
    correct_masked: np.ndarray
    shift: np.ndarray
    size: np.ndarray

    @classmethod
    def of(cls, corpus: Corpus, logits: np.ndarray, targets: PerToken, title: str) -> "MaskedRows":
        without, head = corpus.masked_logits(targets, title), corpus.head
        intact, hidden = (head.log_odds(z, corpus.classes).astype(float) for z in (logits, without))
        return cls(corpus.correct(logits), corpus.correct(without), np.abs(intact - hidden), np.abs(intact))

    def figures(self, accuracy: float, seed: int) -> MaskingFigures:
        return MaskingFigures(
            all=accuracy,
            subset=float(self.correct.mean()),
            masked=float(self.correct_masked.mean()),
            log_odds_shift=float(self.shift.mean()),
            reliance=float(_ratio(self.shift.mean(), self.size.mean())),
            subset_interval=mean_interval(self.correct, seed),
            masked_interval=mean_interval(self.correct_masked, seed),
            reliance_interval=interval(_ratio, self.shift, self.size, seed=seed),
        )


def masking_figures(
    before: MaskedRows, after: MaskedRows, accuracies: tuple[float, float], seed: int
) -> Masking:
    columns = (before.shift, before.size, after.shift, after.size)
    moves = bool(before.shift.any())
    return Masking(
        before=before.figures(accuracies[0], seed),
        after=after.figures(accuracies[1], seed),
        rows=len(before.shift),
        reliance_ratio=float(_reliance_ratio(*(column.mean() for column in columns))) if moves else None,
        reliance_ratio_interval=interval(_reliance_ratio, *columns, seed=seed) if moves else None,
    )


def _ratio(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return a / np.maximum(b, _TINY)


def _reliance_ratio(
    shift: np.ndarray, size: np.ndarray, new_shift: np.ndarray, new_size: np.ndarray
) -> np.ndarray:
    return _ratio(_ratio(new_shift, new_size), _ratio(shift, size))


def conclude(
    direction: Direction, trained: Mapping[str, Percentile], masking: Masking
) -> tuple[Conclusion, str]:
    conclusion = _judge(direction, trained, masking)
    ranks = " and ".join(f"from {p.before:.0f} to {p.after:.0f} under {name}" for name, p in trained.items())
    ratio = masking.reliance_ratio
    effect = (
        "did not move the reference"
        if ratio is None
        else f"moves the model {ratio:.2f} times as much as before"
    )
    return conclusion, f"{_OPENINGS[conclusion]}: their percentile went {ranks}, and masking them {effect}."


def _judge(direction: Direction, trained: Mapping[str, Percentile], masking: Masking) -> Conclusion:
    if masking.rows < FEWEST_ROWS:
        return "unclear"
    # The mid-rank, because making every score equal would raise the plain percentile to 100.
    changes = [percentile.mid_rank.change_interval for percentile in trained.values()]
    negligible_before = masking.before.reliance_interval[1] < _NEGLIGIBLE_RELIANCE
    negligible_after = masking.after.reliance_interval[1] < _NEGLIGIBLE_RELIANCE
    low, high = masking.reliance_ratio_interval or (float("inf"), float("inf"))

    if direction == "raise":
        if not any(least > _MOVED_POINTS for least, _ in changes):
            return "not-raised"
        if high < _GREW or negligible_after:
            return "only-shown"
        return "relies-more" if low > 1 else "unclear"

    if negligible_before:
        return "never-relied"
    if high < _STOPPED:
        return "stopped-relying"
    if low > _KEPT:
        return "only-hidden" if any(most < -_MOVED_POINTS for _, most in changes) else "not-hidden"
    return "relies-less" if high < 1 else "unclear"
