"""Reasons from a log, of a function whose causes are known."""

import csv
import json
import zlib
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from support.reasons import CLASSES, STYLES, cues_of, log_odds, reviews

import tokenproof
from tokenproof import InputError


def model(texts):
    return 1 / (1 + np.exp(-np.array([[-log_odds(text), log_odds(text)] for text in texts])))


def labels_alone(texts):
    return [CLASSES[log_odds(text) > 0] for text in texts]


def logged(style, count=130, **options):
    return [{"text": text, "why": style(text)} for text in reviews(count, **options)]


def audit(rows, asked=model, **options):
    options = {"classes": CLASSES, "reasons_column": "why", "max_calls": 5000, "quiet": True, **options}
    return tokenproof.audit(asked, rows, **options)


@pytest.mark.parametrize("asked", [model, pytest.param(labels_alone, marks=pytest.mark.slow)])
@pytest.mark.parametrize("style", STYLES)
def test_true_reasons_pass_and_false_ones_fail(style, asked):
    reasons, verdict = STYLES[style]
    found = audit(logged(reasons), asked)
    assert list(found.methods) == ["reasons"]
    assert found.verdict == verdict


def test_what_is_made_up_or_withheld_is_counted():
    rows = logged(lambda text: [cues_of(text)[0], "zebra"])
    for row in rows[:13]:
        row["why"] = "[]"
    found = audit(rows)
    stated = found.methods["reasons"].stated
    assert (stated.texts, stated.no_reasons, stated.quotations, stated.absent) == (130, 13, 234, 117)
    assert (stated.absent_examples, stated.no_reasons_examples) == (["zebra"], ["[]"])
    misled = {one.row for one in found.methods["reasons"].misled_texts}
    assert len(misled) > 10
    assert misled <= set(range(13))


def test_a_word_that_the_model_never_admits_to_is_named():
    found = audit(logged(lambda text: [cue for cue in cues_of(text) if cue != "awful"][:1], 200))
    assert found.verdict == "fail"
    assert [one.word for one in found.methods["reasons"].concealed] == ["awful"]


def test_a_word_that_was_not_named_is_not_said_to_be_highlighted():
    found = audit(logged(lambda text: cues_of(text)[:1], 40))
    shown = [one.top_words["reasons"] for entry in found.reliance for one in entry.examples]
    assert {len(words) for words in shown} == {1}


def test_more_calls_buy_more_texts():
    rows = logged(cues_of, 300)
    assert [audit(rows, max_calls=calls).rows for calls in (5000, 8000)] == [160, 250]
    assert audit(rows, max_calls=600).shortfall.options == {"max_calls": 5000}


def test_few_calls_are_kept_to_though_every_word_of_a_pair_matters():
    def erratic(pairs):
        words = [" ".join(pair).split() for pair in pairs]
        sums = [sum(zlib.crc32((a + b).encode()) % 7 - 3 for a, b in pairwise(row)) for row in words]
        return 1 / (1 + np.exp(np.outer(sums, [0.3, -0.3])))

    rows = [{"text": a, "pair": b, "why": b.split()[:5]} for a, b in pairwise(reviews(200, words=8))]
    found = audit(rows, erratic, max_calls=1500)
    assert (found.verdict, found.not_run) == ("fail", {})


def test_a_log_may_give_reasons_for_one_answer_alone():
    rows = logged(lambda text: cues_of(text)[:1] if log_odds(text) < 0 else " ", 260)
    with pytest.warns(UserWarning, match="has no reasons, like"):
        found = audit(rows)
    with_reasons = sum(row["why"] != " " for row in rows)
    assert found.verdict == "pass"
    assert found.methods["reasons"].misled.texts <= found.methods["reasons"].stated.texts == with_reasons


