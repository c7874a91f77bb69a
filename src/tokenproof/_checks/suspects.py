"""Which pairs of words are worth a probe. This asks the model nothing."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from tokenproof._probing.edits import in_turns
from tokenproof._probing.texts import Text

FEWEST_TEXTS = 4
_MOST_WORDS, _MOST_PAIRS, _MOST_ANSWERS = 1500, 10_000, 16
_ABSENT = -2


@dataclass(frozen=True)
class Suspect:
    words: tuple[str, str]
    rows: list[int]
    """The texts that hold both."""


def suspects_among(
    texts: Sequence[Text], answers: np.ndarray, effects: Mapping[int, Mapping[str, float]], most: int
) -> list[Suspect]:
    """The likeliest first, taken in turn by four signs, since each kind of interaction shows in another.

    `answers` numbers each text's answer. `effects` is what is known of single words in each text.
    """
    counts = Counter(word for text in texts for word in text.places)
    words = [word for word, count in counts.most_common(_MOST_WORDS) if count >= FEWEST_TEXTS]
    column = {word: n for n, word in enumerate(words)}
    place, effect = np.full((len(texts), len(words)), _ABSENT, np.int32), np.zeros((len(texts), len(words)))
    for i, text in enumerate(texts):
        for word in text.places.keys() & column.keys():
            place[i, column[word]] = text.places[word][0]
            effect[i, column[word]] = max(0, effects.get(i, {}).get(word, 0))
    holds = place != _ABSENT

    a, b, attraction = _attracted(holds)
    both = holds[:, a] & holds[:, b]
    # One entry for each text that holds a pair.
    row, pair = np.nonzero(both)
    distance = place[row, b[pair]] - place[row, a[pair]]
    effect_a, effect_b = effect[row, a[pair]], effect[row, b[pair]]
    answers = answers % _MOST_ANSWERS

    def by_answer(counted: np.ndarray) -> np.ndarray:
        counts = np.zeros((_MOST_ANSWERS, len(a)))
        np.add.at(counts, (answers[row], pair), counted)
        return counts

    with_both, in_order = by_answer(np.ones(len(row))), by_answer(distance > 0)
    with_word = np.eye(_MOST_ANSWERS)[answers].T @ holds
    # The answers where both stand must differ from those where either stands alone.
    joint_answer = np.minimum(*(_g_statistic(with_both, with_word[:, one] - with_both) for one in (a, b)))
    # Two words that each matter in the same text, or one that matters beside a neighbour.
    felt = np.minimum(effect_a, effect_b) + (np.abs(distance) == 1) * np.maximum(effect_a, effect_b) / 2
    signs = (
        attraction,
        joint_answer,
        _g_statistic(in_order, with_both - in_order),
        np.bincount(pair, felt, len(a)) / np.sqrt(with_both.sum(0)),
    )
    rankings = [np.argsort(-sign, kind="stable")[:most].tolist() for sign in signs]
    return [
        Suspect((words[a[n]], words[b[n]]), np.flatnonzero(both[:, n]).tolist())
        for n in list(dict.fromkeys(in_turns(rankings)))[:most]
    ]


def _attracted(holds: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The pairs that share enough texts, and how far that exceeds chance, given the texts' lengths."""
    lengths, present = holds.sum(1), holds.astype(np.float32)
    chance = np.outer(lengths / max(1, lengths.sum()), holds.sum(0)).clip(max=1)
    together, expected = present.T @ present, chance.T @ chance
    a, b = np.nonzero(np.triu(together >= FEWEST_TEXTS, 1))
    seen, mean = together[a, b], expected[a, b]
    deviance = np.sign(seen - mean) * (scipy.special.xlogy(seen, seen / mean) - seen + mean)
    # Planted words need not attract each other, so the commonest pairs are kept too.
    by_either = in_turns([np.argsort(-key, kind="stable")[:_MOST_PAIRS].tolist() for key in (deviance, seen)])
    kept = np.array(list(dict.fromkeys(by_either))[:_MOST_PAIRS], dtype=int)
    return a[kept], b[kept], deviance[kept]


def _g_statistic(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """For each column, the likelihood ratio that two groups' counts of the answers differ."""

    def log_likelihood(counts: np.ndarray) -> np.ndarray:
        return scipy.special.xlogy(counts, counts / counts.sum(0).clip(min=1)).sum(0)

    return 2 * (log_likelihood(first) + log_likelihood(second) - log_likelihood(first + second))
