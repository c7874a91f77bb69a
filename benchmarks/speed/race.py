"""Timing contestants in turn, and the least time that their matrix products could take."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F

from tokenproof._models.networks.hardware import fast_products

_ENOUGH_SECONDS = 60
_BEST_RATES: dict[torch.dtype, float] = {}


@dataclass(frozen=True)
class Lap:
    seconds: float
    output: Any


def race(contestants: Mapping[str, Callable[[], Any]], rounds: int) -> dict[str, Lap]:
    """Each one's best round, since a shared machine's noise only ever slows. Long races stop after two."""
    laps: dict[str, list[Lap]] = {name: [] for name in contestants}
    for done in range(1, rounds + 1):
        for name, run in contestants.items():
            laps[name].append(_timed(run))
        if done >= 2 and sum(lap.seconds for timings in laps.values() for lap in timings) > _ENOUGH_SECONDS:
            break
    return {name: min(timings, key=lambda lap: lap.seconds) for name, timings in laps.items()}


def forward_operations(config: Any, lengths: Sequence[int]) -> float:
    """That the logits of rows of these lengths need. The last layer computes one position of each."""
    n, d, layers = np.array(lengths), config.hidden_size, config.num_hidden_layers
    inner = getattr(config, "intermediate_size", None) or config.hidden_dim
    per_token = 2 * (4 * d * d + 2 * d * inner + 2 * n * d)
    return float((((layers - 1) * n + 1) * per_token).sum())


def rate(device: torch.device, precision: str) -> float:
    """Operations per second in one large product: the best yet, since noise only slows. int8 gets fp32's."""
    dtype = torch.bfloat16 if precision == "bf16" else torch.float32
    x, weight = (torch.randn(rows, 768, dtype=dtype, device=device) for rows in (2048, 3072))
    with fast_products(device):
        seconds = min(_timed(lambda: F.linear(x, weight)).seconds for _ in range(6))
    _BEST_RATES[dtype] = max(_BEST_RATES.get(dtype, 0), 2 * x.numel() * len(weight) / seconds)
    return _BEST_RATES[dtype]


def median_correlation(ours: Sequence[np.ndarray], theirs: Sequence[np.ndarray]) -> float:
    return float(np.median([np.corrcoef(a, b)[0, 1] for a, b in zip(ours, theirs, strict=True)]))


def _timed(run: Callable[[], Any]) -> Lap:
    started = time.perf_counter()
    output = run()
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return Lap(time.perf_counter() - started, output)
