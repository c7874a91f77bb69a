"""A user's own checks and explainers, and an audit that grades no method."""

import html
import json
import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import bag, linear, planted

import tokenproof
from tokenproof import Finding, InputError

EXAMPLE = Path(__file__).parents[2] / "examples" / "capitals.py"
ROWS = bag.rows(110, words=6)
SHOUTED_AT = planted.with_rule_on_text(lambda text: 20 * text.isupper())
capitals = runpy.run_path(str(EXAMPLE))["capitals"]


def audit(model=linear.model, rows=ROWS, **options):
    return linear.audit(model, rows, **{"method": "none", "interactions": False, **options})


def test_the_example_is_short_and_closes_its_gate_on_the_model_that_minds_capitals(tmp_path):
    assert len(EXAMPLE.read_text().splitlines()) < 40
    assert [(gate.name, gate.closed) for gate in audit(checks=[capitals]).gates] == [("capitals", False)]
    result = audit(SHOUTED_AT, checks=[capitals], out=tmp_path)
    negative = {row["text"] for row in ROWS if not row["label"]}
    stored = json.loads((tmp_path / "result.json").read_text("utf-8"))["checks"]["capitals"]
    assert stored["figures"] == {"changed": len(negative) / len(ROWS)}
    assert set(pd.read_csv(tmp_path / "tables" / "capitals.csv").text) == negative
    assert result.blocked


def test_a_loaded_result_shows_the_finding_as_text_without_the_users_code(tmp_path):
    found = Finding(
        summary="<b>Odd</b>", figures={"count": np.int64(3)}, table=[{"a": "=1"}, {"b": np.True_}]
    )
    assert not audit(checks={"odd": lambda _: found}, out=tmp_path).gates
    loaded = tokenproof.load_result(tmp_path)
    odd = loaded.checks["odd"]
    assert json.dumps([odd.figures, odd.table[1]]) == '[{"count": 3}, {"b": true}]'
    for page in (loaded._repr_html_(), (tmp_path / "report.html").read_text("utf-8")):
        assert html.escape(found.summary) in page
    assert "Your check odd" in loaded.to_markdown()
    assert "'=1" in (tmp_path / "tables" / "odd.csv").read_text("utf-8")


def test_a_table_of_empty_rows_is_left_out(tmp_path):
    audit(rows=ROWS[:10], checks={"mine": lambda _: Finding(summary="None.", table=[{}])}, out=tmp_path)
    assert not (tmp_path / "tables" / "mine.csv").exists()


def test_the_decision_gives_the_closed_gates_reason():
    result = audit(rows=ROWS[:10], checks={"mine": lambda _: Finding(summary="It shouts.", passed=False)})
    assert "It shouts." in result.to_markdown().partition("Why")[0]


