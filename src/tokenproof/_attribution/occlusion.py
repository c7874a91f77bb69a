"""Occlusion (Li et al. 2016)."""

import torch
from torch import Tensor

from tokenproof._attribution.options import UNITS, masked
from tokenproof._attribution.request import Request
from tokenproof._models.networks.batching import predict, unpad


def occlusion(request: Request) -> Tensor:
    """The fall in the class's log-odds when a unit is hidden. Each of its tokens gets the whole fall."""
    trace, options = request.trace, request.options
    head, units = trace.network.head, trace.batch[UNITS]
    scores = torch.zeros_like(units, dtype=trace.logits.dtype)
    work = [
        (i, row, unit) for i, row in enumerate(unpad(trace.batch)) for unit in sorted(set(row[UNITS]) - {0})
    ]
    if not work:
        return scores
    hidden = [masked(row, [number == unit for number in row[UNITS]], options) for _, row, unit in work]
    logits = torch.from_numpy(predict(trace.network, hidden, options.most_rows)).to(units.device)

    rows, numbers = torch.tensor([(i, unit) for i, _, unit in work], device=units.device).T
    intact = head.log_odds(trace.logits.detach(), request.classes)
    falls = scores.new_zeros(len(units), int(numbers.max()) + 1)
    falls[rows, numbers] = intact[rows] - head.log_odds(logits, request.classes[rows])
    return falls.gather(1, units)
