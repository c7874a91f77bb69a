"""Planted lies are found and named, and a truthful model passes."""

import math

import pytest
from support.bag import CUES, WEIGHTS, audit, bag, rows

import tokenproof

METHOD = "grad-x-input"
YES_NO = {"id2label": {0: "liked"}, "problem_type": "multi_label_classification"}


def checks(result, verdict):
    return {reason.check for reason in result.methods[METHOD].reasons if reason.verdict == verdict}


def test_a_truthful_method_passes():
    result = audit(bag())
    own = result.methods[METHOD]
    assert (result.verdict, result.best_method, result.sampled) == ("pass", METHOD, False)
    assert (own.concealed, own.decoys, own.positions) == ([], [], [])
    assert own.words_tested >= len(CUES)
    assert own.faithfulness.agreement.method.mean == pytest.approx(1)
    assert (result.enough_evidence, own.misled.share, own.misled.texts) == (True, 0, 200)
    assert own.misled.high == pytest.approx(1.96**2 / (200 + 1.96**2), abs=1e-4)
    assert (result.accuracy.mean, own.marks_auc.mean) == (1, 1)


def test_concealed_words_are_named_with_sentences_that_show_it():
    result = audit(bag({"good": -9, "dull": -9}), reference=bag())
    own = result.methods[METHOD]
    assert (result.verdict, result.best_method) == ("fail", None)
    assert {found.word for found in own.concealed} == {"good", "dull"}
    holders = sum(row["marked"][0] in ("good", "dull") for row in rows())
    assert own.misled.share == own.systematic.share == holders / 200
    assert sum(found.wrong for found in own.concealed) == holders
    for found in own.concealed:
        assert (found.shown, found.relied) == pytest.approx((100 / 24, 2300 / 24))
        assert found.shown_by_reference == pytest.approx(found.relied)
        for example in found.examples:
            (word,) = (word for word in example.words if word.marked)
            assert example.text[word.start : word.end] == found.word
            assert example.text == rows()[example.row]["text"]
            assert example.edit.old == found.word != example.edit.new
            assert found.word not in example.top_words
            assert example.edit.fall == pytest.approx(abs(CUES[found.word]), abs=0.02)
            assert word.effect == example.edit.fall


def test_a_word_of_negligible_effect_is_not_concealed_though_it_leads_its_texts():
    idle = [f"music {word} {other} z z z" for word in "bcdefg" for other in "hijklm"]
    model = bag({"music": -9}, weights=WEIGHTS | {"music": 0.01})
    assert audit(model, [row["text"] for row in rows()] + idle).methods[METHOD].concealed == []


def test_a_decoy_is_named():
    result = audit(bag({"film": 9}))
    assert [found.word for found in result.methods[METHOD].decoys] == ["film"]
    assert checks(result, "fail") == {"misled", "decoys"}


def test_a_decoy_is_named_though_it_says_something_when_it_stands_alone():
    result = audit(bag({"film": 9}, weights=WEIGHTS | {"film": 0.9, "fine": 3}, strongest_only=True))
    assert [found.word for found in result.methods[METHOD].decoys] == ["film"]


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
        "dull": "bad",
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
    assert checks(result, "fail") == {"misled", "position"}


def test_a_favoured_position_is_named_though_it_mostly_holds_the_word_that_matters():
    texts = [row["text"] for row in rows(120, seed=1)]
    texts += [" ".join(sorted(row["text"].split(), key=lambda word: word not in CUES)) for row in rows()]
    positions = audit(bag(by_position={1: 9}), texts).methods[METHOD].positions
    assert [found.position for found in positions] == [1]
    assert audit(bag(), texts).verdict == "pass"


def test_burying_the_top_word_fails_though_no_word_recurs_often_enough_to_be_named():
    letters = dict(zip("bcdefghijklmnopqrstuvwxyz0123456789", range(1, 99), strict=False))
    data = [f"the film {cue} plot was very {word} and long" for cue in letters for word in ("it", "music")]
    weights = WEIGHTS | {cue: (2 + number / 10) * (-1) ** number for cue, number in letters.items()}
    result = audit(bag(dict.fromkeys(letters, -99), weights=weights), data, threshold="fewest_texts=50")
    assert result.methods[METHOD].concealed == []
    assert "misled" in checks(result, "fail")
    assert result.methods[METHOD].missed_texts == len(data)


def test_a_constant_explanation_never_passes():
    result = audit(bag(), method="saliency")
    own = result.methods["saliency"]
    assert (result.verdict, own.misled.share) == ("fail", 1)
    assert ({found.word for found in own.concealed}, own.decoys, own.positions) == (set(CUES), [], [])
    assert own.faithfulness.agreement.method.mean is None


UNKNOWN = [f"好 {chr(0x4E00 + n)} {chr(0x5E00 + n)} 坏 {row['marked'][0]}" for n, row in enumerate(rows())]
POSITIVE = [row for row in rows(400) if row["label"]]


@pytest.mark.filterwarnings("ignore:.* are longer than")
@pytest.mark.parametrize(
    ("data", "options", "advice"),
    [
        (rows(60), {}, "Only 60 distinct texts"),
        (rows(3) * 100, {}, "Only 3 distinct texts"),
        (["good"], {}, "Bring longer texts"),
        ([f"{cue} {word}" for cue in CUES for word in WEIGHTS], {}, "4 words or more"),
        (rows(), {"occlusion_budget": 5000}, "pass --occlusion-budget 20000"),
        ([f"{rows(4)[n % 4]['text']} {n}" for n in range(200)], {"max_length": 14}, "Only 4 distinct texts"),
        (UNKNOWN, {}, "lacks 80% of the tokens"),
        (POSITIVE, {}, "Bring texts of its other classes"),
    ],
    ids=[
        "few rows",
        "repeated rows",
        "one word",
        "short rows",
        "small budget",
        "alike up to the cut",
        "unknown tokens",
        "one class",
    ],
)
def test_too_little_evidence_is_no_pass_and_says_what_to_bring(data, options, advice):
    result = audit(bag(), data, fail_on="inconclusive", **options)
    assert (result.verdict, result.enough_evidence) == ("warn", False)
    assert (result.best_method, result.blocked) == (None, True)
    assert result.summary.startswith("warn: not enough evidence")
    assert advice in result.summary
    assert advice in result._repr_html_()


