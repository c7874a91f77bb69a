"""The sampled methods. Each fits a score to every word, from the log-odds v of some coalitions: the sets of
words that are kept.

The draw depends only on n, the number of words, so a text always gets the same scores. Each coalition is read
with its complement (Covert and Lee 2021), which cancels the error from words that act in pairs.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations, islice
from math import comb

import numpy as np
from numpy.polynomial.legendre import legvander

_LISTED = 4096  # up to so many coalitions of one size are shuffled, where more are drawn one by one

_SIZE_DEGREE = 7
_ROUNDING = 1e-10
_LIME_WIDTH = 0.25
_LIME_RIDGE = 1e-3


@dataclass(frozen=True)
class Pairs:
    smaller: np.ndarray
    """(pairs, n): the coalition of each pair that has at most half of the words."""

    @property
    def kept(self) -> np.ndarray:
        """The whole text, the empty one, and then each pair. A larger draw begins with a smaller one."""
        n = self.smaller.shape[1]
        firsts = np.concatenate([np.ones((1, n), bool), self.smaller])
        return np.stack([firsts, ~firsts], 1).reshape(-1, n)

    @property
    def drawn(self) -> np.ndarray:
        """For each pair, how many of its size were drawn."""
        sizes = self.smaller.sum(-1)
        return np.bincount(sizes)[sizes]

    @property
    def unseen(self) -> np.ndarray:
        """For each pair, the share of those of its size that were not drawn. Only they leave an error."""
        sizes, n = self.smaller.sum(-1), self.smaller.shape[1]
        return np.array([1 - k / _pairs_of_size(n, s) for s, k in enumerate(np.bincount(sizes).tolist())])[
            sizes
        ]


def all_pairs(n: int) -> int:
    return int(2 ** (n - 1) - 1) if n else 0


@lru_cache(maxsize=128)
def pairs_of(n: int, wanted: int) -> Pairs:
    """Without replacement, as in Leverage SHAP (Musco and Witter 2025), so enough of them give exact values.

    A size s is drawn in proportion to 1/√(s(n − s)), the root of its weight (Chen et al. 2025). Drawn evenly,
    the few words that happen to be read alone in a long text get most of the error.
    """
    sizes = np.arange(1, n // 2 + 1)
    gaps = np.sqrt(sizes * (n - sizes)) * np.where(2 * sizes == n, 2, 1)
    left = np.array([min(_pairs_of_size(n, s), wanted) for s in sizes.tolist()], dtype=int)
    streams, drawn = [_of_size(n, s) for s in sizes.tolist()], np.zeros(len(sizes))
    smaller = np.zeros((min(wanted, all_pairs(n)), n), bool)
    for coalition in smaller:
        # Every size has a first draw before any has a second, since one with none would be left out.
        due = np.where(drawn < left, drawn * gaps, np.inf).argmin()
        coalition[list(next(streams[due]))] = True
        drawn[due] += 1
    return Pairs(smaller)


def _pairs_of_size(n: int, s: int) -> int:
    return comb(n, s) // (2 if 2 * s == n else 1)


def _of_size(n: int, s: int) -> Iterator[tuple[int, ...]]:
    """Distinct coalitions, in random order. Of two halves of a text, only that with the first word."""
    rng = np.random.default_rng([n, s])
    if (pairs := _pairs_of_size(n, s)) <= _LISTED:
        listed = list(islice(combinations(range(n), s), pairs))
        yield from (listed[i] for i in rng.permutation(pairs))
        return
    seen, first = set(), int(2 * s == n)
    while True:
        words = (*range(first), *np.sort(first + rng.choice(n - first, s - first, replace=False)).tolist())
        if words not in seen:
            seen.add(words)
            yield words


@dataclass(frozen=True)
class Fit:
    scores: np.ndarray
    errors: np.ndarray
    """Each score's standard error."""
    samples: int = 0
    """The number of coalitions that it rests on."""


def shapley(pairs: Pairs, v: np.ndarray) -> Fit:
    """Lundberg and Lee 2017: min Σ w (v(S) − v(∅) − Σ_S φ)², where Σ φ = v(all) − v(∅).

    Two things are fitted beside φ: how v moves with the mere number of words, and how much more each word
    counts among fewer. Over all coalitions they change no φ. In a sample they take out noise, as the
    surrogate of Regression MSR does (Witter et al. 2025).
    """
    n, s = pairs.smaller.shape[1], pairs.smaller.sum(-1)
    if not len(s):
        return Fit(v[:1] - v[1], np.zeros(1))
    w = n * np.where(2 * s == n, 0.5, 1) / (s * (n - s) * pairs.drawn)
    # A pair counts by the difference of its two values, so only the odd terms of the curve are left.
    y, p = (v[2::2] - v[3::2]) / 2, s / n
    words, curve = pairs.smaller - p[:, None], legvander(2 * p - 1, _SIZE_DEGREE)[:, 1::2]
    penalty = np.full((n, n), 1 / n)  # what all the words share is settled by their sum
    first = _least_squares(words, curve, y, w, penalty, pairs.unseen)
    spread = p * (1 - p)
    gains = np.stack([spread**-0.5, spread], -1)
    gains = (words @ first.scores)[:, None] * (gains - np.average(gains, axis=0, weights=w * spread))
    found = _least_squares(words, np.hstack([curve, gains]), y, w, penalty, pairs.unseen)
    return Fit(found.scores + (v[0] - v[1]) / n, found.errors)


def lime_style(pairs: Pairs, v: np.ndarray) -> Fit:
    """Ribeiro et al. 2016: a ridge regression of v on the words, weighted by nearness to the whole text.

    LIME draws every size equally often, so each size's coalitions share one weight here.
    """
    Z = pairs.kept
    n, sizes = Z.shape[1], Z.sum(-1)
    cosine_distance = 1 - np.sqrt(sizes / n)
    w = np.exp(-0.5 * (cosine_distance / _LIME_WIDTH) ** 2) / np.bincount(sizes)[sizes]
    words = Z - np.average(Z, axis=0, weights=w)
    # As for shapley, the curve takes out noise. The scores keep the straight part of it.
    line, curve = np.split(legvander(2 * sizes / n - 1, _SIZE_DEGREE), [2], axis=1)
    curve = curve - line @ np.linalg.solve((line.T * w) @ line, (line.T * w) @ curve)
    penalty = _LIME_RIDGE * (w @ words**2).mean() * np.eye(n)
    return _least_squares(
        words, curve, v - np.average(v, weights=w), w, penalty, np.repeat([0, *pairs.unseen], 2)
    )


def _least_squares(
    words: np.ndarray,
    beside: np.ndarray,
    y: np.ndarray,
    w: np.ndarray,
    penalty: np.ndarray,
    unseen: np.ndarray,
) -> Fit:
    """The words' coefficients, and their standard errors (HC2: MacKinnon and White 1985)."""
    # A short text has fewer sizes than there are terms beside its words, so some of those repeat others.
    root = np.sqrt(w)[:, None]
    basis, lengths, _ = np.linalg.svd(root * beside, full_matrices=False)
    X, n = np.hstack([root * words, basis[:, lengths > _ROUNDING]]), words.shape[1]
    gram, y = X.T @ X, root[:, 0] * y
    gram[:n, :n] += penalty
    influence = np.linalg.inv(gram) @ X.T
    coefficients = influence @ y
    freedom = (1 - np.einsum("ij,ji->i", X, influence)).clip(min=_ROUNDING)
    variances = influence[:n] ** 2 @ (unseen * (y - X @ coefficients) ** 2 / freedom)
    return Fit(coefficients[:n], np.sqrt(variances))
