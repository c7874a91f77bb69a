"""Masking words one at a time, within a budget of tokens.

Masking every word costs the square of a text's length. Past the budget, each text gets a fixed number of
probes: its few likeliest words, and a uniform sample of the others, which then stands for all of them.
"""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from tokenproof._audit.texts import Answers, PerWord

_FEWEST_PROBES = 12
_SUSPECT_SHARE = 1 / 3
_NEGLIGIBLE = 0.01


@dataclass(frozen=True)
class Probes:
    answers: Answers
    """The texts that were probed."""
    weights: PerWord
    """How many of its text's words each word stands for. 0 if it was not probed."""
    effects: PerWord
    """The fall in the answer's log-odds when the word is masked. NaN if it was not probed."""

    @classmethod
    def within(cls, budget: float, answers: Answers, seed: int, title: str) -> "Probes":
        """The texts must be in random order, since the first ones are taken."""
        tokens, words = np.array([(text.tokens, len(text.words)) for text in answers.texts]).T

        def cost(probes: int) -> np.ndarray:
            return np.cumsum(tokens * np.minimum(words, probes))

        probes = max((k for k in range(_FEWEST_PROBES, words.max() + 1) if cost(k)[-1] <= budget), default=0)
        probes = max(probes, _FEWEST_PROBES)
        suspicion, rng = _association(answers), np.random.default_rng(seed)
        answers = answers.subset(range(max(1, int((cost(probes) <= budget).sum()))))
        weights = [_weights([suspicion[word] for word in text.words], probes, rng) for text in answers.texts]

        cuts = [(i, [int(word)]) for i, own in enumerate(weights) for word in np.flatnonzero(own)]
        effects = [np.full(len(own), np.nan) for own in weights]
        for (i, (word,)), fall in zip(cuts, answers.falls(cuts, "masking", title), strict=True):
            effects[i][word] = fall
        return cls(answers, weights, effects)

    def alone(self, title: str) -> PerWord:
        """How much more than the text's median word each probed word backs the answer, as the whole text.

        Masking misses a cue that others back up, as the names in a news story do. This does not.
        """
        places = [(i, int(word)) for i, own in enumerate(self.weights) for word in np.flatnonzero(own)]
        cuts = [(i, [n for n in range(len(self.weights[i])) if n != word]) for i, word in places]
        falls = [np.full(len(own), np.nan) for own in self.weights]
        for (i, word), fall in zip(places, self.answers.falls(cuts, "deletion", title), strict=True):
            falls[i][word] = fall
        return [np.nanmedian(own) - own for own in falls]

    @property
    def negligible(self) -> float:
        """An effect below this is no reliance, even in a text where no word has a larger one."""
        answers = self.answers
        log_odds = answers.classifier.network.head.log_odds(answers.logits, answers.classes)
        return _NEGLIGIBLE * float(log_odds.abs().median())

    @property
    def sampled(self) -> bool:
        return not all(own.all() for own in self.weights)


def _association(answers: Answers) -> dict[str, float]:
    """χ² of each word against the model's answers. No explanation has a say in which words are probed."""
    logits = answers.logits
    decided = (logits.argmax(-1) if logits.shape[1] > 1 else logits[:, 0] > logits.median()).tolist()
    shares = {answer: count / len(decided) for answer, count in Counter(decided).items()}
    tallies: dict[str, Counter[int]] = {}
    for text, answer in zip(answers.texts, decided, strict=True):
        for word in set(text.words):
            tallies.setdefault(word, Counter())[answer] += 1
    return {
        word: sum(count**2 / (own.total() * shares[answer]) for answer, count in own.items()) - own.total()
        for word, own in tallies.items()
    }


def _weights(suspicion: list[float], probes: int, rng: np.random.Generator) -> np.ndarray:
    if len(suspicion) <= probes:
        return np.ones(len(suspicion))
    order = np.lexsort((rng.random(len(suspicion)), -np.array(suspicion)))
    suspects, others = np.split(order, [int(probes * _SUSPECT_SHARE)])
    drawn = rng.choice(others, probes - len(suspects), replace=False)
    weights = np.zeros(len(suspicion))
    weights[suspects], weights[drawn] = 1, len(others) / len(drawn)
    return weights
