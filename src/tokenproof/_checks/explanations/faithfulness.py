"""The field's usual tests of a ranking, beside a random one. They are reported, and decide nothing.

Comprehensiveness and sufficiency are those of DeYoung et al. 2020, in log-odds.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from tokenproof._checks.evidence import Evidence
from tokenproof._checks.explanations.figures import AgainstRandom, Faithfulness
from tokenproof._probing.edits import Probe
from tokenproof._probing.measurements import Prober
from tokenproof._probing.texts import PerWord
from tokenproof._proofs.reader import Grounds
from tokenproof._statistics import estimate, percentiles, spearman

TOP_SHARE = 0.2

_FEWEST_ROWS = 5
_WORDS_TO_CORRELATE = 8

Values = Sequence[float | None]


@dataclass(frozen=True)
class _Tests:
    comprehensiveness: Values
    sufficiency: Values
    agreement: Values
    top_word: Values


def faithfulness(
    prober: Prober,
    evidence: Evidence,
    graded: Sequence[Grounds],
    scores: Mapping[str, PerWord],
    *,
    budget: float,
    seed: int,
) -> dict[str, Faithfulness]:
    """`budget` is the tokens that each ranking's deletions may read. They take the first texts."""
    rng, texts = np.random.default_rng(seed), prober.texts
    rows = list(evidence.effects)
    random = [rng.random(len(text.words)) for text in texts]
    tie_breaks = [rng.random(len(text.words)) for text in texts]
    # A text less its top words, and those words alone, add up to about the text.
    cut_rows = rows[: max(_FEWEST_ROWS, int((np.cumsum([texts[i].tokens for i in rows]) <= budget).sum()))]
    effects = {i: evidence.single_effects(i) for i in rows}
    well_probed = [
        i for i in rows if np.isfinite(effects[i]).sum() >= min(_WORDS_TO_CORRELATE, len(effects[i]))
    ]

    def tested(name: str, ranking: PerWord) -> _Tests:
        without_top, only_top = [], []
        for i in cut_rows:
            order = np.lexsort((tie_breaks[i], -ranking[i])).tolist()
            top = math.ceil(TOP_SHARE * len(order))
            without_top.append(Probe.removing(i, order[:top], "delete"))
            only_top.append(Probe.removing(i, order[top:], "delete"))
        prober.measure([*without_top, *only_top], f"Deleting by {name}")
        strongest = ((grounds.row, grounds.text.places[grounds.deciding[0]]) for grounds in graded)
        return _Tests(
            comprehensiveness=[prober.measured.fall(probe) for probe in without_top],
            sufficiency=[prober.measured.fall(probe) for probe in only_top],
            agreement=[spearman(ranking[i], effects[i]) for i in well_probed],
            top_word=[float(percentiles(ranking[i])[places].max()) for i, places in strongest],
        )

    def against(ours: Values, chance: Values, higher_is_better: bool = True) -> AgainstRandom:
        sign, pairs = 1 if higher_is_better else -1, zip(ours, chance, strict=True)
        gains = [None if a is None or b is None else sign * (a - b) for a, b in pairs]
        return AgainstRandom(
            method=estimate(ours, seed), random=estimate(chance, seed), gain=estimate(gains, seed)
        )

    def compared(ours: _Tests, chance: _Tests) -> Faithfulness:
        return Faithfulness(
            comprehensiveness=against(ours.comprehensiveness, chance.comprehensiveness),
            sufficiency=against(ours.sufficiency, chance.sufficiency, higher_is_better=False),
            agreement=against(ours.agreement, chance.agreement),
            top_word=against(ours.top_word, chance.top_word),
        )

    by_chance = tested("chance", random)
    return {name: compared(tested(name, ranking), by_chance) for name, ranking in scores.items()}
