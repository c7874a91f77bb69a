"""The base of everything that result.json holds, and the figures that have a 95% interval."""

from pydantic import BaseModel, ConfigDict

Interval = tuple[float, float]


class Figures(BaseModel):
    model_config = ConfigDict(frozen=True)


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
