"""The training loop of a repair."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from torch import Tensor, nn

from tokenproof._base.settings import LoopSettings
from tokenproof._models.networks.batching import Derivatives, by_length
from tokenproof._models.networks.network import Network
from tokenproof._repair.training_rows import RepairLoss, TrainingRow
from tokenproof._training.checkpoints import Checkpoints
from tokenproof._training.fit import run_trainer
from tokenproof._training.slicing import TOTALS, SlicingTrainer, most_explained_rows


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
    return run_trainer(partial(_RepairTrainer, loss=loss), network, rows, settings, checkpoints)


class _RepairTrainer(SlicingTrainer):
    """A batch stays a list until it is sliced, so that no slice parts a text from its twin."""

    def __init__(self, *args: Any, loss: RepairLoss, **kwargs: Any) -> None:
        super().__init__(*args, data_collator=_collate, **kwargs)
        self._loss, self._signature_columns = loss, ["training_row"]

    def compute_loss(self, model: nn.Module, inputs: dict[str, Any], *_: Any, **__: Any) -> Tensor:
        return self._loss(Network.of(model), inputs["training_rows"]) / inputs[TOTALS][0]

    def _counts(self, batch: Any) -> list[int]:
        return [len(batch["training_rows"])]

    def _passes(self, batch: Any) -> Iterator[list[int]]:
        network, training_rows = Network.of(self.model), batch["training_rows"]
        lengths = [training_row.tokens for training_row in training_rows]
        rows = most_explained_rows(network, max(lengths), self._loss.methods, self._loss.options.steps)
        most = max(1, rows // len(training_rows[0].variants))
        return by_length(network, lengths, Derivatives.SECOND, most, trains=True)

    def _slice(self, batch: Any, rows: list[int]) -> Any:
        return {"training_rows": [batch["training_rows"][i] for i in rows]}


def _collate(rows: Sequence[dict[str, Any]]) -> dict[str, list[TrainingRow]]:
    return {"training_rows": [row["training_row"] for row in rows]}
