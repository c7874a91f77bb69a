"""Kinds of word, planted in a function whose every effect is known."""

import random
import re

import numpy as np
import pytest
from support import bag, linear, planted

import tokenproof
from tokenproof._checks.forms.edits import FORMS
from tokenproof._checks.kinds.catalogue import kind_named, own_kinds, packaged_kinds
from tokenproof._checks.kinds.finding import FORM_NAMES
from tokenproof._checks.kinds.search import _weights_by_rank
from tokenproof._checks.terms import packaged_list
from tokenproof._statistics import p_above_zero, p_of_crowding

NAMES = [name for name in packaged_list("first-names")[40:700:3] if name.lower() not in bag.WEIGHTS][:200]
NUMBERS = [str(n) for n in range(3, 900, 7)]
FORTS = ["castle", "fortress", "moat", "siege", "dungeon", "citadel", "fort", "palace"]
RARE = random.Random(0).sample(packaged_list("english"), 300)
QUICK = {"method": "none", "interactions": False}


def rows_with(members, share=0.3, count=120):
    """Every row also gets a rare word, so that there are idle ones of like frequency."""
    rng, rows = random.Random(1), bag.rows(count, 6)
    for row in rows:
        words = row["text"].split()
        for extra in (rng.choice(RARE), *[rng.choice(members)] * (rng.random() < share)):
            words.insert(rng.randrange(1, len(words)), extra)
        row["text"] = " ".join(words)
    return [{"text": row["text"], "label": row["label"]} for row in rows]


def relying_on(pattern, weight=6):
    found = re.compile(pattern).search
    return planted.with_rule_on_text(lambda text: weight * bool(found(text)))


def any_of(words):
    return rf"(?i)\b({'|'.join(words)})\b"


def audit(model, rows, **options):
    return linear.audit(model, rows, **QUICK | options)


@pytest.fixture(scope="module")
def on_digits():
    return audit(relying_on(r"\d"), rows_with(NUMBERS), forbid="kind:digits,kind:colours")


@pytest.mark.parametrize(
    ("name", "members", "pattern"),
    [
        ("first-names", NAMES, any_of(NAMES)),
        ("capitals", [word.upper() for word in RARE if len(word) > 2], r"[A-Z]{3}"),
        ("years", [*NUMBERS[::3], *map(str, range(1960, 2020))], r"\b(19|20)\d\d\b"),
        ("ending-ish", [f"{word}ish" for word in RARE], r"\wish\b"),
    ],
    ids=["list", "shape", "part of a shape", "spelling"],
)
def test_a_planted_kind_comes_first_under_its_own_name(name, members, pattern):
    rows = rows_with(members, share=0.4)
    first, *others = audit(relying_on(pattern, -6), rows).kinds
    assert (first.name, first.towards) == (name, "negative")
    assert first.effect == pytest.approx(6, abs=1)
    assert all(re.search(pattern, member) for member in first.members)
    assert all(kind.name in ("praise", "criticism") for kind in others if kind.members)


def test_a_group_that_no_list_has_is_named_by_its_words_and_that_name_can_be_forbidden():
    model, rows = relying_on(any_of(FORTS)), rows_with(FORTS)
    first = audit(model, rows).kinds[0]
    like, *seeds = first.name.split("-")
    assert like == "like"
    assert {*seeds} < {*first.members} <= {*FORTS}
    (gate,) = audit(model, rows, forbid=f"kind:{first.name}", occlusion_budget=3000).gates
    assert gate.closed
    assert gate.words == [f"kind:{first.name}"]


def test_its_figures_are_those_of_the_formula(on_digits):
    texts = [row["text"] for row in rows_with(NUMBERS)]
    turned = [text for text in texts if re.search(r"\d", text) and linear.log_odds(text) < 0]
    kind = on_digits.kinds[0]
    assert (kind.name, kind.towards, kind.effect) == ("digits", "positive", pytest.approx(6, abs=1e-3))
    assert kind.flips == pytest.approx(len(turned) / len(texts))
    assert (kind.mended, kind.broken, kind.is_shortcut) == (len(turned), 0, True)
    assert kind.examples[0].text in turned
    assert kind.examples[0].answer == "negative"
    assert "the model takes a shortcut" in on_digits.summary.lower()
    assert list(on_digits.to_frame("kinds").name[:1]) == ["digits"]


