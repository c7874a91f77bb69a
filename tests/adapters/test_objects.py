"""Objects as people hold them. Each test compares with what the object itself answers."""

import warnings

import numpy as np
import pytest
from scipy.special import expit
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import ClassifierChain, MultiOutputClassifier
from sklearn.pipeline import make_pipeline
from support import bag, linear, sentiment, tiny
from torch import nn
from transformers import TextClassificationPipeline, pipeline

import tokenproof
from tokenproof import InputError, TokenproofWarning
from tokenproof._data.examples import Example
from tokenproof._models.given import Given
from tokenproof._models.opening import open_model
from tokenproof._models.settings import ReadingSettings

TEXT, NAMES = "The Film was NOT good", ["negative", "positive"]
ROWS = sentiment.rows(60, seed=1)
TEXTS, LABELS = [row["text"] for row in ROWS], [row["label"] for row in ROWS]
AS_FUNCTION = "cannot stand in for it.*used as a function"

pytestmark = pytest.mark.filterwarnings("ignore:.* are longer than")


def explain(model, text=TEXT, **options):
    rows = tokenproof.explain(model, text=text, quiet=True, **options)
    return rows[0] if isinstance(text, str) else list(rows)


def answer(row):
    return row.prediction, pytest.approx(row.probability, abs=1e-5)


def top(probabilities, names=NAMES):
    return names[int(np.argmax(probabilities))], float(max(probabilities))


def words(row):
    return [feature.text for feature in row.features]


def cased(**overrides):
    return tiny.build("roberta", **{"num_labels": 2, "id2label": dict(enumerate(NAMES)), **overrides})


class Holder:
    def __init__(self, prepare=lambda text: text, **tokenizing):
        (self.model, self.tokenizer), self.prepare, self.tokenizing = cased(), prepare, tokenizing

    def logits(self, texts):
        inputs = self.tokenizer(list(map(self.prepare, texts)), padding=True, **self.tokenizing)
        return self.model(**inputs.convert_to_tensors("pt")).logits.detach()


class Called(Holder):
    __call__ = Holder.logits


class Sigmoids(Holder):
    def predict(self, texts):
        return dict(zip(["toxic", "rude"], self.logits(texts).sigmoid().T.tolist(), strict=True))


class Deciding(Holder):
    threshold = 0.5

    def predict_proba(self, texts):
        return self.logits(texts).softmax(-1).numpy()

    def predict(self, texts):
        return [NAMES[int(p > self.threshold)] for p in self.predict_proba(texts)[:, 1]]


class OneText(Holder):
    def __call__(self, text):
        return dict(zip(NAMES, self.logits([text.strip("?")]).softmax(-1)[0].tolist(), strict=True))


class BothAtOnce(Holder):
    def predict(self, texts):
        logits = self.logits(texts).numpy()
        return logits.argmax(-1), logits


class TextModule(nn.Module, Holder):
    def __init__(self, *arguments):
        nn.Module.__init__(self)
        Holder.__init__(self, *arguments)

    forward = Holder.logits


@pytest.mark.parametrize("kind", [Called, Deciding, OneText, BothAtOnce, TextModule])
def test_a_holder_keeps_its_gradients_unless_it_changes_the_text(kind):
    faithful, lowering = kind(), kind(str.lower)
    with warnings.catch_warnings(action="error", category=TokenproofWarning):
        assert explain(faithful) == explain((faithful.model, faithful.tokenizer))
    with pytest.warns(TokenproofWarning, match=AS_FUNCTION):
        row = explain(lowering)
    assert (answer(row), row.method) == (top(lowering.logits([TEXT]).softmax(-1)[0]), "occlusion")
    assert row.probability != pytest.approx(explain(faithful).probability, abs=1e-3)
    assert not any(module._forward_hooks or module._forward_pre_hooks for module in lowering.model.modules())


def test_a_holders_sigmoid_and_names_are_used():
    held = Sigmoids()
    row = explain(held)
    assert (answer(row), row.method) == (top(held.logits([TEXT]).sigmoid()[0], ["toxic", "rude"]), "gae")


