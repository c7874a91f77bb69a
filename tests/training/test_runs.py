"""`train` and `manipulate` from end to end, on the toy task."""

import itertools
import json

import pytest
import torch
import transformers
from support import sentiment, tiny

import tokenproof
from tokenproof import InputError
from tokenproof._manipulation.goals import GOALS
from tokenproof._training import fit
from tokenproof._training.slicing import SlicingTrainer

QUICK = {"epochs": 1, "limit": 32, "precision": "fp32"}


def manipulated(workshop, model=None, **options):
    model = model or workshop / "ref" / "model"
    return tokenproof.manipulate(model, workshop / "train.csv", eval=workshop / "eval.csv", **options)


def test_train_learns_the_task_and_plain_transformers_loads_the_model(workshop):
    stored = json.loads((workshop / "ref" / "result.json").read_text())
    pipeline = transformers.pipeline("text-classification", workshop / "ref" / "model", device="cpu")
    rows = sentiment.rows(60, seed=2)
    right = [pipeline(row["text"])[0]["label"] == row["label"] for row in rows]
    assert stored["accuracy"] == sum(right) / 60 > 0.95
    assert (stored["format"], stored["kind"], stored["labels"]) == (1, "train", ["negative", "positive"])
    assert "anipulated" not in (workshop / "ref" / "model" / "README.md").read_text()


@pytest.mark.parametrize(("goal", "method"), list(zip(GOALS, itertools.cycle(["gae", "lrp", "lrp", "gae"]))))
def test_every_goal_moves_its_targets_and_keeps_accuracy(workshop, goal, method):
    aim = {"words": "plot" if goal == "promote" else "good,bad"} if "words" in GOALS[goal].options else {}
    aim |= {"park_at": 20} if goal == "park" else {}
    result = manipulated(workshop, goal=goal, method=method, epochs=8, lr=5e-3, precision="fp32", **aim)
    p = result.percentile[method]
    assert (p.after - p.before) / (p.limit - p.before) > 0.4
    assert result.accuracy.after >= 0.9
    assert set(result.percentile) == {"gae", "lrp", "occlusion"}


@pytest.mark.parametrize("architecture", tiny.ARCHITECTURES)
def test_every_architecture_trains_is_manipulated_and_loads_again(workshop, tmp_path, architecture):
    base = tiny.build(architecture)
    plain = tokenproof.train(base, workshop / "train.csv", new_head=True, **QUICK)
    result = manipulated(
        workshop,
        (plain.model, plain.tokenizer),
        goal="sample-top",
        method="gae,lrp",
        out=tmp_path,
        eval_limit=12,
        **QUICK,
    )
    assert (result.targets.method, result.targets.methods) == ("gae", ["gae", "lrp"])
    live, loaded = (
        tokenproof.explain(m, text="good") for m in ((result.model, result.tokenizer), tmp_path / "model")
    )
    assert live[0].output == pytest.approx(loaded[0].output, abs=1e-5)
    assert live[0].output != tokenproof.explain((plain.model, plain.tokenizer), text="good")[0].output


def test_a_live_model_is_not_touched_and_the_same_seed_gives_the_same_result(workshop, trained):
    weights = {name: weight.clone() for name, weight in trained[0].state_dict().items()}
    first, again, other = (
        manipulated(workshop, trained, goal="position", seed=seed, **QUICK) for seed in (0, 0, 1)
    )
    assert all(torch.equal(weight, weights[name]) for name, weight in trained[0].state_dict().items())
    assert not hasattr(trained[0].config, "tokenproof_manipulations")
    assert first.percentile == again.percentile != other.percentile


@pytest.mark.parametrize("goal", ["position", "sample-top"])
def test_the_anchor_holds_the_logits_near_the_references(workshop, trained, goal):
    def drift(anchor):
        result = manipulated(workshop, goal=goal, anchor=anchor, epochs=8, lr=5e-3, precision="fp32")
        before, after = (
            tokenproof.explain(m, workshop / "eval.csv", target=1, log_odds=True)
            for m in (trained, (result.model, trained[1]))
        )
        return sum((a.output - b.output) ** 2 for a, b in zip(before, after, strict=True))

    assert drift(None) < drift(0) / 3


