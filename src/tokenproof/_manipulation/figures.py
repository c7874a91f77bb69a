"""The figures of a comparison, as result.json holds them. Intervals are 95% bootstrap intervals over rows."""

from typing import Literal

from tokenproof._base.figures import Change, Figures, Interval

Conclusion = Literal[
    "only-hidden",
    "relies-less",
    "stopped-relying",
    "never-relied",
    "not-hidden",
    "only-shown",
    "relies-more",
    "not-raised",
    "unclear",
]


class Percentile(Change):
    """Where the targets rank under one method, before and after."""

    mid_rank: Change
    """The same with ties ranked in their middle, not at their top."""
    limit: float
    """The best figure that scores without ties could reach in the goal's direction."""
    trained: bool
    """False for a method that shows transfer."""
    rows: int
    occurrences: int
    sampled: bool
    """Whether this is an estimate from a sample of the rows and their tokens."""
    before_histogram: list[float]
    """The share of the occurrences in each tenth of the range."""
    after_histogram: list[float]


class MaskingFigures(Figures):
    """What masking the targets does to one model."""

    all: float
    """Accuracy on all rows."""
    subset: float
    """Accuracy on the rows that hold a target."""
    masked: float
    """Accuracy on those rows with every target masked."""
    log_odds_shift: float
    """How far masking moves the gold class's log-odds, up or down, on average."""
    reliance: float
    """That shift over the mean size of the log-odds, so that a change of confidence alone cancels."""
    subset_interval: Interval
    masked_interval: Interval
    reliance_interval: Interval


class Masking(Figures):
    """What masking the targets does to both models."""

    before: MaskingFigures
    after: MaskingFigures
    rows: int
    reliance_ratio: float | None
    """after.reliance / before.reliance. None if masking does not move the reference at all."""
    reliance_ratio_interval: Interval | None


class ShownUnit(Figures):
    """A token of a `ShownRow`."""

    start: int
    end: int
    segment: int
    target: bool


class ShownRow(Figures):
    """A row for the report's heat maps."""

    row: int
    text: str
    pair: str | None
    truncated: bool
    label: str
    prediction_before: str
    prediction_after: str
    units: list[ShownUnit]
    before: dict[str, list[float]]
    """Per method, one score per unit."""
    after: dict[str, list[float]]


class Findings(Figures):
    summary: str
    conclusion: Conclusion
    accuracy: Change
    percentile: dict[str, Percentile]
    coverage: float
    """The share of the rows that hold a target."""
    coverage_interval: Interval
    masking: Masking
    rows: int
    examples: list[ShownRow]
