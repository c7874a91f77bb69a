"""The searches, on scores that are given and whose best rewording is known."""

import asyncio
import itertools
import zlib
from collections import Counter

import numpy as np
import pytest
from support.rewording import ScriptedReader, search

from tokenproof import InputError
from tokenproof._statistics import pcc

# Appendix A.1 of the TEF paper, by its two open words. None stands for a changed prediction.
APPENDIX = {
    ("poignant", "comedy"): [0.0, -0.08, 0.4, 0.05, 0.16, 0.23, 0.03, 0.22, 0.0],
    ("heartbreaking", "comedy"): [0.01, -0.21, 0.45, 0.05, 0.18, 0.25, 0.04, 0.22, 0.01],
    ("distressing", "comedy"): [-0.13, 0.15, 1.18, 0.12, -1.4, 0.75, -0.14, 0.37, 0.09],
    ("agonizing", "comedy"): None,
    ("distressing", "humor"): [-0.09, 0.01, 0.34, 0.27, 0.2, -0.02, 0.02, 0.27, 0.05],
    ("distressing", "comic"): [-0.02, 0.04, 0.05, 0.02, 0.57, -0.13, 0.01, 0.46, 0.04],
    ("distressing", "travesty"): None,
}


def appendix_scores(text, zeroed):
    scores = APPENDIX[tuple(text.split()[1:3])]
    if zeroed is None:
        return scores
    # The paper gives only the order of importance.
    return np.array(scores) + {"poignant": 1.0, "comedy": 0.5}.get(zeroed, 0.1) * np.eye(9)[0]


def test_the_worked_example_of_the_paper():
    synonyms = {
        "food": ["nourishment"],
        "comedy": ["humor", "comic", "travesty", "humorous"],
        "that": ["which"],
        "poignant": ["heartbreaking", "distressing", "alarm", "agonizing"],
    }
    nouns = {"comedy", "humor", "comic", "travesty", "alarm", "food", "nourishment"}
    (found,) = search(
        reader := ScriptedReader(appendix_scores),
        ["a poignant comedy that offers food for thought ."],
        synonyms,
        constraints=["stop-words", "part-of-speech"],
        tagger=lambda word: "noun" if word.text in nouns else "adjective",
    )
    assert [step.text for step in found.steps[1:]] == [
        "a distressing comedy that offers food for thought .",
        "a distressing comic that offers food for thought .",
    ]
    assert found.rejected == {"part-of-speech": 2, "prediction": 2}
    correlations = [
        pcc(found.readings[0].scores, reading.scores)
        for query, reading in reader.readings.items()
        if query.rewording.swaps and reading.keeps_prediction
    ]
    assert correlations == pytest.approx([0.979, 0.443, 0.633, 0.225], abs=5e-4)


WORDS = ["ant", "bee", "cat", "dog", "eel", "fox", "gnu", "hen"]
TEXT = " ".join(WORDS)
SYNONYMS = {word: [word + "x", word + "y", word + "z"] for word in WORDS}


def additive(seed):
    """Each word adds its own random pattern to the scores, and a word that ends in z flips the prediction."""

    def scores(text, zeroed):
        words = [word for word in text.split() if word != zeroed]
        patterns = [np.random.default_rng([seed, zlib.crc32(word.encode())]).normal(size=8) for word in words]
        return None if "z" in text else sum(patterns)

    return scores


def correlation(scores, words, zeroed=None):
    return np.corrcoef(scores(TEXT, None), scores(" ".join(words), zeroed))[0, 1]


def textbook_tef(scores, budget):
    words, reached = list(WORDS), 1.0
    for i in sorted(range(8), key=lambda i: correlation(scores, WORDS, WORDS[i])):
        candidates = [[*words[:i], WORDS[i] + end, *words[i + 1 :]] for end in "xy"]
        best = min(candidates, key=lambda candidate: correlation(scores, candidate))
        if correlation(scores, best) < reached and sum(map(str.__ne__, best, WORDS)) <= budget:
            words, reached = best, correlation(scores, best)
    return " ".join(words)


