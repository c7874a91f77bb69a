"""Integrated gradients (Sundararajan et al. 2017)."""

from functools import cache

import numpy as np
import torch
from torch import Tensor

from tokenproof._attribution.request import Request
from tokenproof._attribution.trace import Trace
from tokenproof._models.batching import Derivatives, rows_per_pass


def integrated_gradients(request: Request) -> Tensor:
    """Σ_d (e − b) ⊙ ∫ ∂f/∂e along the line from the baseline b to e."""
    trace = request.trace
    e, b = trace.value("e"), _baseline(request)
    if not trace.order:
        e, b = e.detach(), b.detach()
    alphas, weights = (torch.as_tensor(x).to(e) for x in _gauss_legendre(request.options.steps))

    def at(points: Tensor, rows: Tensor, order: int) -> tuple[Trace, Tensor]:
        batch = {name: values[rows] for name, values in trace.batch.items()}
        moved = Trace(trace.network, batch, order=order, replace_e=lambda _: points)
        return moved, request.explained(moved.logits, request.classes[rows])

    def weighted_gradient(rows: Tensor, steps: Tensor) -> Tensor:
        points = b[rows] + alphas[steps, None, None] * (e[rows] - b[rows])
        moved, f = at(points, rows, order=2 if trace.order == 2 else 0)
        return weights[steps, None, None] * moved.gradient(f, "e")

    # Every (row, point) is one row of a pass, and passes are cut to the memory budget.
    every_row = torch.arange(len(e), device=e.device)
    work = torch.cartesian_prod(every_row, torch.arange(len(alphas), device=e.device))
    size = min(
        rows_per_pass(trace.network, e.shape[1], Derivatives.FIRST), request.options.most_rows or len(work)
    )
    integral = torch.zeros_like(e)
    for chunk in work.split(size):
        integral = integral.index_add(0, chunk[:, 0], weighted_gradient(chunk[:, 0], chunk[:, 1]))
    scores = ((e - b) * integral).sum(-1)

    if not trace.order:
        with torch.no_grad():
            change = request.f - at(b, every_row, order=0)[1]
            request.diagnostics["change"] = change
            request.diagnostics["completeness_error"] = (scores.sum(-1) - change).abs()
    return scores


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


@cache
def _gauss_legendre(points: int) -> tuple[np.ndarray, np.ndarray]:
    """Nodes and weights on [0, 1]."""
    nodes, weights = np.polynomial.legendre.leggauss(points)
    return (nodes + 1) / 2, weights / 2
