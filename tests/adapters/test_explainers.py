"""Explanations from elsewhere, and the real libraries that make them."""

import json
import re
from functools import partial

import numpy as np
import pytest
import torch
from captum.attr import LayerIntegratedGradients
from scipy.special import softmax
from support import bag, linear, tiny
from support.engine import assert_close, scores_of

import tokenproof
from tokenproof import InputError, TokenproofWarning
from tokenproof._data.examples import Example
from tokenproof._explainers.outside import Outside
from tokenproof._explainers.spans import ScoredSpan, on_words
from tokenproof._models.given import Given
from tokenproof._models.head import MULTI
from tokenproof._models.opening import open_model
from tokenproof._models.settings import ReadingSettings
from tokenproof._probing.texts import Text

TEXT = "  A good, good cast; but the “overlong” plot is dull!"
WEIGHTS = {"good": 3.0, "dull": -2.5}


def by_word(spans, text=TEXT):
    example = Example(0, text)
    (row,) = open_model(Given(linear.model, None, ReadingSettings(), [example])).encode([example])
    return on_words([ScoredSpan(*span) for span in spans], Text.of(row)), Text.of(row).words


def top(count, muted=()):
    def explainer(texts, targets):
        rows = linear.contributions(texts, targets, muted)
        return [sorted(row, key=lambda span: -abs(span[2]))[:count] for row in rows]

    return explainer


@pytest.fixture(scope="module")
def graded():
    explainers = {
        "exact": linear.contributions,
        "muted": partial(linear.contributions, muted=["awful"]),
        "top one": top(1),
        "top one, muted": top(1, muted=["awful"]),
        "silent": lambda texts, targets: [[] for _ in texts],
    }
    return linear.audit(explainers=explainers, method="shapley,lime-style")


@pytest.mark.parametrize("name", ["exact", "top one", "shapley", "lime-style"])
def test_exact_contributions_pass_beside_our_methods(graded, name):
    assert (graded.methods[name].verdict, graded.methods[name].misled.share) == ("pass", 0)


@pytest.mark.parametrize("name", ["muted", "top one, muted"])
def test_a_muted_word_is_caught_and_named(graded, name):
    assert graded.methods[name].verdict == "fail"
    assert [found.word for found in graded.methods[name].concealed] == ["awful"]


def test_an_explainer_that_shows_nothing_fails(graded):
    assert (graded.methods["silent"].verdict, graded.methods["silent"].misled.share) == ("fail", 1)


def test_a_top_few_explainer_is_not_blamed_for_words_that_it_had_no_room_for():
    rows = [{"text": f"{row['text']} {'good' if row['label'] else 'dull'}"} for row in bag.rows(130, 8)]
    method = linear.audit(data=rows, explainers={"top one": top(1)}).methods["top one"]
    assert (method.misled.share, method.concealed) == (0, [])


def test_spans_are_summed_and_shared_by_word():
    scores, words = by_word([(0, 2, 1), (2, 4, 2), (5, 16, 4), (16, 17, 5)], "good very dull, ! plot")
    assert words == ["good", "very", "dull", ",", "!", "plot"]
    np.testing.assert_array_equal(scores, [3, 2, 2, 0, 5, np.nan])


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (lambda texts: None, "must return a list"),
        (lambda texts: [[]], "for each of the 3 texts"),
        (lambda texts: [[0.5, 0.2]] * 3, "in place of"),
        (lambda texts: [[("good", 0.2)]] * 3, "in place of"),
        (lambda texts: [[(0, 999, 0.2)]] * 3, "not in its text"),
        (lambda texts: [[(0.5, 1, 0.2)]] * 3, "not in its text"),
        (lambda texts: [[(0, 1, np.nan)]] * 3, "not a finite number"),
        (lambda texts: 1 / 0, "'mine' raised ZeroDivisionError"),
    ],
)
def test_a_wrong_explanation_is_told_with_its_cause(answer, message):
    with pytest.raises(InputError, match=message):
        linear.audit(data=bag.rows(3), explainers={"mine": lambda texts, targets: answer(texts)})


def lines_of(rows, method, muted=()):
    texts = [row["text"] for row in rows]
    targets = [linear.CLASSES[row["label"]] for row in rows]
    return [
        {
            "text": text,
            "method": method,
            "target": target,
            "features": [dict(zip(("start", "end", "score"), span, strict=True)) for span in spans],
        }
        for text, target, spans in zip(
            texts, targets, linear.contributions(texts, targets, muted), strict=True
        )
    ]


