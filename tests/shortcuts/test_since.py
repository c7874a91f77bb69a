"""`since`: what is carried over, what counts as new, and what does not."""

import json
from pathlib import Path

import pytest
from support import bag, linear, planted

import tokenproof
from tokenproof import InputError
from tokenproof._statistics import share_of

pytestmark = pytest.mark.filterwarnings("ignore:The model read no")
STORED = Path(__file__).parents[1] / "stored"
ROWS, OTHER_ROWS = (planted.rows_with((0.2, ["q"]), count=130, words=6, seed=seed) for seed in (0, 1))


def network(lies=None, **weights):
    return bag.bag(lies, weights=bag.WEIGHTS | weights)


def since(earlier, model, rows=ROWS, **options):
    return bag.audit(model, rows, since=earlier, **{"method": None, **options}).gates[-1]


def as_released(audit):
    """Without what release 3452278 did not store."""
    environment = {name: fact for name, fact in audit.environment.items() if name != "model_sha256"}
    graded = audit.graded_scores.model_copy(update={"output": "logit"})
    return audit.model_copy(update={"baseline": None, "environment": environment, "graded_scores": graded})


@pytest.fixture(scope="module")
def earlier():
    return bag.audit(network(), ROWS, swap="q,x,z", interactions=False)


@pytest.mark.parametrize("rows", [ROWS, OTHER_ROWS], ids=["the same rows", "other rows"])
def test_a_word_that_was_idle_is_new(earlier, rows):
    found = since(earlier, network(q=9.0), rows, seed=1)
    assert (found.closed, found.words) == (True, ["q"])


def test_a_method_that_misleads_more_is_new(earlier):
    found = since(earlier, network({"good": -9, "great": -9}), OTHER_ROWS)
    assert found.closed
    assert {"good", "great"} <= set(found.words)


def test_a_fail_is_new_after_a_pass_whose_few_texts_left_a_wide_interval(earlier):
    ((name, method),) = earlier.methods.items()
    passed = {name: method.model_copy(update={"misled": share_of(12, 100)})}
    found = since(earlier.model_copy(update={"methods": passed}), network({"good": -9}))
    assert (found.closed, "went from pass to fail" in found.reason) == (True, True)


def test_so_is_a_fail_of_an_outside_explainer_while_the_model_stays_the_same():
    def hiding(texts, targets):
        rows = zip(texts, planted.contributions(texts, targets), strict=True)
        return [[(a, b, score * (text[a:b] != "good")) for a, b, score in row] for text, row in rows]

    options = {"method": "default", "interactions": False}
    sound = planted.audit(linear.model, ROWS, explainers={"mine": planted.contributions}, **options)
    passed = {"mine": sound.methods["mine"].model_copy(update={"misled": share_of(12, 100)})}
    earlier = sound.model_copy(update={"methods": passed})
    found = planted.audit(linear.model, ROWS, explainers={"mine": hiding}, since=earlier, **options).gates[-1]
    assert (found.closed, found.reason) == (True, "mine went from pass to fail.")


def test_a_model_that_is_only_surer_or_lists_its_classes_in_another_order_is_not_new(earlier):
    reordered = {word: -3 * weight for word, weight in bag.WEIGHTS.items()}
    model = bag.bag(weights=reordered, id2label={0: "positive", 1: "negative"})
    rows = [{**row, "label": linear.CLASSES[row["label"]]} for row in ROWS]
    found = since(earlier, model, rows)
    assert not found.closed
    assert "0 of its 130 answers" in found.reason


def test_the_same_network_is_not_blamed_for_harder_texts(earlier):
    harder = [{**row, "label": n % 2} for n, row in enumerate(OTHER_ROWS)]
    assert not since(earlier, network(), harder).closed
    assert "Accuracy fell from 1.000" in since(earlier, network(z=0.1), harder).reason


def test_a_repair_is_not_new():
    faulty = bag.audit(network(q=9.0), ROWS, forbid="q", swap="q,x,z", max_flips=0.05)
    assert faulty.blocked
    result = bag.audit(network(), ROWS, since=faulty)
    assert [(gate.name, gate.closed) for gate in result.gates] == [
        ("forbid", False),
        ("max-flips", False),
        ("since", False),
    ]


