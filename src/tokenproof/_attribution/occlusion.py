"""Occlusion (Li et al. 2016), and the masking that it shares with the masking test."""

from collections.abc import Sequence

import torch
from torch import Tensor

from tokenproof._attribution.request import Options, Request
from tokenproof._models.networks.batching import Row, predict, unpad

UNITS = "occlusion_units"
"""The batch's key that numbers, from 1, the groups of tokens to hide together. Tokens at 0 are skipped."""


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
    logits = predict(trace.network, hidden, options.most_rows).to(units.device)

    rows, numbers = torch.tensor([(i, unit) for i, _, unit in work], device=units.device).T
    intact = head.log_odds(trace.logits.detach(), request.classes)
    falls = scores.new_zeros(len(units), int(numbers.max()) + 1)
    falls[rows, numbers] = intact[rows] - head.log_odds(logits, request.classes[rows])
    return falls.gather(1, units)


def masked(row: Row, hide: Sequence[bool], options: Options) -> Row:
    """The row with some tokens replaced by the mask, or deleted where there is none."""
    inputs = {name: values for name, values in row.items() if name not in ("attention_mask", UNITS)}
    if options.mask_id is not None:
        ids = [options.mask_id if gone else i for i, gone in zip(row["input_ids"], hide, strict=True)]
        return {**inputs, "input_ids": ids}
    if all(hide):
        return {name: [options.filler_id if name == "input_ids" else 0] for name in inputs}
    return {
        name: [v for v, gone in zip(values, hide, strict=True) if not gone] for name, values in inputs.items()
    }
