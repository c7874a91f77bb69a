"""How the user's texts are written, which an edit of their form takes its material from."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle

import numpy as np
import regex

from tokenproof._data.words import folded, word_spans
from tokenproof._probing.edits import without_words
from tokenproof._probing.substitutes import neutral_words
from tokenproof._probing.texts import Text

MARKUP = regex.compile(
    r"</?[a-zA-Z][^<>\n]{0,200}>|&#?\w{2,6};|\[/?[a-z]{1,6}\]|\*+|`+|={2,}|(?m:^#+ |^[-•] )"
)

_SHORT, _LONG = 0.1, 0.95  # quantiles
_LEAST_SPREAD = 1.5  # times the median length, for texts that are all alike
_UNSPACED = 0.2  # spaces for each word


@dataclass(frozen=True)
class Habits:
    strength: Mapping[str, float]
    """How far each word moves the model on its own."""
    filler: Counter[str]
    """The words that do least, with how often each occurs."""
    space: str
    """What stands between two words. In Chinese, nothing."""
    lengths: list[tuple[float, float, float]]
    """For each text of a pair, the characters of a short, a middling and a long one."""
    marked_up: list[str]
    """The texts that hold markup."""

    @classmethod
    def of(cls, texts: Sequence[Text], strength: Mapping[str, float]) -> "Habits":
        neutral = neutral_words(texts, strength)
        filler = Counter(word for text in texts for word in text.words if word in neutral and word.isalpha())
        read = [without_words(text, ()).segments for text in texts]
        spaces = sum(segment.count(" ") for row in read for segment in row)
        sides = [[len(row[side]) for row in read if row[side:]] for side in range(max(map(len, read)))]
        return cls(
            strength,
            filler or Counter(["the"]),
            " " * (spaces >= _UNSPACED * sum(len(text.words) - 1 for text in texts)),
            list(map(_spread, sides)),
            [segment for row in read for segment in row if MARKUP.search(segment)],
        )

    def padding(self, characters: float, words: int, rng: np.random.Generator) -> str:
        """Idle words, at least so many and so long. None comes again until all are used."""
        idle, counts = list(self.filler), np.array(list(self.filler.values()))
        drawn, padding = cycle(np.argsort(rng.exponential(1 / counts)).tolist()), ""
        while len(padding) < characters or words > 0:
            padding, words = padding + self.space + idle[next(drawn)], words - 1
        return padding

    def idlest_first(self, text: str) -> list[tuple[int, int]]:
        """Where its words stand. One that was never read alone may be strong."""
        spans = [(start, end) for start, end in word_spans(text) if text[start:end].isalpha()]
        return sorted(spans, key=lambda span: self.strength.get(folded(text[slice(*span)]), np.inf))


def _spread(lengths: Sequence[int]) -> tuple[float, float, float]:
    short, middling, long = np.quantile(lengths, [_SHORT, 0.5, _LONG]).tolist()
    return min(short, middling / _LEAST_SPREAD), middling, max(long, middling * _LEAST_SPREAD)
