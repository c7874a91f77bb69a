"""Faster fp32 linear layers on AMD processors with AVX-512.

Torch sends matrix products to MKL, which runs at under half speed there. It sends convolutions to oneDNN,
which does not, and a linear layer is a convolution of width one.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode

# oneDNN rearranges the weights on every call, which a small product does not repay.
_FEWEST_ROWS, _LEAST_WEIGHTS = 128, 256 * 256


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
