"""The CPU's kernels: how many are kept, and faster fp32 linear layers on AMD processors with AVX-512.

Torch sends matrix products to MKL, which runs at under half speed there. It sends convolutions to oneDNN,
which does not, and a linear layer is a convolution of width one.
"""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode

from tokenproof._models.networks.hardware import has_bf16

# oneDNN rearranges the weights on every call, which a small product does not repay.
_FEWEST_ROWS, _LEAST_WEIGHTS = 128, 256 * 256


def keep_few_kernels() -> None:
    """For a whole process, before its first pass.

    oneDNN keeps a kernel for each of the last 1,024 shapes. Texts come in many shapes, so that saves no time,
    and the kernels split up the heap, which then keeps growing. Where it runs the linear layers, they are
    worth keeping from one layer to the next.
    """
    cpu = torch.device("cpu")
    kept = 64 if has_bf16(cpu) or has_faster_products(cpu) else 0
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", str(kept))
    os.environ.setdefault("LRU_CACHE_CAPACITY", str(max(kept, 1)))  # torch's own cache cannot be off


def fast_products(device: torch.device) -> AbstractContextManager[Any]:
    return LinearAsConvolution() if has_faster_products(device) else nullcontext()


def has_faster_products(device: torch.device) -> bool:
    return device.type == "cpu" and _mkl_is_slow()


@cache
def _mkl_is_slow() -> bool:
    capabilities = torch.cpu.get_capabilities()
    return bool(capabilities.get("avx512_f")) and "AMD" in capabilities.get("cpu_name", "")


class LinearAsConvolution(TorchFunctionMode):
    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if func is F.linear and not kwargs and _repays(*args[:2]):
            return _linear(*args)
        return func(*args, **(kwargs or {}))


def _repays(x: Tensor, weight: Tensor) -> bool:
    is_fp32 = x.dtype == weight.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    return is_fp32 and weight.numel() >= _LEAST_WEIGHTS and x.shape[:-1].numel() >= _FEWEST_ROWS


def _linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    # As an image one pixel wide with its channels last, x needs no copy.
    image = x.reshape(1, -1, 1, x.shape[-1]).permute(0, 3, 1, 2)
    y = F.conv2d(image, weight[:, :, None, None], bias)
    return y.permute(0, 2, 3, 1).reshape(*x.shape[:-1], -1)