def test_reversed_columns_do_not_get_the_networks_names():
    class Reversed(Holder):
        def __call__(self, texts):
            return self.logits(texts).softmax(-1).flip(-1)

    held = Reversed()
    with pytest.warns(TokenproofWarning, match=AS_FUNCTION):
        assert answer(explain(held)) == top(held([TEXT])[0], ["LABEL_0", "LABEL_1"])


@pytest.mark.filterwarnings("ignore:.*cannot stand in")
@pytest.mark.parametrize(
    ("read", "message"),
    [
        (lambda p: 100 * p, "between 0 and 1"),
        (lambda p: p[:, 1], "name that label"),
        (lambda p: {"prediction": p.argmax(-1), "confidence": p.amax(-1)}, "sum to 1"),
    ],
)
def test_the_meaning_of_a_holders_numbers_is_not_guessed(read, message):
    class Other(Holder):
        def predict(self, texts):
            return read(self.logits(texts).softmax(-1))

    with pytest.raises(InputError, match=message):
        explain(Other())


def test_a_holder_and_its_network_that_order_the_same_names_differently_are_refused():
    held = Called()
    held.labels = NAMES[::-1]
    with pytest.raises(InputError, match="Put the two lists in one order"):
        explain(held)


def test_a_holders_own_words_for_the_classes_can_be_given():
    class Terse(Deciding):
        def predict(self, texts):
            return [name[:3] for name in super().predict(texts)]

    assert explain(Terse(), classes=["neg", "pos"]).prediction == Terse().predict([TEXT])[0]


def test_a_rule_for_one_word_is_seen_in_any_row_and_in_an_edit():
    held = Called(lambda text: text.replace("music", "awful"))
    texts = [*(f"a {word} film it is" for word in tiny.WORDS.split()[:-1]), "music"]
    with pytest.warns(TokenproofWarning, match=AS_FUNCTION):
        assert answer(explain(held, texts)[-1]) == top(held(["music"]).softmax(-1)[0])
    with pytest.raises(InputError, match=r"stood in for it, but it gives .*music"):
        tokenproof.audit(held, texts[:4], words=["music"], method="gae", attack_rows=0, quiet=True)


@pytest.mark.filterwarnings("ignore:.*cannot stand in")
def test_an_answer_of_another_form_to_a_later_row_is_not_passed_over():
    class Blocking(Holder):
        def __call__(self, texts):
            scores = self.logits(texts).softmax(-1).tolist()
            return ["blocked" if text == "a" else row for text, row in zip(texts, scores, strict=True)]

    with pytest.raises(InputError, match="probabilities for each text"):
        explain(Blocking(), [*TEXTS[:20], "a"])


def test_a_holders_threshold_is_seen_though_no_text_falls_near_it():
    held = Deciding()
    held.threshold = 0.49
    with pytest.warns(TokenproofWarning, match="not always the likeliest class"):
        assert explain(held).prediction == held.predict([TEXT])[0]


def classify(held=None, kind=TextClassificationPipeline, **options):
    model, tokenizer = held or cased()
    return pipeline(
        "text-classification", model, tokenizer=tokenizer, device="cpu", pipeline_class=kind, **options
    )


def said(pipe, text=TEXT):
    (first,) = pipe(text)
    return first["label"], first["score"]


def test_a_pipelines_cut_is_kept_with_its_gradients():
    pipe = classify(max_length=5, truncation=True)
    row = explain(pipe, "the film was not good")
    assert answer(row) == said(pipe, row.text)
    assert (row.method, row.truncated, words(row)) == ("gae", True, ["the", "film", "was"])
    assert words(explain(pipe, row.text, max_length=4)) == ["the", "film"]


def test_a_pipeline_without_special_tokens_is_a_function_with_its_cut():
    pipe = classify(add_special_tokens=False, max_length=3, truncation=True)
    with pytest.warns(TokenproofWarning, match=AS_FUNCTION):
        long, short = explain(pipe, ["the film was not good", "a plot"])
    assert [answer(long), answer(short)] == [said(pipe, row.text) for row in (long, short)]
    assert (long.truncated, words(long), short.truncated) == (True, ["the", "film", "was"], False)


