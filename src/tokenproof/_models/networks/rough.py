"""A forward pass with its large products in int8, for ranking candidates that are then confirmed in full.

As in LLM.int8() (Dettmers et al. 2022), each token and each row of weights has a scale of its own, and the
few channels that dwarf the others stay in fp32.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from tokenproof._models.encoded import Row
from tokenproof._models.networks import hardware
from tokenproof._models.networks.alterations import state_of
from tokenproof._models.networks.batching import predict
from tokenproof._models.networks.network import Network

_OUTLIERS = 30
_LEAST_WIDTH = 256  # in a narrower model, rounding takes as long as it saves
_TAIL = 8  # bytes after each rounded token: its step and its lowest value, as two floats
_MOST_ERROR = 0.5  # in the samples' logits; several times what published models show


def roughened(network: Network, samples: Sequence[Row]) -> Network | None:
    """None where it would not be faster, or where it errs too much on the samples."""
    stack = network.packed
    if stack is None or network.delegate or network.precision != "fp32" or network.device.type != "cpu":
        return None
    if stack.config.hidden_size < _LEAST_WIDTH or len(stack.layers) < 2 or not has_int8():
        return None
    peaks: dict[nn.Linear, Tensor] = {}

    def noting_peaks(linear: nn.Linear, x: Tensor) -> Tensor:
        peaks[linear] = x.abs().amax(0).maximum(peaks.get(linear, x.new_zeros(())))
        return linear(x)

    exact = predict(
        replace(network, packed=stack.with_linears(lambda one: partial(noting_peaks, one))), samples
    )
    stand_ins = {linear: _RoughLinear(linear, peak) for linear, peak in peaks.items()}
    rough = replace(network, packed=stack.with_linears(stand_ins.__getitem__), is_rough=True)
    return rough if stand_ins and np.abs(predict(rough, samples) - exact).max() <= _MOST_ERROR else None


@cache
def has_int8() -> bool:
    """Without VNNI, oneDNN adds products in 16 bits, which overflow. A setting can hide VNNI from it."""
    if not hardware.has_vnni():
        return False
    x = torch.ones(64, _LEAST_WIDTH)
    x[:, 0] = 0
    try:
        sums = _Int8.of(torch.ones(64, _LEAST_WIDTH)).times(x)[0]
    except (AttributeError, RuntimeError):  # torch does not promise to keep these operators
        return False
    return bool(((sums - x.sum(-1, keepdim=True)).abs() < 0.01).all())


@dataclass(frozen=True)
class _Int8:
    """A matrix of weights, as whole multiples of a step for each row."""

    packed: Tensor
    steps: Tensor
    sums: Tensor

    @classmethod
    def of(cls, W: Tensor) -> "_Int8":
        steps = (W.abs().amax(-1) / 127).clamp_min(torch.finfo(W.dtype).tiny)
        whole = (W / steps[:, None]).round_()
        packed = torch.ops.onednn.qlinear_prepack(F.pad(whole.to(torch.int8), (0, _TAIL)), None)
        return cls(packed, steps, whole.sum(-1) * steps)

    def times(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """(x − lowest) Wᵀ, and each token's lowest value."""
        rounded = torch.ops.quantized.embedding_bag_byte_prepack(x)  # in one sweep, where torch takes five
        step, lowest = rounded[:, -_TAIL:].contiguous().view(torch.float32).split(1, dim=1)
        weights = self.packed, self.steps, torch.zeros_like(self.steps, dtype=torch.long)
        as_floats = 1.0, 0, torch.float32, "none", (), ""  # with no scale, shift or activation
        y = torch.ops.onednn.qlinear_pointwise(rounded, 1.0, 0, *weights, None, *as_floats)
        return y.mul_(step), lowest


class _RoughLinear:
    """Stands in for a linear layer, whose weights it only reads."""

    def __init__(self, linear: nn.Linear, peaks: Tensor) -> None:
        self._linear = linear
        reach = peaks * linear.weight.detach().norm(dim=0)
        self._outliers = reach.topk(min(_OUTLIERS, len(reach) // 8)).indices
        self._state: Hashable = None

    def __call__(self, x: Tensor) -> Tensor:
        if torch.is_grad_enabled() or x.dtype != torch.float32 or not x.is_cpu:
            return self._linear(x)
        if (state := state_of(self._linear)) != self._state:
            W, bias = self._linear.weight, self._linear.bias
            int8 = _Int8.of(W.index_fill(1, self._outliers, 0))
            rest = torch.cat([W.T[self._outliers], int8.sums[None], bias[None]])
            self._int8, self._rest, self._state = int8, rest, state  # the state last, for another thread
        outliers = x.index_select(1, self._outliers)
        y, lowest = self._int8.times(x.index_fill_(1, self._outliers, 0))
        x.index_copy_(1, self._outliers, outliers)  # x is this pass's own, and a copy would take longer
        return y.addmm_(torch.cat([outliers, lowest, torch.ones_like(lowest)], dim=1), self._rest)
