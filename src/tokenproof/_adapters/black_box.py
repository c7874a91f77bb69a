"""A classifier that is known by its answers. It is read word by word, and a hidden word is deleted."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import torch
from torch import Tensor

from tokenproof._adapters.caller import Caller
from tokenproof._adapters.entailment import Entailment
from tokenproof._data.examples import Example
from tokenproof._data.words import word_spans
from tokenproof._models.classifier import DEFAULT_MOST_TOKENS, Classifier, warn_of_truncation
from tokenproof._models.clipping import encode_clipped
from tokenproof._models.encoded import Encoded
from tokenproof._models.head import Head
from tokenproof._progress import Advance

Logits = Callable[[Sequence[Example], Advance], Tensor]


@dataclass(frozen=True)
class BlackBox:
    name: str
    head: Head
    logits: Logits
    max_length: int = DEFAULT_MOST_TOKENS
    """In words, for each text of a pair."""
    caller: Caller | None = None
    """What counts the calls, if the answers are a function's probabilities."""
    entailment: Entailment | None = None
    """The network behind a zero-shot classifier."""

    @property
    def precision(self) -> str:
        return self.entailment.pairs.precision if self.entailment else "its own"

    @property
    def device(self) -> torch.device:
        return self.entailment.pairs.device if self.entailment else torch.device("cpu")

    @property
    def reach(self) -> str:
        return f"{self.max_length} words"

    def encode(self, examples: Sequence[Example]) -> list[Encoded]:
        return encode_clipped(
            lambda rows: list(map(self._encoded, rows)), examples, self.max_length, lambda _: False
        )

    def _encoded(self, example: Example) -> Encoded:
        """Each word is a token. A special one comes first, so that no row is empty."""
        by_segment = list(map(word_spans, example.segments))
        words = [
            (segment, span)
            for segment, segment_spans in enumerate(by_segment)
            for span in segment_spans[: self.max_length]
        ]
        spellings = (example.segments[segment][start:end] for segment, (start, end) in words)
        return Encoded(
            example,
            inputs={"input_ids": [0, *(zlib.crc32(ascii(word).encode()) for word in spellings)]},
            spans=[(0, 0), *(span for _, span in words)],
            segments=[None, *(segment for segment, _ in words)],
            truncated=any(len(segment_spans) > self.max_length for segment_spans in by_segment),
        )

    def warn_of_truncation(self, cut: int, total: int, source: str) -> None:
        warn_of_truncation(cut, total, source, self.reach)


TextModel: TypeAlias = Classifier | BlackBox


def network_behind(model: TextModel) -> Classifier | None:
    """What gradients are taken through, if anything."""
    if isinstance(model, Classifier):
        return model
    return model.entailment.pairs if model.entailment else None


def caller_of(model: TextModel) -> Caller | None:
    return model.caller if isinstance(model, BlackBox) else None
