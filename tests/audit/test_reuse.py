"""Measurements and a function's answers are used again, but only while the model still gives them."""

import pickle
from contextlib import suppress
from itertools import product

import numpy as np
import pytest
from support import linear, planted
from support.bag import WEIGHTS, audit, bag, rows
from support.rewording import PLAIN

import tokenproof
from tokenproof import InputError, TokenproofWarning

STARTS_AGAIN = "no longer answers as it did"


def watched(model, most=None):
    """The rows that the model reads from now on. Past `most`, the run is stopped.

    The sentences on which a model's workings are observed are left out. Only they have a full stop.
    """
    read, full_stop = [], model[1].convert_tokens_to_ids(".")

    def hook(_, __, inputs):
        if most is not None and len(read) > most:
            raise KeyboardInterrupt
        read.extend(row for row in inputs["input_ids"].tolist() if full_stop not in row)

    model[0].register_forward_pre_hook(hook, with_kwargs=True)
    return read


def stopped(out, most=900, **options):
    model = bag({"good": -9})
    read = watched(model, most)
    with pytest.raises(KeyboardInterrupt):
        audit(model, out=out, **options)
    return read


def test_a_stopped_audit_goes_on_to_the_same_result_and_tidies_up(tmp_path):
    whole_model, model = bag({"good": -9}), bag({"good": -9})
    whole, rest, first = watched(whole_model), watched(model), stopped(tmp_path)
    with pytest.warns(TokenproofWarning, match="Going on from"):
        resumed = audit(model, out=tmp_path)
    assert resumed.methods == audit(whole_model).methods
    assert len(rest) < len(whole) - len(first) / 3
    assert {file.name for file in tmp_path.iterdir()} == {
        "measurements.jsonl",
        "report.html",
        "result.json",
        "tables",
        "summary.md",
    }


def test_another_models_unfinished_audit_is_kept_unless_overwritten(tmp_path):
    stopped(tmp_path)
    before = (tmp_path / ".resume-audit/measurements.sqlite").read_bytes()
    with pytest.raises(InputError, match="unfinished run that differs in the model"):
        audit(bag(), out=tmp_path)
    assert (tmp_path / ".resume-audit/measurements.sqlite").read_bytes() == before
    assert audit(bag(), out=tmp_path, overwrite=True).verdict == "pass"


@pytest.mark.parametrize("source", ["same folder", "loaded result"])
def test_another_threshold_repeats_few_probes(tmp_path, source):
    model = bag({"good": -9})
    read = watched(model)
    first, whole = audit(model, out=tmp_path), len(read)
    options = {
        "same folder": {"reuse": tmp_path, "out": tmp_path, "overwrite": True},
        "loaded result": {"reuse": tokenproof.load_result(tmp_path)},
    }[source]
    second = audit(model, threshold=["fail_systematic=0.9", "warn_systematic=0.9"], **options)
    assert (first.verdict, second.verdict) == ("fail", "pass")
    assert len(rows()) < len(read) - whole < whole / 5
    assert second.methods["grad-x-input"].misled == first.methods["grad-x-input"].misled


def test_overwriting_repeats_every_probe_and_once_stopped_goes_on_without_it(tmp_path):
    model = bag({"good": -9})
    read = watched(model)
    audit(model, rows(40), out=tmp_path)
    whole = len(read)
    audit(model, rows(40), out=tmp_path, overwrite=True)
    assert len(read) == 2 * whole
    with pytest.raises(InputError, match="already exists"):
        audit(model, rows(40), out=tmp_path)

    stopped(tmp_path, overwrite=True)
    with pytest.warns(TokenproofWarning, match="Going on from"):
        assert audit(model, out=tmp_path).rows == 200


def test_a_result_survives_pickling_with_its_measurements():
    model = bag()
    read = watched(model)
    first, whole = audit(model, rows(20)), len(read)
    copy = pickle.loads(pickle.dumps(first))
    assert copy == first
    assert audit(model, rows(20), reuse=copy).methods == first.methods
    assert len(read) - whole < whole / 4


def test_measurements_follow_their_texts_into_another_file():
    model = bag({"good": -9})
    data = rows(60, seed=1) + rows()[::-1]
    assert audit(model, data, reuse=audit(model)).methods == audit(model, data).methods


def test_another_models_measurements_are_refused():
    with pytest.raises(InputError, match="differs in the model"):
        audit(bag(weights=WEIGHTS | {"good": 1}), reuse=audit(bag()))


def test_a_change_of_one_texts_scores_that_neither_weights_nor_answers_show_is_noticed():
    """Only one text has a seventh word."""
    model, data = bag(by_position={7: 9}), with_one_that_holds("q")
    earlier = audit(bag(), data)
    with pytest.warns(TokenproofWarning, match=STARTS_AGAIN):
        again = audit(model, data, reuse=earlier)
    assert again.methods == audit(model, data).methods


