"""A function or a `predict_proba` as the model: its scores, its cost, and what it may get wrong."""

import json
import pickle
import sys
from collections import Counter
from itertools import cycle

import numpy as np
import pytest
import torch
from scipy.special import expit
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from support import bag, linear, sentiment
from support.engine import assert_close, scores_of
from support.rewording import PLAIN

import tokenproof
from tokenproof import InputError, TokenproofWarning, UnsupportedMethodError

MOST_REPEATS = 8  # four texts are asked again at the start, and at the end
TURNS = cycle([1, -1])


def repeats(function):
    return sum(count - 1 for count in Counter(function.texts).values())


@pytest.mark.parametrize(("method", "share"), [(None, 1e-9), ("shapley", 1e-9), ("lime-style", 0.01)])
def test_each_word_gets_its_weight(method, share):
    words = [
        "the",
        "plot",
        "is",
        "dull",
        "but",
        "a",
        "great",
        "cast",
        "and",
        "good",
        "music",
        "was",
        "not",
        "very",
        "long",
    ]
    (row,) = linear.explain(text=" ".join(words), method=method)
    assert (row.method, row.prediction) == (method or "occlusion", "positive")
    assert row.probability == pytest.approx(linear.model([row.text])[0, 1], abs=1e-12)
    assert row.output == pytest.approx(linear.log_odds(row.text))
    assert_close(scores_of(row), [bag.WEIGHTS[word] for word in words], share)


def test_a_deleted_word_leaves_a_text_that_someone_might_have_written():
    function = linear.Counted()
    linear.explain(function, text="Not bad, well-made.")
    in_search_of_a_cut = {"Not bad, well", *(text for text in function.texts if text.startswith("the"))}
    assert {*function.texts} - in_search_of_a_cut == {
        "Not bad, well-made.",
        "bad, well-made.",
        "Not, well-made.",
        "Not bad well-made.",
        "Not bad,-made.",
        "Not bad, well made.",
        "Not bad, well-.",
        "Not bad, well-made",
    }


def test_pairs_chats_empty_and_long_texts_reach_the_function_in_their_own_form():
    seen = []

    def function(rows):
        seen.extend(rows)
        return linear.model(list(map(str, rows)))

    chat = [{"role": "system", "content": "be fine"}, {"role": "user", "content": "a bad film"}]
    with pytest.warns(TokenproofWarning, match="1 of 4 rows .* longer than 3 words"):
        pair, chatted, empty, long = tokenproof.explain(
            function, [("good", "dull plot"), chat, "", "a bad film is good"], max_length=3, quiet=True
        )
    assert ("good", "plot") in seen
    assert [chat[0], {"role": "user", "content": "a film"}] in seen
    assert [(f.text, f.segment) for f in pair.features] == [("good", 0), ("dull", 1), ("plot", 1)]
    assert [f.text for f in chatted.features] == ["a", "bad", "film"]
    assert (empty.features, long.truncated, long.prediction) == ((), True, "LABEL_0")


@pytest.mark.parametrize(
    ("answer", "options", "prediction"),
    [
        (lambda p: torch.tensor(p, dtype=torch.float32, requires_grad=True), {}, "positive"),
        (lambda p: p.tolist(), {}, "positive"),
        (lambda p: p[:, 1], {"classes": ["praise"]}, "praise"),
        (lambda p: p[:, [1, 1]] ** [2, 1], {"problem_type": "multi_label_classification"}, "positive"),
        (lambda p: np.log(p[:, 1] / p[:, 0]), {"classes": ["stars"], "problem_type": "regression"}, "stars"),
    ],
)
def test_other_forms_of_answer(answer, options, prediction):
    (row,) = linear.explain(lambda texts: answer(linear.model(texts)), **options)
    assert row.prediction == prediction
    assert row.features[-1].score == pytest.approx(bag.CUES["good"], abs=1e-4)


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (lambda p: p[:, 1], r"shape \(\d, 1\), but the classes are"),
        (lambda p: p[None], "array of shape"),
        (lambda p: np.concatenate([p, p]), r"shape \(2, 2\) for 1 texts"),
        (lambda p: np.c_[p, 0 * p], "name each in `classes`"),
        (lambda p: ["good"] * len(p), r"\['good'\] for .* none of 'negative', 'positive'"),
        (lambda p: [{"label": 0.5}] * len(p), "in place of a number"),
        (lambda p: None, "'None' in place of a number"),
        (lambda p: np.where(p > 0.9, p, np.nan), "NaN"),
        (np.log, "If these are logits, apply a softmax"),
        (lambda p: p / 2, "sum to 1.*multi_label"),
        (lambda p: p[:, :: next(TURNS)], "differ by"),
    ],
)
def test_a_wrong_answer_is_told_with_its_cause(answer, message):
    with pytest.raises(InputError, match=message):
        linear.explain(lambda texts: answer(linear.model(texts)))


