"""Retraining a network: the loss, which is the task's and a penalty, and the rows as the loop takes them."""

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
from tokenproof._models.networks.classifier import Classifier
from tokenproof._models.networks.network import Network
from tokenproof._models.networks.provenance import record_repair
from tokenproof._models.networks.sources import copy_for_training
from tokenproof._probing.methods import require_support
from tokenproof._repair.kind import WORDS, ScoredBatch, TrainingRow
from tokenproof._repair.learners import Learner, Learnt
from tokenproof._training import recipes
from tokenproof._training.checkpoints import Checkpoints
from tokenproof._training.fit import run_trainer
from tokenproof._training.objective import ExplanationLoss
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


class Retraining(Learner):
    """A copy of the network goes on from its weights."""

    how = "retrained"

    def __post_init__(self) -> None:
        repair, corpus = self.repair, self.repair.training
        methods = repair.settings.method or repair.default_methods(corpus, repair.settings)
        if methods:
            ExplanationLoss(methods)  # which refuses a method that cannot be trained
        for name in methods:
            require_support(self.original, name, corpus.options)
        repair.settings = repair.settings.updated(method=methods)
        self._trainee = copy_for_training(corpus.classifier, repair.settings)
        self._rows = repair.training_rows()
        settings = repair.settings.with_defaults(weight=repair.weight, lr=repair.lr)
        repair.settings = recipes.with_retraining_defaults(settings, len(self._rows))

    @property
    def source(self) -> Any:
        return _as_given(self.repair.training.classifier)

    def learn(self, checkpoints: Checkpoints | None) -> Learnt:
        repair, settings, trainee = self.repair, self.settings, self._trainee
        network, options = trainee.network, repair.training.options
        bf16 = recipes.trains_in_bf16(settings, network)
        loss = RepairLoss(
            repair.penalty, repair.keeps_answers, settings.method, settings.weight or 0, options, bf16
        )
        record_repair(network.core.config, repair=repair.name, methods=settings.method, words=repair.words)
        steps = retrain(network, self._rows, loss, settings, checkpoints)
        live = {"model": network.model, "tokenizer": trainee.tokenizer}
        precision = {"training_precision": "bf16" if bf16 else "fp32"}
        return Learnt(trainee, _as_given(trainee), len(self._rows), steps, live, precision)


def _as_given(classifier: Classifier) -> tuple[Any, Any]:
    return classifier.network.model, classifier.tokenizer


def retrain(
    network: Network,
    training_rows: Sequence[TrainingRow],
    loss: RepairLoss,
    settings: LoopSettings,
    checkpoints: Checkpoints | None,
) -> int:
    """Train the network in place, and return the step count."""
    rows = [{"training_row": row, "input_ids": row.variants[0].inputs["input_ids"]} for row in training_rows]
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
