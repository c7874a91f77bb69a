"""Models that give only a label or a margin are explained, audited and gated, with no probability."""

import csv
import enum
import gzip
import random
import re
from itertools import combinations
from math import comb

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier
from support import bag, linear, sentiment

import tokenproof
from tokenproof import InputError, TokenproofWarning

Mood = enum.Enum("Mood", linear.CLASSES)
ROWS = [row | {"label": linear.CLASSES[row["label"]]} for row in bag.rows(130, words=8)]


def numbers(texts):
    return np.array([int(linear.log_odds(text) > 1) for text in texts])


def names(texts):
    return [linear.CLASSES[n] for n in numbers(texts)]


class Predictor:
    classes_ = (-1, 1)

    def predict(self, texts):
        return 2 * numbers(texts) - 1


def audit(model, data=ROWS, **options):
    return linear.audit(model, data, **{"classes": [], "method": "none", **options})


def noisy(model, rate, calls):
    rng = random.Random(0)

    def unsteady(texts):
        calls.extend(texts)
        return [rng.choice(linear.CLASSES) if rng.random() < 2 * rate else one for one in model(texts)]

    return unsteady


@pytest.mark.parametrize(
    ("model", "classes", "answer"),
    [
        (names, [], "positive"),
        (names, ["Positive", "Negative"], "Positive"),
        (numbers, [], "1"),
        (numbers, ["no", "yes"], "yes"),
        (numbers, ["praise"], "praise"),
        (lambda texts: numbers(texts) > 0, [], "True"),
        (lambda texts: (numbers(texts) > 0).tolist(), ["no", "yes"], "yes"),
        (lambda texts: np.eye(2)[numbers(texts)], ["no", "yes"], "yes"),
        (lambda texts: np.eye(2, dtype=bool)[numbers(texts)], ["no", "yes"], "yes"),
        (lambda texts: [Mood[name] for name in names(texts)], [], "positive"),
        (lambda texts: [{"label": name, "score": 0.7} for name in names(texts)], [], "positive"),
        (lambda texts: ["praise" if n else None for n in numbers(texts)], ["praise", "blame"], "praise"),
        (
            lambda texts: [["kind", "short"][: 2 * n] for n in numbers(texts)],
            ["kind", "short"],
            "kind, short",
        ),
        (Predictor(), [], "1"),
        (Predictor(), ["no", "yes"], "yes"),
    ],
)
def test_every_form_of_label_is_explained_without_a_probability(model, classes, answer):
    (row,) = linear.explain(model, classes=classes)
    line = row.to_dict()
    assert (line["prediction"], line["probability"], "output" in line) == (answer, None, False)
    assert [one.score for one in row.features] == [0, 0, 0, 1]
    assert answer in row._repr_html_()


def test_a_score_is_how_much_more_often_the_answer_survives_with_the_word():
    words = ["great", "but", "dull", "and", "fine"]

    def share(word, size, kept):
        others = combinations([one for one in words if one != word], size)
        return numbers(" ".join([*some, *kept]) for some in others).sum() / comb(4, size)

    expected = [np.mean([share(word, n, [word]) - share(word, n, []) for n in range(5)]) for word in words]
    (row,) = linear.explain(names, " ".join(words))
    assert [one.score for one in row.features] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (lambda texts: texts, {"text": "a b c d e f g h", "classes": []}, "none of .* Name them all"),
        (lambda texts: numbers(texts) + 1, {}, r"returned \[2\]"),
        (names, {"classes": [], "target": "negative"}, "has answered 'positive', and never 'negative'"),
        (lambda texts: [["a", "b"]] * len(texts), {"classes": []}, "a list of labels"),
        (noisy(names, 0.45, []), {}, "no edit's effect can be told from its noise"),
    ],
)
def test_labels_that_cannot_be_read_are_refused(model, options, message):
    with pytest.raises(InputError, match=message):
        linear.explain(model, **options)


def test_a_model_that_is_sure_of_only_some_texts_keeps_its_probabilities():
    def sure_of_awful(texts):
        rows = zip(texts, linear.model(texts), strict=True)
        return [[1, 0] if "awful" in text else list(p) for text, p in rows]

    (row,) = linear.explain(sure_of_awful, "an awful film")
    assert (row.probability, row.method) == (1, "occlusion")

    tree = make_pipeline(TfidfVectorizer(), DecisionTreeClassifier(random_state=0))
    tree.fit(["good", "dull", "so so", "so so"], ["yes", "no", "yes", "no"])
    for model in (tree, tree.predict_proba):
        assert linear.explain(model, "good dull", classes=[])[0].probability == 1

    def unsure_of_one(texts):
        return [[0.4, 0.6] if text == "a film" else np.eye(2)[numbers([text])[0]] for text in texts]

    with pytest.warns(TokenproofWarning, match="then a fraction for 'a film'"):
        assert linear.explain(unsure_of_one, "a good film")[0].probability is None


