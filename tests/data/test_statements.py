"""Citation marks, as models and people write them."""

import pytest

from tokenproof._data.statements import statements_in


def read(answer, passages=5):
    return [(one.text, [number + 1 for number in one.cited]) for one in statements_in(answer, passages)]


@pytest.mark.parametrize(
    ("marks", "numbers"),
    [
        ("[2]", [2]),
        ("[1][3]", [1, 3]),
        ("[1] [3]", [1, 3]),
        ("[1], [3]", [1, 3]),
        ("[1, 3]", [1, 3]),
        ("[3,1,3]", [1, 3]),
        ("[1; 3]", [1, 3]),
        ("[1 and 3]", [1, 3]),
        ("[1-3]", [1, 2, 3]),
        ("[1–2, 5]", [1, 2, 5]),
        ("[2]-[4]", [2, 3, 4]),
        ("［１，３］", [1, 3]),
        ("【2】", [2]),
        ("[^2]", [2]),
        ("[[2]]", [2]),
        ("([2])", [2]),
        ("[doc2]", [2]),
        ("[Source 1, Source 2]", [1, 2]),
        ("[2](https://example.org/a.b)", [2]),
        ("[7]", [7]),
    ],
)
@pytest.mark.parametrize(
    "form", ["It rains {}.", "It rains{}.", "It rains.{}", "It rains. {}", "{} It rains."]
)
def test_a_mark_is_read_wherever_it_stands(marks, numbers, form):
    first = form.format(marks)
    answer = f"{first} Oaks grow [4]."
    assert read(answer) == [("It rains.", numbers), ("Oaks grow.", [4])]
    statements = statements_in(answer, 5)
    assert [answer[one.start : one.end] for one in statements] == [first, "Oaks grow [4]."]
    assert [one.before for one in statements] == ["", "It rains. "]


@pytest.mark.parametrize("brackets", ["[2019]", "[0]", "[0, 1]", "[1, 2019]", "[3-1]", "[1,000]"])
def test_numbers_that_name_no_passage_stay_in_the_text_and_are_told(brackets):
    (statement,) = statements_in(f"It rained {brackets} there [1].", 3)
    assert statement.text == f"It rained {brackets} there."
    assert (statement.cited, statement.unread) == ((0,), (brackets,))


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        (
            "下雨了[1]。橡树长大了。【2】树很高。",
            [("下雨了。", [1]), ("橡树长大了。", [2]), ("树很高。", [])],
        ),
        ("It rains.\n\n[2] Oaks grow.", [("It rains.", []), ("Oaks grow.", [2])]),
        ("It rains.\n[2]", [("It rains.", [2])]),
        ("Oaks [1] and elms [2] grow.", [("Oaks and elms grow.", [1, 2])]),
        ("It rains. [1]Oaks grow.", [("It rains.", [1]), ("Oaks grow.", [])]),
        ("Write `x[1]` there [2].", [("Write `x[1]` there.", [2])]),
        ("It rains [sic].", [("It rains [sic].", [])]),
        ("It has vitamin C [1]. Eat it [2].", [("It has vitamin C.", [1]), ("Eat it.", [2])]),
        ("It has vitamin C.[1] Eat it.[2]", [("It has vitamin C.", [1]), ("Eat it.", [2])]),
        ('It is 5" long [1]. It is 6" wide [2].', [('It is 5" long.', [1]), ('It is 6" wide.', [2])]),
        ("Opens: ten [1]\r\nCosts: five [2]", [("Opens: ten", [1]), ("Costs: five", [2])]),
        ("Oaks [1]\nand elms [2] grow.", [("Oaks\nand elms grow.", [1, 2])]),
        ("Lee et al. [1] paid $3.50 [2].", [("Lee et al. paid $3.50.", [1, 2])]),
        ("**It rains [1].** Oaks grow [2].", [("**It rains.**", [1]), ("Oaks grow.", [2])]),
        ("It rains [1]. Oaks grow [2].\n\n**Sources:** [1], [2]", [("It rains.", [1]), ("Oaks grow.", [2])]),
        ("It rains. Source: [1]. Oaks grow (source: [2]).", [("It rains.", [1]), ("Oaks grow.", [2])]),
        ("It has two sources: [1] and [2].", [("It has two sources:.", [1, 2])]),
        ("[1] [2]", []),
        ("", []),
    ],
)
def test_each_mark_goes_to_its_statement(answer, expected):
    assert read(answer) == expected


def test_a_row_with_many_passages_can_cite_them_all():
    assert read("It rains [120].", passages=150) == [("It rains.", [120])]
