"""The order in which training sees its rows."""

from collections.abc import Iterator, Sequence

import torch
from torch.utils.data import Sampler

_BATCHES_PER_POOL = 50


class LengthSampler(Sampler[int]):
    """Batches of like length, in random order.

    Transformers' own grouping runs from long rows to short ones, so training would end on the
    shortest texts, which say the least about how tokens rank.
    """

    def __init__(self, lengths: Sequence[int], batch_size: int, seed: int) -> None:
        self.lengths, self.batch_size, self.seed = torch.tensor(lengths), batch_size, seed
        self.epoch = 0

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __len__(self) -> int:
        return len(self.lengths)

    def __iter__(self) -> Iterator[int]:
        generator = torch.Generator().manual_seed(self.seed + self.epoch)
        shuffled = torch.randperm(len(self), generator=generator)
        # The rows of the one short batch go last, where they cannot shift the others' boundaries.
        whole = len(self) - len(self) % self.batch_size
        pools = shuffled[:whole].split(self.batch_size * _BATCHES_PER_POOL)
        batches = torch.cat([pool[self.lengths[pool].argsort(stable=True)] for pool in pools])
        batches = batches.view(-1, self.batch_size)
        yield from batches[torch.randperm(len(batches), generator=generator)].flatten().tolist()
        yield from shuffled[whole:].tolist()
