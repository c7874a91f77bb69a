"""A causal language model, read only at the positions that are wanted."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from tokenproof._base.progress import Advance, unheard
from tokenproof._models.networks.batching import on_device, run_passes
from tokenproof._models.networks.network import PREFIX, READ_AT, Batch, Network, Tensors, View
from tokenproof._models.networks.prefixes import Prefix, logits_at, logits_in_steps


class LanguageModel(View):
    """Its logits are those of the token that follows each row."""

    def logits(self, inputs: dict[str, Any]) -> Tensor:
        real, prefix = inputs["attention_mask"], inputs.get(PREFIX, Prefix())
        positions = torch.arange(real.shape[1], device=real.device)
        is_last = positions == (real * positions).amax(-1, keepdim=True)
        real = nn.functional.pad(real, (len(prefix), 0), value=1)
        return logits_at(self.inner, inputs["input_ids"], real, is_last, prefix.cache() if prefix else None)


def log_probabilities(
    network: Network,
    sequences: Sequence[Sequence[int]],
    wanted: Sequence[Sequence[int]],
    most_rows: int | None = None,
    advance: Advance = unheard,
) -> list[np.ndarray]:
    """For each sequence, log p(ids[t] | ids[:t]) at each of its wanted t. Those ascend, from 1 at least.

    `network` holds a `LanguageModel`. Tell it by `sharing` which tokens the sequences are edits of.
    """
    rows = []
    for ids, places in zip(sequences, wanted, strict=True):
        read_at = np.zeros(places[-1] + 1, dtype=int)
        read_at[np.asarray(places) - 1] = 1
        rows.append({"input_ids": list(ids[: len(read_at)]), READ_AT: read_at.tolist()})
    found: dict[int, np.ndarray] = {}
    job = partial(_log_probabilities, in_steps=bool(network.shared))
    for chosen, result in run_passes(network, job, rows, most_rows, advance):
        for i, values in zip(chosen, result["logits"].numpy(), strict=True):
            found[i] = values[: len(wanted[i])]
    return [found[i] for i in range(len(rows))]


def _log_probabilities(network: Network, batch: Batch, *, in_steps: bool) -> Tensors:
    """As (rows, the batch's width), with each row's values first."""
    values = torch.zeros(batch["input_ids"].shape, dtype=torch.float64)
    network, batch = network.resumed(on_device(network, batch))
    ids, real, wanted = batch["input_ids"], batch["attention_mask"], batch[READ_AT]
    with torch.no_grad(), network.borrowed(), network.products():
        if in_steps:
            logits = logits_in_steps(network.model.inner, ids, real, wanted, network.prefix.cache())
        else:
            logits = logits_at(network.model.inner, ids, real, wanted)
    following = ids.roll(-1, 1)[wanted.bool()].tolist()
    # In float64, which keeps 1 − p where p is near 1. One position at a time, since a vocabulary is wide.
    found = [row.cpu().double().log_softmax(-1)[token] for row, token in zip(logits, following, strict=True)]
    values[torch.arange(values.shape[1]) < wanted.sum(-1, keepdim=True).cpu()] = torch.stack(found)
    return {"logits": values}
