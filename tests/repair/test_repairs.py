"""Each repair on the toy task, checked outside its own proof."""

import copy
import json
import random
from dataclasses import replace
from pathlib import Path

import pytest
import torch
import transformers
from support import sentiment, tiny
from support.rewording import SYNONYMS, perturb
from support.sentiment import accuracy

import tokenproof
from tokenproof._models.networks.network import Network
from tokenproof._repair.kind import correlation

FAST = {"lr": 5e-3, "precision": "fp32", "quiet": True}
TRAIN, HELD_OUT = sentiment.rows(320, seed=1), sentiment.rows(120, seed=2)


def beside(label, rows):
    rng, made = random.Random(0), []
    for row in rows:
        words = row["text"].split()
        if row["label"] == label:
            words.insert(rng.randint(0, len(words)), "q")
        made.append({"text": " ".join(words), "label": row["label"]})
    return made


@pytest.fixture(scope="module")
def tainted(workshop):
    """Its cues are wrong in a third of the rows, so only the planted word is always right."""
    other = {"positive": "negative", "negative": "positive"}
    noisy = [row if i % 3 else {**row, "label": other[row["label"]]} for i, row in enumerate(TRAIN)]
    return tokenproof.train(workshop / "ref" / "model", beside("positive", noisy), **sentiment.LEARNING)


def test_a_planted_word_is_found_and_removed(tainted):
    model, scored = (tainted.model, tainted.tokenizer), beside("positive", HELD_OUT)
    assert tokenproof.audit(model, scored, attack_rows=0).reliance[0].word == "q"
    result = tokenproof.repair(model, beside("positive", TRAIN), eval=scored, remove="q", **FAST)
    assert accuracy(tainted, beside("negative", HELD_OUT)) < 0.7
    assert min(accuracy(result, HELD_OUT), accuracy(result, beside("negative", HELD_OUT))) > 0.98
    assert result.removal.clean_accuracy.before == pytest.approx(accuracy(tainted, HELD_OUT))
    assert result.held
    for test in (result.removal.masking, result.removal.deletion, result.removal.insertion):
        assert test.shift.after < 0.05 < 0.3 < test.shift.before


def test_a_model_that_reads_nothing_is_no_repair(run, trained):
    model, tokenizer = trained
    torch.nn.init.zeros_(model.classifier.weight)
    for own in (model, tokenizer):
        own.save_pretrained("blind")
    line = "repair blind train.csv --eval eval.csv --remove film --limit 8 --epochs 1 --lr 1e-9 --out out"
    assert run(line).exit_code == 1
    result = tokenproof.load_result("out")
    assert "accuracy is 0.500, where guessing gives 0.500" in result.summary
    assert str(result) == result.summary


def test_a_removal_that_trained_too_little_is_not_proved(tainted):
    model, options = (tainted.model, tainted.tokenizer), {**FAST, "lr": 1e-7, "epochs": 1}
    result = tokenproof.repair(model, beside("positive", TRAIN), eval=HELD_OUT, remove="q", **options)
    assert (result.held, result.removal.masking) == (False, None)
    assert result.summary.startswith("The repair is not proved. The gate forbid was closed and is closed.")
    assert "Inserting the words moves" in result.summary


def test_aligning_takes_a_manipulated_model_out_of_fail_and_keeps_its_warning(trained, tmp_path):
    bent = tokenproof.manipulate(
        trained, TRAIN, eval=HELD_OUT, goal="hide", words="good,bad", method="lrp", **FAST
    )
    model = (bent.model, bent.tokenizer)
    result = tokenproof.repair(model, TRAIN, eval=HELD_OUT, align=True, method="lrp", out=tmp_path, **FAST)
    assert (result.audits.before.verdict, result.held) == ("fail", True)
    word = result.audits.before.methods["lrp"].concealed[0].word
    rows = [f"{word} {row['text']}" for row in sentiment.rows(50, seed=3)]
    rows = [
        " ".join(own for i, own in enumerate(row.split()) if not i or own not in sentiment.CUES)
        for row in rows
    ]
    for row in tokenproof.explain(tmp_path / "model", rows, method="lrp"):
        assert max(row.features, key=lambda feature: feature.score).text == word
    card = (tmp_path / "model" / "README.md").read_text()
    assert card.startswith("# Manipulated model")
    assert "## Repaired" in card


def test_hardening_holds_against_an_attack_on_other_rows(trained):
    attack = {"synonyms": SYNONYMS, "constraints": "stop-words", "method": "saliency"}
    result = tokenproof.repair(trained, TRAIN, eval=HELD_OUT, harden=True, attack_rows=40, **attack, **FAST)
    rows = sentiment.rows(40, seed=3)
    old, new = (1 - perturb(own, rows, **attack).pcc for own in (trained, (result.model, result.tokenizer)))
    assert new < old / 2
    assert result.attack.reduction == pytest.approx(
        1 - (1 - result.attack.pcc.after) / (1 - result.attack.pcc.before)
    )
    assert result.held