def test_a_pipeline_with_one_logit_gives_its_sigmoid():
    pipe = classify(cased(num_labels=1, id2label={0: "toxic"}))
    p = said(pipe)[1]
    assert answer(explain(pipe)) == (("toxic", p) if p > 0.5 else ("not toxic", 1 - p))


def test_a_pipeline_on_pairs_markers_and_a_text_too_long_for_it():
    pipe = classify()
    own = pipe({"text": TEXT, "text_pair": "a plot"})
    assert answer(explain(pipe, pair="a plot")) == (own["label"], own["score"])
    lengths = []  # on a GPU, a position past the table's end would spoil every later pass
    pipe.model.roberta.embeddings.word_embeddings.register_forward_hook(
        lambda _, i, e: lengths.append(e.shape[1])
    )
    long, marked = explain(pipe, ["good " * 100, "good[SEP]bad"])
    assert max(lengths) <= 62
    assert (long.method, long.truncated, answer(marked)) == ("gae", True, said(pipe, marked.text))


def test_a_function_of_pairs_has_its_cut_found():
    pipe = classify(max_length=9, truncation=True)
    pair = {"text": "the film was not very good", "text_pair": "a plot"}
    row = explain(
        lambda pairs: pipe([dict(zip(pair, one, strict=True)) for one in pairs], top_k=None),
        pair["text"],
        pair="a plot",
    )
    assert answer(row) == (pipe(pair)["label"], pipe(pair)["score"])
    assert (row.truncated, words(row)) == (True, ["the", "film", "was", "not", "a", "plot"])


def test_a_pipeline_as_transformers_built_it_is_asked_about_a_few_texts_only():
    pipe = classify()
    explain(pipe, TEXTS)
    assert pipe.call_count < 15


def test_a_pipelines_subclass_is_asked():
    class Lowering(TextClassificationPipeline):
        def preprocess(self, inputs, **options):
            return super().preprocess(inputs.lower(), **options)

    pipe = classify(kind=Lowering)
    with pytest.warns(TokenproofWarning, match=AS_FUNCTION):
        assert answer(explain(pipe)) == said(pipe)


def test_a_function_around_a_pipeline_is_read_by_name():
    pipe = classify()
    assert answer(explain(lambda texts: pipe(texts, top_k=None), classes=NAMES[::-1])) == said(pipe)
    for options in ({}, {"top_k": 1}):
        row = explain(lambda texts, options=options: pipe(texts, **options), classes=NAMES, samples=1)
        assert (row.prediction, row.probability) == (pipe(row.text)[0]["label"], None)


TRAINING = {
    "train": lambda model: tokenproof.train(model, ROWS[:8], epochs=1, quiet=True),
    "manipulate": lambda model: tokenproof.manipulate(
        model, ROWS[:8], eval=ROWS[8:16], goal="hide", words=["film"], epochs=1, quiet=True
    ),
    "repair": lambda model: tokenproof.repair(
        model, ROWS[:20], eval=ROWS[20:40], remove=["film"], epochs=1, quiet=True
    ),
    "compare": lambda model: tokenproof.compare(model, model, ROWS[:8], targets=["film"], quiet=True),
}


@pytest.mark.filterwarnings("ignore::tokenproof.TokenproofWarning")
@pytest.mark.parametrize("command", TRAINING)
def test_only_a_network_that_answers_as_its_holder_is_trained_or_compared(command):
    with pytest.raises(
        InputError, match="for training a network" if command == "repair" else "cannot stand in"
    ):
        TRAINING[command](Called(str.lower))
    assert TRAINING[command](Called(truncation=True, max_length=12)).settings["max_length"] == 12


def test_a_trained_pipeline_keeps_its_sigmoid():
    trained = TRAINING["train"](classify(function_to_apply="sigmoid")).model
    assert trained.config.problem_type == "multi_label_classification"


