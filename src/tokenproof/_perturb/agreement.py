"""How far two explanations of the same words agree. Each figure is None where it is undefined."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
import scipy.stats

# Scores that differ by less than this share of their size differ by rounding alone.
_ROUNDING = 1e-5


def pcc(a: np.ndarray, b: np.ndarray) -> float | None:
    """Pearson's correlation."""
    shared = _comparable(a, b)
    return None if shared is None else _pearson(*shared)


def distance(a: np.ndarray, b: np.ndarray) -> float | None:
    """TEF's d, from 0 for the same explanation to 1 for its opposite."""
    correlation = pcc(a, b)
    return None if correlation is None else (1 - correlation) / 2


def agreement(a: np.ndarray, b: np.ndarray) -> dict[str, float | None]:
    shared = _comparable(a, b)
    return {name: None if shared is None else float(figure(*shared)) for name, figure in AGREEMENTS.items()}


def _comparable(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """The words that both score, if there are two or more and neither explanation is constant."""
    both = ~np.isnan(a + b)
    a, b = a[both], b[both]
    if len(a) < 2 or any(np.ptp(x) <= _ROUNDING * np.abs(x).max() for x in (a, b)):
        return None
    return a, b


def _pearson(a: np.ndarray, b: np.ndarray) -> float:
    a, b = a - a.mean(), b - b.mean()
    return max(-1.0, min(1.0, float(a @ b / math.sqrt((a @ a) * (b @ b)))))


def _top_overlap(percent: int, a: np.ndarray, b: np.ndarray) -> float:
    """The share of a's top words that are among b's. At least one word counts, and ties go to the earlier."""
    k = max(1, len(a) * percent // 100)
    top_a, top_b = (set(np.argsort(-x, kind="stable")[:k]) for x in (a, b))
    return len(top_a & top_b) / k


AGREEMENTS: dict[str, Callable[[np.ndarray, np.ndarray], float]] = {
    "pcc": _pearson,
    "kendall": lambda a, b: (
        scipy.stats.kendalltau(a, b, method="asymptotic" if len(a) > 2 else "auto").statistic
    ),
    "spearman": lambda a, b: _pearson(scipy.stats.rankdata(a), scipy.stats.rankdata(b)),
    **{f"top_{percent}": partial(_top_overlap, percent) for percent in (10, 30, 50)},
}
