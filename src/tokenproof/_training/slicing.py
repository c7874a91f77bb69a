"""`transformers.Trainer` for losses whose graph may not fit in memory for a whole batch."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from transformers import Trainer

from tokenproof._base.errors import InputError
from tokenproof._models.networks.batching import Derivatives, rows_per_pass
from tokenproof._models.networks.headroom import Headroom, is_lack_of_memory
from tokenproof._models.networks.hub_kernels import without_hub_kernels
from tokenproof._models.networks.network import Batch, Network
from tokenproof._training import processes
from tokenproof._training.lazy_adamw import LazyAdamW
from tokenproof._training.sampler import LengthSampler
from tokenproof._training.word_gradients import WordGradients

TOTALS = "totals"
"""A slice's key for the counts that the loss is divided by, over the whole batch of all processes."""


class SlicingTrainer(Trainer):
    """A subclass cuts each batch up, and gives each slice's share of the loss in `compute_loss`."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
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
        self._word_gradients = WordGradients(Network.of(self.model).core.get_input_embeddings())
        self._lazy = self.optimizer if isinstance(self.optimizer, LazyAdamW) else None
        self._headroom = Headroom()
        self._accumulated: list[tuple[Batch, list[int]]] = []
        """The batches whose gradients the next update will use."""

    def train(self, *args: Any, **kwargs: Any) -> Any:
        self._accumulated = []
        with without_hub_kernels(self.model):
            output = super().train(*args, **kwargs)
        if self._lazy:
            self._lazy.settle()
        return output

    def training_step(self, model: nn.Module, inputs: Batch, num_items_in_batch: Any = None) -> Tensor:
        totals, is_shared = self._counts(inputs), self.args.world_size > 1
        if is_shared:
            totals = processes.summed(totals, self.args.device)
            # Its wrapper expects the same passes of every process, but their slices and targets differ.
            model = self.model
        if self._lazy:
            self._lazy.settle(inputs["input_ids"])
        loss = self._within_memory(model, inputs, totals)
        if is_shared:
            loss = self.accelerator.reduce(loss, "sum")
            if self.accelerator.sync_gradients:
                processes.sum_gradients(model)
        if not loss.isfinite():
            raise InputError(
                f"The loss is not finite at step {self.state.global_step + 1}. "
                "Lower --lr or --weight, or pass --precision fp32."
            )
        return loss

    def _within_memory(self, model: nn.Module, batch: Batch, totals: list[int]) -> Tensor:
        """A pass that fails leaves some of its gradients behind, so the whole step then starts again."""
        self._accumulated.append((batch, totals))
        to_do = self._accumulated[-1:]
        while True:
            try:
                losses = [self._backward(model, *entry) for entry in to_do]
                break
            except Exception as error:
                if not is_lack_of_memory(error):
                    raise
                self._headroom.shrink()
                model.zero_grad()
                to_do = self._accumulated
        if self.accelerator.sync_gradients:
            self._accumulated = []
        return losses[-1]

    def _backward(self, model: nn.Module, batch: Batch, totals: list[int]) -> Tensor:
        step = super().training_step
        with self._word_gradients.added_by_row(stays_sparse=bool(self._lazy)):
            slices = (self._slice(batch, rows) for rows in self._headroom.cut(self._passes(batch)))
            return torch.stack([step(model, {**rows, TOTALS: totals}) for rows in slices]).sum()

    def _clip_grad_norm(self, model: nn.Module) -> Any:
        return self._lazy.clip(self.args.max_grad_norm) if self._lazy else super()._clip_grad_norm(model)

    def _get_train_sampler(self, train_dataset: Any = None) -> Any:
        if self.args.train_sampling_strategy != "group_by_length":
            return super()._get_train_sampler(train_dataset)
        rows = self.train_dataset if train_dataset is None else train_dataset
        lengths = [len(row["input_ids"]) for row in rows]
        return LengthSampler(lengths, self.args.train_batch_size, self.args.seed)

    def _counts(self, batch: Batch) -> list[int]:
        raise NotImplementedError

    def _passes(self, batch: Batch) -> Iterator[list[int]]:
        raise NotImplementedError

    def _slice(self, batch: Batch, rows: list[int]) -> Batch:
        raise NotImplementedError


def most_explained_rows(network: Network, length: int, methods: Sequence[str], steps: int) -> int:
    """In one pass of second order. Each point on the path of ig keeps a graph of its own."""
    return max(1, rows_per_pass(network, length, Derivatives.SECOND) // (steps if "ig" in methods else 1))
