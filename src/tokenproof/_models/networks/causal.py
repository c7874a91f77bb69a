"""A causal language model, read only at the positions that are wanted."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from tokenproof._base.progress import Advance, unheard
from tokenproof._models.networks.batching import on_device, run_passes
from tokenproof._models.networks.likelihood import log_odds_of_each
from tokenproof._models.networks.network import PREFIX, READ_AT, Batch, Network, Tensors, View
from tokenproof._models.networks.prefixes import Prefix, logits_at, logits_in_steps


class LanguageModel(View):
    """Its logits are those of the token that follows each row."""

    is_prompted = True

    def logits(self, inputs: dict[str, Any]) -> Tensor:
        real, prefix = inputs["attention_mask"], inputs.get(PREFIX, Prefix())
        positions = torch.arange(real.shape[1], device=real.device)
        is_last = positions == (real * positions).amax(-1, keepdim=True)
        real = nn.functional.pad(real, (len(prefix), 0), value=1)
        return logits_at(self.inner, inputs["input_ids"], real, is_last, prefix.cache() if prefix else None)


def log_odds_by_token(
    network: Network,
    sequences: Sequence[Sequence[int]],
    wanted: Sequence[Sequence[int]],
    most_rows: int | None = None,
    advance: Advance = unheard,
) -> list[Tensor]:
    """For each sequence, the log-odds of ids[t] after ids[:t], at each wanted t. Those ascend, and exceed 0.

    `network` holds a `LanguageModel`. Tell it by `sharing` which tokens the sequences are edits of.
    """
    rows = []
    for ids, places in zip(sequences, wanted, strict=True):
        read_at = np.zeros(places[-1] + 1, dtype=int)
        read_at[np.asarray(places) - 1] = 1
        rows.append({"input_ids": list(ids[: len(read_at)]), READ_AT: read_at.tolist()})
    found: dict[int, Tensor] = {}
    job = partial(_log_odds, in_steps=bool(network.shared))
    for chosen, result in run_passes(network, job, rows, most_rows, advance):
        for i, values in zip(chosen, result["logits"], strict=True):
            found[i] = values[: len(wanted[i])]
    return [found[i] for i in range(len(rows))]


def _log_odds(network: Network, batch: Batch, *, in_steps: bool) -> Tensors:
    """As (rows, the batch's width), with each row's values first."""
    values = torch.zeros(batch["input_ids"].shape, dtype=torch.float64)
    network, batch = network.resumed(on_device(network, batch))
    ids, real, wanted = batch["input_ids"], batch["attention_mask"], batch[READ_AT]
    with torch.no_grad(), network.borrowed(), network.products():
        if in_steps:
            logits = logits_in_steps(network.model.inner, ids, real, wanted, network.prefix.cache())
        else:
            logits = logits_at(network.model.inner, ids, real, wanted)
    following = ids.roll(-1, 1)[wanted.bool()].cpu()
    # One position at a time, since a vocabulary in float64 is wide.
    positions = zip(logits.split(1), following.split(1), strict=True)
    found = [log_odds_of_each(row.cpu().double(), token) for row, token in positions]
    values[torch.arange(values.shape[1]) < wanted.sum(-1, keepdim=True).cpu()] = torch.cat(found)
    return {"logits": values}
