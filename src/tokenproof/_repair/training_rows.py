"""What the repairs share: training rows made of one or two texts, and a loss on their word scores."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from tokenproof._attribution.engine import attribute
from tokenproof._attribution.options import Options
from tokenproof._models.encoded import Row
from tokenproof._models.head import Head
from tokenproof._models.networks.batching import on_device, pad
from tokenproof._models.networks.network import Network
from tokenproof._models.units import unit_numbers
from tokenproof._probing.corpus import Corpus

_WORDS = "word_numbers"


@dataclass(frozen=True)
class Variant:
    inputs: Row
    answer: np.ndarray
    """The label to learn or, in an anchored repair, the logits to keep."""
    wanted: np.ndarray
    """A value per word for the repair's penalty. NaN where it has none."""

    @classmethod
    def of(cls, corpus: Corpus, index: int, answer: np.ndarray, wanted: np.ndarray) -> "Variant":
        encoded, text = corpus.rows[index], corpus.texts[index]
        extras: Row = {"special_tokens_mask": encoded.special, _WORDS: unit_numbers(encoded, text.units)}
        return cls({**encoded.inputs, **extras}, answer, wanted)


@dataclass(frozen=True)
class TrainingRow:
    variants: Sequence[Variant]
    """All of a repair's training rows have as many."""
    classes: np.ndarray
    """What is explained."""

    @property
    def tokens(self) -> int:
        return max(len(variant.inputs["input_ids"]) for variant in self.variants)


@dataclass(frozen=True)
class ScoredBatch:
    """A batch of training rows under one method. Each tensor starts with (rows, variants)."""

    head: Head
    logits: Tensor
    sums: Tensor
    """Per word, the sum of its pieces' scores."""
    pieces: Tensor
    wanted: Tensor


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
        classes = np.stack(
            [training_row.classes for training_row in training_rows for _ in training_row.variants]
        )
        order = 2 if self.methods else 1
        result = attribute(
            network.in_bf16(self.bf16),
            batch,
            self.methods,
            classes=torch.from_numpy(classes),
            options=self.options,
            order=order,
        )
        scores = list(result.scores.values()) or [torch.zeros(batch[_WORDS].shape, device=device)]

        def by_row(values: Tensor) -> Tensor:
            return values.unflatten(0, (len(training_rows), -1))

        def by_word(values: Tensor) -> Tensor:
            totals = values.new_zeros(len(variants), wanted.shape[1] + 1)
            return by_row(totals.scatter_add(1, batch[_WORDS], values)[:, 1:])

        wanted = (
            pad_sequence([torch.tensor(variant.wanted) for variant in variants], True, torch.nan)
            .float()
            .to(device)
        )
        pieces = by_word(torch.ones_like(batch[_WORDS]))
        penalties = [
            self.penalty(ScoredBatch(network.head, by_row(result.logits), by_word(h), pieces, by_row(wanted)))
            for h in scores
        ]
        answers = torch.from_numpy(np.stack([variant.answer for variant in variants])).to(device)
        task = (network.head.drift if self.anchored else network.head.task_loss)(result.logits, answers)
        return (by_row(task).mean(1) + self.weight * torch.stack(penalties).mean(0)).sum()


def correlation(a: Tensor, b: Tensor, counted: Tensor) -> Tensor:
    """Pearson's, along the last dimension, of the counted entries. 0 where either is constant."""

    def unit(x: Tensor) -> Tensor:
        x = torch.where(counted, x, 0)
        x = (x - x.sum(-1, keepdim=True) / counted.sum(-1, keepdim=True).clamp(min=1)) * counted
        return x * (x.square().sum(-1, keepdim=True) + 1e-20).rsqrt()

    return (unit(a) * unit(b)).sum(-1)
