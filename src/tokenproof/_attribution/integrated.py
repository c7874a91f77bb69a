"""Integrated gradients (Sundararajan et al. 2017)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from torch import Tensor

from tokenproof._attribution.trace import Request, Trace
from tokenproof._models.networks.batching import Derivatives, rows_per_pass
from tokenproof._models.networks.memory import Headroom

FEWEST_ADAPTIVE_POINTS = 9

_PEERS = 1 / 4  # panels this near the worst are split with it, so that a single text still fills a pass


def integrated_gradients(request: Request) -> Tensor:
    """Σ_d (e − b) ⊙ ∫ ∂f/∂e along the line from the baseline b to e."""
    trace, tolerance = request.trace, request.options.tolerance
    e, b = trace.value("e"), baseline_of(request)
    if trace.order:
        return _on_fixed_points(Line(request, e, b))
    line = Line(request, e.detach(), b.detach())
    if tolerance is None:
        scores = _on_fixed_points(line)
        with torch.no_grad():
            change = request.f - line.at(line.b, line.every_row)[1]
        steps = torch.full_like(change, request.options.steps)
    else:
        scores, change, steps = _on_adaptive_points(line, tolerance)
    request.diagnostics.update(change=change, completeness_error=(scores.sum(-1) - change).abs(), steps=steps)
    return scores


@dataclass(frozen=True)
class Line:
    request: Request
    e: Tensor
    b: Tensor

    @property
    def every_row(self) -> Tensor:
        return torch.arange(len(self.e), device=self.e.device)

    def at(self, points: Tensor, rows: Tensor) -> tuple[Trace, Tensor]:
        """The pass with these points for e, and its f."""
        trace = self.request.trace
        batch = {name: values[rows] for name, values in trace.batch.items()}
        moved = Trace(trace.network, batch, order=2 if trace.order == 2 else 0, replace_e=lambda _: points)
        return moved, self.request.explained(moved.logits, self.request.classes[rows])

    def gradients(self, rows: Tensor, alphas: Tensor) -> Iterator[tuple[list[int], tuple[Tensor, Tensor]]]:
        """f and ∂f/∂e for each (row, α), by their indices, in passes that are cut to the memory budget."""

        def run(chosen: list[int]) -> tuple[Tensor, Tensor]:
            path_rows = rows[chosen]
            moved, f = self.at(
                self.b[path_rows] + alphas[chosen, None, None] * (self.e[path_rows] - self.b[path_rows]),
                path_rows,
            )
            return f.detach(), moved.gradient(f, "e")

        network, work = self.request.trace.network, list(range(len(rows)))
        size = rows_per_pass(network, self.e.shape[1], Derivatives.FIRST)
        size = min(size, self.request.options.most_rows or size)
        return Headroom().run(run, (work[start : start + size] for start in work[::size]))

    def slopes(self, rows: Sequence[int], alphas: Sequence[float]) -> tuple[np.ndarray, np.ndarray]:
        """For each (row, α), f and each token's part of df/dα."""
        direction = (self.e - self.b) * self.request.trace.batch["attention_mask"][..., None]
        indices = self.every_row[list(rows)]
        values, slopes = np.empty(len(rows)), np.empty((len(rows), self.e.shape[1]))
        for chosen, (f, gradient) in self.gradients(indices, self.e.new_tensor(alphas)):
            values[chosen] = f.tolist()
            slopes[chosen] = (direction[indices[chosen]] * gradient).sum(-1).cpu().numpy()
        return values, slopes


def _on_fixed_points(line: Line) -> Tensor:
    nodes = gauss_legendre(line.request.options.steps)
    alphas, weights = (torch.as_tensor(x).to(line.e).repeat(len(line.e)) for x in nodes)
    rows = line.every_row.repeat_interleave(line.request.options.steps)
    integral = torch.zeros_like(line.e)
    for chosen, (_, gradient) in line.gradients(rows, alphas):
        integral = integral.index_add(0, rows[chosen], weights[chosen, None, None] * gradient)
    return ((line.e - line.b) * integral).sum(-1)


def _on_adaptive_points(line: Line, tolerance: float) -> tuple[Tensor, Tensor, Tensor]:
    """The scores, the change in f, and the points that each row took."""
    paths = [AdaptivePath(tolerance, line.request.options.steps) for _ in line.e]
    while work := [(row, alpha) for row, path in enumerate(paths) for alpha in path.wanted()]:
        rows, alphas = zip(*work, strict=True)
        for row, *point in zip(rows, alphas, *line.slopes(rows, alphas), strict=True):
            paths[row].add(*point)
    return (
        line.e.new_tensor(np.stack([path.scores for path in paths])),
        line.e.new_tensor([path.change for path in paths]),
        line.e.new_tensor([path.points for path in paths]),
    )


def baseline_of(request: Request) -> Tensor:
    trace, token = request.trace, request.options.baseline_id
    e = trace.value("e")
    if token is not None:
        with trace.network.borrowed():
            vector = trace.network.core.get_input_embeddings()(torch.tensor([[token]], device=e.device))
    elif request.options.keeps_template:
        vector = e.new_zeros(())
    else:
        return torch.zeros_like(e)
    # The template's tokens stay, so that the baseline is an input that the model could have been given.
    kept = request.special | ~trace.batch["attention_mask"].bool()
    return torch.where(kept[..., None], e, vector.to(e.dtype))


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