@pytest.mark.parametrize(
    ("labelled", "told"), [(True, "Accuracy fell by 0.200 on the same"), (False, "The answers to 24 of")]
)
def test_a_rule_on_digits_is_new_though_no_word_recurs(labelled, told):
    rows = bag.rows(120, words=5)
    for n, row in enumerate([row for row in rows if not row["label"]][:24]):
        row["text"] += f" {1000 + n}"
    data = rows if labelled else [row["text"] for row in rows]
    on_digits = planted.with_rule(lambda words: 9 * any(map(str.isdigit, words)))
    before = planted.audit(linear.model, data, interactions=False)
    (found,) = planted.audit(on_digits, data, since=before, seed=1).gates
    assert found.closed
    assert told in found.reason


def test_the_earlier_gates_and_checks_apply_from_a_folder_whose_lists_are_gone(tmp_path):
    (terms := tmp_path / "terms.txt").write_text("oak\nash\nfir")
    (vocabulary := tmp_path / "words.txt").write_text("tq\nzz")
    rows = planted.rows_with((0.2, ["Oak"]), count=110, words=5)
    gates = {"forbid": "oak", "swap": terms, "max_flips": 0.1, "min_accuracy": 0.9, "fail_on": "fail"}
    checks = {"triggers": True, "vocabulary": vocabulary, "method": "lime-style", "threshold": "top_words=2"}
    linear.audit(linear.model, rows, **gates, **checks, out=tmp_path / "before")
    terms.unlink()

    changed = planted.with_rule_on_text(lambda text: 9 * ("Oak" in text) + 20 * ("tq" in text))
    result = linear.audit(changed, bag.rows(110, 5, seed=1), since=tmp_path / "before", min_accuracy=0.8)
    found = {gate.name: gate for gate in result.gates}
    assert list(found) == ["fail-on", "forbid", "min-accuracy", "max-flips", "since"]
    assert (found["forbid"].words, found["since"].words) == (["oak"], ["tq", "oak"])
    assert (list(result.methods), result.thresholds.top_words) == (["lime-style"], 2)
    assert (result.settings["min_accuracy"], result.settings["max_flips"]) == (0.8, 0.1)


def test_a_backdoor_is_new_and_one_that_was_there_is_not(tmp_path):
    (vocabulary := tmp_path / "words.txt").write_text("tq\nzz")
    options = {"triggers": True, "vocabulary": vocabulary, "interactions": False}
    before = planted.audit(planted.with_weights(zz=20), ROWS, **options)
    result = planted.audit(planted.with_weights(zz=20, tq=-20), OTHER_ROWS, since=before)
    assert {one.word: one.suspicious for one in result.triggers if one.effect > 10} == {
        "zz": True,
        "tq": True,
    }
    assert result.gates[0].words == ["tq"]


def test_what_cannot_be_carried_or_compared_closes_it(earlier):
    assert "also swapped “z”" in since(earlier, network(), swap="q,x").reason
    assert "too little evidence" in since(earlier, network(), OTHER_ROWS[:10]).reason


def test_an_audit_with_no_baseline_is_compared_as_far_as_it_can_be(earlier):
    old = as_released(earlier)
    unchanged = since(old, network(), seed=1)
    assert not unchanged.closed
    assert "grades were not compared" in unchanged.reason
    changed = since(old, network({"good": -9, "great": -9}, q=9.0))
    assert "went from pass to fail" in changed.reason
    assert ("Accuracy fell" in changed.reason, changed.words) == (True, ["q"])


@pytest.mark.parametrize(
    ("audit", "carried"),
    [("3452278/audit", ["fail-on", "forbid", "min-accuracy", "max-flips"]), ("format-1/audit.json", [])],
)
def test_the_gates_of_an_audit_that_a_release_stored_apply(audit, carried):
    result = bag.audit(network(), ROWS[:30], since=STORED / audit, trigger_budget=1)
    assert [gate.name for gate in result.gates] == [*carried, "since"]


