"""Percentile bootstrap over rows. Occurrences within a row are not independent, so rows are drawn whole."""

import warnings
from collections.abc import Callable, Sequence

import numpy as np
import scipy

from tokenproof._statistics.figures import Change, Estimate, Interval

_RESAMPLES = 2000
_VALUES_PER_BATCH = 2_000_000


def interval(statistic: Callable[..., np.ndarray], *columns: np.ndarray, seed: int) -> Interval:
    """The 95% interval of a function of the columns' means. Each column has one value per row."""

    def of_means(*samples: np.ndarray, axis: int) -> np.ndarray:
        return statistic(*(sample.mean(axis) for sample in samples))

    rows = len(columns[0])
    if rows == 1:
        value = float(of_means(*columns, axis=0))
        return value, value
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", scipy.stats.DegenerateDataWarning)
        low, high = scipy.stats.bootstrap(
            [column.astype(float) for column in columns],
            of_means,
            paired=True,
            method="percentile",
            n_resamples=_RESAMPLES,
            batch=max(1, _VALUES_PER_BATCH // rows),
            rng=np.random.default_rng(seed),
        ).confidence_interval
    return float(low), float(high)


def mean_interval(values: np.ndarray, seed: int) -> Interval:
    return interval(lambda mean: mean, values, seed=seed)


def estimate(values: Sequence[float | None], seed: int) -> Estimate:
    defined = np.array([value for value in values if value is not None])
    return Estimate(
        mean=float(defined.mean()) if len(defined) else None,
        interval=mean_interval(defined, seed) if len(defined) > 1 else None,  # one row has no spread
        rows=len(defined),
        undefined=len(values) - len(defined),
    )


def change(before: np.ndarray, after: np.ndarray, seed: int, weights: np.ndarray | None = None) -> Change:
    """The weighted means of two figures taken on the same rows."""
    w = np.ones(len(before)) if weights is None else weights
    b, a = w * before, w * after
    return Change(
        before=float(b.sum() / w.sum()),
        after=float(a.sum() / w.sum()),
        before_interval=interval(np.divide, b, w, seed=seed),
        after_interval=interval(np.divide, a, w, seed=seed),
        change_interval=interval(np.divide, a - b, w, seed=seed),
    )
