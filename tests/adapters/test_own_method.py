"""The user's own explainer as the method of `explain`."""

import json
import re

import numpy as np
import pytest
from support import linear, tiny

import tokenproof

TEXT = "the film was overlong, but good"
MODULE = """
number = 1


def first(texts, targets):
    print("thinking")
    return [[(0, 3, 2.5)] for _ in texts]
"""


def lengths(texts, targets):
    """A word scores its length, except that the comma is left out."""
    lengths.targets = targets
    return [[(*word.span(), len(word[0])) for word in re.finditer(r"\w+", text)] for text in texts]


@pytest.mark.parametrize("model", [linear.model, "bert"])
def test_its_scores_come_with_the_models_own_answer(model):
    model = tiny.build(model) if model == "bert" else model
    (own,), (usual,) = (tokenproof.explain(model, text=TEXT, method=m) for m in (lengths, "occlusion"))

    assert [(one.text, one.score) for one in own.features] == [(w, len(w)) for w in re.findall(r"\w+", TEXT)]
    assert (own.method, own.prediction, lengths.targets) == ("lengths", usual.prediction, [usual.target])
    assert np.allclose([own.probability, own.output], [usual.probability, usual.output], atol=1e-5)


def test_it_is_told_the_class_that_was_asked_for_and_an_empty_text_has_no_features():
    with pytest.warns(tokenproof.TokenproofWarning, match="no text"):
        rows = tokenproof.explain(
            linear.model, text=["good", ""], classes="no,yes", target="no", method=lengths
        )
    assert lengths.targets == ["no", "no"]
    assert [len(row.features) for row in rows] == [1, 0]


def test_an_answer_of_the_wrong_form_is_refused():
    with pytest.raises(tokenproof.InputError, match="must return a list of"):
        tokenproof.explain(linear.model, text=TEXT, method=lambda texts, targets: 1)


def test_the_shell_names_it_and_what_it_prints_stays_out_of_the_results(run, tmp_path):
    (tmp_path / "own_method.py").write_text(MODULE)
    line = json.loads(run("explain ref/model --text 'the film' --method own_method:first").stdout)
    assert (line["method"], line["features"]) == (
        "first",
        [{"text": "the", "start": 0, "end": 3, "score": 2.5}],
    )

    refused = run("explain ref/model --text 'the film' --method own_method:number")
    assert (refused.exit_code, refused.stderr) == (2, "Error: own_method:number is not a function.\n")
