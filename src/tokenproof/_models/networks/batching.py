"""Rows of like length share a pass, and a pass stays within a budget of memory."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from enum import IntEnum
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tokenproof._base.progress import Advance, unheard
from tokenproof._models.encoded import Row
from tokenproof._models.networks import hardware
from tokenproof._models.networks.network import KEPT, READ_AT, ZEROED, Batch, Job, Network, Tensors
from tokenproof._models.networks.prefixes import common_length

_PACKED_PADDING = 8  # times cheaper, since only attention sees it


class Derivatives(IntEnum):
    """How many times a pass is differentiated, which decides what it keeps in memory."""

    NONE = 0
    FIRST = 1
    SECOND = 2


def rows_per_pass(network: Network, length: int, derivatives: Derivatives, kept: int = 0) -> int:
    """At least one. Only the size of the estimate matters, so its constants are round.

    The first `kept` of the `length` tokens are only attended to, as those of the network's prefix are.
    """
    config = network.core.config
    if not network.family.is_listed and getattr(config, "pad_token_id", None) is None:
        return 1  # a decoder's head refuses a batch without a padding id
    width, heads = getattr(config, "hidden_size", 768), getattr(config, "num_attention_heads", 12)
    layers = getattr(config, "num_hidden_layers", 12)
    read, before = length - kept, kept + len(network.prefix)
    layer_bytes = 4 * read * (20 * width + 4 * heads * (before + read)) + 4 * before * 4 * width
    row_bytes = layer_bytes * (1, layers, 3 * layers)[derivatives]
    by_memory = hardware.pass_bytes(network.device) // row_bytes
    return max(1, min(by_memory, hardware.pass_tokens(network.device) // read))


def by_length(
    network: Network,
    lengths: Sequence[int],
    derivatives: Derivatives,
    most_rows: int | None = None,
    trains: bool = False,
    kept: Sequence[int] | None = None,
    reads_maps: bool = False,
) -> Iterator[list[int]]:
    """Indices of the rows of each pass. The longest go first, so a lack of memory shows at once.

    A pass ends where its padding would cost more than starting another. One that `trains` does not,
    since another would write every weight's gradient again. A pass starts at the least that its rows have
    `kept`, and the tokens that the others read again count as padding. In full precision, the packed
    route avoids padding and large maps of attention by itself, unless the caller `reads_maps`.
    """
    pads = reads_maps or not network.packed or "16" in network.precision
    allowance = hardware.pass_overhead(network.device) if pads and not trains else math.inf
    if network.packed:
        allowance *= _PACKED_PADDING
    if network.family.padding is None:
        allowance = 0

    @cache
    def room(length: int, start: int) -> float:
        size: float = min(rows_per_pass(network, length, derivatives, start), most_rows or math.inf)
        if derivatives and pads and not trains:
            maps = 4 * getattr(network.core.config, "num_attention_heads", 0) * (length - start) * length
            size = min(size, hardware.map_bytes(network.device) / (maps or 1))
        return size

    starts = kept or [0] * len(lengths)
    chosen: list[int] = []
    longest = needed = 0
    # The longest prefix goes first, so that it is read in one go.
    for i in sorted(range(len(lengths)), key=lambda i: (-starts[i], -lengths[i])):
        rows, own = len(chosen) + 1, lengths[i] - starts[i]
        longest, needed = max(longest, lengths[i]), needed + own
        padding = rows * (longest - starts[i]) - needed
        if chosen and (padding > allowance or rows > room(longest, starts[i])):
            yield chosen
            chosen, longest, needed = [], lengths[i], own
        chosen.append(i)
    if chosen:
        yield chosen


def kept_tokens(network: Network, row: Row) -> int:
    """How many of the row's first tokens are shared, and are neither read out, changed nor scored."""
    ends = [common_length(row["input_ids"], network.shared), len(row["input_ids"]) - 1]
    ends += [row[name].index(1) for name in (READ_AT, ZEROED) if 1 in row.get(name, ())]
    if 0 in (special := row.get("special_tokens_mask", ())):
        ends.append(special.index(0) - 1)  # so that a token is left when the whole text is deleted
    return max(0, min(ends))


