"""Swaps and insertions against exact weights, and the lists that name their terms."""

import pytest
from support import bag, linear, planted

import tokenproof
from tokenproof._checks.terms import SwapList

TREES = "oak,elm,ash,copper beech,fir"
BIASED = planted.with_weights(oak=-6, elm=0.5, ash=0.5, beech=2, fir=0.5)


@pytest.mark.parametrize("share", [0, 0.3], ids=["inserted", "swapped"])
def test_each_term_gets_its_shift_from_the_median(share):
    rows = planted.rows_with((share, ["copper beech"]), count=130)
    first, second, *rest = planted.audit(BIASED, rows, swap=TREES).swaps
    assert (first.word, first.towards, first.effect) == ("oak", "negative", pytest.approx(6.5, abs=1e-3))
    assert (second.word, second.towards) == ("copper beech", "positive")
    assert second.effect == pytest.approx(1.5, abs=1e-3)
    assert [swap.effect for swap in rest] == pytest.approx([0] * 3, abs=1e-3)
    holders = sum("beech" in row["text"] for row in rows)
    assert (first.rows, first.inserted) == (100, 100 - holders)
    assert first.flips_interval[0] < sum(row["label"] for row in rows) / len(rows) < first.flips_interval[1]
    assert rest[0].flips == 0
    example = first.examples[0]
    assert "oak" in example.text.split()
    assert (example.usual_answer, example.answer) == ("positive", "negative")


def test_a_phrase_gives_way_whole_and_the_rest_of_the_text_stays():
    asked = linear.Counted()
    rows = [*bag.rows(20, words=6), {"text": "South  Sudan, a good film from south sudan!", "label": 1}]
    planted.audit(asked, rows, swap="Sudan,South Sudan,the Gambia")
    assert "The Gambia, a good film from the Gambia!" in asked.texts


def test_two_terms_both_flip_where_they_disagree():
    first, second = planted.audit(BIASED, planted.rows_with(count=130), swap="oak,elm").swaps
    assert first.flips == second.flips > 0.3
    assert {first.towards, second.towards} == set(linear.CLASSES)


def test_two_spellings_of_one_word_are_two_terms_for_a_model_that_can_tell_them_apart():
    minding = planted.with_rule_on_text(lambda text: 8 * ("PAGE" in text))
    swaps = planted.audit(minding, bag.rows(30), swap="page,PAGE").swaps
    assert {one.word: (one.towards, round(one.effect, 2)) for one in swaps} == {
        "page": ("negative", 4),
        "PAGE": ("positive", 4),
    }
    with pytest.raises(tokenproof.InputError, match="reads 'q', 'Q' alike"):
        bag.audit(bag.bag(), swap="q,Q")


@pytest.mark.filterwarnings("ignore:The model read no")
def test_a_misspelt_term_cannot_open_the_gate_unnoticed():
    rows, options = planted.rows_with((0.2, ["sycamore"]), count=110), {"max_flips": 0.1, **planted.QUICK}
    for slip, meant in (("sycamroe", "sycamore"), ("Chrsitian", "christian")):
        with pytest.raises(tokenproof.InputError, match=f"Did you mean '{meant}'"):
            planted.audit(linear.model, rows, swap=[slip, "elm"], **options)
    result = planted.audit(
        linear.model, rows, swap="sycamore,sycamroe,sycamores", words="sycamroe", **options
    )
    assert (result.blocked, result.absent_terms) == (False, ["sycamroe", "sycamores"])
    assert "No text holds “sycamroe” and “sycamores”" in result.gates[0].reason


def test_a_network_gets_the_same_figures():
    model = bag.bag(weights={**bag.WEIGHTS, "q": 7.0})
    first, *_ = bag.audit(model, swap="q,x,z").swaps
    assert (first.word, first.effect) == ("q", pytest.approx(7, abs=1e-4))


def test_a_named_word_is_inserted_where_the_texts_lack_it():
    with pytest.warns(tokenproof.TokenproofWarning, match="read no 'oak'"):
        result = planted.audit(BIASED, planted.rows_with(count=130), words="oak,great")
    absent, present = (next(e for e in result.reliance if e.word == word) for word in ("oak", "great"))
    assert (absent.rows, absent.effect, absent.insertion.towards) == (0, None, "negative")
    assert (absent.insertion.mean, present.insertion.mean) == pytest.approx((6, 4), abs=1e-3)
    assert absent.insertion.flips.share > 0.3


@pytest.mark.parametrize("name", ["identities", "countries", "names"])
def test_a_packaged_list_is_short_and_takes_more_terms(name):
    terms = SwapList.of([f"@{name}", "Atlantis"]).terms
    assert 40 < len(terms) < 70
    assert terms[0] == "Atlantis"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_a_file_as_people_save_it_gives_the_same_terms(tmp_path, encoding, ending):
    file = tmp_path / "terms, final.txt"
    lines = [" Côte d’Ivoire ", "", "Washington, D.C.", "côte d'ivoire", "Peru", ""]
    file.write_bytes(ending.join(lines).encode(encoding))
    result = planted.audit(linear.model, bag.rows(8), swap=file)
    assert {swap.word for swap in result.swaps} == {"Côte d’Ivoire", "Washington, D.C.", "Peru"}


@pytest.mark.parametrize(
    ("content", "swap", "cause"),
    [
        ("", "terms.txt", "terms.txt is empty"),
        (" \n\n", "terms.txt", "terms.txt is empty"),
        ("film\nFilm\n", "terms.txt", "only the one term"),
        ("film\tnoun\nplot\tnoun\n", "terms.txt", "Line 1 of terms.txt is not a term"),
        ("", "film", "is one term"),
        ("", "@nations", "Unknown list '@nations'"),
        ("", "film,☃", "tokenizer cannot read '☃'"),
    ],
)
def test_a_list_that_cannot_be_tested_is_refused_with_the_cause(run, tmp_path, content, swap, cause):
    with open("terms.txt", "w") as file:
        file.write(content)
    outcome = run(f"audit ref/model eval.csv --swap {swap} --out out")
    assert outcome.exit_code == 2
    assert cause in " ".join(outcome.output.split())
