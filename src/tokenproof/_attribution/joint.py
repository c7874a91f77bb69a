"""The methods that do not add up pass by pass, for an f that joins the outputs of several passes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from tokenproof._attribution.integrated import Line, baseline_of
from tokenproof._attribution.options import Options
from tokenproof._attribution.quadrature import AdaptivePath, gauss_legendre
from tokenproof._attribution.request import Request
from tokenproof._attribution.trace import Trace
from tokenproof._models.encoded import Row
from tokenproof._models.networks.batching import on_device, pad
from tokenproof._models.networks.network import Network

Join = Callable[[Tensor], Tensor]
"""From the passes' outputs, along the last axis, to f."""


def chain_rule(join: Join, outputs: Tensor) -> Tensor:
    """∂f/∂z for each pass's output z."""
    with torch.inference_mode(False), torch.enable_grad():
        outputs = outputs.detach().clone().requires_grad_()
        return torch.autograd.grad(join(outputs).sum(), outputs)[0]


@dataclass(frozen=True)
class Passes:
    """Each holds the same text among other tokens, which are marked as special."""

    network: Network
    rows: Sequence[Row]
    weights: np.ndarray
    """Of a pass's logits, in its output."""
    options: Options

    @torch.inference_mode(False)
    @torch.enable_grad()
    def gradients(self) -> list[np.ndarray]:
        """∂z/∂e for each pass, as (tokens, width)."""
        requests = map(self._request, self.rows)
        return [request.trace.gradient(request.f, "e")[0].cpu().numpy() for request in requests]

    @torch.inference_mode(False)
    @torch.enable_grad()
    def integrated_gradients(self, join: Join) -> tuple[list[np.ndarray], dict[str, float]]:
        """Each pass's scores, and the diagnostics. The text moves in all passes at once, and nothing else."""
        lines = list(map(self._line, self.rows))

        def at(alphas: Sequence[float]) -> tuple[np.ndarray, np.ndarray]:
            found = [line.slopes([0] * len(alphas), alphas) for line in lines]
            outputs = torch.from_numpy(np.stack([z for z, _ in found], -1))
            weights = chain_rule(join, outputs).numpy().T
            slopes = [w[:, None] * slope for w, (_, slope) in zip(weights, found, strict=True)]
            return join(outputs).numpy(), np.concatenate(slopes, -1)

        if self.options.tolerance is None:
            nodes, weights = gauss_legendre(self.options.steps)
            f, slopes = at([0, 1, *nodes])
            scores, change, steps = weights @ slopes[2:], f[1] - f[0], len(nodes)
        else:
            path = AdaptivePath(self.options.tolerance, self.options.steps)
            while alphas := path.wanted():
                for point in zip(alphas, *at(alphas), strict=True):
                    path.add(*point)
            scores, change, steps = path.scores, path.change, path.points
        diagnostics = {"change": change, "completeness_error": abs(scores.sum() - change), "steps": steps}
        ends = np.cumsum([len(row["input_ids"]) for row in self.rows])
        return np.split(scores, ends[:-1]), {name: float(value) for name, value in diagnostics.items()}

    def _request(self, row: Row) -> Request:
        trace = Trace(self.network, on_device(self.network, pad(self.network, [row])))
        return Request(trace, trace.logits.new_tensor(self.weights[None]), self.options)

    @torch.no_grad()
    def _line(self, row: Row) -> Line:
        request = self._request(row)
        e = request.trace.value("e")
        return Line(request, e, torch.where(request.special[..., None], e, baseline_of(request)))
