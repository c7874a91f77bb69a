"""A rough forecast of a cell's time, from its matrix products and this machine's rate for them."""

import math
import time
from functools import cache

import numpy as np
import torch
from torch import nn

from tokenproof._models.networks.kernels import fast_products
from tokenproof._models.networks.network import Network
from tokenproof._study.cells import Cell
from tokenproof._study.data import Split
from tokenproof._training import recipes

_TOKENS_PER_WORD = 1.3
_EFFICIENCY = 0.5  # the share of the machine's best rate that whole runs reach
_OPERATIONS_PER_UPDATE = 600  # the optimiser's time for one weight, which is that of fetching it
_QUERIES_PER_WORD = 2
_FIXED_SECONDS = 3


def estimated_seconds(cell: Cell, network: Network, device: torch.device) -> float:
    if cell.kind == "statistics":
        return _FIXED_SECONDS
    settings, weights = cell.settings, sum(weight.numel() for weight in network.core.parameters())
    tables = sum(
        module.weight.numel() for module in network.core.modules() if isinstance(module, nn.Embedding)
    )
    calls = network.core.config.num_hidden_layers if network.architecture == "albert" else 1
    per_token = 2 * (weights - tables) * calls

    def lengths(split: Split) -> np.ndarray:
        return np.minimum(_TOKENS_PER_WORD * split.words + 2, settings.max_length or 512)

    def forward(split: Split, limit: int | None) -> float:
        return per_token * min(split.rows, limit or math.inf) * lengths(split).mean()

    if cell.kind == "perturb":
        queries = _QUERIES_PER_WORD * np.average(lengths(cell.data.eval), weights=lengths(cell.data.eval))
        points = settings.steps if settings.method == "ig" else 1
        operations = 2 * forward(cell.data.eval, settings.limit) * queries * points
    else:
        rows = min(cell.data.train.rows, settings.limit or math.inf)
        is_long = bool(np.median(lengths(cell.data.train)) > recipes.LONG_TEXT_TOKENS)
        loop = recipes.with_defaults_for(settings, network.architecture, int(rows), is_long)
        # In forward passes: a gradient costs two more, and an explanation doubles all that.
        training, measuring = (6, 10) if cell.kind == "manipulate" else (3, 1)
        updates = _OPERATIONS_PER_UPDATE * weights * rows / loop.batch_size
        operations = loop.epochs * (training * forward(cell.data.train, settings.limit) + updates)
        operations += measuring * forward(cell.data.eval, settings.eval_limit)
        if cell.kind == "manipulate":
            operations += 2 * per_token * settings.occlusion_budget
    return _FIXED_SECONDS + float(operations) / (_EFFICIENCY * _rate(device))


@cache
def _rate(device: torch.device) -> float:
    x, seconds = torch.ones(1024, 1024, device=device), []
    with fast_products(device):
        for _ in range(4):
            started = time.perf_counter()
            nn.functional.linear(x, x)[0, 0].item()
            seconds.append(time.perf_counter() - started)
    return 2 * len(x) ** 3 / min(seconds)
