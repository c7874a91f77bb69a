"""The one training loop: `transformers.Trainer`, for losses whose graph may not fit in memory for a batch."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
from torch import Tensor, distributed, nn
from torch.utils.data import DataLoader, Sampler
from transformers import Trainer

from tokenproof._base.errors import InputError, flag
from tokenproof._models.networks.alterations import without_hub_kernels
from tokenproof._models.networks.batching import Derivatives, rows_per_pass
from tokenproof._models.networks.memory import Headroom, is_lack_of_memory
from tokenproof._models.networks.network import Network
from tokenproof._training.word_rows import LazyAdamW, WordGradients

SHARE = "share"
"""In what `compute_loss` is given for a slice, the function that works out its share of the loss."""
_BATCHES_PER_POOL = 50


@dataclass(frozen=True)
class Slices:
    """A batch's loss, as a sum over passes that each fit in memory."""

    counts: list[int]
    """What the loss's sums are divided by."""
    passes: list[list[int]]
    """The rows of each."""
    share: Callable[[list[int], list[int]], Tensor]
    """From some rows, and the counts of the whole batch over all processes, to what they add to the loss."""


Objective = Callable[[nn.Module, Any], Slices]
"""From a model and a batch."""


def most_explained_rows(network: Network, length: int, methods: Sequence[str], steps: int) -> int:
    """In one pass of second order. Each point on the path of ig keeps a graph of its own."""
    return max(1, rows_per_pass(network, length, Derivatives.SECOND) // (steps if "ig" in methods else 1))


class SlicingTrainer(Trainer):
    def __init__(self, *args: Any, objective: Objective, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.args.n_gpu > 1:
            raise InputError(
                "DataParallel cannot carry the explanation's graph between GPUs. "
                "Set CUDA_VISIBLE_DEVICES to one GPU per process."
            )
        if self.is_deepspeed_enabled or self.is_fsdp_enabled:
            raise InputError(
                "Sharded weights cannot carry the explanation's graph. Use plain data parallelism."
            )
        self.model_accepts_loss_kwargs = False  # our loss is a mean, which Trainer must average over steps
        self._objective, self._headroom = objective, Headroom()
        self._word_gradients = WordGradients(Network.of(self.model).core.get_input_embeddings())
        self._lazy = self.optimizer if isinstance(self.optimizer, LazyAdamW) else None
        self._accumulated: list[Slices] = []
        """The batches whose gradients the next update will use."""

    def train(self, *args: Any, **kwargs: Any) -> Any:
        self._accumulated = []
        with without_hub_kernels(self.model):
            output = super().train(*args, **kwargs)
        if self._lazy:
            self._lazy.settle()
        return output

    def get_train_dataloader(self) -> Any:
        args, rows = self.args, self.train_dataset
        if args.train_sampling_strategy != "group_by_length":
            return super().get_train_dataloader()
        loader = DataLoader(
            rows,
            args.train_batch_size,
            sampler=LengthSampler([len(row["input_ids"]) for row in rows], args.train_batch_size, args.seed),
            collate_fn=self.data_collator,
            drop_last=args.dataloader_drop_last,
            num_workers=args.dataloader_num_workers,
            pin_memory=args.dataloader_pin_memory,
        )
        return self.accelerator.prepare(loader)

    def training_step(self, model: nn.Module, inputs: Any, num_items_in_batch: Any = None) -> Tensor:
        # Not `model`, whose wrapper expects the same passes of every process, though their slices differ.
        slices, is_shared = self._objective(self.model, inputs), self.args.world_size > 1
        if is_shared:
            slices = replace(slices, counts=_summed(slices.counts, self.args.device))
        if self._lazy:
            self._lazy.settle(inputs["input_ids"])
        loss = self._within_memory(slices)
        if is_shared:
            loss = self.accelerator.reduce(loss, "sum")
        if not loss.isfinite():
            raise InputError(
                f"The loss is not finite at step {self.state.global_step + 1}. "
                f"Lower {flag.lr} or {flag.weight}, or pass {flag(precision='fp32')}."
            )
        if self.accelerator.sync_gradients:
            self._accumulated = []
            if is_shared:
                _sum_gradients(self.model)
            if self._lazy:
                self._lazy.clip(self.args.max_grad_norm)
                self._lazy.withhold_gradients()
        return loss

    def compute_loss(self, model: nn.Module, inputs: dict[str, Any], *_: Any, **__: Any) -> Any:
        return inputs[SHARE]()

    def _within_memory(self, slices: Slices) -> Tensor:
        """A pass that fails leaves some of its gradients behind, so the whole step then starts again."""
        self._accumulated.append(slices)
        to_do = [slices]
        while True:
            try:
                return [self._backward(batch) for batch in to_do][-1]
            except Exception as error:
                if not is_lack_of_memory(error):
                    raise
                self._headroom.shrink()
                self.model.zero_grad()
                to_do = self._accumulated

    def _backward(self, slices: Slices) -> Tensor:
        step = super().training_step
        with self._word_gradients.added_by_row(stays_sparse=bool(self._lazy)):
            shares = (
                partial(slices.share, rows, slices.counts) for rows in self._headroom.cut(slices.passes)
            )
            return torch.stack([step(self.model, {SHARE: share}) for share in shares]).sum()


def _summed(counts: Sequence[int], device: torch.device) -> list[int]:
    totals = torch.tensor(counts, device=device)
    distributed.all_reduce(totals)
    return totals.tolist()


def _sum_gradients(model: nn.Module) -> None:
    """A weight that no process has used keeps no gradient, so that weight decay passes it by, as it would."""
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    users = _summed([int(weight.grad is not None) for weight in weights], weights[0].device)
    gradients: list[Tensor] = []
    for weight, is_used in zip(weights, users, strict=True):
        if is_used:
            weight.grad = torch.zeros_like(weight) if weight.grad is None else weight.grad
            gradients.append(weight.grad)
    for work in [distributed.all_reduce(gradient, async_op=True) for gradient in gradients]:
        assert work is not None
        work.wait()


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
