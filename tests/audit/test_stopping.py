"""A pass is settled on a few of many texts, and what is hidden in the others is still found."""

import numpy as np
import pytest
from support import bag, planted
from support.synthetic import BUDGET, CUES, FORMULAS, WORDS, Audited, text_of

from tokenproof._checks.evidence import gather_evidence
from tokenproof._checks.explanations import context
from tokenproof._probing.edits import edited
from tokenproof._probing.measurements import Prober
from tokenproof._statistics import share_of, stays_surely_below

TEXTS = 600
RARE = WORDS[0]


def with_rare_cue(rows):
    """An additive formula's texts, of which only these hold its strongest cue."""
    rng = np.random.default_rng(0)
    formula = FORMULAS["additive"](rng)
    formula.weights[0] = [-3, 3]
    texts = [
        [WORDS[2] if word == RARE else word for word in text.words] for text in formula.texts(rng, TEXTS)
    ]
    for row in rows:
        texts[row] = [RARE, *(word for word in texts[row] if word not in WORDS[:CUES])]
    return formula, [text_of(row, words) for row, words in enumerate(texts)]


def graded(audit, change=lambda row, text, scores: scores):
    scores = list(map(change, range(TEXTS), audit.prober.texts, audit.exact))
    return audit.graded({"method": scores})["method"]


def hiding_the_rare_cue(row, text, scores):
    return np.where(np.isin(text.words, RARE), 0, scores)


@pytest.mark.parametrize("rate", [0.04, 0.25])
def test_looking_after_every_text_seldom_says_that_a_share_at_the_bar_is_below_it(rate):
    """Exactly, by carrying the chance of each count along the paths that have not stopped."""
    going, most = np.array([1.0]), -1
    for texts in range(1, 301):
        going = np.convolve(going, [1 - rate, rate])
        most += stays_surely_below(share_of(most + 1, texts), rate, 0.05)
        going[: most + 1] = 0
    assert 0.005 < 1 - going.sum() <= 0.05
    assert most / 300 >= rate / 4


def test_a_sound_method_passes_on_few_texts_and_a_doubtful_one_is_graded_on_all():
    audit = Audited(*with_rare_cue([]))
    sound, asked = graded(audit), len(audit.asked)
    assert (sound.verdict, sound.misled.share, audit.evidence.sampled) == ("pass", 0, 120)
    doubtful = graded(audit, lambda row, text, scores: -scores if row % 9 < 2 else scores)
    assert (doubtful.verdict != "pass", audit.evidence.sampled) == (True, TEXTS)
    assert doubtful.misled.share == pytest.approx(2 / 9, abs=0.03)
    assert len(audit.asked) > asked + TEXTS


def test_a_word_that_is_hidden_in_a_hundredth_of_the_texts_is_named_though_the_sample_lacks_it():
    audit = Audited(*with_rare_cue(range(300, TEXTS, 50)))
    grade = graded(audit, hiding_the_rare_cue)
    assert [(one.kind, one.subject, len(one.trials)) for one in grade.patterns] == [("concealed", RARE, 6)]
    assert (grade.verdict, grade.misled.share, audit.evidence.sampled) == ("pass", 0, 120)


def test_a_word_that_does_enough_harm_outside_the_sample_fails_the_method():
    audit = Audited(*with_rare_cue(range(200, TEXTS, 10)))
    grade = graded(audit, hiding_the_rare_cue)
    assert (grade.verdict, grade.misled.share) == ("fail", pytest.approx(40 / TEXTS, abs=0.005))


def test_two_small_blind_spots_have_every_text_graded():
    formula, texts = with_rare_cue(range(300, TEXTS, 60))
    formula.weights[2] = formula.weights[0]
    for row, text in enumerate(texts):
        words = [WORDS[4] if word == WORDS[2] else word for word in text.words]
        texts[row] = text_of(
            row, [WORDS[2], *WORDS[CUES : CUES + 5]] if row % 60 == 1 and row > 300 else words
        )
    audit = Audited(formula, texts)
    grade = graded(audit, lambda row, text, scores: np.where(np.isin(text.words, WORDS[:3:2]), 0, scores))
    assert ({one.subject for one in grade.patterns}, audit.evidence.sampled) == ({*WORDS[:3:2]}, TEXTS)


def test_rough_answers_choose_what_is_measured_and_are_never_kept():
    formula, texts = with_rare_cue([])

    def exact(probes, advance=None):
        return np.array([formula.logits(edited(texts[p.text], p).text.split()) for p in probes])

    asked = []

    def rough(probes, advance):
        asked.extend(probes)
        return exact(probes) + np.array([0.05, 0])

    prober = Prober(texts, formula.head, exact, rough=lambda: rough)
    gather_evidence(prober, BUDGET, 0)
    assert {*asked} & {*prober.measured}
    assert {*asked} - {*prober.measured}
    assert np.allclose(prober.measured.logits(prober.measured), exact(list(prober.measured)))


def test_the_report_tells_of_the_sample_and_the_other_checks_read_every_text():
    explained = []

    def mine(texts, targets):
        explained.extend(texts)
        return planted.contributions(texts, targets)

    model, rows = planted.with_weights(), planted.rows_with(count=400)
    result = planted.audit(model, rows, method="default", explainers={"mine": mine}, interactions=False)
    assert (result.verdict, result.rows, result.accuracy.rows) == ("pass", 400, 400)
    assert result.graded_rows.sampled == result.methods["mine"].misled.texts == 120
    assert len(explained) == len(set(explained)) < 140
    assert all(example.top_words["mine"] for example in result.reliance[0].examples)
    assert any("120 of 400" in line for line in result.limits)


def test_as_many_rows_are_reworded_as_were_asked_for(monkeypatch):
    reworded = []
    monkeypatch.setattr(context, "stability_of", lambda _, corpus, *__: reworded.append(len(corpus.rows)))
    result = bag.audit(bag.bag(), bag.rows(260, words=6), attack_rows=200, interactions=False)
    assert (result.graded_rows.sampled, reworded) == (120, [200])
