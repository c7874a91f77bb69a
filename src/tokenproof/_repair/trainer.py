"""A repair's loss, which is the task's and a penalty, and its rows as the training loop takes them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from tokenproof._attribution.engine import attribute
from tokenproof._attribution.options import Options
from tokenproof._models.networks.batching import Derivatives, by_length, on_device, pad
from tokenproof._models.networks.network import Network
from tokenproof._repair.kind import WORDS, ScoredBatch, TrainingRow
from tokenproof._training.checkpoints import Checkpoints
from tokenproof._training.fit import run_trainer
from tokenproof._training.settings import LoopSettings
from tokenproof._training.slicing import Slices, most_explained_rows


@dataclass(frozen=True)
class RepairLoss:
    penalty: Callable[[ScoredBatch], Tensor]
    """One value per training row."""
    anchored: bool
    methods: Sequence[str]
    """Empty if the penalty reads only the logits."""
    weight: float
    options: Options
    bf16: bool

    def __call__(self, network: Network, training_rows: Sequence[TrainingRow]) -> Tensor:
        """The sum over the training rows."""
        variants = [variant for training_row in training_rows for variant in training_row.variants]
        device = network.device
        batch = on_device(network, pad(network, [variant.inputs for variant in variants]))
        classes = np.stack([row.classes for row in training_rows for _ in row.variants])
        result = attribute(
            network.in_bf16(self.bf16),
            batch,
            self.methods,
            classes=torch.from_numpy(classes),
            options=self.options,
            order=2 if self.methods else 1,
        )
        scores = list(result.scores.values()) or [torch.zeros(batch[WORDS].shape, device=device)]

        def by_row(values: Tensor) -> Tensor:
            return values.unflatten(0, (len(training_rows), -1))

        def by_word(values: Tensor) -> Tensor:
            totals = values.new_zeros(len(variants), wanted.shape[1] + 1)
            return by_row(totals.scatter_add(1, batch[WORDS], values)[:, 1:])

        wanted = pad_sequence([torch.tensor(one.wanted).float() for one in variants], True, torch.nan).to(
            device
        )
        pieces = by_word(torch.ones_like(batch[WORDS]))
        penalties = [
            self.penalty(ScoredBatch(network.head, by_row(result.logits), by_word(h), pieces, by_row(wanted)))
            for h in scores
        ]
        answers = torch.from_numpy(np.stack([variant.answer for variant in variants])).to(device)
        task = (network.head.drift if self.anchored else network.head.task_loss)(result.logits, answers)
        return (by_row(task).mean(1) + self.weight * torch.stack(penalties).mean(0)).sum()


def retrain(
    network: Network,
    training_rows: Sequence[TrainingRow],
    loss: RepairLoss,
    settings: LoopSettings,
    checkpoints: Checkpoints | None,
) -> int:
    """Train the network in place, and return the step count."""
    rows = [
        {"training_row": training_row, "input_ids": training_row.variants[0].inputs["input_ids"]}
        for training_row in training_rows
    ]
    return run_trainer(network, rows, _collate, partial(_sliced, loss), settings, checkpoints)


def _collate(rows: Sequence[dict[str, Any]]) -> dict[str, list[TrainingRow]]:
    """A batch stays a list until it is sliced, so that no slice parts a text from its twin."""
    return {"training_rows": [row["training_row"] for row in rows]}


def _sliced(loss: RepairLoss, model: nn.Module, batch: dict[str, list[TrainingRow]]) -> Slices:
    network, training_rows = Network.of(model), batch["training_rows"]
    lengths = [training_row.tokens for training_row in training_rows]
    texts = most_explained_rows(network, max(lengths), loss.methods, loss.options.steps)
    most = max(1, texts // len(training_rows[0].variants))

    def share(rows: list[int], counts: list[int]) -> Tensor:
        return loss(Network.of(model), [training_rows[i] for i in rows]) / counts[0]

    passes = by_length(network, lengths, Derivatives.SECOND, most, trains=True)
    return Slices([len(training_rows)], list(passes), share)
