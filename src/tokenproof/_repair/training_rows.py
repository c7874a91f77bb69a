"""What the repairs share: training rows made of one or two texts, and their word scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from tokenproof._models.encoded import Row, unit_numbers
from tokenproof._models.head import Head
from tokenproof._probing.corpus import Corpus

if TYPE_CHECKING:
    from torch import Tensor

WORDS = "word_numbers"


@dataclass(frozen=True)
class Variant:
    inputs: Row
    answer: np.ndarray
    """The label to learn or, in an anchored repair, the logits to keep."""
    wanted: np.ndarray
    """A value per word for the repair's penalty. NaN where it has none."""

    @classmethod
    def of(
        cls, corpus: Corpus, index: int, answer: np.ndarray, wanted: np.ndarray | None = None
    ) -> "Variant":
        encoded, text = corpus.rows[index], corpus.texts[index]
        extras: Row = {"special_tokens_mask": encoded.special, WORDS: unit_numbers(encoded, text.units)}
        wanted = np.full(len(text.words), np.nan) if wanted is None else wanted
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
    logits: "Tensor"
    sums: "Tensor"
    """Per word, the sum of its pieces' scores."""
    pieces: "Tensor"
    wanted: "Tensor"

    @property
    def drift(self) -> "Tensor":
        """Per training row, how far apart the logits of its two texts are."""
        return self.head.drift(self.logits[:, 0], self.logits[:, 1])


def correlation(a: "Tensor", b: "Tensor", counted: "Tensor") -> "Tensor":
    """Pearson's, along the last dimension, of the counted entries. 0 where either is constant."""

    def unit(x: "Tensor") -> "Tensor":
        x = x.where(counted, 0)
        x = (x - x.sum(-1, keepdim=True) / counted.sum(-1, keepdim=True).clamp(min=1)) * counted
        return x * (x.square().sum(-1, keepdim=True) + 1e-20).rsqrt()

    return (unit(a) * unit(b)).sum(-1)
