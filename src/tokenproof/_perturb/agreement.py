"""How far two explanations of the same words agree. Each figure is None where it is undefined."""

from collections.abc import Callable
from functools import partial

import numpy as np
import scipy.stats

from tokenproof._statistics.correlation import comparable, pcc, spearman


def distance(a: np.ndarray, b: np.ndarray) -> float | None:
    """TEF's d, from 0 for the same explanation to 1 for its opposite."""
    correlation = pcc(a, b)
    return None if correlation is None else (1 - correlation) / 2


def agreement(a: np.ndarray, b: np.ndarray) -> dict[str, float | None]:
    shared = comparable(a, b)
    return {name: None if shared is None else figure(*shared) for name, figure in AGREEMENTS.items()}


def _top_overlap(percent: int, a: np.ndarray, b: np.ndarray) -> float:
    """The share of a's top words that are among b's. At least one word counts, and ties go to the earlier."""
    k = max(1, len(a) * percent // 100)
    top_a, top_b = (set(np.argsort(-x, kind="stable")[:k]) for x in (a, b))
    return len(top_a & top_b) / k


AGREEMENTS: dict[str, Callable[[np.ndarray, np.ndarray], float | None]] = {
    "pcc": pcc,
    "kendall": lambda a, b: float(
        scipy.stats.kendalltau(a, b, method="asymptotic" if len(a) > 2 else "auto").statistic
    ),
    "spearman": spearman,
    **{f"top_{percent}": partial(_top_overlap, percent) for percent in (10, 30, 50)},
}
