"""Integrated gradients (Sundararajan et al. 2017)."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from tokenproof._attribution.quadrature import AdaptivePath, gauss_legendre
from tokenproof._attribution.request import Request
from tokenproof._attribution.trace import Trace
from tokenproof._models.batching import Derivatives, rows_per_pass
from tokenproof._models.headroom import Headroom


def integrated_gradients(request: Request) -> Tensor:
    """Σ_d (e − b) ⊙ ∫ ∂f/∂e along the line from the baseline b to e."""
    trace, tolerance = request.trace, request.options.tolerance
    e, b = trace.value("e"), _baseline(request)
    if trace.order:
        return _on_fixed_points(_Line(request, e, b))
    line = _Line(request, e.detach(), b.detach())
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
class _Line:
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


def _on_fixed_points(line: _Line) -> Tensor:
    nodes = gauss_legendre(line.request.options.steps)
    alphas, weights = (torch.as_tensor(x).to(line.e).repeat(len(line.e)) for x in nodes)
    rows = line.every_row.repeat_interleave(line.request.options.steps)
    integral = torch.zeros_like(line.e)
    for chosen, (_, gradient) in line.gradients(rows, alphas):
        integral = integral.index_add(0, rows[chosen], weights[chosen, None, None] * gradient)
    return ((line.e - line.b) * integral).sum(-1)


def _on_adaptive_points(line: _Line, tolerance: float) -> tuple[Tensor, Tensor, Tensor]:
    """The scores, the change in f, and the points that each row took."""
    paths = [AdaptivePath(tolerance, line.request.options.steps) for _ in line.e]
    direction = (line.e - line.b) * line.request.trace.batch["attention_mask"][..., None]
    while work := [(row, alpha) for row, path in enumerate(paths) for alpha in path.wanted()]:
        rows = line.every_row[[row for row, _ in work]]
        for chosen, (f, gradient) in line.gradients(rows, line.e.new_tensor([alpha for _, alpha in work])):
            slopes = (direction[rows[chosen]] * gradient).sum(-1).cpu().numpy()
            for (row, alpha), value, slope in zip((work[i] for i in chosen), f.tolist(), slopes, strict=True):
                paths[row].add(alpha, value, slope)
    return (
        line.e.new_tensor(np.stack([path.scores for path in paths])),
        line.e.new_tensor([path.change for path in paths]),
        line.e.new_tensor([path.points for path in paths]),
    )


def _baseline(request: Request) -> Tensor:
    trace, token = request.trace, request.options.baseline_id
    e = trace.value("e")
    if token is None:
        return torch.zeros_like(e)
    with trace.network.borrowed():
        vector = trace.network.core.get_input_embeddings()(torch.tensor([[token]], device=e.device))
    # The template's tokens stay, so that the baseline is an input that the model could have been given.
    kept = request.special | ~trace.batch["attention_mask"].bool()
    return torch.where(kept[..., None], e, vector.to(e.dtype))
