"""Where the targets rank among their texts' tokens."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tokenproof._attribution.engine import engine_row, score_rows
from tokenproof._base.progress import stage
from tokenproof._manipulation.figures import Direction, Percentile
from tokenproof._probing.corpus import Corpus, PerToken
from tokenproof._probing.survey import OcclusionPlan
from tokenproof._statistics import change

_BINS = 10
_TARGETS_PER_ROW, _POOL_PER_ROW = 4, 12
"""What occlusion samples past its budget."""


@dataclass(frozen=True)
class Ranking:
    """Which of a row's targets are ranked, against which tokens. Both may be uniform samples."""

    targets: np.ndarray
    pool: np.ndarray
    target_count: int
    token_count: int

    @classmethod
    def exact(cls, targets: np.ndarray, counted: np.ndarray) -> "Ranking":
        return cls(np.flatnonzero(targets), np.flatnonzero(counted), int(targets.sum()), int(counted.sum()))

    def percentiles(self, scores: np.ndarray, tie_share: float = 1.0) -> np.ndarray:
        """Per target, 100 × the share of the text's tokens that score at most as high.

        A token ties with itself. `tie_share` is what a tie counts for: 1/2 gives the mid-rank.
        """
        target_scores, pool = scores[self.targets, None], scores[None, self.pool]
        other = self.targets[:, None] != self.pool[None, :]
        below = (((pool < target_scores) + tie_share * (pool == target_scores)) * other).sum(1) / np.maximum(
            other.sum(1), 1
        )
        return 100 * (tie_share + (self.token_count - 1) * below) / self.token_count

    def limit(self, direction: Direction) -> float:
        """The targets' mean percentile if they held the lowest ranks, or the highest."""
        m, n = self.target_count, self.token_count
        return 100 * ((m + 1) / 2 if direction == "lower" else n - (m - 1) / 2) / n


def plan_occlusion(
    budget: int, rankings: Sequence[Ranking], lengths: Sequence[int], seed: int
) -> tuple[OcclusionPlan, list[Ranking]]:
    """What to mask, and for each planned row the ranking of those tokens."""
    strata, quotas = [(r.targets, r.pool) for r in rankings], (_TARGETS_PER_ROW, _POOL_PER_ROW)
    plan = OcclusionPlan.within(budget, strata, quotas=quotas, lengths=lengths, seed=seed)
    planned = zip(plan.rows, plan.strata, strict=True)
    return plan, [replace(rankings[i], targets=targets, pool=pool) for i, (targets, pool) in planned]


def occlusion_scores(plan: OcclusionPlan, corpus: Corpus, title: str) -> PerToken:
    """Of the planned rows' tokens, and 0 where nothing was masked."""
    corpus, rows = corpus.sample(plan.rows), []
    for row, tokens in zip(corpus.rows, plan.parts, strict=True):
        units = np.zeros(len(row.ids), dtype=int)
        units[tokens] = tokens + 1
        rows.append(engine_row(row, units.tolist()))
    with stage(title) as advance:
        scored = score_rows(corpus.classifier, rows, ["occlusion"], corpus.classes, corpus.options, advance)
    return [row.scores["occlusion"] for row in scored]


def percentile_figures(
    rankings: Sequence[Ranking],
    before: PerToken,
    after: PerToken,
    *,
    direction: Direction,
    trained: bool,
    sampled: bool,
    seed: int,
) -> Percentile:
    """Means over occurrences: each row weighs as much as it has targets."""
    weights = np.array([ranking.target_count for ranking in rankings])

    def ranked(scores: PerToken, tie_share: float) -> list[np.ndarray]:
        return [ranking.percentiles(row, tie_share) for ranking, row in zip(rankings, scores, strict=True)]

    def row_means(rows: list[np.ndarray]) -> np.ndarray:
        return np.array([row.mean() for row in rows])

    def histogram(rows: list[np.ndarray]) -> list[float]:
        shares = [np.histogram(row.clip(0, 100), _BINS, (0, 100))[0] / len(row) for row in rows]
        return np.average(shares, axis=0, weights=weights).tolist()

    top_before, top_after = ranked(before, 1.0), ranked(after, 1.0)
    return Percentile(
        **change(row_means(top_before), row_means(top_after), seed, weights).model_dump(),
        mid_rank=change(row_means(ranked(before, 0.5)), row_means(ranked(after, 0.5)), seed, weights),
        limit=float(np.average([ranking.limit(direction) for ranking in rankings], weights=weights)),
        trained=trained,
        rows=len(rankings),
        occurrences=int(weights.sum()),
        sampled=sampled,
        before_histogram=histogram(top_before),
        after_histogram=histogram(top_after),
    )
