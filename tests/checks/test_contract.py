"""What every check in the table must do."""

from dataclasses import replace

import pytest
from support import linear, planted

import tokenproof
from tokenproof._audit import table
from tokenproof._audit.table import Audit, checks_for
from tokenproof._checks.check import AuditFacts
from tokenproof._document.blocks import Document, walk
from tokenproof._document.markdown import as_markdown

ROWS = [
    {**row, "pair": "the plot"}
    for row in planted.rows_with((0.3, ["oak", "elm"]), (0.2, ["oak"]), (0.2, ["elm"]), count=110, words=5)
]
CHECKS = checks_for(None)
EMPTY = Audit(summary="", rows=0, sampled=False, limits=[])
OWNERS = list({check.findings: check for check in reversed(CHECKS)}.values())  # forms add to the kinds' list
MEASURING = [check for check in CHECKS if check.name != "checks"]


def each(checks):
    return pytest.mark.parametrize("check", checks, ids=lambda check: check.name)


def model(pairs):
    return planted.with_rule(lambda words: 9 * ({"oak", "elm"} <= set(words)))(list(map(" ".join, pairs)))


def own(model):
    return tokenproof.Finding(summary="It has texts.", table=[{"texts": len(model.texts)}])


@pytest.fixture(scope="module")
def options(tmp_path_factory):
    """They ask for every check, and set every gate."""
    (vocabulary := tmp_path_factory.mktemp("lists") / "words.txt").write_text("tq\nzz")
    gates = {"fail_on": "fail", "forbid": "the", "min_accuracy": 0.1, "max_flips": 0.9}
    lists = {"swap": "ash,fir", "kind": "trees=oak|elm"}
    return {**gates, **lists, "triggers": True, "vocabulary": vocabulary, "checks": [own]}


@pytest.fixture(scope="module")
def full(options):
    return planted.audit(model, ROWS, **options)


def fields_of(check):
    shared = (base for base in check.findings.__mro__[1:] if issubclass(base, AuditFacts))
    return check.findings.model_fields.keys() - {name for base in shared for name in base.model_fields}


@each(OWNERS)
def test_its_fields_are_in_the_result_and_are_its_alone(check, full):
    others = {name for other in OWNERS if other is not check for name in fields_of(other)}
    assert issubclass(Audit, check.findings)
    assert not fields_of(check) & others
    assert any(getattr(full, name) != getattr(EMPTY, name) for name in fields_of(check))


@each(OWNERS)
def test_it_reports_from_its_stored_fields_alone(check, full):
    stored = check.findings.model_validate_json(full.model_dump_json())
    told = as_markdown(Document("", list(check.section(stored))))
    assert told == as_markdown(Document("", list(check.section(full)))) != as_markdown(Document("", []))
    for name, (columns, rows) in check.listings(stored).items():
        assert {len(row) for row in rows} <= {len(columns)}
        assert list(full.to_frame(name).columns) == list(columns)


@each(CHECKS)
def test_it_says_nothing_if_it_found_nothing(check):
    assert not list(walk(check.section(EMPTY)))
    assert not any(rows for _, rows in check.listings(EMPTY).values())


@each(MEASURING)
def test_if_it_throws_the_others_go_on_and_its_gate_closes(check, options, full, monkeypatch):
    def plan(subject):
        return replace(check.plan(subject), measure=lambda _: 1 / 0)

    broken = [replace(one, plan=plan) if one is check else one for one in CHECKS]
    monkeypatch.setattr(table, "CHECKS", broken)
    with pytest.warns(tokenproof.TokenproofWarning, match=f"{check.name} did not finish"):
        result = planted.audit(model, ROWS, **options, since=full)
    assert result.not_run == {check.name: "ZeroDivisionError: division by zero"}
    assert result.verdict != "pass"
    closed = {gate.name for gate in result.gates if gate.closed}
    assert {"since", *([check.gate_name] if check.gate else [])} <= closed
    for other in OWNERS:
        has_found = any(getattr(result, name) != getattr(EMPTY, name) for name in fields_of(other))
        assert has_found == (other is not check)
    assert f"{check.name} did not finish" in result.to_markdown()


def test_since_takes_over_every_check_and_gate_and_finds_no_news_in_the_same_model(full):
    again = planted.audit(model, ROWS, since=full, checks=[own])
    assert [(gate.name, gate.closed) for gate in again.gates] == [
        *((gate.name, gate.closed) for gate in full.gates),
        ("since", False),
    ]
    assert {check.gate_name for check in CHECKS if check.gate} <= {gate.name for gate in full.gates}
    assert (again.swaps, again.triggers, again.interactions) == (full.swaps, full.triggers, full.interactions)


def test_no_other_check_changes_a_grade(full):
    assert planted.audit(model, ROWS, interactions=False).methods == full.methods


def test_together_they_stay_within_the_calls_that_they_planned(options):
    asked = linear.Counted()
    options = options | {"max_calls": 14_000}
    result = planted.audit(lambda pairs: asked(list(map(" ".join, pairs))), ROWS, **options)
    assert 0 < result.rows < len(ROWS)
    assert len(asked.texts) <= 14_000


def test_a_finding_with_half_of_a_surrogate_pair_is_stored(tmp_path):
    def cut(_):
        return tokenproof.Finding(summary="It was cut at \ud83d", table=[{"\ud83d": "\ude00"}])

    planted.audit(model, ROWS, method="none", checks=[cut], out=tmp_path)
    assert tokenproof.load_result(tmp_path).checks["cut"].summary == "It was cut at ?"