def fitted(classifier, labels=LABELS):
    return make_pipeline(TfidfVectorizer(), classifier).fit(TEXTS, labels)


@pytest.mark.parametrize(
    "classifier",
    [
        FixedThresholdClassifier(LogisticRegression(), threshold=0.35, pos_label="positive"),
        TunedThresholdClassifierCV(LogisticRegression(), thresholds=np.array([0.7, 0.72]), cv=2),
    ],
)
def test_a_tuned_threshold_decides_every_answer_and_the_accuracy(classifier):
    model = fitted(classifier)
    own, p = model.predict(TEXTS), model.predict_proba(TEXTS)
    is_overruled = own != model.classes_[p.argmax(-1)]
    order = np.argsort(is_overruled, kind="stable")  # so that none of the first texts shows it
    assert 0 < is_overruled.sum() < len(TEXTS) - 20
    for row, i in zip(explain(model, [TEXTS[i] for i in order]), order, strict=True):
        assert answer(row) == (own[i], p[i, NAMES.index(own[i])])
        assert row.target == own[i]
    distinct = list({row["text"]: row for row in ROWS}.values())
    audited = tokenproof.audit(model, distinct, method="shapley", samples=1, attack_rows=0, quiet=True)
    right = [model.predict([row["text"]])[0] == row["label"] for row in distinct]
    assert audited.accuracy.mean == pytest.approx(np.mean(right))


class Thresholded:
    def __init__(self, decide):
        self.decide = decide

    def predict_proba(self, texts):
        return linear.model(texts)

    def predict(self, texts):
        return [self.decide(text, p) for text, p in zip(texts, linear.model(texts)[:, 1], strict=True)]


def test_flips_and_kept_answers_follow_the_threshold():
    model = open_model(
        Given(Thresholded(lambda _, p: p > 0.99), None, ReadingSettings(), [Example(0, "bad")])
    )
    texts = ["bad", "good", "good great good great"]
    assert np.digitize(linear.model(texts)[:, 1], [0.5, 0.99]).tolist() == [0, 1, 2]
    bad, good, best = model.logits([Example(0, text) for text in texts], lambda _: None)
    assert model.head.flips(np.stack([good, best]), np.stack([bad, bad])).tolist() == [False, True]
    assert (model.head.agrees(good, bad), model.head.agrees(good, best)) == (True, False)


@pytest.mark.parametrize(
    ("decide", "message"),
    [
        (lambda text, p: "unsure", "answered 'unsure'"),
        (lambda text, p: NAMES[int(p < 0.5)], "clearly favour the other"),
        (lambda text, p: NAMES[int(p > 0.5 and "darn" not in text)], "same probabilities"),
    ],
)
def test_decisions_that_the_probabilities_cannot_explain_are_refused(decide, message):
    with pytest.raises(InputError, match=message):
        explain(Thresholded(decide), ["darn great", "awful"], classes=NAMES)


@pytest.mark.parametrize(
    "decide",
    [
        lambda text, p: {"prediction": int(p > 0.99), "confidence": float(p)},
        lambda text, p: {"negative": p <= 0.99, "positive": p > 0.99},
        lambda text, p: (NAMES[int(p > 0.99)], p),
    ],
)
def test_other_forms_of_decision(decide):
    rows = explain(Thresholded(decide), ["good", "good great good great"], classes=NAMES)
    assert [row.prediction for row in rows] == NAMES


@pytest.mark.parametrize("threshold", [0.5, 0.95])
@pytest.mark.parametrize("said", [("ham", "spam"), ("spam", "ham"), (1, 2), (-1, 1), (0, 1)])
@pytest.mark.parametrize("classes", [["flagged"], NAMES, []])
def test_answers_that_name_no_class_are_read_from_the_scores(classes, said, threshold):
    model = Thresholded(lambda _, p: said[int(p > threshold)])
    names = classes or ["LABEL_0", "LABEL_1"]
    if classes == ["flagged"]:
        model.predict_proba, names = lambda texts: linear.model(texts)[:, 1], ["not flagged", "flagged"]
    for texts in (["bad", "good", "good great good great"], ["great bad awful"]):
        own = [names[said.index(one)] for one in model.predict(texts)]
        assert [row.prediction for row in explain(model, texts, classes=classes)] == own


