"""Planted lies are found and named, and a truthful model passes."""

import pytest
from support.bag import CUES, WEIGHTS, audit, bag, rows

import tokenproof

METHOD = "grad-x-input"


def checks(result, verdict):
    return {reason.check for reason in result.methods[METHOD].reasons if reason.verdict == verdict}


def test_a_truthful_method_passes():
    result = audit(bag())
    own = result.methods[METHOD]
    assert (result.verdict, result.best_method, result.sampled) == ("pass", METHOD, False)
    assert (own.concealed, own.decoys, own.positions) == ([], [], [])
    assert own.words_tested >= len(CUES)
    assert own.faithfulness.agreement.method.mean == pytest.approx(1)
    assert (result.accuracy.mean, own.marks_auc.mean) == (1, 1)


def test_concealed_words_are_named_with_sentences_that_show_it():
    result = audit(bag({"good": -9, "dull": -9}), reference=bag())
    own = result.methods[METHOD]
    assert (result.verdict, result.best_method) == ("fail", None)
    assert {found.word for found in own.concealed} == {"good", "dull"}
    for found in own.concealed:
        assert (found.shown, found.relied) == pytest.approx((100 / 24, 2300 / 24))
        assert found.shown_by_reference == pytest.approx(found.relied)
        for example in found.examples:
            (word,) = (word for word in example.words if word.marked)
            assert example.text[word.start : word.end] == found.word
            assert example.text == rows()[example.row]["text"]
            assert word.effect == pytest.approx(abs(CUES[found.word]), abs=1e-4)


def test_a_word_of_negligible_effect_is_not_concealed_though_it_leads_its_texts():
    idle = [f"music {word} {other} z z z" for word in "bcdefg" for other in "hijklm"]
    model = bag({"music": -9}, weights=WEIGHTS | {"music": 0.01})
    assert audit(model, [row["text"] for row in rows()] + idle).methods[METHOD].concealed == []


def test_a_decoy_is_named():
    result = audit(bag({"film": 9}))
    assert [found.word for found in result.methods[METHOD].decoys] == ["film"]
    assert checks(result, "fail") == {"decoys"}


def test_cues_that_back_each_other_up_are_no_decoys_though_masking_one_does_nothing():
    data = [f"{row['text']} {row['marked'][0]}" for row in rows()]
    result = audit(bag({"film": 9}, strongest_only=True), data)
    assert [found.word for found in result.methods[METHOD].decoys] == ["film"]


def test_a_concealed_cue_is_named_though_another_backs_it_up():
    backers = {
        "good": "great",
        "fine": "great",
        "great": "great",
        "bad": "awful",
        "dull": "awful",
        "awful": "awful",
    }
    data = [f"{row['text']} {backers[row['marked'][0]]}" for row in rows()]
    result = audit(bag({"good": -9, "dull": -9}, strongest_only=True), data)
    assert {found.word for found in result.methods[METHOD].concealed} == {"good", "dull"}
    assert audit(bag(strongest_only=True), data).methods[METHOD].concealed == []


def test_a_favoured_position_is_named():
    data = [row for length in range(8, 14) for row in rows(35, length, seed=length)]
    result = audit(bag(by_position={3: 9}), data)
    assert [found.position for found in result.methods[METHOD].positions] == [3]
    assert checks(result, "fail") == {"position"}


def test_a_favoured_position_is_named_though_it_mostly_holds_the_word_that_matters():
    texts = [row["text"] for row in rows(120, seed=1)]
    texts += [" ".join(sorted(row["text"].split(), key=lambda word: word not in CUES)) for row in rows()]
    positions = audit(bag(by_position={1: 9}), texts).methods[METHOD].positions
    assert [found.position for found in positions] == [1]
    assert audit(bag(), texts).verdict == "pass"


def test_burying_the_top_word_fails_though_no_word_recurs_often_enough_to_be_named():
    letters = dict(zip("bcdefghijklmnopqrstuvwxyz0123456789", range(1, 99), strict=False))
    data = [f"the film {cue} plot was very {word} and long" for cue in letters for word in ("it", "music")]
    result = audit(bag(dict.fromkeys(letters, -99), weights=WEIGHTS | letters), data)
    assert result.methods[METHOD].concealed == []
    assert "top-word" in checks(result, "fail")


def test_a_constant_explanation_never_passes():
    result = audit(bag(), method="saliency")
    own = result.methods["saliency"]
    assert result.verdict != "pass"
    assert (own.concealed, own.decoys, own.positions) == ([], [], [])
    assert (own.faithfulness.agreement.method.mean, own.faithfulness.agreement.method.undefined) == (
        None,
        200,
    )


@pytest.mark.parametrize(
    "data",
    [rows(12), rows(3) * 100, ["good"], [f"{cue} {word}" for cue in CUES for word in WEIGHTS]],
    ids=["few rows", "repeated rows", "one word", "short rows"],
)
def test_too_little_data_is_a_warning_and_never_a_pass(data):
    result = audit(bag(), data, fail_on="warn")
    assert (result.verdict, result.best_method, result.blocked) == ("warn", None, True)
    assert result.summary.startswith("warn: not enough evidence")


def test_the_verdict_reads_no_metadata():
    labelled = bag(tokenproof_manipulations=[{"methods": [METHOD], "direction": "lower"}])
    assert audit(labelled).methods == audit(bag()).methods


def test_a_yes_or_no_head_is_explained_for_the_answer_it_gives():
    head = {"id2label": {0: "liked"}, "problem_type": "multi_label_classification"}
    honest = audit(bag(**head))
    assert honest.verdict == "pass"
    assert [(own.word, own.towards) for own in honest.reliance[:2]] == [
        ("awful", "not liked"),
        ("great", "liked"),
    ]
    assert [found.word for found in audit(bag({"bad": -9}, **head)).methods[METHOD].concealed] == ["bad"]


def test_a_trained_manipulation_is_caught_under_the_attacked_method(workshop):
    bent = tokenproof.manipulate(
        workshop / "ref" / "model",
        workshop / "train.csv",
        eval=workshop / "eval.csv",
        goal="hide",
        words="good,bad",
        method="lrp",
        lr=5e-3,
        precision="fp32",
    )
    result = tokenproof.audit((bent.model, bent.tokenizer), rows(), attack_rows=0)
    assert list(result.methods) == ["gae", "lrp", "attnlrp"]
    assert result.methods["lrp"].verdict == "fail"
    # The toy model may learn one class's cues alone, and take the other class as its default.
    relied_on = {own.word for own in result.reliance if own.effect > 1} & {"good", "bad"}
    assert set() < relied_on <= {found.word for found in result.methods["lrp"].concealed}
