"""Several processes that train one model, as torchrun and `accelerate launch` start them."""

from collections.abc import Sequence
from typing import TypeVar

import torch
import torch.distributed as distributed
from accelerate.utils import gather_object
from torch import Tensor, nn

T = TypeVar("T")


def firsts(value: T) -> T:
    """The first process's, on all of them."""
    return gather_object([value])[0]


def all_hold(condition: bool) -> bool:
    return all(gather_object([condition]))


def summed(counts: Sequence[int], device: torch.device) -> list[int]:
    totals = torch.tensor(counts, device=device)
    distributed.all_reduce(totals)
    return totals.tolist()


def sum_gradients(model: nn.Module) -> None:
    """A weight that no process has used keeps no gradient, so that weight decay passes it by, as it would."""
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    users = summed([int(weight.grad is not None) for weight in weights], weights[0].device)
    gradients: list[Tensor] = []
    for weight, is_used in zip(weights, users, strict=True):
        if is_used:
            weight.grad = torch.zeros_like(weight) if weight.grad is None else weight.grad
            gradients.append(weight.grad)
    for work in [distributed.all_reduce(gradient, async_op=True) for gradient in gradients]:
        assert work is not None
        work.wait()