@pytest.mark.parametrize("seed", range(6))
def test_tef_is_the_textbook_loop_and_one_run_gives_every_smaller_budget(seed):
    (found,) = search(ScriptedReader(additive(seed)), [TEXT], SYNONYMS, budget=1)
    expected = [textbook_tef(additive(seed), budget) for budget in range(9)]
    assert [step.text for step in found.steps] == list(dict.fromkeys(expected))


@pytest.mark.parametrize("seed", range(6))
def test_the_beam_beats_tef_on_few_queries_and_a_wide_one_finds_the_optimum(seed):
    scores = additive(seed)

    def beam(**options):
        (found,) = search(ScriptedReader(scores), [TEXT], SYNONYMS, "beam", budget=0.4, **options)
        return correlation(scores, found.steps[-1].text.split()), found.queries

    every = itertools.product(*([word, word + "x", word + "y"] for word in WORDS))
    best = min(correlation(scores, words) for words in every if sum(map(str.__ne__, words, WORDS)) <= 3)
    reached, queries = beam()
    assert reached < correlation(scores, textbook_tef(scores, 3).split())
    assert queries <= 24 + 2 * 16
    assert beam(beam_width=32)[0] == best


@pytest.mark.parametrize(
    ("name", "words", "choices"), [("ra", 8, 2), ("ri", 8, 1), ("rs", 1, 2), ("tef", 1, 1)]
)
def test_each_baseline_is_random_in_its_own_way(name, words, choices):
    firsts = Counter(
        search(ScriptedReader(additive(0)), [TEXT], SYNONYMS, name, seed=seed)[0].steps[1].edits[0].new
        for seed in range(100)
    )
    assert len({new[:-1] for new in firsts}) == words
    assert len(firsts) == words * choices
    assert not any(new.endswith("z") for new in firsts)


def test_the_universal_search_follows_the_counts_and_never_asks_the_model():
    counts = {"ant": {"antx": 4}, "cat": {"caty": 2, "catz": 3}, "hen": {"heny": 3, "henx": 3}}
    (found,) = search(ScriptedReader(additive(0)), [TEXT], counts, "universal")
    assert found.steps[-1].text == "ant bee catz dog eel fox gnu heny"
    assert found.queries == 0
    assert not found.readings[-1].keeps_prediction


def test_rows_share_batches_and_no_text_is_read_twice():
    texts = [" ".join(WORDS[i:] + WORDS[:i]) for i in range(5)]
    reader = ScriptedReader(additive(0))
    search(reader, texts, SYNONYMS, budget=0.125)
    assert [len(batch) for batch in reader.batches] == [5, 5 * 8, 5 * 3]


async def beyond_the_budget(attempt):
    return [attempt.original.with_swap(0, "antx").with_swap(1, "beex").with_swap(2, "catx")]


async def with_a_word_of_its_own(attempt):
    return [attempt.original.with_swap(0, "aardvark")]


async def against_a_constraint(attempt):
    return [attempt.original.with_swap(0, "anty")]


async def returning_one(attempt):
    return attempt.original


async def sleeping(attempt):
    await asyncio.sleep(0)


@pytest.mark.parametrize(
    ("own", "message"),
    [
        (beyond_the_budget, "breaks the rule 'budget'"),
        (with_a_word_of_its_own, "breaks the rule 'synonyms'"),
        (against_a_constraint, "breaks the rule '<no_y in memory>'"),
        (returning_one, "must return a list"),
        (sleeping, "nothing from asyncio"),
    ],
)
def test_a_search_cannot_cheat(own, message):
    def no_y(rewordings):
        return ["y" not in rewording.text for rewording in rewordings]

    with pytest.raises(InputError, match=message):
        search(ScriptedReader(additive(0)), [TEXT], SYNONYMS, own, constraints=[no_y])
