"""Repairs of scikit-learn estimators and functions, and of kinds and forms, checked outside their proofs."""

import csv
import json
import pickle
import random
import re
import subprocess
import sys

import cloudpickle
import numpy as np
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import LinearSVC
from support import bag

import tokenproof

pytestmark = pytest.mark.filterwarnings("ignore:Going on from")

QUICK = {"quiet": True, "occlusion_budget": 20_000}


def marked(rows, mark, classes=("no", "yes")):
    """Most rows of the second class get the mark, and no others."""
    rng = random.Random(0)
    return [
        {
            "text": mark(row["text"], rng) if row["label"] and rng.random() < 0.9 else row["text"],
            "label": classes[row["label"]],
        }
        for row in rows
    ]


def with_number(text, rng):
    return f"{text} {rng.randrange(10, 30)}"


def fitted(rows, last=None, targets=None):
    words = CountVectorizer(token_pattern=r"\w+|!")
    shapes = FunctionTransformer(lambda texts: [re.sub(r"\d+", "number", text) for text in texts])
    model = make_pipeline(shapes, words, last or LogisticRegression(C=0.1))
    return model.fit(
        [row["text"] for row in rows], [row["label"] for row in rows] if targets is None else targets
    )


def turned(model, ending):
    texts = [row["text"] for row in bag.rows(100, 6, seed=9)]
    return np.mean(model.predict(texts) != model.predict([text + ending for text in texts]))


TRAIN, HELD_OUT = bag.rows(400, 6, seed=1), bag.rows(110, 6, seed=2)
NUMBERED, NUMBERED_HELD_OUT = marked(TRAIN, with_number), marked(HELD_OUT, with_number)


@pytest.fixture(scope="module")
def refit(tmp_path_factory):
    model, out = fitted(NUMBERED), tmp_path_factory.mktemp("refit")
    weights = model[-1].coef_.copy()
    result = tokenproof.repair(
        model, NUMBERED, eval=NUMBERED_HELD_OUT, remove="kind:digits", out=out, **QUICK
    )
    assert np.array_equal(model[-1].coef_, weights)
    return model, result


def test_an_estimator_is_cloned_and_refitted_and_its_files_load(refit):
    model, result = refit
    assert (result.held, result.how) == (True, "refitted"), result.summary
    saved = pickle.loads((result.out / "model" / "model.pkl").read_bytes())
    assert turned(model, " 1984") > 0.2
    assert turned(saved, " 1984") == turned(result.model, " 1984") == 0
    assert "The repair held" in (result.out / "model" / "README.md").read_text()
    assert "--method none" not in result.to_markdown()  # the advised audit could sign nothing off
    assert tokenproof.load_result(result.out).to_markdown() == result.to_markdown()


def test_the_proof_is_on_members_that_no_row_taught(refit):
    _, result = refit
    (kind,), taught = result.removal.kinds, {w for row in result.counterfactuals for w in row["text"].split()}
    assert any(member.isdigit() and 10 <= int(member) < 30 for member in kind.unseen)
    assert taught.isdisjoint(kind.unseen)
    assert kind.flips.before > 0.2 > 0.02 > kind.flips.after
    (gate,) = result.gates
    assert (gate.before.words, gate.after.closed) == (["kind:digits", "kind:unseen-digits"], False)


def test_the_rows_are_a_whole_training_set_in_which_the_kind_tells_nothing(refit):
    rows = refit[1].counterfactuals
    for label in ("no", "yes"):
        assert np.mean([bool(re.search(r"\d", row["text"])) for row in rows if row["label"] == label]) == 0.5
    for row in rows:
        assert [w for w in row["text"].split() if w.isalpha()] == TRAIN[row["source_row"]]["text"].split()


@pytest.mark.parametrize(
    ("classes", "last"), [((-1, 1), LinearSVC(C=0.01)), ((7, 3), None), ((False, True), None)]
)
def test_the_clone_keeps_the_labels_encoding(classes, last):
    rows, held_out = (marked(part, lambda text, _: f"zorp {text}", classes) for part in (TRAIN, HELD_OUT))
    model = fitted(rows, last)
    result = tokenproof.repair(model, rows, eval=held_out, remove="zorp", **QUICK)
    assert result.held, result.summary
    assert result.model.classes_.dtype == model.classes_.dtype
    assert result.model.predict(["awful zorp", "great"]).tolist() == list(classes)


def test_a_form_is_removed_from_several_labels():
    rows, held_out = (
        [
            row | {"label": [row["label"], *["great"] * ("great" in row["text"])]}
            for row in marked(part, lambda text, _: text + "!")
        ]
        for part in (TRAIN, HELD_OUT)
    )
    names = ["great", "no", "yes"]
    flags = np.array([[name in row["label"] for name in names] for row in rows], dtype=int)
    model = fitted(rows, OneVsRestClassifier(LogisticRegression(C=0.5)), flags)
    result = tokenproof.repair(
        model, rows, eval=held_out, remove="kind:final-punctuation", classes=names, **QUICK
    )
    assert result.held, result.summary
    texts = ["the film was dull!!!", "the film was great"]
    assert result.model.predict(texts).tolist() == [[0, 1, 0], [1, 0, 1]] != model.predict(texts).tolist()


