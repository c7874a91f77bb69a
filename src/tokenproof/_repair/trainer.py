"""A repair's rows and loss, as the training loop takes them."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from torch import Tensor, nn

from tokenproof._models.networks.batching import Derivatives, by_length
from tokenproof._models.networks.network import Network
from tokenproof._repair.training_rows import RepairLoss, TrainingRow
from tokenproof._training.checkpoints import Checkpoints
from tokenproof._training.fit import run_trainer
from tokenproof._training.settings import LoopSettings
from tokenproof._training.slicing import Slices, most_explained_rows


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