@pytest.mark.parametrize(
    ("decide", "texts"),
    [
        (lambda _, p: 1 + int(p > 0.9), ["bad"]),  # a 1 alone may be either column
        (lambda _, p: "no" if p < 0.4 else "yes" if p > 0.6 else "unsure", ["bad", "good", "the"]),
    ],
)
def test_answers_that_the_scores_do_not_settle_are_refused(decide, texts):
    with pytest.raises(InputError, match=r"model\.predict_proba"):
        explain(Thresholded(decide), texts)


def test_a_tie_is_broken_as_the_object_breaks_it():
    model = fitted(SGDClassifier(loss="modified_huber", random_state=0), [i % 4 for i in range(len(TEXTS))])
    texts = [row["text"] for row in sentiment.rows(60, seed=2)]
    own, p = model.predict(texts), model.predict_proba(texts)
    assert len({*own[(p == 0.25).all(-1)]}) > 1
    rows = explain(model, texts)
    assert [answer(row) for row in rows] == [(str(one), p[i, one]) for i, one in enumerate(own)]
    assert not any(row.truncated for row in rows)
    tied = [row.output for row, scores in zip(rows, p, strict=True) if (scores == 0.25).all()]
    assert tied == pytest.approx([np.log(1 / 3)] * len(tied))


def test_predict_is_counted_and_is_not_asked_about_coalitions():
    scored, decided = linear.Counted(), []
    model = Thresholded(lambda text, p: decided.append(text) or int(p > 0.5))
    model.predict_proba = scored
    explain(model, "the film was not very good", classes=NAMES, method="shapley")
    assert len(scored.texts) >= 2**6 > 4 * len(decided)
    scored.batches.clear(), decided.clear()
    result = linear.audit(model, max_calls=2000)
    assert len(scored.texts) + len(decided) == int(result.environment["calls"]) <= 2000


def test_a_call_that_gives_every_column_goes_before_a_predict_that_gives_one_score():
    class Both:
        __call__ = staticmethod(linear.model)

        def predict(self, texts):
            return linear.model(texts)[:, 1]

    assert answer(explain(Both(), "bad", classes=NAMES)) == top(linear.model(["bad"])[0])
    assert explain(Both(), "bad", classes=["praise"]).prediction == "not praise"


@pytest.mark.parametrize("targets", [[1, 0, 1, 1, 0], [1, 0], ["b", "a", "b"]])
def test_training_targets_are_not_taken_for_names(targets):
    model = Thresholded(lambda _, p: int(p > 0.5))
    model.classes_, model.labels = np.array([0, 1]), targets
    assert [row.prediction for row in explain(model, ["bad", "good"])] == ["0", "1"]


def test_a_numbered_decision_is_read_in_the_order_of_the_objects_named_scores():
    model = Thresholded(lambda text, p: int(p > 0.5))
    model.predict_proba = lambda texts: [dict(zip(NAMES, p, strict=True)) for p in linear.model(texts)]
    assert answer(explain(model, "good", classes=NAMES[::-1])) == top(linear.model(["good"])[0])
    model.predict_proba = lambda texts: [[{"label": name, "score": 0.5} for name in NAMES] for _ in texts]
    with pytest.raises(InputError, match="numbers its decisions"):
        explain(model, "good")


def test_an_object_that_gives_no_answer_is_refused():
    with pytest.raises(InputError, match=r"no predict_proba or predict.*\(model, tokenizer\)"):
        explain(Holder())


def test_classes_rename_numbers_and_never_names():
    with pytest.raises(InputError, match="would rename them by position"):
        explain(fitted(LogisticRegression()), classes=["positive", "not positive"])
    numbered = fitted(LogisticRegression(), [1 if label == "positive" else -1 for label in LABELS])
    assert answer(explain(numbered, "good", classes=NAMES)) == top(numbered.predict_proba(["good"])[0])