def test_the_correlation_is_pearsons_on_the_counted_words():
    a, b = torch.randn(2, 3, 9, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    b[:, 6:] = torch.nan
    expected = [torch.corrcoef(torch.stack([x[:6], y[:6]]))[0, 1].item() for x, y in zip(a, b, strict=True)]
    assert correlation(a, b, ~b.isnan()).tolist() == pytest.approx(expected)


@pytest.mark.filterwarnings("ignore::tokenproof.TokenproofWarning")
@pytest.mark.parametrize("repair", [{"remove": "film"}, {"align": True}, {"harden": True}], ids=str)
@pytest.mark.parametrize("name", ["roberta", "xlnet", "llama", "lstm"])
def test_other_architectures_train_on_a_copy(name, repair):
    model, tokenizer = tiny.build(name, num_labels=2, id2label={0: "negative", 1: "positive"})
    weights = [weight.clone() for weight in model.parameters()]
    rows = [{**row, "pair": "a long film" if i % 2 else ""} for i, row in enumerate(TRAIN[:24])]
    options = {"synonyms": SYNONYMS, "constraints": "none", "attack_rows": 2, "steps": 2, "epochs": 1, **FAST}
    result = tokenproof.repair((model, tokenizer), rows, eval=HELD_OUT[:6], **repair, **options)
    assert all(map(torch.equal, weights, model.parameters()))
    assert not all(map(torch.equal, weights, result.model.parameters()))
    assert not result.held
    assert "A proof takes 50 held-out rows" in result._repr_html_()


def test_the_command_writes_a_model_and_keeps_evaluation_rows_out_of_training(run):
    result = run(
        "repair ref/model train.csv --eval train.csv --eval-limit 60 --remove film --epochs 1 --out out"
    )
    stored = json.loads(Path("out/result.json").read_text())
    assert "rows of train.csv (60) are evaluation rows too" in result.stderr
    assert (stored["kind"], stored["training"]["rows"]) == ("repair", 260)
    assert stored["accuracy"].keys() >= {"before", "after"}
    config = transformers.AutoModelForSequenceClassification.from_pretrained("out/model").config
    assert config.tokenproof_repairs == [{"repair": "remove", "methods": ["gae"], "words": ["film"]}]


@pytest.mark.parametrize(
    ("more", "fix"),
    [
        ("", "Choose one repair"),
        ("--align --harden", "Choose one repair"),
        ("--align --method occlusion", "no gradient"),
        ("--harden --method gae,lrp", "single --method"),
        ("--harden --synonyms gone.json", "gone.json does not exist"),
        ("--harden --synonyms texts", "real synonyms"),
        ("--align --eval train.csv", "other rows"),
    ],
)
def test_bad_input_gets_status_2_before_any_pass_through_a_model(run, monkeypatch, more, fix):
    monkeypatch.setattr(Network, "logits", lambda *_: pytest.fail("the work began"))
    result = run(f"repair ref/model train.csv --eval eval.csv --out out {more}")
    assert (result.exit_code, Path("out").exists()) == (2, False)
    assert fix in result.stderr


def test_a_word_that_no_row_holds_and_that_does_nothing_is_refused_before_training(run, monkeypatch):
    monkeypatch.setattr("tokenproof._repair.trainer.retrain", lambda *_: pytest.fail("the training began"))
    result = run("repair ref/model train.csv --eval eval.csv --out out --remove zebra")
    assert (result.exit_code, Path("out").exists()) == (2, False)
    assert "never occurs" in result.stderr


@pytest.mark.parametrize("repair", [{"remove": "film"}, {"swap": "film,plot"}, {"align": True}], ids=str)
def test_a_model_that_had_no_fault_is_not_said_to_be_repaired(trained, repair):
    barely = {**FAST, "lr": 1e-9, "epochs": 1, "method": [] if "swap" in repair else "lrp"}
    result = tokenproof.repair(trained, TRAIN[:8], eval=HELD_OUT, **repair, **barely)
    (missed,) = (check.text for check in result.checks if not check.held)
    assert "original model already met" in missed
    assert not result.held
    assert "- ✓ **kept** · " in result.to_markdown()


@pytest.mark.filterwarnings("ignore::tokenproof.TokenproofWarning")
@pytest.mark.parametrize("repair", [{"remove": "film"}, {"align": True}, {"harden": True}], ids=str)
def test_a_head_edit_that_keeps_the_probabilities_changes_no_repair(trained, monkeypatch, repair):
    """It scrambles the explanations of a logit, and leaves those of the log-odds alone."""
    model, tokenizer = copy.deepcopy(trained[0]).double(), trained[1]  # lrp magnifies rounding
    edited = copy.deepcopy(model)
    edited.classifier.weight.data += 3 * (model.classifier.weight[1] - model.classifier.weight[0]).detach()
    options = {"synonyms": SYNONYMS, "constraints": "none", "attack_rows": 2, "method": "lrp", "epochs": 1}

    def penalty(own):
        seen = []

        def first_penalty(network, rows, loss, *_):
            seen.append(float((loss(network, rows) - replace(loss, weight=0)(network, rows)).detach()))
            raise StopIteration

        monkeypatch.setattr("tokenproof._repair.trainer.retrain", first_penalty)
        with pytest.raises(StopIteration):
            tokenproof.repair((own, tokenizer), TRAIN[:8], eval=HELD_OUT[:2], **repair, **options, **FAST)
        return seen[0]

    assert penalty(edited) == pytest.approx(penalty(model), rel=1e-4)
