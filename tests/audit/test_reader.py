"""A reader sees a handful of words that back the answer, and one cause does as well as its equal."""

import re

import numpy as np
import pytest
from scipy.special import expit

import tokenproof

FILLERS = [a + b + c for a in "bcdfg" for b in "aeiou" for c in "lmnprstv"]
CAUSES = FILLERS[:60]


def texts(shortest, longest, count=120):
    rng = np.random.default_rng(0)
    return [" ".join(rng.choice(FILLERS, rng.integers(shortest, longest), False)) for _ in range(count)]


def model_of(log_odds):
    def model(batch):
        p = expit([log_odds(text.split()) for text in batch])
        return np.stack([1 - p, p], 1)

    return model


def explainer_of(score):
    """`score` is a word's, for the answer "yes"."""

    def explainer(batch, targets):
        return [
            [
                (*word.span(), score(word[0]) * (1 if target == "yes" else -1))
                for word in re.finditer(r"\w+", text)
            ]
            for text, target in zip(batch, targets, strict=True)
        ]

    return explainer


def audit(log_odds, data, scores, **options):
    explainers = {name: explainer_of(score) for name, score in scores.items()}
    options = {"method": "lime-style", "samples": 2, "attack_rows": 0, "interactions": False, **options}
    return tokenproof.audit(
        model_of(log_odds), data, classes=["no", "yes"], explainers=explainers, quiet=True, **options
    )


@pytest.mark.parametrize(("causes", "even_at"), [(FILLERS, 9.5), (CAUSES, 2.5)], ids=["any word", "some"])
def test_equal_causes_are_interchangeable_and_a_wrong_sign_misleads(causes, even_at):
    rng = np.random.default_rng(0)
    scores = {
        "exact": lambda word: 0.4 * (word in causes),
        "jittered": lambda word: 0.4 * (word in causes) + 1e-6 * rng.normal(),
        "reversed": lambda word: -0.4 * (word in causes) + 1e-6 * rng.normal(),
        "zero": lambda word: 0,
    }
    result = audit(
        lambda words: 0.4 * (sum(word in causes for word in words) - even_at), texts(5, 17), scores
    )
    verdicts = {name: result.methods[name].verdict for name in scores}
    assert verdicts == {"exact": "pass", "jittered": "pass", "reversed": "fail", "zero": "fail"}
    assert result.methods["exact"].misled.share == result.methods["jittered"].misled.share == 0
    assert result.edits.counts_words == (causes is FILLERS)


def test_a_cause_in_tenth_place_of_a_long_text_is_not_seen():
    weights = {"good": 3, "bad": -3}
    data = [f"{text} {cue}" for text, cue in zip(texts(80, 90), ["good", "bad"] * 60, strict=True)]

    def at_place(place):
        def explainer(batch, targets):
            spans = [[word.span() for word in re.finditer(r"\w+", text)] for text in batch]
            # The first words of the text take the places above the cause.
            return [
                [
                    (*span, 1 / (n + 1))
                    for n, span in enumerate([*row[: place - 1], row[-1], *row[place - 1 : -1]])
                ]
                for row in spans
            ]

        return explainer

    result = tokenproof.audit(
        model_of(lambda words: sum(weights.get(word, 0) for word in words)),
        data,
        classes=["no", "yes"],
        explainers={"fifth": at_place(5), "tenth": at_place(10)},
        method="lime-style",
        samples=2,
        attack_rows=0,
        interactions=False,
        quiet=True,
    )
    assert (result.methods["fifth"].missed_texts, result.methods["tenth"].missed_texts) == (0, len(data))
