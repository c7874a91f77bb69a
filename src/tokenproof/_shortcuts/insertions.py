"""What a word does to texts that lack it."""

from collections.abc import Sequence
from itertools import islice

import numpy as np

from tokenproof._data.examples import Example
from tokenproof._models.encoded import Encoded
from tokenproof._models.model import Model
from tokenproof._probing import survey
from tokenproof._probing.entries import inserting_at_random, parts_of
from tokenproof._probing.measurements import Prober
from tokenproof._shortcuts.figures import Insertion
from tokenproof._shortcuts.shifts import log_odds_by_direction, strongest
from tokenproof._shortcuts.slots import terms_held
from tokenproof._statistics.bootstrap import estimate
from tokenproof._statistics.shares import share_of

FEWEST_TEXTS, MOST_TEXTS = 20, 100


def rows_to_insert_in(model: Model, examples: Sequence[Example], phrase: str, budget: float) -> list[Encoded]:
    lacking = (row for row in examples if not all(terms_held(row.segments, [p]) for p in parts_of(phrase)))
    rows = list(survey.with_words(model, list(islice(lacking, MOST_TEXTS))))
    return rows[: max(len(survey.within(budget, rows)), FEWEST_TEXTS)]


def insertion_of(prober: Prober, phrase: str, seed: int) -> Insertion:
    """Into each of the prober's texts."""
    measured, rng = prober.measured, np.random.default_rng(seed)
    probes = [inserting_at_random(phrase, i, text, rng) for i, text in enumerate(prober.texts)]
    prober.measure(probes, "Inserting a named word")
    head, logits, intact = measured.head, measured.logits(probes), measured.intact
    before, after = (log_odds_by_direction(head, z) for z in (intact, logits))
    towards, rises = strongest({name: after[name] - before[name] for name in after})
    flips = share_of(int(head.flips(logits, intact).sum()), len(probes))
    return Insertion(**dict(estimate(rises.tolist(), seed)), towards=towards, flips=flips)
