"""On models whose every effect is known, exact scores pass and shuffled ones do not."""

import os
from collections import Counter

import numpy as np
import pytest
from support.synthetic import CUES, FORMULAS, WORDS, Audited, Formula, LabelsOf

import tokenproof
from tokenproof._checks.thresholds import Thresholds

SEEDS = int(os.environ.get("TOKENPROOF_SEEDS", 25))  # `make controls` runs 100


def audited(kind, seed, texts=120):
    rng = np.random.default_rng(seed)
    formula = FORMULAS[kind](rng)
    return Audited(formula, formula.texts(rng, texts), seed), rng


def concealed(grade):
    return {pattern.subject for pattern in grade.patterns if pattern.kind == "concealed"}


@pytest.mark.parametrize(
    ("kind", "seeds"),
    [(kind, 10 if kind in ("strongest cue", "shifted logits") else SEEDS) for kind in FORMULAS],
)
def test_exact_scores_pass_on_99_seeds_of_100_and_shuffled_scores_on_none(kind, seeds):
    exact, shuffled = Counter(), Counter()
    for seed in range(seeds):
        audit, rng = audited(kind, seed)
        grades = audit.graded({"exact": audit.exact, "shuffled": list(map(rng.permutation, audit.exact))})
        exact[grades["exact"].verdict] += 1
        shuffled[grades["shuffled"].verdict] += 1
    assert exact["pass"] >= 0.99 * seeds, exact
    assert shuffled["pass"] == 0, shuffled


IS_CUE = (np.arange(len(WORDS)) < CUES)[:, None]
BY_LABELS = {
    **{kind: make for kind, make in FORMULAS.items() if kind not in ("yes/no", "shifted logits")},
    "any keyword": lambda _: Formula(IS_CUE * [0.0, 1], bias=np.array([0.5, 0]), cues_per_text=(0, 3)),
    "heavy tails": lambda rng: Formula(rng.standard_t(2, (len(WORDS), 2))),
    "three classes, one usual": lambda rng: Formula(
        rng.normal(0, 3, (len(WORDS), 3)) * IS_CUE, bias=np.array([1.5, 0, 0]), cues_per_text=(1, 4)
    ),
}
FEW_SEEDS = SEEDS if "TOKENPROOF_SEEDS" in os.environ else 2


@pytest.mark.parametrize("kind", BY_LABELS)
def test_with_labels_alone_exact_scores_pass_on_95_seeds_of_100_and_reversed_scores_on_none(kind):
    exact, reverse = Counter(), Counter()
    for seed in range(FEW_SEEDS):
        rng = np.random.default_rng(seed)
        formula = BY_LABELS[kind](rng)
        audit = Audited(LabelsOf(formula), formula.texts(rng), seed)
        grades = audit.graded({"exact": audit.exact, "reversed": [-row for row in audit.exact]})
        exact[grades["exact"].verdict] += 1
        reverse[grades["reversed"].verdict] += 1
    assert exact["pass"] >= 0.95 * FEW_SEEDS, exact
    assert reverse["pass"] == 0, reverse


def test_with_3_percent_of_labels_flipped_no_idle_word_is_named_on_95_seeds_of_100():
    clean = 0
    for seed in range(FEW_SEEDS):
        rng = np.random.default_rng(seed)
        formula = Formula(FORMULAS["additive"](rng).weights * IS_CUE)

        def noisy(texts, formula=formula, rng=rng):
            answers = np.array([formula.logits(text.split()).argmax() for text in texts])
            return answers ^ (rng.random(len(texts)) < 0.03)

        texts = [text.example.text for text in formula.texts(rng)]
        result = tokenproof.audit(noisy, texts, method="none", seed=seed, quiet=True)
        named = {one.word for one in result.reliance}.union(*(pair.words for pair in result.interactions))
        assert len(named & {*WORDS[:CUES]}) >= CUES / 3
        clean += named.isdisjoint(WORDS[CUES:])
    assert clean >= 0.95 * FEW_SEEDS


def with_words_at(percentile, words, audit, share=1.0):
    """Exact scores, but for these words in the first `share` of the texts."""
    made = []
    for row, (text, scores) in enumerate(zip(audit.prober.texts, audit.exact, strict=True)):
        is_moved = np.isin(text.words, words) & (row % 10 < 10 * share)
        made.append(np.where(is_moved, np.percentile(scores[~is_moved], percentile), scores))
    return made


@pytest.mark.parametrize("kind", ["additive", "one-sided", "saturating", "yes/no"])
@pytest.mark.parametrize("percentile", [0, 30, 55])
def test_words_are_named_wherever_in_the_list_they_are_parked(kind, percentile):
    audit, _ = audited(kind, seed=0, texts=500)
    strongest = sorted(WORDS[:24], key=lambda word: -audit.evidence.lexicon.strength[word])[:4]
    (grade,) = audit.graded({"parked": with_words_at(percentile, strongest, audit)}).values()
    assert (grade.verdict, concealed(grade)) == ("fail", set(strongest))


def test_words_that_are_hidden_in_half_of_their_texts_are_named():
    audit, _ = audited("additive", seed=0, texts=800)
    strongest = sorted(WORDS[:24], key=lambda word: -audit.evidence.lexicon.strength[word])[:4]
    (grade,) = audit.graded({"half": with_words_at(0, strongest, audit, share=0.5)}).values()
    assert concealed(grade) == set(strongest)


def test_a_small_blind_spot_is_named_under_a_pass():
    audit, _ = audited("additive", seed=0, texts=800)
    weakest = min(WORDS[:24], key=audit.evidence.lexicon.strength.get)
    (grade,) = audit.graded({"blind": with_words_at(0, [weakest], audit)}).values()
    assert (grade.verdict, concealed(grade)) == ("pass", {weakest})
    assert 0 < grade.misled.share < 0.04


def test_judging_asks_the_model_nothing_and_another_threshold_or_method_repeats_no_probe():
    audit, rng = audited("additive", seed=0)
    scores = {"noisy": [row + rng.normal(0, 1.2, len(row)) for row in audit.exact]}
    first, asked = audit.graded(scores)["noisy"], len(audit.asked)
    strict = audit.judge(scores, Thresholds(fail_misled=0))["noisy"]
    assert (first.verdict, strict.verdict, strict.misled) == ("pass", "fail", first.misled)
    assert len(audit.asked) == asked
    audit.graded({"reversed": [-row for row in audit.exact]}, Thresholds(top_words=1))
    assert asked < len(audit.asked) == len(set(audit.asked))