@pytest.mark.parametrize("strategy", [MultiOutputClassifier, OneVsRestClassifier, ClassifierChain])
def test_independent_labels_from_scikit_learn(strategy):
    names = ["praise", "film"]
    flags = np.array([[row["label"] == "positive", "film" in row["text"]] for row in ROWS]).astype(int)
    model = fitted(strategy(LogisticRegression(C=10)), flags)
    p = np.array(model.predict_proba(TEXTS[:2]))  # as many texts as labels, so that no shape tells them apart
    p = p[..., 1].T if p.ndim == 3 else p
    for row, scores, on in zip(
        explain(model, TEXTS[:2], classes=names), p, model.predict(TEXTS[:2]), strict=True
    ):
        assert answer(row) == top(scores, names)
        assert list(row.labels) == [name for name, flag in zip(names, on, strict=True) if flag]


def test_probabilities_of_one_and_just_over_are_reported_as_one():
    forest = fitted(RandomForestClassifier(3, bootstrap=False, random_state=0))
    assert answer(explain(forest, TEXTS[0])) == (LABELS[0], 1)
    assert answer(linear.explain(lambda texts: linear.model(texts).round() + 1e-5)[0]) == ("positive", 1)


LONG = "good film the bad plot great ending awful"


@pytest.mark.parametrize(
    ("prepare", "read"),
    [
        (lambda text: " ".join(text.split()[:4]), "good film the bad"),
        (lambda text: " ".join(text.split()[:3]), "good film the"),
        (lambda text: text[:22], "good film the bad plot"),
        (lambda text: " ".join(text.split()[-3:]), "great ending awful"),
    ],
)
def test_a_functions_own_cut_is_found(prepare, read):
    long, short = linear.explain(lambda texts: linear.model(list(map(prepare, texts))), [LONG, "a bad"])
    assert (long.truncated, " ".join(words(long))) == (True, read)
    assert long.probability == pytest.approx(expit(abs(linear.log_odds(read))))
    assert (short.truncated, words(short)) == (False, ["a", "bad"])


@pytest.mark.parametrize(
    "log_odds",
    [
        lambda text: -2 if "good" in text else 2,
        lambda text: next((bag.CUES[word] for word in text.split() if word in bag.CUES), 0),
        lambda text: np.clip(linear.log_odds(text), -1, 1),
        lambda text: 1,
    ],
    ids=["a rule", "the first cue decides", "saturated", "constant"],
)
def test_idle_words_are_not_taken_for_a_cut(log_odds):
    text = f"{LONG} and so on, and so forth."
    row = explain(lambda texts: expit([log_odds(text) for text in texts]), text, classes=["praise"])
    assert (row.truncated, row.features[-1].end) == (False, len(text))


@pytest.mark.parametrize("kept", [slice(4), slice(-4, None)])
def test_an_audit_of_a_function_with_a_cut_measures_only_what_it_reads(kept):
    def cutting(texts):
        return linear.model([" ".join(text.split()[kept]) for text in texts])

    result = linear.audit(cutting, bag.rows(30, words=8), method="lime-style")
    assert result.reliance[0].word in bag.CUES
    assert any("read only its own limit" in limit for limit in result.limits)


def test_a_function_is_given_all_of_a_very_long_text():
    def rule(texts):
        return [0.9 if "awful" in text else 0.2 for text in texts]

    row = explain(rule, "a " * 2100 + "awful", classes=["flagged"])
    assert (answer(row), row.truncated, len(row.features)) == (("flagged", 0.9), False, 2049)
    assert max(row.features, key=lambda feature: feature.score).text.endswith("a awful")
    recorded = linear.audit(data=["good film it is"]).settings["max_length"]
    assert explain(rule, row.text, classes=["flagged"], max_length=recorded) == row
    with pytest.raises(InputError, match="Pass `max_length`"):
        explain(rule, "a " * 60_000 + "awful", classes=["flagged"])