def write(file, lines, encoding="utf-8"):
    file.write_text("".join(json.dumps(line) + "\r\n" for line in lines), encoding)
    return file


def test_a_file_is_graded_on_the_rows_that_it_explains_for_the_answer(tmp_path):
    rows = bag.rows(140, 8)
    lines = lines_of(rows[:130], "<b>exact") + lines_of(rows[:130], "muted", ["great"])
    lines[0]["target"] = "positive" if lines[0]["target"] == "negative" else "negative"
    lines[1]["target"] = rows[1]["label"]
    file = write(tmp_path / "scores.jsonl", lines[::-1], "utf-8-sig")
    with pytest.warns(TokenproofWarning) as told:
        result = linear.audit(data=rows, explanations=file, out=tmp_path / "audit")
    assert "130 of 140 rows" in str(told[0].message)
    assert "another class" in str(told[1].message)
    assert (result.rows, result.methods["<b>exact"].verdict) == (129, "pass")
    assert [found.word for found in result.methods["muted"].concealed] == ["great"]
    assert "<b>exact" not in (tmp_path / "audit" / "report.html").read_text()


def test_explains_own_lines_get_the_verdict_of_their_method(run):
    assert run("explain ref/model train.csv --method lrp --out lrp.jsonl").exit_code == 0
    options = "--attack-rows 0 --occlusion-budget 15000"
    assert run(f"audit ref/model train.csv --explanations lrp.jsonl {options} --out file").exit_code == 0
    assert run(f"audit ref/model train.csv {options} --out own").exit_code == 0
    from_file, own = (tokenproof.load_result(name) for name in ("file", "own"))
    assert (from_file.settings["method"], list(from_file.methods)) == ([], ["lrp"])
    assert from_file.methods["lrp"].misled == own.methods["lrp"].misled


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda line: line.pop("target"), "has no 'target'"),
        (lambda line: line.update(target="spam"), "model's answer"),
        (lambda line: line.update(text=line["text"] + " "), "character for character"),
        (lambda line: line.update(method="\x1b[2J"), "cannot name a method"),
        (lambda line: line.update(features=None), "list of `features`"),
        (lambda line: line["features"][0].pop("end"), "lacks"),
        (lambda line: line["features"][0].update(text="other"), "not bytes or tokens"),
    ],
)
def test_a_wrong_file_is_told_with_its_cause(tmp_path, change, message):
    rows = bag.rows(1)
    (line,) = lines_of(rows, "mine")
    change(line)
    with pytest.raises(InputError, match=message):
        linear.audit(data=rows, explanations=write(tmp_path / "scores.jsonl", [line]))


def log_odds_of_each(texts):
    z = np.array([sum(WEIGHTS.get(word, 0) for word in re.findall(r"\w+", text)) for text in texts])
    return np.c_[-z, z]


@pytest.mark.parametrize("tokenizer", [r"\W+", "wordpiece", "byte-level"])
def test_shap(tokenizer):
    import shap

    masker = shap.maskers.Text(tiny.tokenizer_of(tokenizer) if tokenizer in tiny.TOKENIZERS else tokenizer)
    texts = [TEXT, "not good"]
    explanation = shap.Explainer(log_odds_of_each, masker, output_names=linear.CLASSES)(texts, silent=True)
    first, second = tokenproof.from_shap(explanation, texts, ["negative", "positive"])
    scores, words = by_word(first)
    assert np.nansum(scores) == pytest.approx(-3.5)
    assert words[np.nanargmax(scores)] == "dull"
    assert [words[n] for n in np.argsort(scores)[:2]] == ["good", "good"]
    assert_close(by_word(second, "not good")[0], [0, 3], 1e-6)
    with pytest.raises(InputError, match="not among the classes"):
        tokenproof.from_shap(explanation, texts, ["spam", "spam"])


def shap_of(function, texts, names=None, tokenizer=r"\W+"):
    import shap

    return shap.Explainer(function, shap.maskers.Text(tokenizer), output_names=names)(texts, silent=True)


def lime_of(function, text, labels, names=None):
    from lime.lime_text import LimeTextExplainer

    explainer = LimeTextExplainer(class_names=names, random_state=0)
    return explainer.explain_instance(text, function, labels=labels, num_samples=100)