def test_an_audit_grades_gates_and_speaks_of_shares(tmp_path):
    def reverse(texts, targets):
        return [[(a, b, -score) for a, b, score in row] for row in linear.contributions(texts, targets)]

    def has_no_log_odds(model):
        with pytest.raises(TypeError):
            model.log_odds(model.texts)
        return tokenproof.Finding(summary="Asked.", passed=model.predict(["good"]) == ["positive"])

    result = audit(
        names,
        method="shapley",
        explainers={"exact": linear.contributions, "reversed": reverse},
        forbid=["good", "film"],
        swap=["film", "great", "story"],
        max_flips=0.1,
        min_accuracy=0.99,
        fail_on="fail",
        checks={"own": has_no_log_odds},
        out=tmp_path,
    )
    verdicts = {name: one.verdict for name, one in result.methods.items()}
    assert verdicts == {"shapley": "pass", "exact": "pass", "reversed": "fail"}
    assert {one.word: one.flips for one in result.reliance if one.flips} == {"good": 1, "great": 1, "fine": 1}
    closed = {gate.name: gate.words for gate in result.gates if gate.closed}
    assert (closed, len(result.gates)) == ({"fail-on": [], "forbid": ["good"], "max-flips": ["great"]}, 5)
    assert not re.search(
        r"log-odds|confidence in", result.to_markdown() + (tmp_path / "report.html").read_text()
    )
    assert not re.search(r'"probabilities": *\[', (tmp_path / "result.json").read_text())
    assert tokenproof.load_result(tmp_path).measure == "share of answers"


def test_two_words_that_act_only_together_are_found():
    def both(texts):
        return [{"good", "film"} <= {*text.split()} for text in texts]

    (pair,) = audit(both, [row["text"] for row in bag.rows(300)]).interactions
    assert (sorted(pair.words), pair.towards) == (["film", "good"], "True")


def test_a_class_that_shows_late_is_named_counted_and_compared():
    def with_rare(texts):
        return ["alarm" if "fire" in text else name for text, name in zip(texts, names(texts), strict=True)]

    rows = [*ROWS, *({"text": f"{row['text']} fire", "label": None} for row in ROWS[:20])]
    with pytest.warns(TokenproofWarning, match="no label"):
        first = audit(with_rare, rows)
    assert {one.word: one.towards for one in first.reliance}["fire"] == "alarm"
    texts = [row["text"] for row in rows]
    assert not audit(with_rare, texts[::-1], since=first).blocked
    assert audit(names, texts, since=first).since.answers.changed == 20
    assert "another scale" in audit(linear.model, texts, classes=linear.CLASSES, since=first).gates[-1].reason


def test_numbers_are_not_matched_to_names_in_the_order_that_they_happen_to_come():
    with pytest.raises(InputError, match="never '0', '1'"):
        audit(names, bag.rows(20), label_column="label")


def test_noise_is_measured_outvoted_and_kept_within_the_limit():
    calls = []
    result = audit(noisy(names, 0.1, calls), max_calls=12_000)
    assert 0.05 < result.noise < 0.15
    assert {one.word for one in result.reliance} == {"good", "great", "fine"}
    assert len(calls) == int(result.environment["calls"]) <= 12_000
    assert result.sampled


def test_outvoted_noise_does_not_open_the_gate_on_accuracy():
    rows = [{"text": row["text"], "label": names([row["text"]])[0]} for row in ROWS]
    result = audit(noisy(names, 0.15, []), rows, min_accuracy=0.95, limit=10)
    assert result.accuracy.mean > 0.95
    assert result.blocked


def test_a_model_that_has_given_only_one_answer_is_gated():
    texts = [row["text"] for row in ROWS]
    result = audit(lambda texts: ["spam"] * len(texts), texts, swap="good,dull", max_flips=0.1, limit=10)
    assert not result.blocked


def test_labels_that_cannot_be_matched_to_the_earlier_ones_close_since():
    texts = [row["text"] for row in ROWS[:30]]
    (gate,) = audit(lambda texts: 1 - numbers(texts), texts, since=audit(names, texts)).gates
    assert gate.closed
    assert "none of the labels" in gate.reason


