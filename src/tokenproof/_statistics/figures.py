"""Figures with their 95% intervals."""

from tokenproof._base.figures import Figures

Interval = tuple[float, float]


class Estimate(Figures):
    """A mean over the rows where the figure is defined."""

    mean: float | None
    interval: Interval | None
    rows: int
    undefined: int


class Share(Figures):
    """Of some texts, from 0 to 1."""

    share: float
    low: float
    high: float
    texts: int


class Change(Figures):
    """One figure of two models, on the same rows."""

    before: float
    after: float
    before_interval: Interval
    after_interval: Interval
    change_interval: Interval
    """Of after − before, on the same resampled rows."""
