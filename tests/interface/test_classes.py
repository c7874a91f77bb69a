"""A model that calls its classes LABEL_0 and LABEL_1, beside data that names them."""

import json
from pathlib import Path

import numpy as np
import pytest

import tokenproof
from tokenproof._models.confusion import warn_if_misordered
from tokenproof._models.head import SINGLE, Head

AUDIT = "audit ref/model eval.csv --method gae --attack-rows 0 --out out"


@pytest.fixture(autouse=True)
def unnamed(run):
    file = Path("ref/model/config.json")
    config = json.loads(file.read_text())
    del config["id2label"], config["label2id"]
    file.write_text(json.dumps(config))


def test_the_message_names_the_option_and_the_option_names_the_classes(run):
    line = "train ref/model train.csv --eval eval.csv --limit 8 --epochs 1 --out out"
    assert "with --classes" in run(line).stderr
    for wrong in ("negative", "a,A", "a,b,c"):
        assert "one name for each" in run(f"{line} --classes {wrong}").stderr
    assert run(f"{line} --classes negative,positive").exit_code == 0
    assert tokenproof.load_result("out").accuracy > 0.9
    assert tokenproof.load_model("out/model")[0].config.id2label == {0: "negative", 1: "positive"}
    assert "does not reorder" in run("explain out/model --text good --classes positive,negative").stderr


def test_a_live_model_keeps_its_own_config():
    model = tokenproof.load_model("ref/model")
    assert tokenproof.explain(model, text="good", classes=["no", "yes"], target="yes")[0].target == "yes"
    assert model[0].config.id2label[1] == "LABEL_1"


@pytest.mark.parametrize(
    "line",
    [
        AUDIT,
        "repair ref/model train.csv --eval eval.csv --remove film --limit 8 --epochs 1 --out out",
        "manipulate ref/model train.csv --eval eval.csv --goal position --limit 8 --epochs 1 --out out",
    ],
)
def test_a_wrong_order_is_warned_of_with_the_right_one(run, line):
    assert "if its logits meant negative,positive" in run(f"{line} --classes positive,negative").stderr


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("classes", "rows"), [(2, 10), (2, 100), (3, 60), (10, 200)])
def test_random_or_fixed_answers_are_not_taken_for_a_wrong_order(classes, rows):
    head, draw = Head.unnamed(classes, SINGLE), np.random.default_rng(0)
    for _ in range(20):
        warn_if_misordered(head, draw.normal(size=(rows, classes)), draw.integers(classes, size=rows))
    warn_if_misordered(head, np.eye(classes)[[0] * rows], np.ones(rows, dtype=int))
