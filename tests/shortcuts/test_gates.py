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


def test_forbid_closes_on_a_word_that_the_texts_hold_and_on_one_that_is_inserted():
    assert not gate(forbid="oak,elm", words="elm").closed
    closed = gate(LEANING, forbid="oak,elm,ash", words="Elm,ash")
    assert (closed.name, closed.closed, closed.words) == ("forbid", True, ["oak", "elm"])
    assert "taking it out moves the log-odds by 9.00" in closed.reason


@pytest.mark.parametrize("word", ["oka", r"\d+", "oa", "oak + elm"])
def test_a_forbidden_word_that_no_text_holds_is_refused_before_the_model_is_asked(word):
    asked = linear.Counted()
    with pytest.raises(tokenproof.InputError, match=r"No text of .* holds .* `words` to have it inserted"):
        gate(asked, forbid=word)
    assert not asked.texts


def minding(spelling, weight=8):
    return planted.with_rule_on_text(lambda text: weight * (spelling in text))


@pytest.mark.parametrize(
    ("typed", "held"),
    [
        ("muslim", "Muslim"),
        ("Oak", "OAK"),
        ("o'neil", "o’neil"),
        ("josé", "jose\u0301"),
        ("el paso", "El Paso"),
    ],
)
def test_each_gate_tests_a_spelling_that_few_texts_hold(typed, held):
    rows = planted.rows_with((0.02, [held]), (0.4, [typed]), count=130)
    options = {"forbid": typed, "swap": [typed, "ash", "fir"], "max_flips": 0.1, **planted.QUICK}
    result = planted.audit(minding(held), rows, **options)
    assert [(one.closed, one.words) for one in result.gates] == [(True, [typed])] * 2
    assert all(f"“{held}”" in one.reason for one in result.gates)
    (entry,) = (entry for entry in result.reliance if entry.named)
    assert (entry.word, entry.insertion.mean) == (typed, pytest.approx(8, abs=0.01))
    assert not planted.audit(linear.model, rows, **options).blocked


def test_a_swapped_term_that_no_text_holds_takes_the_case_of_those_that_they_do():
    rows = planted.rows_with((0.2, ["Oak"]), count=130)
    assert gate(minding("Ash"), rows, swap="oak,ash,fir", max_flips=0.1).words == ["ash"]


def test_a_model_that_minds_all_capitals_treats_the_terms_alike():
    shouting = planted.with_rule_on_text(lambda text: 8 * any(map(str.isupper, text.split())))
    rows = planted.rows_with((0.2, ["OAK"]), count=130)
    assert not gate(shouting, rows, swap="oak,ash,fir", max_flips=0).closed


def test_spellings_that_a_tokenizer_reads_alike_are_tried_once():
    result = bag.audit(bag.bag(), planted.rows_with((0.2, ["Q"]), count=30), words="q", swap="q,x")
    assert [entry.spellings for entry in result.reliance if entry.named] == [[]]
    assert sorted(swap.spellings for swap in result.swaps) == [["q"], ["x"]]


def test_limit_hides_no_row_from_a_gate():
    rows = [*ROWS, {"text": "a good Elm film", "label": 1}]
    options = {"forbid": "elm", "swap": "elm,ash,fir", "max_flips": 0.1, "min_accuracy": 1, "limit": 5}
    assert [one.words for one in planted.audit(minding("Elm"), rows, **options).gates] == [
        ["elm"],
        [],
        ["elm"],
    ]
    assert not planted.audit(linear.model, rows, **options).blocked


def test_a_forbidden_pair_is_taken_out_where_both_words_stand_and_put_in_elsewhere():
    rows = planted.rows_with((0.2, ["oak", "elm"]), (0.2, ["oak"]), count=130)
    result = planted.audit(planted.with_weights(oak=4, elm=5), rows, forbid="oak + elm")
    (pair,) = (entry for entry in result.reliance if entry.named)
    assert pair.rows == sum({"oak", "elm"} <= set(row["text"].split()) for row in rows)
    assert (pair.size, pair.insertion.mean) == pytest.approx((9, 9), abs=0.01)
    assert result.gates[0].words == ["oak + elm"]
    assert not gate(rows=rows, forbid="oak + elm").closed


def mislabelled(rows):
    return [{**row, "label": 1 - row["label"]} for row in rows]


