"""Each gate open, closed, and closed because it could not be tested."""

import pytest
from support import bag, linear, planted

import tokenproof

pytestmark = pytest.mark.filterwarnings("ignore:The model read no")
ROWS = planted.rows_with((0.2, ["oak"]), count=130)
LEANING = planted.with_weights(oak=9, elm=-9)


def gate(model=linear.model, rows=ROWS, **options):
    result = planted.audit(model, rows, **options)
    (found,) = result.gates
    assert result.blocked == found.closed
    return found


def test_no_gate_is_set_unasked():
    result = planted.audit(LEANING, ROWS)
    assert (result.gates, result.blocked) == ([], False)


def test_forbid_closes_on_a_word_that_the_texts_hold_and_on_one_that_they_lack():
    assert not gate(forbid="oak,elm").closed
    closed = gate(LEANING, forbid="oak,elm,ash")
    assert (closed.name, closed.closed, closed.words) == ("forbid", True, ["oak", "elm"])
    assert "taking it out moves the log-odds by 9.00" in closed.reason


def test_an_open_gate_says_which_words_no_text_holds():
    removed, absent = gate(forbid="oak,elm").reason.split(". ")
    assert removed == "Neither removing nor inserting “oak” moves the answers much"
    assert absent.startswith("Inserting “elm” does little, but no text holds that")


def test_a_forbidden_pair_is_taken_out_where_both_words_stand_and_put_in_elsewhere():
    rows = planted.rows_with((0.2, ["oak", "elm"]), (0.2, ["oak"]), count=130)
    result = planted.audit(planted.with_weights(oak=4, elm=5), rows, forbid="oak + elm")
    (pair,) = (entry for entry in result.reliance if entry.named)
    assert pair.rows == sum({"oak", "elm"} <= set(row["text"].split()) for row in rows)
    assert (pair.size, pair.insertion.mean) == pytest.approx((9, 9), abs=0.01)
    assert result.gates[0].words == ["oak + elm"]
    assert not gate(rows=rows, forbid="oak + elm").closed


def test_min_accuracy():
    assert not gate(min_accuracy=1).closed
    wrong = sum("oak" in row["text"].split() and not row["label"] for row in ROWS)
    closed = gate(LEANING, min_accuracy=0.99)
    assert closed.closed
    assert f"Accuracy is {1 - wrong / len(ROWS):.3f}" in closed.reason


def test_max_flips():
    assert not gate(swap="oak,ash,fir", max_flips=0).closed
    assert gate(LEANING, swap="oak,ash,fir", max_flips=0.1).words == ["oak"]
    with pytest.raises(tokenproof.InputError, match="Pass `swap`"):
        gate(max_flips=0.1)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"min_accuracy": 0}, "no labels"),
        ({"forbid": "elm"}, "Too few texts"),
        ({"swap": "oak,elm", "max_flips": 1}, "a test takes 20"),
    ],
)
def test_a_gate_that_could_not_be_tested_is_closed(options, reason):
    found = gate(rows=[row["text"] for row in ROWS[:10]], **options)
    assert found.closed
    assert reason in found.reason


def test_since_closes_on_what_is_new_and_on_a_check_left_out(tmp_path):
    def since(weights, **options):
        model = bag.bag(weights={**bag.WEIGHTS, **weights})
        return bag.audit(model, planted.rows_with((0.2, ["q"])), **options)

    since({}, swap="q,x,z", out=tmp_path)
    assert not since({}, swap="q,x,z", since=tmp_path, seed=1).blocked
    (new,) = since({"q": 9.0}, swap="q,x,z", since=tmp_path).gates
    assert (new.closed, new.words) == (True, ["q"])
    assert "now relies on “q”" in new.reason
    assert "pass its --swap" in since({}, since=tmp_path).gates[0].reason


def test_a_closed_gate_exits_with_one_and_is_the_last_finding_printed(run):
    outcome = run("audit ref/model eval.csv --forbid good --min-accuracy 0.1 --attack-rows 0 --out out")
    assert outcome.exit_code == 1
    *_, opened, closed = outcome.stdout.partition("\nNext: ")[0].splitlines()
    assert opened.startswith("✓ The gate min-accuracy is open.")
    assert closed.startswith("✗ The gate forbid is closed. The model relies on “good”")
    assert [gate.closed for gate in tokenproof.load_result("out").gates] == [True, False]
    assert run("audit ref/model eval.csv --since ref --out other").exit_code == 2
