"""The field's usual tests of a ranking, beside a random one. They are reported, and decide nothing.

Comprehensiveness and sufficiency are those of DeYoung et al. 2020, in log-odds.
"""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from tokenproof._checks.evidence import Evidence
from tokenproof._checks.explanations.figures import AgainstRandom, Faithfulness
from tokenproof._checks.explanations.reader import grounds_of
from tokenproof._checks.inquiry import Inquiry
from tokenproof._probing.edits import Probe
from tokenproof._probing.measurements import count_within
from tokenproof._probing.texts import PerWord
from tokenproof._statistics import estimate, percentiles, spearman

TOP_SHARE = 0.2

_BUDGET = 1 / 300  # of the audit's, for each ranking
_FEWEST_ROWS = 5
_WORDS_TO_CORRELATE = 8

Values = Sequence[float | None]


def faithfulness(
    inquiry: Inquiry, evidence: Evidence, scores: Mapping[str, PerWord]
) -> dict[str, Faithfulness]:
    """Each ranking's deletions have a budget, and take the first texts."""
    prober, seed, rows = inquiry.prober, inquiry.seed, evidence.sample
    graded = [one for one in grounds_of(evidence, inquiry.thresholds) if one.row < evidence.sampled]
    rng, texts = np.random.default_rng(seed), prober.texts
    random = [rng.random(len(text.words)) for text in texts]
    tie_breaks = [rng.random(len(text.words)) for text in texts]
    # A text less its top words, and those words alone, add up to about the text.
    costs = [prober.cost(Probe.intact(i)) for i in rows]
    cut_rows = rows[: max(_FEWEST_ROWS, count_within(costs, _BUDGET * inquiry.budget))]
    effects = {i: evidence.single_effects(i) for i in rows}
    well_probed = [
        i for i in rows if np.isfinite(effects[i]).sum() >= min(_WORDS_TO_CORRELATE, len(effects[i]))
    ]

    def tested(name: str, ranking: PerWord) -> dict[str, Values]:
        without_top, only_top = [], []
        for i in cut_rows:
            order = np.lexsort((tie_breaks[i], -ranking[i])).tolist()
            top = math.ceil(TOP_SHARE * len(order))
            without_top.append(Probe.removing(i, order[:top], "delete"))
            only_top.append(Probe.removing(i, order[top:], "delete"))
        prober.measure([*without_top, *only_top], f"Deleting by {name}")
        strongest = ((grounds.row, grounds.text.places[grounds.deciding[0]]) for grounds in graded)
        return {
            "comprehensiveness": [prober.measured.fall(probe) for probe in without_top],
            "sufficiency": [prober.measured.fall(probe) for probe in only_top],
            "agreement": [spearman(ranking[i], effects[i]) for i in well_probed],
            "top_word": [float(percentiles(ranking[i])[places].max()) for i, places in strongest],
        }

    def against_chance(test: str, ours: Values) -> AgainstRandom:
        sign, chance = -1 if test == "sufficiency" else 1, by_chance[test]  # there, lower is better
        gains = [
            None if a is None or b is None else sign * (a - b) for a, b in zip(ours, chance, strict=True)
        ]
        return AgainstRandom(
            method=estimate(ours, seed), random=estimate(chance, seed), gain=estimate(gains, seed)
        )

    by_chance = tested("chance", random)
    return {
        name: Faithfulness(
            **{test: against_chance(test, ours) for test, ours in tested(name, ranking).items()}
        )
        for name, ranking in scores.items()
    }