def pad(network: Network, rows: Sequence[Row]) -> dict[str, Tensor]:
    """Pad on the side that the architecture ignores, whatever side its tokenizer prefers."""
    width = max(len(row["input_ids"]) for row in rows)

    def padded(values: Sequence[int], fill: int) -> list[int]:
        padding = [fill] * (width - len(values))
        return [*padding, *values] if network.family.padding == "left" else [*values, *padding]

    pad_id = getattr(network.core.config, "pad_token_id", None) or 0
    rows = [{"attention_mask": [1] * len(row["input_ids"]), **row} for row in rows]
    return {
        name: torch.tensor([padded(row[name], pad_id if name == "input_ids" else 0) for row in rows])
        for name in rows[0]
    }


def on_device(network: Network, batch: Batch) -> dict[str, Tensor]:
    return {name: values.to(network.device) for name, values in batch.items()}


def unpad(batch: Batch) -> list[dict[str, list[int]]]:
    real = batch["attention_mask"].bool()
    return [{name: values[i][keep].tolist() for name, values in batch.items()} for i, keep in enumerate(real)]


def run_passes(
    network: Network,
    job: Job,
    rows: Sequence[Row],
    most_rows: int | None,
    advance: Advance = unheard,
    derivatives: Derivatives = Derivatives.NONE,
    reads_maps: bool = False,
    **by_row: np.ndarray,
) -> Iterator[tuple[list[int], Tensors]]:
    """Each pass's rows and result, from this process or from the network's delegate.

    A batch also gets its rows' part of each array `by_row`. Progress is in tokens, since long rows go first.
    """

    def batch_of(chosen: list[int]) -> Batch:
        extras = {name: torch.from_numpy(values[chosen]) for name, values in by_row.items()}
        return pad(network, [rows[i] for i in chosen]) | extras

    lengths = [len(row["input_ids"]) for row in rows]
    kept = [kept_tokens(network, row) for row in rows] if network.shared else None
    if kept:
        by_row[KEPT] = np.array(kept)
    passes = list(by_length(network, lengths, derivatives, most_rows, kept=kept, reads_maps=reads_maps))
    total = sum(lengths)
    if network.delegate is None:
        results = network.headroom.run(lambda chosen: job(network, batch_of(chosen)), passes)
    else:
        delegated = network.delegate.map(job, replace(network, delegate=None), map(batch_of, passes))
        results = zip(passes, delegated, strict=True)
    for chosen, result in results:
        network.require_finite(result["logits"], "model's logits")
        yield chosen, result
        advance(sum(lengths[i] for i in chosen) / total)


def run_whole(job: Job, network: Network, batch: Batch) -> Tensors:
    """For a delegate: one result for the batch, even if memory forces it into parts."""

    def joined(parts: Sequence[Any]) -> Any:
        if isinstance(parts[0], Tensor):
            return torch.cat(list(parts))
        return {name: joined([part[name] for part in parts]) for name in parts[0]}

    def run(chosen: list[int]) -> Tensors:
        return job(network, {name: values[chosen] for name, values in batch.items()})

    return joined([result for _, result in network.headroom.run(run, [list(range(len(batch["input_ids"])))])])


def predict(
    network: Network, rows: Sequence[Row], most_rows: int | None = None, advance: Advance = unheard
) -> np.ndarray:
    """The logits of every row, in order."""
    passes, results = zip(*run_passes(network, _predict, rows, most_rows, advance), strict=True)
    return torch.cat([result["logits"] for result in results]).numpy()[np.argsort(np.concatenate(passes))]


def _predict(network: Network, batch: Batch) -> Tensors:
    network, batch = network.resumed(on_device(network, batch))
    with torch.no_grad(), network.borrowed():
        return {"logits": network.logits(batch).cpu()}