def with_one_that_holds(word):
    data = rows(30, words=6)
    data[21]["text"] += f" {word}"
    return data


class Service:
    """A function that is changed under its name, and may break down."""

    def __init__(self):
        self.rule, self.most_texts, self.texts = lambda words: 0, np.inf, 0

    def __call__(self, texts):
        if self.texts >= self.most_texts:
            raise TimeoutError
        self.texts += len(texts)
        return planted.with_rule(self.rule)(texts)

    def audit(self, **options):
        gates = {"forbid": "oak", "swap": "film,elm", "max_flips": 0.1, "interactions": False}
        return planted.audit(self, with_one_that_holds("oak"), **gates | options)

    def stopped_near_the_end(self, **options):
        self.audit(max_flips=options.get("max_flips", 0.1))
        whole, self.texts, self.most_texts = (
            self.texts,
            0,
            self.texts - 4,
        )  # the last four test its steadiness
        with pytest.raises(InputError, match="answers are kept"):
            self.audit(**options)
        self.texts, self.most_texts = 0, np.inf
        return whole


def findings(result):
    return result.model_dump(exclude={"settings", "environment", "seconds"})


RULES = {
    "a word in one text": lambda words: 8 * ("oak" in words),
    "a term that is only swapped in": lambda words: 8 * ("elm" in words),
    "edited texts alone": lambda words: 2 * (len(words) == 5),
    "a sure answer made surer": lambda words: (
        1 * ("oak" in words) * np.sign(linear.log_odds(" ".join(words)))
    ),
}


@pytest.mark.parametrize(
    ("rule", "kept_in"), [*product(RULES, ["a file", "a finished audit"]), ("a word in one text", "memory")]
)
def test_a_function_that_changed_is_audited_as_it_is_today(tmp_path, rule, kept_in):
    service, options = Service(), {"out": tmp_path / "out" if kept_in == "a file" else None}
    if kept_in == "a finished audit":
        options["reuse"] = service.audit()
    else:
        service.stopped_near_the_end(**options)
    service.rule = RULES[rule]
    with pytest.warns(TokenproofWarning) as heard:
        again = service.audit(**options)
    assert any(STARTS_AGAIN in str(warning.message) for warning in heard)
    assert findings(again) == findings(service.audit())
    assert again.blocked or "word" not in rule


def test_an_objects_own_threshold_decides_also_where_measurements_are_reused():
    class Tuned:
        classes_, threshold = linear.CLASSES, 0.5
        predict_proba = staticmethod(linear.model)

        def predict(self, texts):
            return [self.classes_[int(p > self.threshold)] for p in linear.model(texts)[:, 1]]

    model, data = Tuned(), rows(30, words=6)
    earlier = planted.audit(model, data, swap="film,fine")
    model.threshold = 0.93
    fresh = planted.audit(model, data, swap="film,fine")
    assert findings(planted.audit(model, data, swap="film,fine", reuse=earlier)) == findings(fresh)
    assert fresh.accuracy != earlier.accuracy


@pytest.mark.filterwarnings("ignore:Going on from")
@pytest.mark.parametrize("has_out", [True, False])
@pytest.mark.parametrize("overwrite", [True, False])
def test_a_function_that_did_not_change_is_spared_unless_overwritten(tmp_path, has_out, overwrite):
    service, out = Service(), tmp_path / "out" if has_out else None
    whole = service.stopped_near_the_end(out=out, max_flips=None)  # that gate would ask about every “film”
    service.audit(out=out, overwrite=overwrite, max_flips=None)
    assert service.texts == whole if overwrite else 30 < service.texts < whole / 5


@pytest.mark.filterwarnings("ignore:Going on from")
def test_asking_again_leaves_half_of_a_small_budget_for_getting_on():
    """Every text has a word of its own, so all would be asked for again."""
    texts, service = [f"good film {n} day {n}x" for n in range(12)], Service()
    for _ in range(12):
        with suppress(InputError):
            result = tokenproof.perturb(service, texts, classes=linear.CLASSES, max_calls=120, **PLAIN)
            break
    assert len(result.examples) == 12
    assert service.texts > 120


@pytest.mark.filterwarnings("ignore:Going on from")
@pytest.mark.parametrize("kept_in", ["memory", "a finished audit"])
def test_every_answer_that_a_gate_rests_on_is_asked_for_again(kept_in):
    service, asked = Service(), []
    options = {"reuse": service.audit()} if kept_in == "a finished audit" else {}
    if not options:
        service.stopped_near_the_end()
    service.rule = lambda words: asked.append(words) or 0
    (elm,) = (swap for swap in service.audit(**options).swaps if swap.word == "elm")
    assert sum("elm" in words for words in asked) >= elm.rows == 30
