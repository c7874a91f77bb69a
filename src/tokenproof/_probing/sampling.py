"""Which parts of a text the sampled methods read. A coalition is the set of words that are kept.

The draw depends only on n, the number of words, so a text always gets the same scores. Each coalition is read
with its complement (Covert and Lee 2021), which cancels the error from words that act in pairs.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations, islice
from math import comb

import numpy as np

_LISTED = 4096  # up to so many coalitions of one size are shuffled, where more are drawn one by one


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