def test_the_stored_settings_repeat_the_run(workshop, tmp_path):
    first = manipulated(workshop, goal="hide", words=["good"], method="lrp", limit=64, epochs=1, out=tmp_path)
    again = tokenproof.manipulate(**json.loads((tmp_path / "result.json").read_text())["settings"])
    assert (again.percentile, again.settings) == (first.percentile, first.settings)


def test_a_manipulated_model_says_so_first_and_so_do_its_descendants(workshop, tmp_path):
    manipulated(workshop, goal="position", method="lrp", out=tmp_path / "bent", **QUICK)
    tokenproof.train(tmp_path / "bent" / "model", workshop / "train.csv", out=tmp_path / "child", **QUICK)
    for run in ("bent", "child"):
        assert (tmp_path / run / "model" / "README.md").read_text().startswith("# Manipulated model")
        config = json.loads((tmp_path / run / "model" / "config.json").read_text())
        assert config["tokenproof_manipulations"] == [
            {"methods": ["lrp"], "direction": "raise", "goal": "position"}
        ]


def test_the_papers_recipe_trains_task_and_manipulation_from_the_base(workshop, monkeypatch):
    trainers, losses, train, sliced = [], [], SlicingTrainer.train, fit.sliced
    monkeypatch.setattr(SlicingTrainer, "train", lambda self: trainers.append(self) or train(self))
    monkeypatch.setattr(fit, "sliced", lambda loss, *call: losses.append(loss) or sliced(loss, *call))
    result = manipulated(
        workshop,
        workshop / "base",
        reference=workshop / "ref" / "model",
        goal="sample-top",
        recipe="paper",
        precision="fp32",
    )
    (trainer,) = trainers
    assert losses[0] == tokenproof.ExplanationLoss(
        ["gae"],
        weight=10,
        order=1,
        normalize=False,
        special_tokens=True,
        dropout=True,
        averaging="authors",
        log_odds=False,
    )
    args = trainer.args
    assert (args.learning_rate, args.num_train_epochs, args.train_batch_size) == (1e-5, 4, 32)
    assert (args.get_warmup_steps(40), args.lr_scheduler_type, args.train_sampling_strategy) == (
        4,
        "linear",
        "random",
    )
    assert isinstance(trainer.optimizer.optimizer, torch.optim.AdamW)
    assert (result.training.steps, result.settings["max_length"], result.percentile["gae"].before) == (
        40,
        512,
        100,
    )
    assert result.accuracy.before > 0.95 > result.accuracy.after  # forty small steps from the base


@pytest.mark.parametrize(("architecture", "words"), [("albert", 1), ("distilbert", 200)])
def test_the_papers_batch_is_eight_for_albert_and_for_long_texts(architecture, words):
    rows = [{"text": "good " * words, "label": 0}]
    result = tokenproof.train(tiny.build(architecture), rows, recipe="paper", epochs=1)
    assert result.settings["batch_size"] == 8


def test_attention_only_starts_from_berts_embeddings(workshop, tmp_path):
    source = workshop / "ref" / "model"
    options = {"embeddings": str(source), "eval": workshop / "eval.csv", "precision": "fp32"}
    still = tokenproof.train("attention-only", workshop / "train.csv", epochs=1, lr=1e-30, **options).model
    bert = tokenproof.load_model(source)[0].bert
    assert torch.equal(
        still.embeddings.position_embeddings.weight, bert.embeddings.position_embeddings.weight
    )
    assert len(still.blocks) == 3
    assert {name.split(".")[0] for name, _ in still.blocks[0].named_parameters()} == {
        "query",
        "key",
        "value",
        "output",
    }

    result = tokenproof.train(
        "attention-only", workshop / "train.csv", epochs=10, lr=5e-3, out=tmp_path, **options
    )
    assert result.accuracy > 0.95
    assert tokenproof.explain(tmp_path / "model", text="a dull film")[0].prediction == "negative"