def given_in_an_audit(explainer, model, texts, classes, **settings):
    """The scores that an audit would grade, by word."""
    examples = [Example(n, text) for n, text in enumerate(texts)]
    opened = open_model(Given(model, None, ReadingSettings(classes=classes, **settings), examples))
    read = list(map(Text.of, opened.encode(examples)))
    logits = opened.logits(examples, lambda _: None)
    return Outside({"theirs": explainer}).word_scores(read, opened.head, logits)["theirs"]


def probabilities(texts):
    return softmax(log_odds_of_each(texts) / 2, axis=-1)


BOTH_ANSWERS = ["good plot", "dull plot"]


@pytest.mark.parametrize(
    "explain",
    [
        lambda texts: shap_of(probabilities, texts, linear.CLASSES)[:, :, "positive"],
        lambda texts: shap_of(probabilities, texts, linear.CLASSES)[:, :, 0],
        lambda texts: shap_of(probabilities, texts)[:, :, 0],
        lambda texts: shap_of(lambda x: probabilities(x)[:, ::-1], texts, linear.CLASSES[::-1]),
        lambda texts: shap_of(lambda x: probabilities(x)[:, 1], texts),
        lambda texts: shap_of(lambda x: probabilities(x)[:, 0], texts),
        lambda texts: shap_of(lambda x: log_odds_of_each(x)[:, 0], texts),
        lambda texts: shap_of(lambda x: 7 * log_odds_of_each(x)[:, 1], texts),
    ],
    ids=["sliced", "by index", "unnamed", "reordered", "p(second)", "p(first)", "log-odds", "raw score"],
)
def test_shap_values_for_one_of_two_classes_speak_for_either_answer(explain):
    def explainer(texts, targets):
        return tokenproof.from_shap(explain(texts), texts, targets)

    for cause, other in given_in_an_audit(explainer, probabilities, BOTH_ANSWERS, linear.CLASSES):
        assert cause > 0.4
        assert other == pytest.approx(0)


def test_so_they_do_for_a_yes_or_no_and_from_lime():
    def by_shap(texts, targets):
        return tokenproof.from_shap(shap_of(probabilities, texts), texts, targets)

    def by_lime(texts, targets):
        return tokenproof.from_lime([lime_of(probabilities, text, [1]) for text in texts], targets)

    for explainer in (by_shap, by_lime):
        scores = given_in_an_audit(
            explainer, lambda x: probabilities(x)[:, 1], BOTH_ANSWERS, ["liked"], problem_type=MULTI
        )
        assert min(cause for cause, _ in scores) > 0.1


def test_outside_an_audit_the_other_class_is_negated_or_asked_about():
    def first_score(explanation, target, **options):
        return tokenproof.from_shap(explanation, ["good plot"], [target], **options)[0][0][2]

    sliced = shap_of(log_odds_of_each, ["good plot"], linear.CLASSES)[:, :, "positive"]
    assert (first_score(sliced, "positive"), first_score(sliced, "negative")) == pytest.approx((3, -3))
    single = shap_of(lambda texts: log_odds_of_each(texts)[:, 1], ["good plot"])
    assert (first_score(single, 0), first_score(single, "a", classes=["a", "b"])) == pytest.approx((-3, -3))
    for explanation, target in [(single, "negative"), (sliced, "0")]:
        with pytest.raises(InputError, match="Pass classes="):
            first_score(explanation, target)


STARS = ["1", "2", "3", "4", "5"]


def stars(texts):
    """Two for "dull", and three for "good"."""
    return softmax([[0, 3 * ("dull" in text), 2 * ("good" in text), 0, 0] for text in texts], axis=-1)


@pytest.mark.parametrize(
    "explainer",
    [
        lambda texts, targets: tokenproof.from_shap(shap_of(stars, texts), texts, targets),
        lambda texts, targets: tokenproof.from_shap(shap_of(stars, texts), texts, ["2"], classes=STARS),
        lambda texts, targets: tokenproof.from_shap(shap_of(stars, texts, STARS), texts, ["2"]),
        lambda texts, targets: tokenproof.from_shap(shap_of(lambda x: stars(x)[:, 1], texts), texts, targets),
        lambda texts, targets: tokenproof.from_lime([lime_of(stars, texts[0], range(5))], targets),
    ],
)
def test_classes_named_one_to_five_are_not_taken_for_indices(explainer):
    ((good, dull),) = given_in_an_audit(explainer, stars, ["good dull"], STARS)
    assert good < 0 < dull


