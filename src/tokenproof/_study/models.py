"""What a study knows of a model before any weight is read, and the model `tiny`, which needs no download."""

import math
import os
import time
from collections import Counter
from collections.abc import Iterable
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import nn
from transformers import AutoConfig, AutoModelForSequenceClassification, BertConfig, BertTokenizer

from tokenproof._base.errors import InputError
from tokenproof._models.networks import attention_only, word_networks
from tokenproof._models.networks.checkpoints import base_of_adapter
from tokenproof._models.networks.hardware import fast_products
from tokenproof._models.networks.loading import load_config, loading
from tokenproof._models.networks.network import Network
from tokenproof._study.cells import Cell
from tokenproof._study.data import Split
from tokenproof._training import recipes

TINY = "tiny"

_TINY_WORDS = 5000
_SPECIAL_TOKENS = ("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]")
_TOKENS_PER_WORD = 1.3
_EFFICIENCY = 0.5  # the share of the machine's best rate that whole runs reach
_OPERATIONS_PER_UPDATE = 600  # the optimiser's time for one weight, which is that of fetching it
_QUERIES_PER_WORD = 2
_FIXED_SECONDS = 3


def tiny(texts: Iterable[str]) -> tuple[Any, Any]:
    """A BERT of two narrow layers over the texts' commonest words, drawn from torch's global generator."""
    splitter = BertTokenizer().backend_tokenizer
    counts = Counter(
        word
        for text in texts
        for word, _ in splitter.pre_tokenizer.pre_tokenize_str(splitter.normalizer.normalize_str(text))
    )
    words = [*_SPECIAL_TOKENS, *(word for word, _ in counts.most_common(_TINY_WORDS))]
    tokenizer = BertTokenizer(vocab={word: i for i, word in enumerate(words)})
    return AutoModelForSequenceClassification.from_config(_tiny_config(len(words))), tokenizer


def outline(name: str, embeddings: str | None = None) -> Network | None:
    """The architecture with no weights. None for a name that the hub does not give now, which may pass."""
    if name == TINY:
        config = _tiny_config(_TINY_WORDS)
    elif name == attention_only.NAME:
        lender = outline(embeddings) if embeddings else None
        config = attention_only.config_over(lender.core.config if lender else BertConfig())
    elif name in word_networks.NETWORKS:
        config = AutoConfig.for_model(name, vocab_size=30_000)
    else:
        try:
            with loading(name):  # which asks the hub once
                config = load_config(base_of_adapter(name) or name)
        except InputError:
            if os.path.isabs(name) or name.startswith((".", "~")) or name.count("/") > 1:
                raise
            return None
    with loading(name), torch.device("meta"):
        return Network.of(AutoModelForSequenceClassification.from_config(config, trust_remote_code=False))


def _tiny_config(words: int) -> Any:
    sizes = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 2, "num_attention_heads": 4}
    return BertConfig(vocab_size=words, **sizes)


def estimated_seconds(cell: Cell, network: Network, device: torch.device) -> float:
    """A rough forecast, from the cell's matrix products and this machine's rate for them."""
    if cell.kind == "statistics":
        return _FIXED_SECONDS
    settings, weights = cell.settings, sum(weight.numel() for weight in network.core.parameters())
    per_token = network.operations_per_token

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
