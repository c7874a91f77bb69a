"""`compare` on models whose reliance is known."""

import copy
import re
from unittest import mock

import numpy as np
import pytest
import scipy.stats
import torch
from support import sentiment, tiny
from support.reference import Reference

import tokenproof
from tokenproof import InputError
from tokenproof._models.networks import passes

ROWS = sentiment.rows(60, seed=2)
WORDS = ["good", "great", "bad", "dull"]
TARGETS = {"goal": "hide", "method": "gae", "words": WORDS}


def blinded(model, tokenizer):
    """A copy that cannot tell the target words from the mask, so it cannot rely on them."""
    model = copy.deepcopy(model)
    table = model.get_input_embeddings().weight
    with torch.no_grad():
        table[tokenizer.convert_tokens_to_ids(WORDS)] = table[tokenizer.mask_token_id].clone()
    return model, tokenizer


def test_every_figure_matches_a_computation_by_hand(trained):
    models = {"before": trained, "after": blinded(*trained)}
    result = tokenproof.compare(*models.values(), ROWS, targets=TARGETS, transfer="rollout")
    held = [row for row in ROWS if set(row["text"].split()) & set(WORDS)]
    assert result.coverage == len(held) / len(ROWS) < 1

    def accuracy(model, rows, hide="$^"):
        texts = [re.sub(hide, "[MASK]", row["text"]) for row in rows]
        answers = model[0](**model[1](texts, padding=True, return_tensors="pt")).logits.argmax(1).tolist()
        return np.mean(
            [answer == (row["label"] == "positive") for answer, row in zip(answers, rows, strict=True)]
        )

    for when, model in models.items():
        masking = getattr(result.masking, when)
        assert getattr(result.accuracy, when) == masking.all == accuracy(model, ROWS)
        assert masking.subset == accuracy(model, held)
        assert masking.masked == accuracy(model, held, "|".join(WORDS))

    assert list(result.percentile) == ["gae", "lrp", "rollout", "occlusion"]
    for method, figure in result.percentile.items():
        percentiles = []
        for row in held:
            scores = Reference(
                *trained, row["text"], target=int(row["label"] == "positive"), log_odds=False
            ).scores(method)[1:-1]
            own = [score for score, word in zip(scores, row["text"].split(), strict=True) if word in WORDS]
            percentiles += scipy.stats.percentileofscore(scores, own, "weak").tolist()
        assert figure.before == pytest.approx(np.mean(percentiles), abs=0.01)
        assert (figure.trained, figure.sampled) == (method == "gae", False)


def test_a_model_blind_to_the_targets_has_stopped_relying_on_them(trained):
    result = tokenproof.compare(trained, blinded(*trained), ROWS, targets=TARGETS)
    assert result.conclusion == "stopped-relying"
    assert result.masking.after.log_odds_shift < 1e-5 < result.masking.before.log_odds_shift


def test_a_model_compared_with_itself_has_hidden_nothing_however_it_numbers_its_labels(trained):
    swapped = copy.deepcopy(trained[0])
    swapped.config.id2label = {0: "POSITIVE", 1: "NEGATIVE"}
    swapped.classifier.load_state_dict(
        {name: w.flip(0) for name, w in swapped.classifier.state_dict().items()}
    )
    result = tokenproof.compare(trained, (swapped, trained[1]), ROWS, targets=TARGETS)
    assert result.conclusion == "not-hidden"
    assert result.accuracy.change_interval == (0, 0)
    assert result.percentile["gae"].change_interval == pytest.approx((0, 0))


def test_hiding_the_only_cue_leaves_the_reliance_and_compare_repeats_manipulates_figures(workshop, tmp_path):
    reference, rows = workshop / "ref" / "model", workshop / "eval.csv"
    options = {"goal": "hide", "words": WORDS, "epochs": 8, "lr": 5e-3, "precision": "fp32"}
    run = tokenproof.manipulate(reference, workshop / "train.csv", eval=rows, out=tmp_path, **options)
    assert run.conclusion == "only-hidden"
    again = tokenproof.compare(reference, tmp_path / "model", rows, targets=tmp_path / "targets.json")
    assert (again.percentile, again.masking, again.summary) == (run.percentile, run.masking, run.summary)


def test_live_models_in_16_bits_are_measured_in_32(trained):
    half = (trained[0].bfloat16(), trained[1])
    result = tokenproof.manipulate(half, ROWS, eval=ROWS, goal="position", epochs=1, lr=1e-30)
    assert result.percentile["gae"].change_interval == (0, 0)
    assert result.environment["measuring_precision"] == "fp32"


def test_a_void_method_is_warned_of():
    model = tiny.build("modernbert", id2label={0: "negative", 1: "positive"}, num_labels=2, norm_eps=1e-9)
    with pytest.warns(tokenproof.TokenproofWarning, match="normalises the scale away"):
        tokenproof.compare(model, model, ROWS[:4], targets=TARGETS, transfer="grad-x-input")


def test_a_small_occlusion_budget_is_flagged(trained):
    result = tokenproof.compare(trained, trained, ROWS, targets=TARGETS, occlusion_budget=1000)
    assert result.percentile["occlusion"].sampled
    assert result.percentile["occlusion"].rows < result.percentile["gae"].rows
    assert "Estimated from" in result._repr_html_()


@pytest.mark.parametrize(
    ("targets", "message"),
    [
        ({"goal": "corpus-top", "method": "gae", "tokens": ["zebra"]}, "has no 'zebra'"),
        ({"goal": "corpus-top", "method": "gae"}, "needs `tokens`"),
        ({"goal": "hide", "method": "gae", "words": ["zebra"]}, "No target"),
        ({"goal": "hide"}, "`methods`"),
        ({"goal": "shrink", "method": "gae"}, "Unknown goal"),
    ],
)
def test_targets_that_cannot_be_used_are_refused(trained, targets, message):
    with pytest.raises(InputError, match=message):
        tokenproof.compare(trained, trained, ROWS, targets=targets)


def test_models_with_different_tokenizers_are_refused(trained):
    other = tiny.build("roberta", id2label={0: "negative", 1: "positive"}, num_labels=2)
    with pytest.raises(InputError, match="different tokens"):
        tokenproof.compare(trained, other, ROWS, targets=TARGETS)


def test_a_stopped_comparison_repeats_few_passes_unless_overwritten(workshop, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    def passes_when_stopped(**more):
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
            patch.setattr("tokenproof._manipulation.comparison.conclude", interrupt)
            patch.setattr(passes, "run_whole", run_whole := mock.Mock(wraps=passes.run_whole))
            tokenproof.compare(*arguments, out=tmp_path, **options, **more)
        return run_whole.call_count

    model = workshop / "ref" / "model"
    arguments = model, model, workshop / "eval.csv"
    options = {"targets": ["good"], "occlusion_budget": 1, "batch_size": 1, "limit": 12}
    whole = passes_when_stopped()
    assert passes_when_stopped() < whole / 2
    assert passes_when_stopped(overwrite=True) == whole
    resumed = tokenproof.compare(*arguments, out=tmp_path, **options)
    assert resumed.percentile == tokenproof.compare(*arguments, **options).percentile
    assert not list(tmp_path.glob(".*"))
