"""Occlusion for the comparison, within a budget: in full it costs the square of each text's length."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tokenproof._attribution.scoring import engine_row, score_rows
from tokenproof._comparison.percentile import Ranking
from tokenproof._progress import stage
from tokenproof._training.corpus import Corpus, PerToken

_TARGETS_PER_ROW = 4
_POOL_PER_ROW = 12
_FEWEST_ROWS = 8


@dataclass(frozen=True)
class OcclusionPlan:
    rows: list[int]
    rankings: list[Ranking]
    sampled: bool

    @classmethod
    def within(
        cls, budget: int, rankings: Sequence[Ranking], lengths: Sequence[int], seed: int
    ) -> "OcclusionPlan":
        """Everything if that fits. Otherwise a few tokens of each of as many random rows as fit."""
        if (
            sum(len(ranking.pool) * length for ranking, length in zip(rankings, lengths, strict=True))
            <= budget
        ):
            return cls(list(range(len(rankings))), list(rankings), sampled=False)
        rng = np.random.default_rng(seed)
        chosen: dict[int, Ranking] = {}
        for i in rng.permutation(len(rankings)).tolist():
            if budget <= 0 and len(chosen) >= _FEWEST_ROWS:
                break
            chosen[i] = replace(
                rankings[i],
                targets=rng.permutation(rankings[i].targets)[:_TARGETS_PER_ROW],
                pool=rng.permutation(rankings[i].pool)[:_POOL_PER_ROW],
            )
            budget -= len(_positions(chosen[i])) * lengths[i]
        return cls(list(chosen), list(chosen.values()), sampled=True)

    def scores(self, corpus: Corpus, title: str) -> PerToken:
        """Occlusion's scores at the planned tokens of the planned rows."""
        corpus = corpus.sample(self.rows)
        rows = []
        for row, ranking in zip(corpus.rows, self.rankings, strict=True):
            units = np.zeros(len(row.ids), dtype=int)
            units[_positions(ranking)] = _positions(ranking) + 1
            rows.append(engine_row(row, units.tolist()))
        with stage(title) as advance:
            scored = score_rows(
                corpus.classifier, rows, ["occlusion"], corpus.classes, corpus.options, advance
            )
        return [row.scores["occlusion"] for row in scored]


def _positions(ranking: Ranking) -> np.ndarray:
    return np.union1d(ranking.targets, ranking.pool)
