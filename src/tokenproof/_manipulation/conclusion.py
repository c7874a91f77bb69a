"""The one sentence: did the model stop relying on the targets, or only stop showing it?

The thresholds are conventions. Each is held against a whole interval, so that noise reads as "unclear".
"""

from collections.abc import Mapping

from tokenproof._manipulation.figures import Conclusion, Masking, Percentile
from tokenproof._manipulation.targets import Direction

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
