"""How well each method's ranking predicts what interventions do, beside a random ranking of the same texts.

Comprehensiveness and sufficiency are those of DeYoung et al. 2020, in log-odds.
"""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from tokenproof._audit.agreement import spearman
from tokenproof._audit.figures import AgainstRandom, Faithfulness
from tokenproof._audit.probes import Probes
from tokenproof._audit.ranks import FEWEST_WORDS, Ranks
from tokenproof._audit.texts import PerWord
from tokenproof._comparison.bootstrap import estimate

TOP_SHARE = 0.2

Values = Sequence[float | None]


def faithfulness(
    probes: Probes, scores: Mapping[str, PerWord], budget: float, seed: int
) -> dict[str, Faithfulness]:
    """`budget` is the tokens that the deletions may read. They take the first texts."""
    rng, texts, negligible = np.random.default_rng(seed), probes.answers.texts, probes.negligible
    rows = [i for i, text in enumerate(texts) if len(text.words) >= FEWEST_WORDS]
    random = [rng.random(len(text.words)) for text in texts]
    # A text less its top words, and those words alone, add up to about the text.
    spent = np.cumsum([texts[i].tokens for i in rows]) * (len(scores) + 1)
    cut_rows = rows[: max(1, int((spent <= budget).sum()))]

    def measured(name: str, ranking: PerWord) -> list[Values]:
        orders = {i: np.lexsort((rng.random(len(ranking[i])), -ranking[i])).tolist() for i in cut_rows}
        tops = {i: math.ceil(TOP_SHARE * len(order)) for i, order in orders.items()}
        cuts = [cut for i, order in orders.items() for cut in ((i, order[: tops[i]]), (i, order[tops[i] :]))]
        falls = probes.answers.falls(cuts, "deletion", f"Deleting by {name}").tolist()
        return [
            falls[::2],
            falls[1::2],
            [spearman(ranking[i], probes.effects[i]) for i in rows],
            [_top_word(ranking[i], probes.effects[i], negligible) for i in rows],
        ]

    def against(ours: Values, chance: Values, sign: int) -> AgainstRandom:
        gains = [
            None if a is None or b is None else sign * (a - b) for a, b in zip(ours, chance, strict=True)
        ]
        return AgainstRandom(
            method=estimate(ours, seed), random=estimate(chance, seed), gain=estimate(gains, seed)
        )

    by_chance = measured("chance", random)
    figures = {}
    for name, ranking in scores.items():
        compared = map(against, measured(name, ranking), by_chance, (1, -1, 1, 1))
        figures[name] = Faithfulness(**dict(zip(Faithfulness.model_fields, compared, strict=True)))
    return figures


def _top_word(scores: np.ndarray, effects: np.ndarray, negligible: float) -> float | None:
    """None if no word backs the answer."""
    top = np.nanargmax(effects)
    return float(Ranks.of([scores], [np.ones(len(scores))]).mid[top]) if effects[top] > negligible else None
