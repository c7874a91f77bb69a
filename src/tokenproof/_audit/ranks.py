"""Where a word ranks in its own text, by its effect and by each method's score. Percentiles run to 100."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from tokenproof._audit.probes import Probes
from tokenproof._audit.texts import PerWord, Text

FEWEST_WORDS = 4
"""A rank among fewer says too little."""

_POSITIONS = 32


@dataclass(frozen=True)
class Ranks:
    """A tie leaves a range. Each test takes the end of it that favours the explanation."""

    low: np.ndarray
    """The share of the text's words that lie below."""
    high: np.ndarray
    """The share that lie at most as high."""

    @classmethod
    def of(cls, values: PerWord, weights: PerWord) -> "Ranks":
        ends = []
        for x, w in zip(values, weights, strict=True):
            probed = w > 0
            x, w = x[probed], w[probed]
            order = np.argsort(x)
            shares = 100 * np.concatenate([[0], np.cumsum(w[order])]) / w.sum()
            ends.append([shares[np.searchsorted(x[order], x, side)] for side in ("left", "right")])
        return cls(*np.concatenate([np.empty((2, 0)), *ends], axis=1))

    def at(self, chosen: np.ndarray) -> "Ranks":
        return Ranks(self.low[chosen], self.high[chosen])

    @property
    def mid(self) -> np.ndarray:
        return (self.low + self.high) / 2


@dataclass(frozen=True)
class Occurrences:
    """Every probed word of every text that is long enough, as columns."""

    text: np.ndarray
    word: np.ndarray
    effect: np.ndarray
    support: np.ndarray
    """The mid-rank of the effect: high for a word that backs the answer."""
    influence: np.ndarray
    """The mid-rank of the effect's size, in either direction."""
    alone: np.ndarray
    """The mid-rank of how far the word moves the answer on its own, in either direction."""
    support_alone: np.ndarray
    """The mid-rank of how far it backs the answer on its own. 0 where that is negligible."""
    shown: dict[str, Ranks]
    by_word: dict[str, np.ndarray]
    by_position: dict[int, np.ndarray]
    """Counted in tokens, as the model does: 1 is a text's first, and −1 its last."""
    negligible: float = 0

    @classmethod
    def of(cls, probes: Probes, alone: PerWord, scores: Mapping[str, PerWord]) -> "Occurrences":
        texts = probes.answers.texts
        kept = [i for i, text in enumerate(texts) if len(text.words) >= FEWEST_WORDS]
        weights, effects = [probes.weights[i] for i in kept], [probes.effects[i] for i in kept]
        alone = [alone[i] for i in kept]
        probed = _joined(weights) > 0
        places = [(i, int(word)) for i in kept for word in np.flatnonzero(probes.weights[i])]

        by_word, by_position = defaultdict(list), defaultdict(list)
        for n, (i, word) in enumerate(places):
            by_word[texts[i].words[word]].append(n)
            for position in _positions(texts[i], word):
                by_position[position].append(n)
        everyone = [np.ones(len(own)) for own in weights]
        text, word = np.array(places, dtype=int).reshape(-1, 2).T
        return cls(
            text,
            word,
            _joined(effects)[probed],
            Ranks.of(effects, weights).mid,
            Ranks.of([np.abs(own) for own in effects], weights).mid,
            Ranks.of([np.abs(own) for own in alone], weights).mid,
            Ranks.of(alone, weights).mid * (_joined(alone)[probed] > probes.negligible),
            {name: Ranks.of([own[i] for i in kept], everyone).at(probed) for name, own in scores.items()},
            {key: np.array(own) for key, own in by_word.items()},
            {key: np.array(own) for key, own in by_position.items()},
            probes.negligible,
        )

    def one_per_text(self, chosen: np.ndarray) -> np.ndarray:
        """Occurrences in one text are not independent. The one with the largest effect stands for them."""
        by_effect = chosen[np.argsort(-np.abs(self.effect[chosen]), kind="stable")]
        return by_effect[np.unique(self.text[by_effect], return_index=True)[1]]


def _joined(values: PerWord) -> np.ndarray:
    return np.concatenate([np.empty(0), *values])


def _positions(text: Text, word: int) -> list[int]:
    first, last = text.units[0].tokens[0], text.units[-1].tokens[-1]
    both_ways = [p for token in text.units[word].tokens for p in (token - first + 1, token - last - 1)]
    return [position for position in both_ways if abs(position) <= _POSITIONS]