def test_the_list_goes_by_effect_and_the_report_by_the_answers_that_change():
    rule = planted.with_rule_on_text(lambda text: 5 * bool(re.search(r"\d", text)) + 9 * ("\n" in text))
    found = audit(rule, rows_with(NUMBERS))
    effects = [kind.effect for kind in found.kinds]
    assert [kind.name for kind in found.kinds[:2]] == ["layout", "digits"]
    assert effects == sorted(effects, reverse=True)
    assert "relies most on words with a digit" in found.to_markdown()


def test_the_gate_names_only_the_kind_that_is_relied_on(on_digits):
    (gate,) = on_digits.gates
    assert (gate.closed, gate.words) == (True, ["kind:digits"])
    assert [kind.name for kind in on_digits.unconfirmed_kinds] == ["colours"]


def test_a_forbidden_kind_still_takes_in_its_parts():
    found = audit(
        relying_on(r"\d"), rows_with([*NUMBERS[::3], *map(str, range(1960, 2020))]), forbid="kind:digits"
    )
    assert "years" in found.kinds[0].includes
    assert "years" not in [kind.name for kind in found.kinds]


def test_one_strong_word_does_not_confirm_its_kind():
    animals = ["dog"] * 8 + ["cat", "horse", "cow", "sheep", "goat", "lion", "wolf", "fox"]
    found = audit(relying_on(any_of(["dog"])), rows_with(animals, share=0.5))
    assert not [kind.name for kind in found.kinds if "dog" in kind.members]


def test_a_kind_is_found_on_one_side_of_a_pair_from_labels_alone():
    model = relying_on(r"\| .*\d", 9)
    rows = [
        {"text": one["text"], "pair": other["text"]}
        for one, other in zip(rows_with(["thing"]), reversed(rows_with(NUMBERS, 0.4)), strict=True)
    ]
    found = audit(
        lambda pairs: np.array(linear.CLASSES)[model(map(" | ".join, pairs)).argmax(1)].tolist(), rows
    )
    assert ("digits", "positive") in [(kind.name, kind.towards) for kind in found.kinds[:3]]


def test_the_gate_opens_only_on_evidence():
    def gate(model, rows):
        return audit(model, rows, forbid="kind:digits", occlusion_budget=6000).gates[0]

    assert not gate(linear.model, rows_with(NUMBERS)).closed
    few = gate(linear.model, rows_with(NUMBERS)[:12])
    assert few.closed
    assert "untested" in few.reason
    assert gate(relying_on(r"\d"), rows_with(["thing"])).closed  # no text has a digit
    by_parity = planted.with_rule(lambda words: sum(5 - 10 * (int(w) % 2) for w in words if w.isdigit()))
    assert gate(by_parity, rows_with(NUMBERS)).closed  # their mean effect is nil


def test_since_closes_on_a_new_kind_and_keeps_the_users_own(tmp_path):
    rows, options = rows_with(NUMBERS), {"kind": {"trees": ["oak", "elm"]}}
    before = audit(linear.model, rows, out=tmp_path, **options)
    assert not audit(linear.model, rows, since=before).blocked
    after = audit(relying_on(r"\d"), rows, since=tmp_path)
    assert "kind:digits" in after.gates[-1].words
    assert [kind.name for kind in after.unconfirmed_kinds] == ["trees"]


@pytest.mark.parametrize(
    ("definition", "members"),
    [
        (r"x=[A-Z]{2}-\d+", ["AB-12"]),
        (r"x=^\w+ly$", ["Sadly"]),
        ("x=red|new york", ["New York", "red"]),
        (r"x=[@]\w+", ["@ann"]),
        (r"x=\d+ km", ["5 km"]),
    ],
)
def test_a_pattern_matches_whole_words(definition, members):
    text = "Sadly, AB-12 (bored) left New York in red for @ann: 5 km, flying."
    assert own_kinds([definition])["x"].members_in([text]) == members


