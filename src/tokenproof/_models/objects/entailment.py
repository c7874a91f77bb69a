"""Zero-shot classification (Yin et al. 2019): a class's logit is how far the text entails its hypothesis."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tokenproof._base.errors import InputError
from tokenproof._base.progress import Advance
from tokenproof._data.examples import Example
from tokenproof._data.words import Span
from tokenproof._models.networks.classifier import Classifier


@dataclass(frozen=True)
class Entailment:
    pairs: Classifier
    """Of a premise and a hypothesis."""
    hypotheses: tuple[str, ...]
    weights: np.ndarray
    """Of its logits, in a class's logit."""

    def logits(self, examples: Sequence[Example], advance: Advance) -> np.ndarray:
        asked = [self.pair(example, n) for example in examples for n in range(len(self.hypotheses))]
        return (self.pairs.logits(asked, advance) @ self.weights).reshape(len(examples), -1)

    def read(self, example: Example) -> list[Span] | None:
        """The most of the text that fits beside a hypothesis. None if all of it fits beside each."""
        rows = self.pairs.encode([self.pair(example, n) for n in range(len(self.hypotheses))])
        starts, ends = zip(*(row.read_span(0) for row in rows), strict=True)
        return [(min(starts), max(ends))] if any(row.truncated for row in rows) else None

    def pair(self, example: Example, label: int) -> Example:
        if example.pair is not None or example.chat is not None:
            raise InputError(
                f"Row {example.row + 1} is a pair or a chat. A zero-shot pipeline takes one text."
            )
        return Example(example.row, example.text, self.hypotheses[label])
