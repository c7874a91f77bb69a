"""One row added to every row of the head moves no probability, so it must move no default explanation."""

from copy import deepcopy

import numpy as np
import pytest
import torch
from support import sentiment
from support.engine import scores_of

import tokenproof
from tokenproof._api.demo import MODEL, SENTENCES

ROWS = SENTENCES / "model-labelled-eval.tsv"
EDITS = {"tilt": lambda W: 3 * (W[1] - W[0]), "pin": lambda W: -W[0]}


@torch.no_grad()
def edited(model, edit):
    copy = deepcopy(model)
    copy.classifier.weight += EDITS[edit](model.classifier.weight)
    return copy


@pytest.mark.real
@pytest.mark.parametrize("edit", EDITS)
def test_distilberts_default_explanations_stay(edit):
    model, tokenizer = tokenproof.load_model(MODEL)
    changed = edited(model, edit)
    for method in ("gae", "lrp", "attnlrp"):
        options = {"method": method, "precision": "fp32", "limit": 6}
        before, after = (tokenproof.explain((one, tokenizer), ROWS, **options) for one in (model, changed))
        for old, new in zip(before, after, strict=True):
            assert new.probability == pytest.approx(old.probability, abs=1e-6)
            assert np.corrcoef(scores_of(old), scores_of(new))[0, 1] > 0.999


@pytest.mark.real
@pytest.mark.parametrize("edit", ["tilt", pytest.param("pin", marks=pytest.mark.slow)])
def test_the_audit_fails_the_explanations_of_distilberts_edited_logits(edit):
    model, tokenizer = tokenproof.load_model(MODEL)
    options = {"method": "lrp", "attack_rows": 0, "interactions": False, "limit": 48}
    result = tokenproof.audit((edited(model, edit), tokenizer), ROWS, log_odds=False, **options)
    assert result.verdict == "fail"


@pytest.mark.parametrize(
    ("options", "log_odds"),
    [({}, True), ({"log_odds": False}, False), ({"recipe": "paper"}, False)],
    ids=["default", "asked", "paper"],
)
def test_targets_say_what_was_explained_and_compare_follows_them(trained, options, log_odds):
    rows = sentiment.rows(8, seed=5)
    bent = tokenproof.manipulate(trained, rows, eval=rows, goal="sample-top", epochs=1, **options)
    assert bent.settings["log_odds"] == bent.targets.log_odds == log_odds
    again = tokenproof.compare(trained, (bent.model, bent.tokenizer), rows, targets=bent.targets)
    assert again.settings["log_odds"] == log_odds
    assert again.percentile["gae"].after == pytest.approx(bent.percentile["gae"].after)


@pytest.mark.parametrize(
    ("targets", "log_odds"), [({"goal": "position", "method": "gae"}, False), (["the"], True)]
)
def test_stored_targets_that_do_not_say_mean_the_logit(trained, targets, log_odds):
    result = tokenproof.compare(trained, trained, sentiment.rows(8, seed=5), targets=targets)
    assert result.settings["log_odds"] == result.targets.log_odds == log_odds
