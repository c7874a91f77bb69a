"""The command: its gate, its files, and bad input."""

import json
from pathlib import Path

import pytest
from support.rewording import SYNONYMS

import tokenproof
from tokenproof._base.errors import InputError
from tokenproof._models.networks.network import Network
from tokenproof._perturb.attack import Attack

AUDIT = "audit ref/model eval.csv --out out --attack-rows 0"


@pytest.mark.parametrize(
    ("gate", "status"), [("", 0), ("--fail-on fail", 1), ("--fail-on inconclusive", 1), ("--fail-on warn", 1)]
)
def test_the_gate_sets_the_exit_status_and_the_files_are_written_either_way(run, gate, status):
    result = run(f"{AUDIT} --limit 10 {gate}")
    assert (result.exit_code, Path("out/report.html").exists()) == (status, True)
    assert "warn: not enough evidence" in result.stdout


def test_the_fixed_fields_and_repeating_a_run_from_its_settings(run):
    Path("table.json").write_text(json.dumps(SYNONYMS))
    run("audit ref/model eval.csv --out out --method gae --method lrp --words film --synonyms table.json")
    stored = json.loads(Path("out/result.json").read_text())
    assert (stored["kind"], list(stored["methods"])) == ("audit", ["gae", "lrp"])
    assert stored["methods"]["gae"].keys() >= {"verdict", "concealed", "decoys"}
    assert stored["methods"]["gae"]["misled"].keys() == {"share", "low", "high", "texts"}
    assert stored["reliance"][0].keys() >= {"word", "effect"}
    assert stored["methods"]["lrp"]["stability"]["edits"] > 0
    assert tokenproof.audit(**stored["settings"]).methods == tokenproof.load_result("out").methods


@pytest.mark.parametrize(
    ("more", "fix"),
    [
        ("--method occlusion", "Try --method shapley"),
        ("--method shap", "Choose one of"),
        ("--fail-on pass", "warn"),
        ("--threshold misled=0.2", "fail_misled"),
        ("--threshold fail_misled=20%", "as in fail_misled=0.25"),
        ("--reuse ref", "no readable measurements.jsonl"),
        ("--reference base", "no trained classification head"),
        ("--label-column text", "the model's labels are"),
        ("--rationale-column why", "--rationale-column"),
        ("--attack-rows 4 --synonyms gone.json", "gone.json does not exist"),
    ],
)
def test_bad_input_gets_status_2_before_any_pass_through_a_model(run, monkeypatch, more, fix):
    monkeypatch.setattr(Network, "logits", lambda *_: pytest.fail("the work began"))
    result = run(f"{AUDIT} {more}")
    assert (result.exit_code, Path("out").exists()) == (2, False)
    assert fix in result.stderr


def test_columns_that_were_not_asked_for_cannot_stop_an_audit(run):
    Path("odd.csv").write_text("text,label,rationale\nthe film was good,5 stars,because I liked it\n")
    result = run("audit ref/model odd.csv --out out --attack-rows 0")
    assert result.exit_code == 0
    assert "Accuracy is left out" in result.stderr
    assert "marks are left out" in result.stderr


def test_without_the_models_of_mlm_the_audit_goes_on_and_says_so(run, monkeypatch):
    def offline(*_):
        raise InputError("The hub cannot be reached.")

    monkeypatch.setattr(Attack, "of", offline)
    assert (
        "Stability is not tested" in run("audit ref/model eval.csv --limit 5 --synonyms mlm --out out").stderr
    )
    assert "Stability under rewording was not tested." in tokenproof.load_result("out").limits


def test_the_default_test_of_stability_loads_no_other_model(run, monkeypatch):
    monkeypatch.setattr("tokenproof._perturb.synonyms.SOURCES", {})
    run("audit ref/model eval.csv --method lrp --out out")
    stability = tokenproof.load_result("out").methods["lrp"].stability
    assert (stability.pcc.rows, stability.edits > 0) == (16, True)