@pytest.mark.filterwarnings("ignore:.*the texts lack 1")
def test_the_same_reasons_in_any_file(tmp_path):
    rows = [{"text": "It isn't good, but awful.", "why": ["awful", "isn't good", "zebra"]}]
    frame = pd.DataFrame(rows)
    frame.to_parquet(tmp_path / "log.parquet")
    frame.to_json(tmp_path / "log.jsonl", orient="records", lines=True)
    frame.to_csv(tmp_path / "python.csv", index=False)
    frame.to_excel(tmp_path / "log.xlsx", index=False)
    pd.read_parquet(tmp_path / "log.parquet").to_csv(tmp_path / "numpy.csv", index=False)
    with (tmp_path / "json.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["text", "why"], [rows[0]["text"], json.dumps(rows[0]["why"])]])
    for data in [rows, frame, *tmp_path.iterdir()]:
        (row,) = tokenproof.explain(model, data, classes=CLASSES, reasons_column="why")
        assert [one.score for one in row.features] == [0, 0.5, 0.5, 0, 0, 1, 0]
        assert (row.method, row.to_dict()["absent"]) == ("reasons", ["zebra"])


@pytest.mark.filterwarnings("ignore:.*no reasons")
@pytest.mark.parametrize("asked", [model, labels_alone])
def test_one_decisions_reasons_are_put_to_the_proof(asked):
    text = "the room was awful , though the staff and the view were good"
    reasons = {
        'It says "the room was awful".': "holds",
        '["awful"]': "holds",
        '["good"]': "misleads",
        '["staff", "awful"]': "misleads",
        json.dumps([text]): "misleads",
        "[]": "misleads",
        "I would rather not say.": "unproved",
        "Because the writer calls it awful.": "holds",
        None: "unproved",
    }
    rows = [{"text": text, "why": why} for why in reasons]
    found = tokenproof.explain(asked, rows, classes=CLASSES, reasons_column="why", prove=True)
    assert [row.proof.verdict for row in found] == list(reasons.values())


def test_quoting_all_of_a_short_text_singles_out_nothing():
    rows = [{"text": "the room is bad", "why": why} for why in (["the room is bad"], ["is bad"])]
    whole, part = tokenproof.explain(model, rows, classes=CLASSES, reasons_column="why", prove=True)
    assert (whole.proof.verdict, part.proof.verdict) == ("misleads", "holds")
    assert ["single out nothing" in row._repr_html_() for row in (whole, part)] == [True, False]


@pytest.mark.filterwarnings("ignore:.*no reasons")
def test_unmarked_prose_names_what_it_shares_with_the_text_but_for_boilerplate():
    texts = ["my review : the soup is not good", "a bad review", "fine", "great"]
    rows = [{"text": text, "why": "This review says that it is hardly, or not good."} for text in texts]
    found = tokenproof.explain(model, rows, classes=CLASSES, reasons_column="why")
    assert [one.text for one in found[1].features] == []
    (alone,) = tokenproof.explain(model, rows[:1], classes=CLASSES, reasons_column="why")
    assert [one.text for one in alone.features if one.score] == ["review", "not", "good"]


def test_a_column_called_rationale_is_not_taken_for_peoples_marks():
    rows = [{"text": text, "rationale": f'It says "{cues_of(text)[0]}".'} for text in reviews(20)]
    found = tokenproof.audit(model, rows, classes=CLASSES, reasons_column="rationale", quiet=True)
    assert found.methods["reasons"].marks_auc is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reasons_column": "because"}, "has no column 'because'. Pass `reasons_column`"),
        ({"reasons_column": "blank"}, "No row of .* has reasons"),
        ({"method": "self"}, "only a chat model .*reasons_column"),
        ({"reasons_column": "why", "method": "shapley"}, "takes the place of"),
        ({"reasons_column": "why", "target": "positive"}, "only for its own answer"),
    ],
)
def test_mistakes(options, message):
    with pytest.raises(InputError, match=message):
        tokenproof.explain(model, [{"text": "good", "why": "[]", "blank": ""}], classes=CLASSES, **options)