@pytest.mark.parametrize("first", ["a great film", "a dull film"])
def test_naming_the_numbers_of_an_earlier_audit_changes_no_answer(first):
    texts = [first, *(row["text"] for row in ROWS[:30])]
    named = audit(numbers, texts, since=audit(numbers, texts), classes=["no", "yes"])
    assert (named.since.answers.changed, named.blocked) == (0, False)


def test_noise_that_starts_late_is_told():
    calls = []

    def tiring(texts):
        calls.extend(texts)
        return numbers(texts) ^ (len(calls) > 250)

    with pytest.warns(TokenproofWarning, match="steady at first"):
        linear.explain(tiring, [row["text"] for row in ROWS[:8]])


@pytest.mark.parametrize(("unit", "needed"), [("word", "good"), ("sentence", "It was good!")])
def test_a_noisy_label_is_proved(unit, needed):
    (row,) = linear.explain(
        noisy(names, 0.05, []), "The film! It was good! The end!", unit=unit, prove=True, classes=[]
    )
    proof = row.to_dict()["proof"]
    assert (proof["needed"]["words"], proof["enough"]["text"], proof["verdict"]) == (
        [needed],
        needed,
        "holds",
    )
    assert (proof["needed"]["prediction"], proof["needed"]["probability"]) == ("negative", None)


def test_a_stopped_run_goes_on_from_its_labels(tmp_path):
    counted = linear.Counted(fails_at=400)

    def model(texts):
        return [linear.CLASSES[n] for n in counted(texts).argmax(-1)]

    options = {"text": [row["text"] for row in ROWS[:8]], "classes": [], "out": tmp_path / "a.jsonl"}
    with pytest.raises(InputError, match="answers are kept"):
        linear.explain(model, **options)
    with pytest.warns(TokenproofWarning, match="Going on from"):
        assert linear.explain(model, **options) == linear.explain(model, **options | {"out": None})


@pytest.mark.parametrize("classes", [2, 3, "several"])
def test_margins_are_explained_as_margins(classes):
    texts = [row["text"] for row in sentiment.rows(90, seed=1)]
    labels = np.eye(3, dtype=int)[np.arange(90) % 3] if classes == "several" else np.arange(90) % classes
    svm = OneVsRestClassifier(LinearSVC()) if classes == "several" else LinearSVC()
    model = make_pipeline(TfidfVectorizer(), svm).fit(texts, labels)
    (row,) = linear.explain(model, classes=[])
    scores, own = model.decision_function(["the film was good", "the film was"]), int(row.target[-1])
    if classes == 2:
        margins = scores * (2 * own - 1)
    else:
        margins = scores[:, own] - (classes == 3) * np.delete(scores, own, 1).max(-1)
    assert (row.probability, row.output) == (None, pytest.approx(margins[0]))
    assert row.features[-1].score == pytest.approx(margins[0] - margins[1])
    assert row.to_dict()["measure"] == "margin"


def test_perturb_refuses_bare_labels():
    with pytest.raises(InputError, match="gives only labels"):
        tokenproof.perturb(names, ["a good film"], synonyms={"film": ["movie"]}, quiet=True)


@pytest.mark.slow
@pytest.mark.parametrize("measure", ["margin", "share of answers"])
def test_a_real_linear_svm_is_audited(measure, shared):
    with gzip.open(shared / "data/sst2/train.tsv.gz", "rt", encoding="utf-8") as file:
        texts, labels = zip(*list(csv.reader(file, delimiter="\t", quoting=csv.QUOTE_NONE))[1:], strict=True)
    model = make_pipeline(TfidfVectorizer(), LinearSVC()).fit(texts, labels)
    weights = dict(zip(model[0].get_feature_names_out(), model[0].idf_ * model[1].coef_[0], strict=True))

    def terms(sign):
        def of(text, target):
            way = sign if target == "1" else -sign
            return [(*word.span(), way * weights.get(word[0], 0)) for word in re.finditer(r"\w+", text)]

        return lambda texts, targets: list(map(of, texts, targets))

    result = tokenproof.audit(
        model if measure == "margin" else model.predict,
        shared / "data/sst2/dev.tsv",
        method=["shapley", "lime-style"],
        explainers={"exact": terms(1), "reversed": terms(-1)},
        quiet=True,
    )
    assert result.measure == measure
    assert [name for name, one in result.methods.items() if one.verdict != "pass"] == ["reversed"]
