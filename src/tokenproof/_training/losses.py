"""The explanation losses: equations 3 to 8 of "Beyond Fooling".

Each is a sum over rows divided by a count that depends on the masks alone. Keeping the two apart
lets a batch be worked through in slices and still give exactly the batch's loss.

All take (rows, tokens) tensors: the scores h, the target mask m, and the mask of counted tokens.
As the equations have it, they see only rows that hold a target. The authors' code averages otherwise.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import get_args

import torch
from torch import Tensor

from tokenproof._base.errors import InputError, flag, look_up
from tokenproof._manipulation.figures import Direction
from tokenproof._training.settings import Averaging

MARGIN = 0.5
TAU_P, TAU_Q = 2.0, 1.0


def _squared_error(h: Tensor, m: Tensor, counted: Tensor) -> Tensor:
    return ((h - m.to(h.dtype)).square() * counted).sum(-1)


def _mean_squared_error(h: Tensor, m: Tensor, counted: Tensor) -> Tensor:
    return _squared_error(h, m, counted) / counted.sum(-1)


def _kl(q: Tensor, h: Tensor, counted: Tensor) -> Tensor:
    log_p = (h / TAU_P).masked_fill(~counted, -torch.inf).log_softmax(-1).masked_fill(~counted, 0)
    return (torch.xlogy(q, q) - q * log_p).sum(-1)


def _kl_hard(h: Tensor, m: Tensor, counted: Tensor) -> Tensor:
    aim = torch.where(m.any(-1, keepdim=True), m, counted)  # with no target, all tokens alike
    return _kl(aim.to(h.dtype) / aim.sum(-1, keepdim=True), h, counted)


def _kl_soft(h: Tensor, m: Tensor, counted: Tensor) -> Tensor:
    return _kl((m.to(h.dtype) / TAU_Q).masked_fill(~counted, -torch.inf).softmax(-1), h, counted)


def _rank(h: Tensor, m: Tensor, counted: Tensor, y: int | Tensor) -> Tensor:
    pairs = m[:, :, None] & (counted & ~m)[:, None, :]
    return ((MARGIN - y * (h[:, :, None] - h[:, None, :])).relu() * pairs).sum((1, 2))


def rank_at(percentile: Tensor, h: Tensor, m: Tensor, counted: Tensor) -> Tensor:
    """The rank loss with a direction per pair: above `percentile` of the others, and below the rest."""
    others = counted & ~m
    places = h.detach().masked_fill(~others, torch.inf).argsort(-1).argsort(-1)
    is_below = places + 0.5 < percentile[:, None] / 100 * others.sum(-1, keepdim=True)
    return _rank(h, m, counted, y=torch.where(is_below, 1, -1)[:, None, :])


def _top_k(h: Tensor, m: Tensor, counted: Tensor) -> Tensor:
    return _top_k_sum(h, m, counted) / m.sum(-1)


def _top_k_sum(h: Tensor, m: Tensor, counted: Tensor) -> Tensor:
    return (h.abs() * m).sum(-1)


def _rows(m: Tensor, counted: Tensor) -> Tensor:
    return counted.any(-1).sum()


def _occurrences(m: Tensor, counted: Tensor) -> Tensor:
    return m.sum()


def _tokens(m: Tensor, counted: Tensor) -> Tensor:
    return counted.sum()


def _pairs(m: Tensor, counted: Tensor) -> Tensor:
    return (m.sum(-1) * (counted & ~m).sum(-1)).sum()


@dataclass(frozen=True)
class Loss:
    per_row: Callable[[Tensor, Tensor, Tensor], Tensor]
    count: Callable[[Tensor, Tensor], Tensor]
    takes_every_row: bool = False
    """Even those that hold no target."""


LOSSES: dict[Direction, dict[str, Loss]] = {
    "raise": {
        "rank": Loss(partial(_rank, y=+1), _pairs),
        "mse": Loss(_mean_squared_error, _rows),
        "mse-micro": Loss(_squared_error, _tokens),
        "kl-hard": Loss(_kl_hard, _rows),
        "kl-soft": Loss(_kl_soft, _rows),
    },
    "lower": {
        "rank": Loss(partial(_rank, y=-1), _pairs),
        "top-k": Loss(_top_k, _rows),
    },
}


_AS_THE_AUTHORS_AVERAGE = {
    "top-k": Loss(_top_k_sum, _occurrences),
    **{name: replace(loss, takes_every_row=True) for name, loss in LOSSES["raise"].items() if name != "rank"},
}


def loss_named(name: str, direction: Direction, averaging: Averaging = "equations") -> Loss:
    look_up({**LOSSES["raise"], **LOSSES["lower"]}, name, "loss")
    if direction not in LOSSES:
        raise InputError(f"Unknown direction {direction!r}. Choose raise or lower.")
    if name not in LOSSES[direction]:
        raise InputError(
            f"The loss {name} does not fit a goal that must {direction} scores. "
            f"Pass {flag.loss} with one of: {', '.join(LOSSES[direction])}."
        )
    if averaging not in get_args(Averaging):
        raise InputError(f"Unknown averaging {averaging!r}. Choose equations or authors.")
    return {**LOSSES[direction], **(_AS_THE_AUTHORS_AVERAGE if averaging == "authors" else {})}[name]


def unit_rms(h: Tensor, counted: Tensor) -> Tensor:
    """Each row over its root mean square. Raw GAE scores are near 0.001, and would never span the margin."""
    mean_square = (h.square() * counted).sum(-1, keepdim=True) / counted.sum(-1, keepdim=True)
    return h * (mean_square + 1e-20).rsqrt()