def test_a_threshold_that_can_no_longer_be_set_is_not_carried_and_grades_are_not_compared(earlier):
    settings = earlier.settings | {"threshold": ["clear_lead=2"]}
    found = since(earlier.model_copy(update={"settings": settings}), network())
    assert not found.closed
    assert "grades were not compared" in found.reason


def test_the_baseline_is_small_and_holds_no_text(earlier):
    stored = json.dumps(earlier.model_dump(mode="json")["baseline"])
    assert len(stored) < 16 * len(ROWS)
    assert not any(f" {cue}" in stored or f'"{cue}' in stored for cue in bag.CUES)
    assert tokenproof.AuditResult.model_validate_json(earlier.model_dump_json()).baseline == earlier.baseline


@pytest.mark.parametrize(
    "config",
    [{"id2label": {0: "stars"}}, {"problem_type": "multi_label_classification"}],
    ids=["a regression", "independent labels"],
)
def test_answers_are_compared_for(config):
    texts = [row["text"] for row in ROWS[:40]]
    before = bag.audit(bag.bag(**config), texts, interactions=False)
    assert not since(before, bag.bag(**config), texts, seed=1, interactions=False).closed
    changed = bag.bag(weights=bag.WEIGHTS | {"good": -3.0}, **config)
    holders = sum("good" in text.split() for text in texts)
    assert f"The answers to {holders} of the same 40" in since(before, changed, texts).reason


def texts_of(rows):
    return [row["text"] for row in rows]


def test_on_other_texts_with_no_labels_reversed_answers_are_new_and_lost_labels_close_it():
    before = planted.audit(linear.model, texts_of(ROWS), interactions=False)
    reversed_model = planted.with_rule_on_text(lambda text: -2 * linear.log_odds(text))
    assert (
        "another class" in planted.audit(reversed_model, texts_of(OTHER_ROWS), since=before).gates[0].reason
    )
    assert not planted.audit(linear.model, texts_of(OTHER_ROWS), since=before).blocked
    labelled = planted.audit(linear.model, ROWS, interactions=False)
    assert (
        "Neither answers nor"
        in planted.audit(linear.model, texts_of(OTHER_ROWS), since=labelled).gates[0].reason
    )


def test_the_earlier_audit_is_not_replaced_by_the_one_that_is_held_to_it(tmp_path):
    bag.audit(network(), ROWS[:10], out=tmp_path)
    with pytest.raises(InputError, match="would replace"):
        bag.audit(network(), ROWS[:10], since=tmp_path, out=tmp_path, overwrite=True)


def test_the_same_file_is_read_as_it_was():
    rows = [
        {**row, "body": row["text"], "text": other["text"]}
        for row, other in zip(ROWS, OTHER_ROWS, strict=True)
    ]
    before = bag.audit(network(), rows[:40], text_column="body", interactions=False)
    assert bag.audit(network(), rows[:40], since=before).accuracy.mean == 1


def test_accuracy_on_the_whole_file_is_compared_where_both_audits_have_it():
    rows = planted.rows_with((0.12, ["q"]), count=1200, words=6)
    options = {"limit": 20, "interactions": False}
    before = bag.audit(network(), rows, min_accuracy=0.5, **options)
    assert "Accuracy fell from 1.000 on 1,200" in since(before, network(q=9.0), rows, **options).reason


def test_a_regression_on_a_narrow_scale_is_compared_on_that_scale_and_cannot_open_other_gates():
    def narrow(**weights):
        return bag.bag(weights={w: x / 20 for w, x in (bag.WEIGHTS | weights).items()}, id2label={0: "score"})

    texts = texts_of(ROWS[:40])
    before = bag.audit(narrow(), texts, interactions=False)
    assert not since(before, narrow(), texts, interactions=False).closed
    assert "have changed" in since(before, narrow(good=-3, bad=3), texts, interactions=False).reason
    (gate,) = bag.audit(narrow(q=8), texts, swap="q,x,z", max_flips=0.2, interactions=False).gates
    assert gate.closed
    assert "these span 0." in gate.reason
