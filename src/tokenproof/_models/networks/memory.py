"""Fitting a model, and then its passes, into the memory of a device."""

import copy
import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from tokenproof._base.errors import InputError, flag
from tokenproof._models.networks.alterations import reset_hub_kernels

T = TypeVar("T")

# Only CUDA has a class of error for it. These are the words of MPS, and of the CPU on Unix and on Windows.
_NO_MEMORY = ("out of memory", "Invalid buffer size", "allocate memory", "not enough memory")

M = TypeVar("M", bound=nn.Module)


class TextTooLargeError(InputError, torch.OutOfMemoryError):
    """Also a lack of memory, since a pass within a pass may fit once the outer one is smaller."""


def is_lack_of_memory(error: BaseException) -> bool:
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or (
        isinstance(error, RuntimeError) and any(words in str(error) for words in _NO_MEMORY)
    )


@dataclass
class Headroom:
    """What the memory has turned out to hold. Once it has run out, every later pass is smaller."""

    share: float = 1.0
    """Of the rows that were planned for a pass."""
    _last_rows: int = 0

    def cut(self, passes: Iterable[list[int]]) -> Iterator[list[int]]:
        for planned in passes:
            size = math.ceil(self.share * len(planned))
            for start in range(0, len(planned), size):
                self._last_rows = len(planned[start : start + size])
                yield planned[start : start + size]

    def shrink(self) -> None:
        """After the last pass ran out of memory."""
        if self._last_rows == 1:
            raise TextTooLargeError(
                f"One text alone does not fit in the device's memory. Pass a smaller {flag.max_length}, or "
                f"{flag(device='cpu')}."
            ) from None
        self.share /= 2

    def run(
        self, job: Callable[[list[int]], T], passes: Iterable[list[int]]
    ) -> Iterator[tuple[list[int], T]]:
        """Each pass's rows and result."""
        for left in passes:
            planned = len(left)
            while left:
                chosen = left[: math.ceil(self.share * planned)]
                try:
                    result = job(chosen)
                except Exception as error:
                    if not is_lack_of_memory(error):
                        raise
                    self._last_rows = len(chosen)
                    self.shrink()
                    continue
                yield chosen, result
                left = left[len(chosen) :]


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