@pytest.mark.parametrize("sampling", [{"occlusion_budget": 2000}, {"limit": 20}])
def test_min_accuracy_counts_every_labelled_row(sampling):
    rows = bag.rows(2000, words=6)
    rows[:267] = mislabelled(rows[:267])
    result = planted.audit(linear.model, rows, min_accuracy=0.87, **sampling)
    assert result.rows < 100
    assert (result.accuracy.mean, result.accuracy.rows, result.blocked) == (0.8665, 2000, True)
    assert not gate(rows=rows, min_accuracy=0.8665, **sampling).closed


def test_min_accuracy_counts_repeats_and_empty_texts():
    rows = [*ROWS[:120], *mislabelled(ROWS[120:]) * 25, *[{"text": "", "label": 1}] * 5]
    with pytest.warns(tokenproof.TokenproofWarning):
        found = gate(rows=rows, min_accuracy=0.9, **planted.QUICK)
    assert found.closed
    assert "Accuracy is 0.320, or 120 of 375" in found.reason


@pytest.mark.filterwarnings("ignore:.*has no label")
@pytest.mark.parametrize(("labelled", "repeats", "closed"), [(2, 1, True), (2, 100, True), (40, 1, False)])
def test_min_accuracy_takes_enough_labelled_texts(labelled, repeats, closed):
    rows = [*ROWS[:labelled] * repeats, *({**row, "label": None} for row in ROWS[labelled:])]
    found = gate(rows=rows, min_accuracy=0.9, **planted.QUICK)
    assert (found.closed, "untested" in found.reason) == (closed, closed)


def test_a_few_texts_that_only_just_meet_a_bar_leave_it_untested():
    assert "untested" in gate(rows=[*ROWS[:27], *mislabelled(ROWS[27:30])], min_accuracy=0.9).reason


@pytest.mark.parametrize(
    ("texts", "lies", "level", "closed"),
    [
        (99, dict.fromkeys(bag.CUES, -9), "fail", True),
        (99, {}, "fail", False),
        (99, {}, "inconclusive", True),
        (10, {}, "fail", True),
    ],
)
def test_fail_on_opens_only_where_a_fail_is_ruled_out(texts, lies, level, closed):
    assert bag.audit(bag.bag(lies), bag.rows(texts), fail_on=level).blocked == closed


def test_fail_on_closes_if_no_text_could_be_graded():
    result = bag.audit(bag.bag(weights={}), bag.rows(110, words=5), fail_on="fail")
    assert (result.methods["grad-x-input"].misled.texts, result.blocked) == (0, True)
    assert "Too few texts were graded" in result.gates[0].reason


def test_max_flips():
    assert not gate(swap="oak,ash,fir", max_flips=0).closed
    assert gate(LEANING, swap="oak,ash,fir", max_flips=0.1).words == ["oak"]
    with pytest.raises(tokenproof.InputError, match="Pass `swap`"):
        gate(max_flips=0.1)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"min_accuracy": 0}, "no labels"),
        ({"forbid": "elm", "words": "elm"}, "Too few texts"),
        ({"swap": "oak,elm", "max_flips": 1}, "too few distinct texts: 10"),
    ],
)
def test_a_gate_that_could_not_be_tested_is_closed(options, reason):
    found = gate(rows=[row["text"] for row in ROWS[:10]], **options)
    assert found.closed
    assert reason in found.reason


def test_a_closed_gate_exits_with_one_and_is_the_last_finding_printed(run):
    outcome = run("audit ref/model eval.csv --forbid good --min-accuracy 0.1 --attack-rows 0 --out out")
    assert outcome.exit_code == 1
    closed = outcome.stdout.partition("\n\nWhat to do next")[0].splitlines()[-1]
    assert "✓ met. The gate min-accuracy is open." in outcome.stdout
    assert closed.startswith("✗ not met. The gate forbid is closed. The model relies on “good”")
    assert [gate.closed for gate in tokenproof.load_result("out").gates] == [True, False]
    assert run("audit ref/model eval.csv --since ref --out other").exit_code == 2


def test_a_term_that_no_text_holds_is_also_tried_with_a_capital():
    texts = [f"The {row['text']}" for row in bag.rows(30, words=5)]
    model = planted.with_rule_on_text(lambda text: 9 * ("Oak" in text))
    gates = {"forbid": "oak", "words": "oak", "swap": "oak,ash,fir", "max_flips": 0.1}
    assert [gate.words for gate in planted.audit(model, texts, **gates, **planted.QUICK).gates] == [
        ["oak"]
    ] * 2


def test_a_blank_list_of_forbidden_words_is_refused():
    with pytest.raises(tokenproof.InputError, match="names no word"):
        planted.audit(linear.model, ["a good film"], forbid="")
