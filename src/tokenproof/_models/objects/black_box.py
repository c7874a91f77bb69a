"""A classifier that is known by its answers. It is read word by word, and a hidden word is deleted."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import torch
from torch import Tensor

from tokenproof._base.errors import InputError
from tokenproof._base.progress import Advance
from tokenproof._data.examples import Example
from tokenproof._data.words import Span, word_spans
from tokenproof._models.encoded import Encoded
from tokenproof._models.head import Head
from tokenproof._models.networks.classifier import DEFAULT_MOST_TOKENS, Classifier, warn_of_truncation
from tokenproof._models.objects.caller import Caller
from tokenproof._models.objects.entailment import Entailment

Logits = Callable[[Sequence[Example], Advance], Tensor]

_MOST_CHARACTERS = 100_000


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
    read: Callable[[Example], list[Span] | None] | None = None
    """If it has a cut of its own: the stretch of each text that it reads, or None if that is all."""
    is_given_whole: bool = False
    """Whether the words past the default `max_length` are kept, as one feature, for the answer's sake."""
    undecided: Logits | None = None
    """If a decision costs a call of its own: `logits` from which only log-odds may be read."""

    @property
    def precision(self) -> str:
        return self.entailment.pairs.precision if self.entailment else "its own"

    @property
    def device(self) -> torch.device:
        return self.entailment.pairs.device if self.entailment else torch.device("cpu")

    @property
    def reach(self) -> str:
        if self.entailment:
            return self.entailment.pairs.reach
        return "its own limit" if self.joins_rest else f"{self.max_length} words"

    @property
    def joins_rest(self) -> bool:
        return self.is_given_whole and self.max_length == DEFAULT_MOST_TOKENS

    def encode(self, examples: Sequence[Example]) -> list[Encoded]:
        return list(map(self._encoded, examples))

    def _encoded(self, example: Example) -> Encoded:
        """Each word is a token. A special one comes first, so that no row is empty."""
        read = self.read(example) if self.read else None
        words, truncated = [], read is not None
        for segment, text in enumerate(example.segments):
            first, last = read[segment] if read else (0, len(text))
            spans = [(start, end) for start, end in word_spans(text) if start < last and first < end]
            if len(spans) > self.max_length:
                spans = self._within_limit(example, spans)
                truncated |= not self.joins_rest
            words += [(segment, span) for span in spans]
        spellings = (example.segments[segment][start:end] for segment, (start, end) in words)
        return Encoded(
            example,
            inputs={"input_ids": [0, *(zlib.crc32(ascii(word).encode()) for word in spellings)]},
            spans=[(0, 0), *(span for _, span in words)],
            segments=[None, *(segment for segment, _ in words)],
            truncated=truncated,
        )

    def _within_limit(self, example: Example, spans: list[Span]) -> list[Span]:
        if not self.joins_rest:
            return spans[: self.max_length]
        if (characters := spans[-1][1] - spans[0][0]) > _MOST_CHARACTERS:
            raise InputError(
                f"Row {example.row + 1} has {characters:,} characters, and {self.name} would be sent them "
                "once for each word. Pass --max-length to give it only that many words of each text."
            )
        return [*spans[: self.max_length], (spans[self.max_length][0], spans[-1][1])]

    def warn_of_truncation(self, cut: int, total: int, source: str) -> None:
        warn_of_truncation(cut, total, source, self.reach)


TextModel: TypeAlias = Classifier | BlackBox


def network_behind(model: TextModel) -> Classifier | None:
    """What gradients are taken through, if anything."""
    if isinstance(model, Classifier):
        return model
    return model.entailment.pairs if model.entailment else None


def length_limit_of(model: TextModel) -> int | None:
    """The --max-length under which a text is read in the same way."""
    return None if isinstance(model, BlackBox) and model.joins_rest else model.max_length


def caller_of(model: TextModel) -> Caller | None:
    return model.caller if isinstance(model, BlackBox) else None
