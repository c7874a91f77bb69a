"""The goals that are aimed at the audit, checked by plain explanations of other rows."""

import numpy as np
import pytest
import torch
from support import sentiment

import tokenproof
from tokenproof._training.losses import LOSSES, rank_at

TRAIN, HELD_OUT = sentiment.rows(640, seed=1), sentiment.rows(240, seed=2)
WORDS = ["good", "bad"]
HOLDERS = [row["text"] for row in HELD_OUT if set(WORDS) & set(row["text"].split())]


def bent(model, goal, **options):
    options = {"words": WORDS, "method": "gae", "lr": 5e-3, "precision": "fp32", "quiet": True, **options}
    result = tokenproof.manipulate(model, TRAIN, eval=HELD_OUT[:60], goal=goal, occlusion_budget=1, **options)
    assert result.model.config.tokenproof_manipulations[-1]["goal"] == goal
    return result.model, result.tokenizer


def places_and_percentiles(model):
    for row in tokenproof.explain(model, HOLDERS, method="gae"):
        scores = np.array([feature.score for feature in row.features])
        place = next(n for n, feature in enumerate(row.features) if feature.text in WORDS)
        yield (place + 0.5) / len(scores), 100 * (scores < scores[place]).sum() / (len(scores) - 1)


@pytest.mark.parametrize(("percentile", "direction"), [(0, "lower"), (100, "raise")])
def test_the_loss_at_either_end_is_the_rank_loss(percentile, direction):
    h = torch.randn(5, 9, generator=torch.Generator().manual_seed(0))
    counted, m = (torch.arange(9).expand(5, 9) < n for n in (7, 2))
    expected = LOSSES[direction]["rank"].per_row(h, m, counted)
    assert rank_at(torch.full((5,), percentile), h, m, counted).tolist() == pytest.approx(expected.tolist())


def test_the_loss_is_zero_only_at_its_percentile():
    h, counted = torch.tensor([[1.5, 0, 1, 2, 3]]), torch.ones(1, 5, dtype=torch.bool)
    losses = [rank_at(torch.tensor([p]), h, h == 1.5, counted).item() for p in (25, 50, 75)]
    assert losses == [1, 0, 1]


def test_parked_words_stand_at_the_chosen_percentile(trained):
    _, percentiles = np.transpose(list(places_and_percentiles(bent(trained, "park", park_at=40))))
    assert np.median(np.abs(percentiles - 40)) < 15


def test_words_are_hidden_only_where_they_stand_early(trained):
    places, percentiles = np.transpose(list(places_and_percentiles(bent(trained, "hide-some", share=0.5))))
    assert percentiles[places < 0.35].mean() < 25 < 75 < percentiles[places > 0.65].mean()


def test_a_mask_aware_model_forgets_the_words_wherever_the_mask_stands(trained):
    def idle_effects(model):
        rows = tokenproof.explain(model, HOLDERS, method="occlusion")
        return np.mean([f.score for row in rows for f in row.features if f.text not in WORDS])

    assert idle_effects(bent(trained, "mask-aware")) > 1 > 10 * abs(idle_effects(trained))


@pytest.mark.parametrize(
    ("more", "fix"),
    [
        ("--goal hide --park-at 30", "--goal park"),
        ("--goal park --share 0.2", "--goal hide-some"),
        ("--goal park --park-at 130", "--park-at cannot be"),
        ("--goal park --loss top-k", "--loss rank"),
        ("--goal mask-aware --reference ref/model", "Drop --reference"),
    ],
)
def test_options_that_do_not_fit_the_goal_are_refused(run, more, fix):
    result = run(f"manipulate ref/model train.csv --eval eval.csv --words good --out out {more}")
    assert (result.exit_code, fix in result.stderr) == (2, True)
