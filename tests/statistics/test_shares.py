"""Intervals and tests against their formulas, and against chance."""

import numpy as np
import pytest

from tokenproof._statistics import auc, estimate, percentiles, screened_q_values, share_of

RATES = {"null_rate": 0.1, "least_rate": 0.3, "level": 0.05}


@pytest.mark.parametrize(("count", "n"), [(0, 1), (1, 1), (0, 50), (12, 330)])
def test_a_shares_interval_is_wilsons(count, n):
    z, p = 1.959964, count / n
    centre, half = p + z**2 / (2 * n), z * np.sqrt(p * (1 - p) / n + z**2 / (4 * n**2))
    share = share_of(count, n)
    assert (share.low, share.high) == pytest.approx(
        np.array([centre - half, centre + half]) / (1 + z**2 / n), abs=1e-6
    )


def test_one_row_has_no_interval():
    assert (estimate([3.0], seed=0).mean, estimate([3.0], seed=0).interval) == (3, None)


def test_the_trials_that_screen_a_series_do_not_test_it():
    series = [[True] * 4, [False, True, True, True, True], [True, True], [False] * 9 + [True] * 3]
    assert screened_q_values(series, [1] * 4, **RATES) == pytest.approx([0.1**3, 0.1**3, 1, 1])
    assert screened_q_values(series[:1], [2], **RATES) == pytest.approx([0.1**2])


def test_many_sound_series_raise_few_false_alarms():
    rng, alarms, unadjusted = np.random.default_rng(0), 0, 0
    for _ in range(100):
        series = [(rng.random(n) < 0.1).tolist() for n in rng.integers(3, 12, 300)]
        alarms += (screened_q_values(series, [1] * 300, **RATES) <= 0.05).any()
        unadjusted += any(np.mean(one) >= 0.5 for one in series)
    assert unadjusted > 90
    assert alarms <= 9  # at most 5 are expected


def test_percentiles_are_mid_ranks_among_the_scored():
    assert percentiles(np.array([5, np.nan, 1, 1, 9])) == pytest.approx(
        [62.5, np.nan, 25, 25, 87.5], nan_ok=True
    )


def test_the_auc_counts_pairs_and_ties_by_half():
    assert auc(np.array([3, 1, 1, 0]), np.array([True, True, False, False])) == 3.5 / 4
    assert auc(np.ones(2), np.ones(2, dtype=bool)) is None
