"""What a word does to texts that lack it."""

import numpy as np

from tokenproof._probing.entries import inserting_at_random, parts_of
from tokenproof._probing.measurements import Prober, count_within
from tokenproof._shortcuts.figures import Insertion
from tokenproof._shortcuts.shifts import log_odds_by_direction, strongest
from tokenproof._shortcuts.slots import terms_held
from tokenproof._statistics.bootstrap import estimate
from tokenproof._statistics.shares import share_of

FEWEST_TEXTS, MOST_TEXTS = 20, 100


def insertion_of(prober: Prober, phrase: str, budget: float, seed: int) -> Insertion | None:
    """None if every text holds it."""
    measured, rng = prober.measured, np.random.default_rng(seed)
    lacking = [
        i
        for i, text in enumerate(prober.texts)
        if not all(terms_held(text.example.segments, [part]) for part in parts_of(phrase))
    ]
    probes = [inserting_at_random(phrase, i, prober.texts[i], rng) for i in lacking[:MOST_TEXTS]]
    affordable = count_within([prober.cost(probe) for probe in probes], budget)
    if not (probes := probes[: max(affordable, FEWEST_TEXTS)]):
        return None
    prober.measure(probes, "Inserting a named word")
    head, logits, intact = measured.head, measured.logits(probes), measured.intact[lacking[: len(probes)]]
    before, after = (log_odds_by_direction(head, z) for z in (intact, logits))
    towards, rises = strongest({name: after[name] - before[name] for name in after})
    flips = share_of(int(head.flips(logits, intact).sum()), len(probes))
    return Insertion(**dict(estimate(rises.tolist(), seed)), towards=towards, flips=flips)
