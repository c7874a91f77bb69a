"""Where along its path ig takes the gradient."""

from functools import cache

import numpy as np

FEWEST_ADAPTIVE_POINTS = 9

_PEERS = 1 / 4  # panels this near the worst are split with it, so that a single text still fills a pass


@cache
def gauss_legendre(points: int) -> tuple[np.ndarray, np.ndarray]:
    """Nodes and weights on [0, 1]."""
    nodes, weights = np.polynomial.legendre.leggauss(points)
    return (nodes + 1) / 2, weights / 2


class AdaptivePath:
    """Simpson's rule on one text's path, refined where it bends.

    Each point yields f as well as its slope, so a panel's error needs no estimate: its scores should sum to
    the rise of f across it.
    """

    def __init__(self, tolerance: float, most_points: int) -> None:
        self._tolerance, self._most_points = tolerance, most_points
        self._f: dict[float, float] = {}
        self._slopes: dict[float, np.ndarray] = {}
        self._alphas = np.linspace(0, 1, FEWEST_ADAPTIVE_POINTS).tolist()

    def add(self, alpha: float, f: float, slopes: np.ndarray) -> None:
        """`slopes` holds each token's part of df/dα."""
        self._f[alpha], self._slopes[alpha] = f, slopes

    def wanted(self) -> list[float]:
        """The points to add next. None are left once the path is done."""
        if not self._f:
            return self._alphas
        rises = np.diff([self._f[alpha] for alpha in self._alphas[::2]])
        errors, allowed = self._panel_scores().sum(-1) - rises, self._tolerance * abs(rises.sum())
        sizes = np.abs(errors)
        # Two large errors that cancel by luck are no convergence.
        if not max(abs(errors.sum()), sizes.max()) > allowed:
            return []
        affordable = np.argsort(-sizes)[: (self._most_points - self.points) // 2]
        new = [
            (self._alphas[i] + self._alphas[i + 1]) / 2
            for panel in affordable
            if sizes[panel] >= _PEERS * sizes.max() and self._can_split(panel)
            for i in (2 * panel, 2 * panel + 1)
        ]
        self._alphas = sorted([*self._alphas, *new])
        return new

    @property
    def points(self) -> int:
        return len(self._f)

    @property
    def change(self) -> float:
        return self._f[1] - self._f[0]

    @property
    def scores(self) -> np.ndarray:
        return self._panel_scores().sum(0)

    def _can_split(self, panel: int) -> bool:
        """Where f jumps, halving would go on past what float32 can tell apart."""
        return self._alphas[2 * panel + 1] - self._alphas[2 * panel] > np.finfo(np.float32).eps

    def _panel_scores(self) -> np.ndarray:
        g = np.array([self._slopes[alpha] for alpha in self._alphas], dtype=float)
        return np.diff(self._alphas[::2])[:, None] * (g[:-1:2] + 4 * g[1::2] + g[2::2]) / 6
