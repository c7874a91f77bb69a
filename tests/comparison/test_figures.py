"""Percentiles, intervals and the conclusion, against values known beforehand."""

import numpy as np
import pytest
import scipy.stats

from tokenproof._manipulation.masking import MaskedRows, conclude, masking_figures
from tokenproof._manipulation.percentile import Ranking, percentile_figures, plan_occlusion
from tokenproof._statistics import change, mean_interval


def ranking(targets, counted=None):
    return Ranking.exact(np.array(targets, bool), np.array(counted or [1] * len(targets), bool))


def figures(rankings, before, after, direction="lower"):
    return percentile_figures(
        rankings, before, after, direction=direction, trained=True, sampled=False, seed=0
    )


@pytest.mark.parametrize(("tie_share", "kind"), [(1, "weak"), (0.5, "mean")])
def test_percentiles_match_scipy_and_skip_tokens_that_do_not_count(tie_share, kind):
    scores = np.array([99, 3, -1, 3, 0, 7, 3, -99])
    found = ranking([0, 1, 1, 0, 0, 1, 0, 0], [0, 1, 1, 1, 1, 1, 1, 0]).percentiles(scores, tie_share)
    assert found == pytest.approx(scipy.stats.percentileofscore(scores[1:-1], [3, -1, 7], kind))


def test_the_figure_is_a_mean_over_occurrences_and_equal_scores_are_unmasked_by_the_mid_rank():
    rankings = [ranking([1, 1, 0, 0]), ranking([0, 1]), ranking([1])]
    before = [np.array([4, 3, 2, 1]), np.array([2, 1]), np.array([5])]
    p = figures(rankings, before, [np.zeros(len(row)) for row in before])
    assert p.before == pytest.approx((100 + 75 + 50 + 100) / 4)
    assert (p.after, p.mid_rank.after) == (100, 50)
    assert p.limit == pytest.approx((25 + 50 + 50 + 100) / 4)
    assert figures(rankings, before, before, "raise").limit == pytest.approx((100 + 75 + 100 + 100) / 4)
    assert p.before_histogram == pytest.approx([0, 0, 0, 0, 0, 0.25, 0, 0.25, 0, 0.5])


def test_intervals_have_the_width_of_the_normal_approximation_and_are_paired():
    right = np.arange(1000) < 800
    half = 1.96 * np.sqrt(0.8 * 0.2 / 1000)
    assert mean_interval(right, seed=0) == pytest.approx((0.8 - half, 0.8 + half), abs=0.003)
    values = np.random.default_rng(0).normal(size=50)
    assert change(values, values + 1, seed=0).change_interval == pytest.approx((1, 1))
    assert mean_interval(np.array([0.3]), seed=0) == (0.3, 0.3)


def test_sampled_occlusion_keeps_to_its_budget_and_is_unbiased():
    rng = np.random.default_rng(0)
    masks = [(rng.random(100) < rng.uniform(0.02, 0.3)) | (np.arange(100) == 0) for _ in range(120)]
    scores = [rng.normal(size=100) + mask * mask.sum() / 15 for mask in masks]
    rankings = [ranking(mask) for mask in masks]
    assert not plan_occlusion(120 * 100 * 100, rankings, [100] * 120, seed=0)[0].sampled

    estimates = []
    for seed in range(40):
        plan, sampled = plan_occlusion(80_000, rankings, [100] * 120, seed)
        assert plan.sampled
        assert sum(len({*r.targets, *r.pool}) * 100 for r in sampled) <= 80_000 + 16 * 100
        means = [r.percentiles(scores[i]).mean() for i, r in zip(plan.rows, sampled, strict=True)]
        estimates.append(np.average(means, weights=[r.target_count for r in sampled]))
    assert np.mean(estimates) == pytest.approx(figures(rankings, scores, scores).before, abs=1)


HIGH, LOW, FLAT = np.array([9, 1, 2, 3]), np.array([0, 1, 2, 3]), np.zeros(4)


@pytest.mark.parametrize(
    ("direction", "scores", "shifts", "confidence", "rows", "expected"),
    [
        ("lower", (HIGH, LOW), (1, 0.9), 1, 50, "only-hidden"),
        ("lower", (HIGH, LOW), (1, 0.1), 0.1, 50, "only-hidden"),  # less sure of everything, as reliant
        ("lower", (HIGH, LOW), (1, 0.4), 1, 50, "relies-less"),
        ("lower", (HIGH, LOW), (1, 0.1), 1, 50, "stopped-relying"),
        ("lower", (HIGH, HIGH), (1, 1), 1, 50, "not-hidden"),
        ("lower", (HIGH, LOW), (0, 0), 1, 50, "never-relied"),
        ("lower", (HIGH, LOW), (1, 1), 1, 9, "unclear"),
        ("raise", (LOW, HIGH), (1, 1.1), 1, 50, "only-shown"),
        ("raise", (LOW, HIGH), (1, 3), 1, 50, "relies-more"),
        ("raise", (LOW, HIGH), (0, 1), 1, 50, "relies-more"),
        ("raise", (np.array([2.5, 1, 2, 3]), FLAT), (1, 1), 1, 50, "not-raised"),  # ties are no rise
    ],
)
def test_the_conclusion_follows_reliance_and_not_the_explanation(
    direction, scores, shifts, confidence, rows, expected
):
    right, noise = np.ones(rows), np.random.default_rng(0).uniform(0.8, 1.2, (2, rows))
    before = MaskedRows(right, right, shifts[0] * noise[0], 3 * right)
    after = MaskedRows(right, right, shifts[1] * noise[1], 3 * confidence * right)
    p = figures([ranking([1, 0, 0, 0])] * rows, [scores[0]] * rows, [scores[1]] * rows, direction)
    conclusion, sentence = conclude(direction, {"gae": p}, masking_figures(before, after, (1, 1), seed=0))
    assert conclusion == expected
    assert sentence.endswith(".")
    assert ". " not in sentence