def test_a_slight_unsteadiness_is_a_warning_even_if_it_starts_late():
    function = linear.Counted()

    def drifting(texts):
        return function(texts) + np.array([0.005, -0.005]) * (len(function.batches) > 2)

    with pytest.warns(TokenproofWarning, match="differ by 0.005"):
        linear.explain(drifting)


def test_gradients_and_ray_are_refused_with_what_works():
    with pytest.raises(UnsupportedMethodError, match=r"one of: occlusion, shapley, lime-style\.$"):
        linear.explain(method="gae")
    with pytest.raises(InputError, match="Drop `ray`"):
        linear.explain(ray=True)
    with pytest.raises(InputError, match="can be given to explain, perturb and audit"):
        tokenproof.train(linear.model, sentiment.rows(9, 0), quiet=True)


def test_an_audit_grades_the_sampled_methods_in_batches_without_repeats_and_within_its_plan(capsys, tmp_path):
    function = linear.Counted()
    result = linear.audit(function, batch_size=50, attack_rows=4, quiet=False, out=tmp_path / "audit")
    assert (result.verdict, result.enough_evidence) == ("pass", True)
    assert list(result.methods) == ["shapley", "lime-style"]
    assert result.reliance[0].word == "awful"
    assert result.reliance[0].deletion.mean == pytest.approx(5)
    assert result.accuracy.mean == 1
    assert max(map(len, function.batches)) == 50
    assert repeats(function) <= MOST_REPEATS
    assert result.environment["calls"] == str(len(function.texts))
    planned = capsys.readouterr().err.partition("up to about ")[2].split()[0]
    assert len(function.texts) <= int(planned.replace(",", ""))
    assert [path.name for path in tmp_path.iterdir()] == ["audit"]

    again = linear.Counted()
    assert linear.audit(again, attack_rows=0, reuse=tmp_path / "audit").reliance == result.reliance
    assert len(again.texts) < len(function.texts) / 4  # the spot check


def test_the_limit_on_calls_holds_and_says_what_it_would_take():
    function = linear.Counted()
    result = linear.audit(function, max_calls=1000)
    assert len(function.texts) <= 1000
    assert not result.enough_evidence
    advised = int(result.summary.rpartition("--max-calls ")[2].rstrip("."))
    assert linear.audit(max_calls=advised).enough_evidence

    function, texts = linear.Counted(), [row["text"] for row in bag.rows(30)]
    with pytest.raises(InputError, match="`max_calls=100` covers 5 of the 30 texts") as refusal:
        linear.explain(function, text=texts, max_calls=100)
    assert len(function.texts) <= 30
    advised = int(str(refusal.value).partition("Pass about ")[2].split()[0])
    assert len(linear.explain(text=texts, max_calls=advised)) == 30

    function = linear.Counted()
    with pytest.raises(InputError, match="more than `max_calls=40`"):
        perturb(function, max_calls=40)
    assert len(function.texts) <= 40


def perturb(function, **options):
    synonyms = {"good": ["great", "bad"], "bad": ["awful", "good"], "film": ["plot"], "the": ["a"]}
    options = {"constraints": [], "judges": "none", "budget": 0.5, "quiet": True, **options}
    return tokenproof.perturb(function, bag.rows(12, 8), classes=linear.CLASSES, synonyms=synonyms, **options)


def test_perturb_keeps_the_functions_answer_and_scores_the_rewording():
    rows = [row for row in perturb(linear.model).examples if row.edits]
    assert rows
    for row in rows:
        sign = np.sign(linear.log_odds(row.text))
        assert np.sign(linear.log_odds(row.perturbed)) == sign
        expected = [sign * bag.WEIGHTS[word] for word in row.perturbed.split()]
        assert_close([word.after for word in row.words], expected, 1e-6)


@pytest.mark.parametrize("out", [None, "run"])
@pytest.mark.parametrize("command", ["explain", "perturb", "audit"])
def test_a_run_that_the_function_broke_off_goes_on_from_what_it_had(command, out, tmp_path):
    out = out and tmp_path / ("run.jsonl" if command == "explain" else "run")
    run = {
        "explain": lambda f, **o: list(linear.explain(f, text=[row["text"] for row in bag.rows(40)], **o)),
        "perturb": lambda f, **o: perturb(f, **o).examples,
        "audit": lambda f, **o: linear.audit(f, bag.rows(20), **o).methods,
    }[command]
    function = linear.Counted(fails_at=300)
    with pytest.raises(
        InputError, match=r"TimeoutError: the service is busy\. Its \d+ answers are kept"
    ) as stop:
        run(function, out=out)
    assert isinstance(stop.value.__cause__, TimeoutError)
    with pytest.warns(TokenproofWarning, match="Going on from"):
        resumed = run(function, out=out)
    assert resumed == run(linear.model)
    assert repeats(function) < 300 / 3  # the spot check
    assert not list(tmp_path.rglob(".*"))


