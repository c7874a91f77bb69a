"""Shares of yes-or-no outcomes: their intervals, and tests of many at once."""

from collections.abc import Sequence

import numpy as np
import scipy

from tokenproof._statistics.figures import Share

_SCREENED_SHARE = 0.25


def share_of(count: int, texts: int) -> Share:
    """With Wilson's 95% interval, which keeps its width at 0, at 1 and for one text."""
    if not texts:
        return Share(share=0, low=0, high=1, texts=0)
    low, high = scipy.stats.binomtest(count, texts).proportion_ci(method="wilson")
    return Share(share=count / texts, low=low, high=high, texts=texts)


def is_surely_below(count: int, texts: int, rate: float, level: float) -> bool:
    """Whether so low a count would be rarer than `level`, if the true share were `rate`."""
    return bool(scipy.stats.binom.cdf(count, texts, min(rate, 1)) <= level)


def is_surely_above(first: Share, second: Share, level: float) -> bool:
    """Fisher's exact test between two independent samples."""
    counts = [(round(one.share * one.texts), one.texts) for one in (first, second)]
    table = [[count, texts - count] for count, texts in counts]
    return bool(scipy.stats.fisher_exact(table, alternative="greater").pvalue <= level)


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
        p_values = scipy.stats.binom.sf(np.array(successes) - 1, trials, null_rate)
        q_values[tested] = scipy.stats.false_discovery_control(p_values)
    return q_values
