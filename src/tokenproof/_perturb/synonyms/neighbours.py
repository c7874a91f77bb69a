"""A word's nearest neighbours among word vectors, as in the TEF paper."""

from collections.abc import Sequence

import numpy as np

from tokenproof._data.vectors import WordVectors
from tokenproof._perturb.rewording import Word
from tokenproof._perturb.settings import PerturbSettings
from tokenproof._perturb.spelling import LETTERS

_LEAST_COSINE = 0.5
_WORDS_PER_PRODUCT = 64


class Neighbours:
    def __init__(self, found: WordVectors, settings: PerturbSettings) -> None:
        first_rows: dict[str, int] = {}  # files list words by frequency, so the usual spelling comes first
        for row, word in enumerate(found.words):
            if LETTERS.fullmatch(word):
                first_rows.setdefault(word.lower(), row)
        self._words = list(first_rows)
        self._index = {word: i for i, word in enumerate(self._words)}
        self._vectors = found.vectors[list(first_rows.values())]
        self._vectors /= np.linalg.norm(self._vectors, axis=1, keepdims=True).clip(min=1e-30)
        self._count = settings.candidates
        self._floor = _LEAST_COSINE if settings.min_word_similarity is None else settings.min_word_similarity

    def __call__(self, words: Sequence[Word]) -> list[list[str]]:
        known = sorted({self._index[key] for word in words if (key := word.text.lower()) in self._index})
        found = {}
        for start in range(0, len(known), _WORDS_PER_PRODUCT):
            rows = known[start : start + _WORDS_PER_PRODUCT]
            for row, cosines in zip(rows, self._vectors[rows] @ self._vectors.T, strict=True):
                near = np.flatnonzero(cosines >= self._floor)
                near = near[near != row]
                nearest = near[np.argsort(-cosines[near], kind="stable")[: self._count]]
                found[self._words[row]] = [self._words[i] for i in nearest]
        return [found.get(word.text.lower(), []) for word in words]
