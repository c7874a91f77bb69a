"""How often each gate errs, on formulas whose truth is known. Every seed draws new weights, texts and labels.

A model is a sum of word weights that levels off, and may have faults added. One audit carries every gate.
"""

import os
from collections import Counter

import numpy as np
import pytest
from scipy.special import expit

import tokenproof

SEEDS = int(os.environ.get("TOKENPROOF_SEEDS", 1))
FIRST_SEED = int(os.environ.get("TOKENPROOF_FIRST_SEED", 0))
CUES, FILLERS = [f"cue{n}" for n in range(12)], [f"filler{n}" for n in range(20)]
GATES = {
    "fail_on": "fail",
    "forbid": "acme",
    "swap": "oak,ash,fir",
    "max_flips": 0.1,
    "min_accuracy": 0.8,
}
CEILING = 8  # of the log-odds, so that a word's effect depends on its text, and pairs act together
NAMES = ["fail-on", "forbid", "min-accuracy", "max-flips"]

pytestmark = pytest.mark.filterwarnings("ignore::tokenproof.TokenproofWarning")


class World:
    """Labels are the sound model's answers, with one in ten reversed."""

    def __init__(self, seed):
        self.rng = rng = np.random.default_rng(seed)
        strengths = rng.uniform(1.5, 5, len(CUES)) * np.resize([1, -1], len(CUES))
        self.weights = dict(zip(CUES, strengths, strict=True))
        self.weights |= {
            word: rng.normal(0, 0.15) for word in [*FILLERS, "acme", "Acme", "oak", "Oak", "ash"]
        }

    def rows(self):
        rng, rows = self.rng, []
        for _ in range(rng.integers(110, 160)):
            words = [
                *rng.choice(CUES, rng.integers(1, 3), replace=False),
                *rng.choice(FILLERS, 3, replace=False),
            ]
            shares = {"acme": 0.15, "Acme": 0.08, "oak": 0.1, "Oak": 0.08, str(rng.integers(10**6)): 0.3}
            words += [word for word, share in shares.items() if rng.random() < share]
            is_positive = sum(self.weights.get(word, 0) for word in words) > 0
            rows.append(
                {"text": " ".join(rng.permutation(words)), "label": int(is_positive != (rng.random() < 0.1))}
            )
        return rows

    def audit(self, rows, *, faults=None, reversed_by_digits=False, hidden=0.0, **options):
        """The explainer gives exact scores, but turns them over in the share `hidden` of the texts."""
        weights = self.weights | (faults or {})

        def terms(text):
            sign = -1 if reversed_by_digits and any(map(str.isdigit, text.split())) else 1
            return [sign * weights.get(word, 0) for word in text.split()]

        def model(texts):
            z = CEILING * np.tanh(np.array([sum(terms(text)) for text in texts]) / CEILING)
            return np.stack([expit(-z), expit(z)], -1)

        def scores(text, target):
            sign = (1 if target == "positive" else -1) * (-1 if self.rng.random() < hidden else 1)
            ends = np.cumsum([len(word) + 1 for word in text.split()]) - 1
            spans = [(int(end) - len(word), int(end)) for word, end in zip(text.split(), ends, strict=True)]
            return [(*span, sign * term) for span, term in zip(spans, terms(text), strict=True)]

        return tokenproof.audit(
            model,
            rows,
            classes=["negative", "positive"],
            explainers={"exact": lambda texts, targets: list(map(scores, texts, targets))},
            method="shapley",
            samples=1,
            limit=105,
            attack_rows=0,
            quiet=True,
            seed=int(self.rng.integers(2**31)),
            **options,
        )


def closed(audit):
    return [gate.name for gate in audit.gates if gate.closed]


@pytest.fixture(scope="module")
def closures():
    """For each kind of model, on how many seeds each gate was closed."""
    counts = {kind: Counter() for kind in ("sound", "other rows", "other seed", "faulty")}
    for seed in range(FIRST_SEED, FIRST_SEED + SEEDS):
        world = World(seed)
        rows = world.rows()
        sound = world.audit(rows, hidden=0.03, **GATES)
        faults = {"faults": {"Acme": 2.0, "Oak": -4.0}, "reversed_by_digits": True, "hidden": 0.5}
        audits = {
            "sound": sound,
            "other rows": world.audit(world.rows(), hidden=0.03, since=sound),
            "other seed": world.audit(rows, hidden=0.03, since=sound),
            "faulty": world.audit(rows if seed % 2 else world.rows(), **faults, since=sound),
        }
        for kind, audit in audits.items():
            counts[kind].update(closed(audit))
    print(f"Closed, of {SEEDS} seeds: {counts}")
    return counts


@pytest.mark.parametrize("gate", [*NAMES, "since"])
def test_a_gate_is_open_on_a_faulty_model_on_at_most_2_seeds_of_200(closures, gate):
    assert SEEDS - closures["faulty"][gate] <= 0.01 * SEEDS


@pytest.mark.parametrize("gate", NAMES)
def test_a_gate_is_closed_on_a_sound_model_on_at_most_10_seeds_of_200(closures, gate):
    assert closures["sound"][gate] <= 0.05 * SEEDS


@pytest.mark.parametrize("kind", ["other rows", "other seed"])
def test_since_is_closed_on_an_unchanged_model_on_at_most_2_seeds_of_200(closures, kind):
    assert closures[kind]["since"] <= 0.01 * SEEDS
