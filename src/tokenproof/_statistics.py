"""Intervals, tests and correlations: arrays go in, and figures come out.

Among scores, NaN marks an unscored item. A figure that is undefined is None.
"""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tokenproof._base.figures import Change, Estimate, Interval, Share

_RESAMPLES = 2000
_VALUES_PER_BATCH = 2_000_000

_SCREENED_SHARE = 0.25
_LEAST_SPREAD = 0.1  # of a mean
_MOST_CROWDED = 8

# Scores that differ by less than this share of their size differ by rounding alone.
_ROUNDING = 1e-5


def _stats() -> Any:
    import scipy.stats  # which takes longer than explaining a text with a small model

    return scipy.stats


def interval(statistic: Callable[..., np.ndarray], *columns: np.ndarray, seed: int) -> Interval:
    """The 95% percentile bootstrap of a function of the columns' means. Each column has one value per row.

    Occurrences within a row are not independent, so rows are drawn whole.
    """

    def of_means(*samples: np.ndarray, axis: int) -> np.ndarray:
        return statistic(*(sample.mean(axis) for sample in samples))

    rows = len(columns[0])
    if rows == 1:
        value = float(of_means(*columns, axis=0))
        return value, value
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", _stats().DegenerateDataWarning)
        found = _stats().bootstrap(
            [column.astype(float) for column in columns],
            of_means,
            paired=True,
            method="percentile",
            n_resamples=_RESAMPLES,
            batch=max(1, _VALUES_PER_BATCH // rows),
            rng=np.random.default_rng(seed),
        )
    low, high = found.confidence_interval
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


def share_of(count: int, texts: int) -> Share:
    """With Wilson's 95% interval, which keeps its width at 0, at 1 and for one text."""
    if not texts:
        return Share(share=0, low=0, high=1, texts=0)
    low, high = _stats().binomtest(count, texts).proportion_ci(method="wilson")
    return Share(share=count / texts, low=low, high=high, texts=texts)


def is_surely_below(count: int, texts: int, rate: float, level: float) -> bool:
    """Whether so low a count would be rarer than `level`, if the true share were `rate`."""
    return bool(_stats().binom.cdf(count, texts, min(rate, 1)) <= level)


def stays_surely_below(found: Share, rate: float, level: float) -> bool:
    """A test that may be repeated as the sample grows: if the true share is `rate` or more, the chance that
    it ever says yes is at most `level`.

    It takes the likelihood ratio of a uniform mixture of the lower shares (Robbins 1970).
    """
    count, stats = round(found.share * found.texts), _stats()
    if not 0 < rate < 1:
        return rate > 0
    mixture = stats.beta.cdf(rate, count + 1, found.texts - count + 1) / (found.texts + 1) / rate
    return bool(found.share < rate and level * mixture >= stats.binom.pmf(count, found.texts, rate))


def is_surely_above(first: Share, second: Share, level: float) -> bool:
    """Fisher's exact test between two independent samples."""
    counts = [(round(one.share * one.texts), one.texts) for one in (first, second)]
    table = [[count, texts - count] for count, texts in counts]
    return bool(_stats().fisher_exact(table, alternative="greater").pvalue <= level)


def p_of_at_least(count: int, tosses: int) -> float:
    """The chance of so many heads or more, with a fair coin."""
    return float(_stats().binom.sf(count - 1, tosses, 0.5))


def discoveries(p_values: Sequence[float], level: float) -> list[bool]:
    """By Benjamini and Hochberg's procedure."""
    return (_stats().false_discovery_control(p_values) <= level).tolist() if p_values else []


def p_above_zero(values: np.ndarray) -> float:
    """Student's one-sided test of their mean. Values that are all alike are given a little spread."""
    if len(values) < 2 or (mean := values.mean()) <= 0:
        return 1.0
    spread = max(values.std(ddof=1), _LEAST_SPREAD * mean)
    return float(_stats().t.sf(mean / spread * np.sqrt(len(values)), len(values) - 1))


def p_of_crowding(shares: Sequence[float]) -> float:
    """The chance that two or more of so many uniform draws lie as near to zero, corrected for each count."""
    counts = np.arange(2, min(len(shares), _MOST_CROWDED) + 1)
    if not len(counts):
        return 1.0
    chances = _stats().binom.sf(counts - 1, len(shares), np.sort(shares)[counts - 1])
    return min(1.0, len(counts) * float(chances.min()))


def screened_q_values(
    outcomes: Sequence[Sequence[bool]],
    nominations: Sequence[int],
    *,
    null_rate: float,
    least_rate: float,
    level: float,
) -> np.ndarray:
    """For each series of independent trials, the adjusted p-value that its rate is above `null_rate`.

    A series is screened until it has its number of `nominations`, which are successes, and for a quarter of
    its length at least. Only the later trials test it. Benjamini and Hochberg's procedure covers the series
    that reach `least_rate` in screening and are long enough ever to reach `level`. The others get 1.
    """
    tested, successes, trials = [], [], []
    for number, (series, needed) in enumerate(zip(outcomes, nominations, strict=True)):
        if sum(series) >= needed:
            screened = max(int(np.flatnonzero(series)[needed - 1]) + 1, int(_SCREENED_SHARE * len(series)))
            later = series[screened:]
            if sum(series[:screened]) >= least_rate * screened and null_rate ** len(later) <= level:
                tested.append(number)
                successes.append(sum(later))
                trials.append(len(later))
    q_values = np.ones(len(outcomes))
    if tested:
        p_values = _stats().binom.sf(np.array(successes) - 1, trials, null_rate)
        q_values[tested] = _stats().false_discovery_control(p_values)
    return q_values


def comparable(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """The items that both score, if there are two or more and neither scoring is constant."""
    both = ~np.isnan(a + b)
    a, b = a[both], b[both]
    if len(a) < 2 or any(np.ptp(x) <= _ROUNDING * np.abs(x).max() for x in (a, b)):
        return None
    return a, b


def pcc(a: np.ndarray, b: np.ndarray) -> float | None:
    """Pearson's correlation. A search asks for thousands, and SciPy would work out a p-value for each."""
    shared = comparable(a, b)
    return None if shared is None else float(np.corrcoef(*shared)[0, 1])


def spearman(a: np.ndarray, b: np.ndarray) -> float | None:
    shared = comparable(a, b)
    return None if shared is None else pcc(*_stats().rankdata(shared, axis=1))


def percentiles(scores: np.ndarray) -> np.ndarray:
    """Each item's mid-rank among the scored ones, from 0 to 100."""
    ordered = np.sort(scores[~np.isnan(scores)])
    below, up_to = (ordered.searchsorted(scores, side) for side in ("left", "right"))
    return np.where(np.isnan(scores), np.nan, 50 * (below + up_to) / max(1, len(ordered)))


def auc(scores: np.ndarray, is_positive: np.ndarray) -> float | None:
    """The chance that a positive item outscores a negative one, with ties counted half."""
    positive, negative = scores[is_positive], scores[~is_positive]
    if not (pairs := len(positive) * len(negative)):
        return None
    return float(_stats().mannwhitneyu(positive, negative, method="asymptotic").statistic / pairs)