def test_a_list_is_read_as_a_spreadsheet_saves_it(tmp_path):
    (file := tmp_path / "a, b.txt").write_text("Café\r\n\r\n New York \r\ncafé\r\n", "utf-16")
    assert own_kinds([f"Places=@{file}"])["places"].supply == ("Café", "New York")


def test_a_csv_file_gives_its_one_column(tmp_path):
    file = tmp_path / "list.CSV"
    file.write_text('mother,,\r\n"Smith, Jo",\r\n,,\r\nfather;;\r\n"the ""boss"""\r\n', "utf-8-sig")
    assert own_kinds([f"x=@{file}"])["x"].supply == ("mother", "Smith, Jo", "father", 'the "boss"')
    file.write_text("mother,female\n")
    with pytest.raises(tokenproof.InputError, match=r"Line 1 .* more than one column"):
        own_kinds([f"x=@{file}"])


def test_a_model_that_knows_only_the_words_of_its_texts_is_still_audited():
    rows = bag.rows(60, 6)
    known = {word: word for row in rows for word in row["text"].split()}

    def model(texts):
        return linear.model([" ".join(known[word] for word in text.split()) for text in texts])

    found = audit(model, rows, forbid="kind:digits")
    assert found.reliance
    assert "untested" in found.gates[0].reason
    assert any("kinds of word and forms of text are untested" in limit for limit in found.limits)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"forbid": "kind:colors"}, "Did you mean kind:colours.*first-names"),
        ({"forbid": "kind:"}, "no kind called"),
        ({"kind": r"\d+"}, "NAME=PATTERN"),
        ({"kind": "x=(a"}, "not a regular expression"),
        ({"kind": "x=(a{9999}){9999}"}, "too large"),
        ({"kind": r"x=(\w|\w\w|\w)+\1\1\d"}, "too long to match"),
        ({"kind": "x=ly$"}, "must match whole words"),
        ({"kind": r"x=@\w+"}, r"write \[@\]"),
        ({"kind": "x=mother, father"}, r"write x=mother\|father"),
        ({"kind": "length=a|b"}, "already a kind or a form"),
    ],
)
def test_a_bad_kind_is_refused_before_the_model_is_asked(options, message):
    model = linear.Counted()
    with pytest.raises(tokenproof.InputError, match=message):
        audit(model, ["a sadly good film " + "a" * 80], **options)
    assert not model.texts


def test_each_packaged_kind_holds_its_own_supply_and_can_be_taken_out():
    for kind in packaged_kinds():
        assert kind_named(kind.name, {}) is kind
        for member in kind.supply[:40]:
            text = f"的 so {member} to" if kind.name != "han" else f"so {member} to"
            assert kind.holds(text), (kind.name, member)
            assert not kind.plain or not kind.holds(kind.without(text)), (kind.name, member)


def test_every_form_can_be_named_and_no_kind_has_its_name():
    names = [*FORM_NAMES, *(kind.name for kind in packaged_kinds())]
    assert {*FORM_NAMES} == {*FORMS}
    assert len({*names}) == len(names)


def test_digits_are_found_in_a_script_with_no_spaces():
    assert kind_named("digits", {}).members_in(["等了90分钟才到"]) == ["90"]


def test_weights_move_the_risk_and_add_none():
    assert _weights_by_rank(3) == pytest.approx([18 / 11, 9 / 11, 6 / 11])


def test_the_two_tests_keep_their_level():
    rng = np.random.default_rng(0)
    assert np.mean([p_above_zero(rng.normal(size=12)) <= 0.05 for _ in range(600)]) == pytest.approx(
        0.05, abs=0.025
    )
    assert np.mean([p_of_crowding(rng.random(10)) <= 0.05 for _ in range(600)]) <= 0.05
    assert p_of_crowding([0.01, 0.02]) == pytest.approx(0.02**2)
