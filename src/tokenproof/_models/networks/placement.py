"""Putting a model on a device, in place or as a copy."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from tokenproof._base.errors import InputError, flag
from tokenproof._models.networks.headroom import is_lack_of_memory
from tokenproof._models.networks.hub_kernels import reset_hub_kernels

M = TypeVar("M", bound=nn.Module)


def moved(model: M, device: torch.device) -> M:
    """For a model that we loaded."""
    with room_for("The model", device):
        return model.to(device)


def copied(model: M, device: torch.device, dtype: torch.dtype | None = None) -> M:
    """For a model of the user's. Each weight goes straight to its place, so no third copy is ever held."""

    def copy_of(tensor: Tensor) -> Tensor:
        values = tensor.detach().to(device, dtype if tensor.is_floating_point() else None, copy=True)
        return nn.Parameter(values, tensor.requires_grad) if isinstance(tensor, nn.Parameter) else values

    with room_for("A copy of the model", device):
        tensors = chain(model.parameters(), model.buffers())
        made: dict[int, Any] = {
            id(tensor): copy_of(tensor) for tensor in tensors if type(tensor) in (Tensor, nn.Parameter)
        }
        duplicate = copy.deepcopy(model, made).to(device, dtype)  # at which an LSTM joins its weights again
    reset_hub_kernels(duplicate)
    return duplicate


@contextmanager
def room_for(what: str, device: torch.device) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if isinstance(error, InputError) or not is_lack_of_memory(error):
            raise
        fix = (
            "Use a smaller model"
            if device.type == "cpu"
            else f"Pass {flag(device='cpu')}, or use a smaller model"
        )
        raise InputError(
            f"{what} does not fit in the memory of {device}. {fix}. One that is stored in bf16 needs half "
            f"as much with {flag(precision='bf16')}, except to be trained."
        ) from None
