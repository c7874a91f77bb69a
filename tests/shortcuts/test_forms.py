"""Forms of the whole text: planted ones are found, and what only resembles one is not."""

import random
import re
from collections import Counter

import numpy as np
import pytest
from scipy.special import expit
from support import bag, linear, planted

from tokenproof._checks.forms.edits import FORMS
from tokenproof._checks.forms.habits import Habits
from tokenproof._data.examples import Example, Mention

ROWS = [bag.rows(1, 4 + n % 17, seed=n)[0] for n in range(150)]


def audit(model, rows=ROWS, **options):
    return planted.audit(model, rows, **{"method": "none", "interactions": False, **options})


def forms(found):
    return [(kind.name, kind.towards) for kind in found.kinds if not kind.members]


def of_log_odds(log_odds):
    def model(texts):
        z = np.array(list(map(log_odds, texts)))
        return np.stack([expit(-z), expit(z)], -1)

    return model


@pytest.mark.parametrize(
    ("name", "rule"),
    [
        ("length", lambda text: 4 * (len(text) > 70)),
        ("length", lambda text: 0.4 * (len(text.split()) - 12)),
        ("length", lambda text: -4 * (len(text.split()) < 7)),
        ("case", lambda text: 4 * text.isupper()),
        ("case", lambda text: -4 * text.islower()),
        ("repetition", lambda text: 4 * bool(re.search(r"\b(\w+) \1\b", text))),
        ("markup", lambda text: 4 * ("<b" in text)),
        ("final-punctuation", lambda text: 4 * text.endswith("?")),
        ("layout", lambda text: 4 * ("\n" in text)),
    ],
)
def test_a_planted_form_is_found_and_no_other(name, rule):
    assert forms(audit(planted.with_rule_on_text(rule))) == [(name, "positive")]


def test_its_figures_are_the_planted_ones():
    (form,) = (
        one
        for one in audit(planted.with_rule_on_text(lambda text: 3.2 * text.isupper())).kinds
        if not one.members
    )
    turned = np.mean([-3.2 < linear.log_odds(row["text"]) < 0 for row in ROWS])
    assert form.effect == pytest.approx(3.2, abs=1e-3)
    assert form.turns == pytest.approx(turned, abs=0.12)
    assert form.flips == 0  # no text is in capitals
    assert (form.examples[0].text.isupper(), form.examples[0].answer) == (True, "positive")


def test_its_flips_are_those_of_the_texts_as_they_are_written():
    rows = [row | {"text": row["text"].upper()} if n % 7 == 0 else row for n, row in enumerate(ROWS)]
    found = audit(planted.with_rule_on_text(lambda text: 3.2 * text.isupper()), rows)
    (form,) = (one for one in found.kinds if one.name == "case")
    turned = sum(row["text"].isupper() and -3.2 < linear.log_odds(row["text"]) < 0 for row in rows)
    assert turned > 2
    assert (form.flips, form.mended, form.broken) == (pytest.approx(turned / len(rows)), turned, 0)


@pytest.mark.parametrize(
    "log_odds",
    [
        lambda text: linear.log_odds(text) - 2,
        lambda text: 12 * linear.log_odds(text) / (len(text.split()) + 1) - 2,
        lambda text: sum(bag.WEIGHTS.get(word, 0) for word in text.split()) - 2,
        lambda text: sum(max(0, bag.CUES.get(word, 0)) for word in text.split()) - 2.5,
    ],
    ids=["counts", "frequencies", "minds case and punctuation", "a list of words"],
)
def test_adding_up_diluting_or_failing_to_read_words_is_no_form(log_odds):
    assert forms(audit(of_log_odds(log_odds))) == []


@pytest.mark.filterwarnings("ignore::tokenproof.TokenproofWarning")
def test_nor_is_a_cut_or_the_noise_of_bare_labels():
    rng = random.Random(0)

    def noisy(texts):
        return [linear.CLASSES[(linear.log_odds(text) > 0) ^ (rng.random() < 0.02)] for text in texts]

    assert forms(audit(noisy, ROWS[:60])) == forms(audit(linear.model, max_length=8)) == []


def test_a_form_that_no_word_shows_holds_up_the_sign_off_and_leaves_the_method_alone():
    graded = {"method": "lime-style", "samples": 64}
    honest = audit(linear.model, **graded)
    found = audit(planted.with_rule_on_text(lambda text: 4 * text.isupper()), **graded)
    assert (honest.verdict, found.verdict, found.methods) == ("pass", "warn", honest.methods)
    assert "case decides answers, which no explanation by words can show" in found.summary
    assert "Do not sign off yet" in found.to_markdown()
    assert "--remove kind:case" in found.to_markdown()


def test_a_forbidden_form_closes_the_gate_only_if_it_counts():
    model = planted.with_rule_on_text(lambda text: 4 * (len(text) > 70))
    assert audit(model, forbid="kind:length").gates[0].words == ["kind:length"]
    assert not audit(model, forbid="kind:case,kind:markup").blocked
    assert not audit(linear.model, forbid="kind:length").blocked


EDITS = [edit for form in FORMS.values() for edit in form.edits]


@pytest.mark.parametrize("edit", EDITS, ids=lambda edit: edit.description)
@pytest.mark.parametrize(
    ("text", "name", "space"),
    [
        ("We <i>saw</i> saw Acme Inc.", "Acme Inc.", " "),
        ("北京的菜很好吃！", "北京", ""),
        ("ß ? Zoë", "Zoë", " "),
    ],
)
def test_an_edit_keeps_the_words_and_an_entitys_name(edit, text, name, space):
    habits = Habits({}, Counter(["the"]), space, [(20, 40, 60)], ["<p>a<br>b</p>"])
    start = text.index(name)
    contrast = edit.contrast(Example(0, text, "", span=Mention(start, start + len(name), "_")), habits, 0)
    for example in (*contrast, edit.controlled(contrast, habits, 0)):
        assert (example.text[example.span.start : example.span.end], example.pair) == (name, "")
    for example in contrast:
        assert {*text.casefold()} - {*"<i>/.?！ "} <= {*example.text.casefold()}
