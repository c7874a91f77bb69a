"""A classifier that is known by its answers. It is read word by word, and a hidden word is deleted."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from tokenproof._base.errors import InputError, flag
from tokenproof._base.progress import Advance, unheard
from tokenproof._data.examples import Example
from tokenproof._data.words import Span, word_spans
from tokenproof._models.encoded import DEFAULT_MOST_TOKENS, Encoded
from tokenproof._models.head import Head
from tokenproof._models.objects.caller import Caller
from tokenproof._models.talk import FollowUp

if TYPE_CHECKING:
    from tokenproof._models.networks.classifier import Classifier, Vocabulary
    from tokenproof._models.objects.entailment import Entailment

Logits = Callable[[Sequence[Example], Advance], np.ndarray]

_MOST_CHARACTERS = 100_000


@dataclass(frozen=True)
class BlackBox:
    name: str
    head: Head
    ask: Logits
    max_length: int = DEFAULT_MOST_TOKENS
    """In words, for each text of a pair."""
    caller: Caller | None = None
    """What counts the calls, if the answers are a function's."""
    entailment: "Entailment | None" = None
    """The network behind a zero-shot classifier."""
    read: Callable[[Example], list[Span] | None] | None = None
    """If it has a cut of its own: the stretch of each text that it reads, or None if that is all."""
    is_given_whole: bool = False
    """Whether the words past the default `max_length` are kept, as one feature, for the answer's sake."""
    undecided: Logits | None = None
    """If a decision costs a call of its own: logits from which only log-odds may be read."""
    follow_up: FollowUp | None = None

    takes_pairs = is_trainable = False
    by_tokens = None

    @property
    def inside(self) -> "Classifier | None":
        return self.entailment.pairs if self.entailment else None

    @property
    def vocabulary(self) -> "Vocabulary | None":
        return self.inside.vocabulary if self.inside else None

    @property
    def precision(self) -> str:
        return self.inside.precision if self.inside else "its own"

    @property
    def device(self) -> Any:
        return self.inside.device if self.inside else "cpu"

    @property
    def reach(self) -> str:
        if self.inside:
            return self.inside.reach
        return "its own limit" if self.joins_rest else f"{self.max_length} words"

    @property
    def length_limit(self) -> int | None:
        return None if self.joins_rest else self.max_length

    @property
    def joins_rest(self) -> bool:
        return self.is_given_whole and self.max_length == DEFAULT_MOST_TOKENS

    def logits(self, examples: Sequence[Example], advance: Advance = unheard) -> np.ndarray:
        return self.ask(examples, advance)

    def for_log_odds(self) -> Self:
        return replace(self, ask=self.undecided) if self.undecided else self

    def rough(self) -> Self:
        return self

    def shortened(self, tokens: int) -> Self:
        return replace(self, max_length=min(self.max_length, tokens))

    def content(self) -> dict[str, Any]:
        if self.entailment is None:
            return {"the model": [self.name, self.head.labels]}
        return self.entailment.pairs.content() | {"the labels' wording": self.entailment.hypotheses}

    def reading(self) -> dict[str, Any]:
        return self.inside.reading() if self.inside else {}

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
                f"once for each word. Pass {flag.max_length} to give it only that many words of each text."
            )
        return [*spans[: self.max_length], (spans[self.max_length][0], spans[-1][1])]