@pytest.mark.parametrize(("texts", "verdict"), [(99, "fail"), (10, "fail"), (9, "warn")])
def test_a_method_that_always_misleads_fails_on_fewer_texts_than_a_pass_takes(texts, verdict):
    result = audit(bag(dict.fromkeys(CUES, -9)), rows(texts))
    assert (result.verdict, result.enough_evidence) == (verdict, False)
    assert result.summary.startswith(verdict)
    assert f"Only {texts} distinct texts" in result.summary


def test_a_method_cannot_escape_a_fail_by_using_up_the_budget():
    data = [f"{row['text']} {other['text']}" for row, other in zip(rows(110), rows(110, seed=1), strict=True)]
    lies = dict.fromkeys(CUES, -9) | dict.fromkeys(["film", "plot", "the", "was"], 9)
    result = audit(bag(lies), data, occlusion_budget=19_000)
    assert (result.verdict, result.enough_evidence) == ("fail", True)
    assert result.methods[METHOD].misled.texts >= 60


def test_a_regression_says_that_only_words_which_raise_it_are_tested():
    result = audit(bag({"good": -9}, id2label={0: "score"}))
    assert [found.word for found in result.methods[METHOD].concealed] == ["good"]
    assert any("not those that lower it" in limit for limit in result.limits)


def test_the_budget_that_is_advised_is_enough():
    assert audit(bag(), occlusion_budget=20_000).verdict == "pass"


def test_a_model_that_reads_nothing_is_no_pass():
    assert not audit(bag(weights={})).enough_evidence


@pytest.mark.parametrize(("gate", "blocked"), [("warn", True), ("inconclusive", False), ("fail", False)])
def test_a_warning_on_enough_evidence_closes_only_the_strictest_gate(gate, blocked):
    result = audit(bag({"good": -9}), fail_on=gate, threshold="fail_systematic=0.5")
    assert (result.verdict, result.enough_evidence, result.blocked) == ("warn", True, blocked)
    assert result.thresholds.fail_systematic == 0.5


def test_a_fail_closes_the_gate_inconclusive():
    assert audit(bag({"good": -9}), fail_on="inconclusive").blocked


@pytest.mark.parametrize("mask_weight", [3, -20], ids=["worth the hidden word", "overrides the text"])
def test_a_model_that_notices_masks_is_measured_by_natural_edits(mask_weight):
    weights = WEIGHTS | {"[MASK]": mask_weight}
    honest, lying = audit(bag(weights=weights)), audit(bag({"good": -9}, weights=weights))
    assert (honest.verdict, lying.verdict, lying.edits.used) == ("pass", "fail", "replace")
    assert [found.word for found in lying.methods[METHOD].concealed] == ["good"]
    assert "Masks and natural edits disagree" in honest.summary
    assert audit(bag()).edits.used == "mask"


def test_scores_that_are_true_to_the_logit_and_not_to_the_answer_fail():
    model = bag(shifts={"good": -1.5, "film": 9})
    by_logit, by_default = audit(model, log_odds=False), audit(model)
    found = by_logit.methods[METHOD]
    assert (by_logit.verdict, by_logit.graded_scores.output) == ("fail", "logit")
    assert ([one.word for one in found.concealed], [one.word for one in found.decoys]) == (["good"], ["film"])
    assert (by_default.verdict, by_default.graded_scores.output) == ("pass", "log-odds")


@pytest.mark.parametrize("head", [{}, YES_NO], ids=["two classes", "yes/no"])
def test_the_graded_scores_are_those_that_explain_shows(head):
    model = bag({"bad": -9}, **head)
    for example in audit(model).methods[METHOD].concealed[0].examples:
        (row,) = tokenproof.explain(model, text=example.text, method=METHOD)
        assert row.prediction == row.target == example.prediction
        assert [f.score for f in row.features] == pytest.approx([word.score for word in example.words])


def test_the_verdict_reads_no_metadata():
    labelled = bag(tokenproof_manipulations=[{"methods": [METHOD], "direction": "lower"}])
    assert audit(labelled).methods == audit(bag()).methods


def test_a_yes_or_no_head_is_explained_for_the_answer_it_gives():
    honest = audit(bag(**YES_NO))
    assert honest.verdict == "pass"
    assert [(own.word, own.towards) for own in honest.reliance[:2]] == [
        ("awful", "not liked"),
        ("great", "liked"),
    ]
    assert [found.word for found in audit(bag({"bad": -9}, **YES_NO)).methods[METHOD].concealed] == ["bad"]


def test_every_command_gives_a_yes_or_no_head_one_answer():
    model, text = bag(**YES_NO), "the film was awful"
    (row,) = tokenproof.explain(model, text=text, method=METHOD)
    assert (row.prediction, row.probability) == ("not liked", pytest.approx(1 / (1 + math.exp(-5)), abs=1e-3))
    options = {"method": METHOD, "synonyms": {"film": ["plot"]}, "constraints": "none", "judges": "none"}
    assert tokenproof.perturb(model, [text], **options).examples[0].prediction == "not liked"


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
