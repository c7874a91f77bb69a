"""`transformers.Trainer` for losses whose graph may not fit in memory for a whole batch."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from transformers import Trainer

from tokenproof._errors import InputError
from tokenproof._models.batching import Derivatives, rows_per_pass
from tokenproof._models.network import Batch, Network
from tokenproof._training.sampler import LengthSampler

WHOLE = "whole_batch"
"""A slice's key for the batch that it was cut from."""


class SlicingTrainer(Trainer):
    """A subclass cuts each batch in `_slices`, and gives each slice's share of the loss in `compute_loss`."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.args.n_gpu > 1:
            raise InputError(
                "DataParallel cannot carry the explanation's graph between GPUs. "
                "Set CUDA_VISIBLE_DEVICES to one GPU per process."
            )
        self.model_accepts_loss_kwargs = False  # our loss is a mean, which Trainer must average over steps

    def training_step(self, model: nn.Module, inputs: Batch, num_items_in_batch: Any = None) -> Tensor:
        slices = list(self._slices(inputs))
        losses = []
        for part in slices:
            # Processes may cut their batches differently, so they meet only on the last slice.
            with nullcontext() if part is slices[-1] else self.accelerator.no_sync(model):
                losses.append(super().training_step(model, {**part, WHOLE: inputs}, num_items_in_batch))
        loss = torch.stack(losses).sum()
        if not loss.isfinite():
            raise InputError(
                f"The loss is not finite at step {self.state.global_step + 1}. "
                "Lower --lr or --weight, or pass --precision fp32."
            )
        return loss

    def _get_train_sampler(self, train_dataset: Any = None) -> Any:
        if self.args.train_sampling_strategy != "group_by_length":
            return super()._get_train_sampler(train_dataset)
        rows = self.train_dataset if train_dataset is None else train_dataset
        lengths = [len(row["input_ids"]) for row in rows]
        return LengthSampler(lengths, self.args.train_batch_size, self.args.seed)

    def _slices(self, batch: Batch) -> Iterator[Batch]:
        raise NotImplementedError


def most_explained_rows(network: Network, length: int, methods: Sequence[str], steps: int) -> int:
    """In one pass of second order. Each point on the path of ig keeps a graph of its own."""
    return max(1, rows_per_pass(network, length, Derivatives.SECOND) // (steps if "ig" in methods else 1))