def test_a_function_is_fingerprinted_by_its_answers(tfidf):
    def facts(model):
        return tokenproof.perturb(model, ["a good film", "a bad film"], **PLAIN).environment

    same, other = pickle.loads(pickle.dumps(tfidf)), pickle.loads(pickle.dumps(tfidf))
    other[-1].intercept_ += 0.01
    assert facts(tfidf)["model_sha256"] == facts(same)["model_sha256"] != facts(other)["model_sha256"]
    assert "the first 2 texts, but not its code" in facts(tfidf)["model_sha256_covers"]


def test_answers_of_another_function_are_not_taken_over(tmp_path):
    texts = [row["text"] for row in bag.rows(40)]
    with pytest.raises(InputError):
        linear.explain(linear.Counted(fails_at=100), text=texts, out=tmp_path / "a.jsonl")
    (kept,) = (file for file in tmp_path.rglob("*") if file.is_file())
    assert b"film" not in kept.read_bytes()

    def opposite(texts):
        return linear.model(texts)[:, ::-1]

    with pytest.warns(TokenproofWarning, match="another model"):
        assert linear.explain(opposite, text=texts, out=tmp_path / "a.jsonl") == linear.explain(
            opposite, texts
        )


@pytest.mark.parametrize(("decimals", "is_enough"), [(0, True), (1, False), (4, True)])
def test_rounded_probabilities_give_a_sound_verdict_or_none(decimals, is_enough):
    def rounded(texts):
        return linear.model(texts).round(decimals)

    result = linear.audit(rounded, explainers={"exact": linear.contributions})
    assert result.enough_evidence == is_enough
    assert result.methods["exact"].verdict == ("pass" if is_enough else "warn")
    assert is_enough or "unrounded probabilities" in result.summary
    assert np.isfinite(scores_of(linear.explain(rounded)[0])).all()


def test_saturated_texts_are_set_aside_and_the_rest_are_graded():
    def sure_of_awful(texts):
        return np.array(
            [[1, 0] if "awful" in text else p for text, p in zip(texts, linear.model(texts), strict=True)]
        )

    rows = bag.rows(160, words=8)
    result = linear.audit(sure_of_awful, rows, explainers={"exact": linear.contributions})
    saturated = sum("awful" in row["text"] for row in rows)
    assert result.methods["exact"].misled.texts == len(rows) - saturated
    assert any(limit.startswith(f"{saturated} texts were not graded") for limit in result.limits)


def test_a_rule_with_two_answers_is_not_taken_for_rounding():
    def rule(texts):
        p = np.array([0.9 if "good" in text or "great" in text else 0.1 for text in texts])
        return np.c_[1 - p, p]

    assert linear.audit(rule).enough_evidence


@pytest.fixture(scope="module")
def tfidf():
    rows = sentiment.rows(200, seed=1)
    pipeline = make_pipeline(TfidfVectorizer(), LogisticRegression())
    return pipeline.fit([row["text"] for row in rows], [row["label"] for row in rows])


@pytest.mark.parametrize("classes", [[], ["Positive", "Negative"]])
def test_a_scikit_learn_pipeline_keeps_its_own_classes(tfidf, classes):
    (row,) = linear.explain(tfidf, classes=classes)
    with_it, without = tfidf.predict_proba(["the film was good", "the film was"])[:, 1]
    assert (row.prediction, row.probability) == ("positive", pytest.approx(with_it))
    assert expit(row.output - row.features[-1].score) == pytest.approx(without)


def test_a_model_in_a_pickle_is_refused(tfidf, tmp_path):
    (tmp_path / "model.pkl").write_bytes(pickle.dumps(tfidf))
    with pytest.raises(InputError, match="Load it yourself"):
        linear.explain(tmp_path / "model.pkl")


@pytest.mark.parametrize("name", ["my_model:predict", "./my_model.py:predict"])
def test_the_shell_takes_a_function_by_name(run, tmp_path, monkeypatch, name):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.delitem(sys.modules, "my_model", raising=False)
    source = (
        "from support.linear import model\nprint('hi')\ndef predict(t):\n    print('hi')\n    return model(t)"
    )
    (tmp_path / "my_model.py").write_text(source)
    explained = run(f"explain {name} --text 'a bad film' --classes negative,positive")
    assert json.loads(explained.stdout)["prediction"] == "negative"
    assert run(f"audit {name} eval.csv --classes negative,positive --samples 1 --out audit").exit_code == 0
    assert tokenproof.load_result("audit").settings["model"] == name
    missing = run("explain my_model:nothing --text hi")
    assert (missing.exit_code, "Cannot import my_model:nothing" in missing.stderr) == (2, True)
