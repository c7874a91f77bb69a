"""How far two scorings of the same items agree. NaN marks an unscored item; an undefined figure is None."""

import numpy as np
import scipy

# Scores that differ by less than this share of their size differ by rounding alone.
_ROUNDING = 1e-5


def comparable(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """The items that both score, if there are two or more and neither scoring is constant."""
    both = ~np.isnan(a + b)
    a, b = a[both], b[both]
    if len(a) < 2 or any(np.ptp(x) <= _ROUNDING * np.abs(x).max() for x in (a, b)):
        return None
    return a, b


def pcc(a: np.ndarray, b: np.ndarray) -> float | None:
    """Pearson's correlation. A search asks for thousands, and SciPy would work out a p-value for each."""
    shared = comparable(a, b)
    return None if shared is None else float(np.corrcoef(*shared)[0, 1])


def spearman(a: np.ndarray, b: np.ndarray) -> float | None:
    shared = comparable(a, b)
    return None if shared is None else pcc(*scipy.stats.rankdata(shared, axis=1))


def percentiles(scores: np.ndarray) -> np.ndarray:
    """Each item's mid-rank among the scored ones, from 0 to 100."""
    ordered = np.sort(scores[~np.isnan(scores)])
    below, up_to = (ordered.searchsorted(scores, side) for side in ("left", "right"))
    return np.where(np.isnan(scores), np.nan, 50 * (below + up_to) / max(1, len(ordered)))


def auc(scores: np.ndarray, is_positive: np.ndarray) -> float | None:
    """The chance that a positive item outscores a negative one, with ties counted half."""
    positive, negative = scores[is_positive], scores[~is_positive]
    if not (pairs := len(positive) * len(negative)):
        return None
    return float(scipy.stats.mannwhitneyu(positive, negative, method="asymptotic").statistic / pairs)
