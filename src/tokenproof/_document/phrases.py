"""Figures and lists in words."""

import math
from collections.abc import Iterable, Mapping, Sequence

from tokenproof._base.figures import Change, Estimate, Interval, Share

_MOST_NAMED = 8

INTERVALS = "A range in brackets holds the true figure with 95% confidence."
LOG_ODDS = (
    "Log-odds are a scale of confidence: a fall of 1 turns an answer that was 73% sure into a coin toss, "
    "and a fall of 3 does that to one that was 95% sure."
)
MEASURES = {
    "log-odds": LOG_ODDS,
    "margin": "The model gives no probability. A class's margin is the lead of its score over the next.",
    "share of answers": "The model gives only labels, so a fall of 0.3 means that 30% of the answers change.",
}
"""What each measure of an effect means."""


def joined(names: Sequence[str], conjunction: str = "and") -> str:
    if len(names) > _MOST_NAMED:
        names = [*names[: _MOST_NAMED - 1], f"{len(names) - _MOST_NAMED + 1} more"]
    return f" {conjunction} ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def quoted(words: Iterable[str]) -> str:
    return joined([f"“{word}”" for word in words])


def with_interval(value: float | None, interval: Interval | None, form: str) -> str:
    if value is None:
        return "undefined"
    return f"{value:z{form}}" + (f" ({interval[0]:z{form}} to {interval[1]:z{form}})" if interval else "")


def estimated(figure: Estimate, form: str) -> str:
    # A stored interval of one row has no width.
    return with_interval(figure.mean, None if figure.rows == 1 else figure.interval, form)


def share_text(share: Share) -> str:
    return with_interval(share.share, (share.low, share.high), ".0%")


def before_and_after(change: Change, form: str) -> list[str]:
    return [
        with_interval(change.before, change.before_interval, form),
        with_interval(change.after, change.after_interval, form),
    ]


def row_name(row: int, ids: Mapping[int, str]) -> str:
    return f"Row {row + 1}" + (f" (ID {ids[row]})" if ids.get(row) else "")


def confidence_change(answer: str, probabilities: tuple[float, float] | None, new_answer: str) -> str:
    """Completes a sentence that has named an edit."""
    outcome = f"the answer {'stays' if new_answer == answer else 'becomes'} {new_answer}"
    if probabilities is None:
        return outcome
    before, after = map(percent, probabilities)
    change = f"stays at {before}" if before == after else f"goes from {before} to {after}"
    return f"the model's confidence in {answer} {change}, and {outcome}"


def percent(probability: float) -> str:
    """With the digits that it takes to tell 99.9% from 99.99%."""
    margin = max(min(probability, 1 - probability), 1e-6)
    return f"{probability:.{max(0, math.ceil(-math.log10(margin)) - 2)}%}"