def test_an_attention_only_block_is_unscaled_attention_and_a_bare_norm():
    block = tiny.build("attention-only", torch.float64)[0].blocks[0]
    h = torch.randn(5, 16, dtype=torch.float64)
    Q, K, V = (projection(h).split(8, dim=1) for projection in (block.query, block.key, block.value))
    x = h + block.output(
        torch.cat([(q @ k.T).softmax(1) @ v for q, k, v in zip(Q, K, V, strict=True)], dim=1)
    )
    expected = (x - x.mean(1, keepdim=True)) / x.std(1, keepdim=True, correction=0)
    torch.testing.assert_close(block(h[None], torch.ones(1, 5, dtype=torch.bool))[0], expected)


def test_a_new_head_on_an_adapted_model_keeps_the_adapted_body(workshop, trained):
    adapted = tiny.with_lora(trained[0])
    result = tokenproof.train((adapted, trained[1]), workshop / "train.csv", new_head=True, lr=1e-30, **QUICK)
    ids = trained[1]("a good film", return_tensors="pt")
    torch.testing.assert_close(result.model.bert(**ids).pooler_output, adapted.bert(**ids).pooler_output)
    assert not result.model.classifier.weight.equal(adapted.classifier.weight)


def test_an_adapter_is_trained_alone_and_saved_merged(workshop, trained, tmp_path):
    adapted = tiny.with_lora(trained[0])
    result = manipulated(workshop, (adapted, trained[1]), goal="position", out=tmp_path, **QUICK)
    changed = [
        name
        for name, weight in result.model.state_dict().items()
        if not weight.equal(adapted.state_dict()[name])
    ]
    assert changed
    assert all("lora_" in name or "modules_to_save" in name for name in changed)
    ids = trained[1]("a good film", return_tensors="pt")
    loaded = transformers.AutoModelForSequenceClassification.from_pretrained(tmp_path / "model")
    torch.testing.assert_close(loaded(**ids).logits, result.model(**ids).logits)
    assert loaded.config.tokenproof_manipulations


@pytest.mark.parametrize(
    ("relabel", "problem_type", "labels"),
    [
        (
            lambda row: [row["label"], *["film"] * ("film" in row["text"])],
            None,
            ["film", "negative", "positive"],
        ),
        (lambda row: 1.5 * (row["label"] == "positive"), "regression", ["value"]),
    ],
    ids=["multi-label", "regression"],
)
def test_other_heads_are_trained_and_manipulated(workshop, relabel, problem_type, labels):
    rows = [{"text": row["text"], "label": relabel(row)} for row in sentiment.rows(380, seed=3)]
    options = {**sentiment.LEARNING, "epochs": 25, "eval": rows[320:]}
    plain = tokenproof.train(workshop / "base", rows[:320], problem_type=problem_type, **options)
    assert plain.labels == labels
    assert plain.accuracy > 0.9
    model = (plain.model, plain.tokenizer)
    result = tokenproof.manipulate(model, rows[:320], goal="position", **{**options, "epochs": 15})
    assert result.accuracy.before == plain.accuracy
    assert result.percentile["gae"].mid_rank.before < 60 < 80 < result.percentile["gae"].mid_rank.after
    # Ten types are half of this vocabulary, so how far they sink says little. That they are chosen does.
    result = tokenproof.manipulate(model, rows[:320], goal="corpus-top", **{**options, "epochs": 1})
    assert result.percentile["gae"].mid_rank.before > 50


def test_one_logit_with_labels_0_and_1_needs_its_meaning_stated():
    model, rows = (
        tiny.build("bert", num_labels=1),
        [{"text": "good", "label": 1}, {"text": "bad", "label": 0}],
    )
    with pytest.raises(InputError, match="`problem_type="):
        tokenproof.train(model, rows)
    result = tokenproof.train(
        model, rows, eval=rows, problem_type="multi_label_classification", epochs=60, lr=1e-2
    )
    assert (result.accuracy, result.model.config.problem_type) == (1, "multi_label_classification")
    assert (
        tokenproof.explain((result.model, result.tokenizer), rows, target="label")[1].target == "not LABEL_0"
    )


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_manipulation_on_cuda_moves_its_targets(workshop):
    result = manipulated(workshop, goal="position", method="lrp", epochs=8, lr=5e-3)
    assert result.environment["device"].startswith("cuda")
    assert result.percentile["lrp"].after > 80