def test_overwriting_another_commands_run_leaves_none_of_its_files(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    audit(rows=ROWS[:10], out=tmp_path)
    audited = sorted(tmp_path.iterdir())
    options = {"classes": linear.CLASSES, "synonyms": {"great": ["fine"]}, "constraints": []}
    tokenproof.perturb(linear.model, ["a great long film"], out=tmp_path, overwrite=True, **options)
    assert not {"summary.md", "tables"} & {path.name for path in tmp_path.iterdir()}
    audit(rows=ROWS[:10], out=tmp_path, overwrite=True)
    assert sorted(tmp_path.iterdir()) == audited


def test_an_explainer_that_exits_is_bad_input():
    with pytest.raises(InputError, match="raised SystemExit"):
        audit(rows=ROWS[:10], explainers={"mine": lambda *_: sys.exit(0)})


def test_a_check_is_given_the_labels_and_the_log_odds():
    def look(model):
        gold = {row["text"]: linear.CLASSES[row["label"]] for row in ROWS}
        assert dict(zip(model.texts, model.labels, strict=True)) == gold
        assert model.log_odds(["great", ""]) == pytest.approx(np.array([[-4, 4], [0, 0]]), abs=1e-4)
        assert model.predict([]) == []
        return Finding(summary="Seen.")

    assert list(audit(checks=[look]).checks) == ["look"]


@pytest.mark.parametrize(
    ("check", "error"),
    [
        (lambda _: {}["missing"], "KeyError"),
        (lambda _: sys.exit(0), "SystemExit"),
        (lambda _: 0.3, "must return a tokenproof.Finding"),
        (lambda _: Finding(summary="", figures={"share": float("nan")}), "'figures' cannot hold nan"),
        (lambda _: Finding(passed=True), "'summary' is missing"),
        (lambda model: model.predict("good"), "a list of texts"),
    ],
)
def test_a_check_that_fails_closes_its_gate_and_the_next_one_runs(check, error):
    with pytest.warns(tokenproof.TokenproofWarning, match="mine did not finish"):
        result = audit(rows=ROWS[:10], checks={"mine": check, "capitals": capitals})
    assert error in result.not_run["mine"]
    assert [(gate.name, gate.closed) for gate in result.gates] == [("mine", True), ("capitals", False)]


@pytest.mark.parametrize(
    ("checks", "cause"),
    [
        ([lambda _: None], "cannot be called '<lambda>'"),
        ({"../up": capitals}, "cannot be called"),
        ({"Swaps": capitals}, "already has"),
        ({"max-flips": capitals}, "already has"),
        ([capitals, capitals], "Two"),
        (["examples/capitals.py:capitals"], "function"),
    ],
)
def test_a_check_that_cannot_be_named_or_called_is_refused_before_the_model_is_asked(checks, cause):
    asked = linear.Counted()
    with pytest.raises(InputError, match=cause):
        audit(asked, checks=checks)
    assert not asked.texts


@pytest.mark.filterwarnings("ignore:Going on from")
def test_calls_are_kept_for_a_check_and_running_out_of_them_ends_the_audit():
    def greedy(model):
        model.predict(f"{text} {n}" for text in model.texts for n in range(60))
        return Finding(summary="Done.")

    with pytest.raises(InputError, match="needs more than"):
        audit(checks=[greedy], max_calls=2000)
    greedy.calls_per_text = 60
    assert audit(checks=[greedy], max_calls=2000).checks["greedy"].summary == "Done."


def test_since_does_not_drop_a_users_gate():
    earlier = audit(checks=[capitals])
    assert not audit(since=earlier, checks=[capitals]).blocked
    for checks in (None, {"capitals": lambda _: Finding(summary="No longer a gate.")}):
        (gate,) = audit(since=earlier, checks=checks).gates
        assert gate.closed
        assert "also had the gate capitals" in gate.reason


@pytest.mark.parametrize("none", ["none", []])
def test_with_no_method_nothing_is_claimed_of_explanations_and_fail_on_stays_closed(none):
    result = audit(method=none, fail_on="fail")
    assert (result.methods, result.verdict, result.enough_evidence) == ({}, "warn", False)
    assert (result.blocked, result.settings["method"]) == (True, [])
    assert result.reliance[0].word == "awful"
    assert "no verdict on explanations" in result.summary
    with pytest.raises(InputError, match="none"):
        audit(method="none,shapley")


def test_since_keeps_to_no_method_but_does_not_let_one_be_dropped():
    assert not audit(method=None, since=audit()).methods
    assert "also graded lime-style" in audit(since=audit(method="lime-style")).gates[0].reason


def test_outside_explanations_are_graded_alone_unless_ours_are_named():
    explainers = {"mine": linear.contributions}
    assert list(audit(method=None, explainers=explainers).methods) == ["mine"]
    assert list(audit(method="lime-style", explainers=explainers).methods) == ["lime-style", "mine"]


def test_the_shell_imports_a_check_and_an_explainer(run):
    own = f"--check {EXAMPLE}:capitals --explainer support.linear:contributions"
    pd.DataFrame(ROWS).to_csv("rows.csv", index=False)
    outcome = run(f"audit support.linear:model rows.csv --classes negative,positive {own} --out out")
    assert outcome.exit_code == 0, outcome.output
    assert "Capitals change 0% of the answers" in outcome.stdout
    result = tokenproof.load_result("out")
    assert (list(result.methods), result.verdict) == (["contributions"], "pass")
    assert result.settings["checks"] == [f"{EXAMPLE}:capitals"]
