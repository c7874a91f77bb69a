"""Dropout whose masks are cheap on a CPU, where torch's take a tenth of a small network's training step."""

import numpy as np
import torch
from torch import Tensor, nn

_LEVELS = 2**16


class QuickDropout(nn.Dropout):
    """Sixteen random bits decide each entry. Torch's generator seeds them, so its seed and its state hold."""

    def forward(self, input: Tensor) -> Tensor:
        if not (self.training and input.is_cpu and 0 < self.p < 1):
            return super().forward(input)
        generator = np.random.SFC64(int(torch.randint(2**62, ())))
        draws = generator.random_raw(input.numel() // 4 + 1).view(np.uint16)[: input.numel()]
        is_kept = torch.from_numpy((draws >= round(self.p * _LEVELS)).view(np.uint8))
        return input * is_kept.view(input.shape).to(input.dtype).div_(1 - self.p)