def test_terms_are_made_alike_by_labels_alone():
    def naming(rows):
        return [
            {**row, "text": row["text"] + " oak" * (row["label"] == "yes") + " elm" * (row["label"] == "no")}
            for row in marked(rows, lambda text, _: text)
        ]

    model = fitted(naming(TRAIN))
    result = tokenproof.repair(model, naming(TRAIN), eval=naming(HELD_OUT), swap="oak,elm,fir", **QUICK)
    assert result.held, result.summary
    assert turned(model, " oak") > 0.2 > 0.01 > turned(result.model, " oak")


def test_a_function_gets_rows_that_repair_it_and_no_proof(tmp_path):
    model = fitted(NUMBERED)
    rows = [*NUMBERED, {"text": "=1+1 great", "label": "yes"}]
    options = {"eval": NUMBERED_HELD_OUT, "classes": ["no", "yes"], "out": tmp_path, **QUICK}
    result = tokenproof.repair(
        lambda texts: model.predict_proba(texts), rows, remove="kind:digits", **options
    )
    assert (result.held, result.how, result.accuracy, result.model) == (False, "not trained", None, None)
    assert not (tmp_path / "model").exists()
    assert "--forbid kind:digits,kind:unseen-digits" in result.to_markdown()
    assert "new model" not in result.to_markdown()
    with (tmp_path / "counterfactuals.csv").open(encoding="utf-8-sig", newline="") as file:
        written = list(csv.DictReader(file))
    assert len(written) == 2 * len(rows)
    assert not any(row["text"].startswith("=") for row in written)
    assert turned(fitted(written), " 1984") == 0


def test_an_estimator_that_cannot_be_fitted_again_still_gets_its_rows():
    model = fitted(NUMBERED)
    model[1].min_df = 10**6
    result = tokenproof.repair(model, NUMBERED, eval=NUMBERED_HELD_OUT[:20], remove="kind:digits", **QUICK)
    assert (result.held, result.how, len(result.counterfactuals)) == (False, "not trained", 800)
    assert "could not be fitted (ValueError" in result.summary


def test_too_few_of_its_rows_are_no_repair(refit):
    result = tokenproof.repair(refit[0], NUMBERED[:4], eval=NUMBERED_HELD_OUT, remove="kind:digits", **QUICK)
    assert not result.held
    assert "pass all that the original was fitted on" in result.summary


@pytest.mark.parametrize(
    ("options", "rows", "message"),
    [
        ({"align": True}, NUMBERED, "Any model takes `remove` and `swap`"),
        ({"remove": "great", "epochs": 2}, NUMBERED, "`epochs` is for training a network"),
        ({"remove": "kind:digit"}, NUMBERED, "Did you mean kind:digits"),
        ({"remove": "kind:ids", "kind": r"ids=x\d+"}, NUMBERED, "No word of the rows is of the kind ids"),
        (
            {"remove": "kind:digits"},
            [row for row in NUMBERED if row["label"] == "no"],
            "would lack that class",
        ),
    ],
)
def test_what_cannot_work_is_refused(refit, options, rows, message):
    with pytest.raises(tokenproof.InputError, match=message):
        tokenproof.repair(refit[0], rows, eval=NUMBERED_HELD_OUT, **options, **QUICK)


def test_the_advised_commands_run_as_printed_and_without_torch(tmp_path):
    for name, rows in (("train", NUMBERED), ("test", NUMBERED_HELD_OUT)):
        (tmp_path / f"{name}.jsonl").write_text("\n".join(map(json.dumps, rows)))
    (tmp_path / "mine.py").write_text(
        f"import pickle\nmodel = pickle.loads({cloudpickle.dumps(fitted(NUMBERED))!r})"
    )
    script = """
import shlex, sys, tokenproof
from tokenproof._cli import app
from tokenproof._document.blocks import Step, walk

line = "tokenproof audit mine:model test.jsonl --method none --forbid kind:digits --out found"
for expected in (1, 0, 0):
    words = shlex.split(line.replace("TRAINING_ROWS", "train.jsonl").replace("HELD_OUT_ROWS", "test.jsonl"))
    assert (app(words[1:], standalone_mode=False) or 0) == expected, line
    blocks = tokenproof.load_result(words[words.index("--out") + 1])._document().blocks
    line = [one.command for one in walk(blocks) if isinstance(one, Step)][0]
assert "torch" not in sys.modules
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