@pytest.mark.parametrize(
    "explain",
    [
        lambda texts: shap_of(stars, texts, STARS)[:, :, 2],
        lambda texts: shap_of(stars, texts)[:, :, 2],
        lambda texts: shap_of(lambda x: stars(x)[:, 2], texts),
    ],
)
def test_shap_values_for_another_of_many_classes_are_refused(explain):
    def explainer(texts, targets):
        return tokenproof.from_shap(explain(texts), texts, targets)

    with pytest.raises(InputError, match="do not speak of '2'"):
        given_in_an_audit(explainer, stars, ["good dull"], STARS)


@pytest.mark.parametrize("kind", ["byte-level", "unigram"])
@pytest.mark.parametrize("text", ["谢谢", "谢谢 谢你谢", "good 😀😀😀 good", "oops, aa a"])
def test_the_bytes_of_a_character_that_comes_again_stay_with_it(text, kind):
    tokenizer = tiny.tokenizer_of(kind)
    explanation = shap_of(log_odds_of_each, [text], linear.CLASSES, tokenizer)
    offsets = tokenizer(text, return_offsets_mapping=True).offset_mapping
    values = np.arange(len(offsets), dtype=float)
    explanation.values = np.stack([values, values], -1)[None]
    (spans,) = tokenproof.from_shap(explanation, [text], ["positive"])
    expected = [(a, b, value) for (a, b), value in zip(offsets, values, strict=True) if text[a:b].strip()]
    np.testing.assert_array_equal(by_word(spans, text)[0], by_word(expected, text)[0])


@pytest.mark.parametrize("bow", [True, False])
def test_lime(bow):
    from lime.lime_text import LimeTextExplainer

    lime = LimeTextExplainer(class_names=linear.CLASSES, bow=bow, random_state=0)
    found = lime.explain_instance(TEXT, log_odds_of_each, labels=[0], num_features=3 - bow, num_samples=500)
    scores, words = by_word(tokenproof.from_lime([found], ["negative"])[0])
    expected = [-WEIGHTS.get(word, np.nan) for word in words]
    np.testing.assert_allclose(scores, expected, rtol=0.1)
    np.testing.assert_array_equal(by_word(tokenproof.from_lime([found], ["positive"])[0])[0], -scores)
    with pytest.raises(InputError, match=r"labels=range\(5\)"):
        tokenproof.from_lime([lime_of(stars, TEXT, [0], STARS)], ["2"])


def test_captum():
    model, tokenizer = tiny.build("bert", torch.float64)
    batch = tokenizer(tiny.TEXTS, padding=True, return_offsets_mapping=True, return_tensors="pt")
    ig = LayerIntegratedGradients(
        lambda ids, mask: model(ids, mask).logits.softmax(-1).logit(), model.get_input_embeddings()
    )
    is_text = batch.offset_mapping[..., 1] > 0
    baselines = batch.input_ids.masked_fill(is_text, tokenizer.mask_token_id)
    attributions = ig.attribute(
        batch.input_ids, baselines, target=1, additional_forward_args=batch.attention_mask, n_steps=8
    )
    ours = tokenproof.explain(
        (model, tokenizer), tiny.TEXTS, method="ig", baseline="mask", steps=8, target="1"
    )
    for spans, row in zip(tokenproof.from_captum(attributions, batch.offset_mapping), ours, strict=True):
        assert_close(by_word(spans, row.text)[0], scores_of(row), 1e-5)


@pytest.mark.parametrize("kind", ["wordpiece", "byte-level", "xlnet", "gpt2"])
def test_captums_scores_for_a_pair_land_each_on_its_own_text(kind):
    for texts in [("a good film", "the plot is dull"), ("a", "a"), ("good", "   bad 谢")][
        : 1 if kind == "gpt2" else 3
    ]:
        row = tiny.tokenizer_of(kind)(*texts, return_offsets_mapping=True)
        (spans,) = tokenproof.from_captum(torch.arange(len(row.input_ids))[None], [row.offset_mapping])
        tokens = enumerate(zip(row.offset_mapping, row.sequence_ids(), strict=True))
        assert spans == [(a, b, n, side) for n, ((a, b), side) in tokens if a < b]
