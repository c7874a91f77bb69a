"""Sources of synonyms. Each takes many words at once, and gives each one's synonyms, best first."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tokenproof._base.errors import InputError, flag
from tokenproof._data.files import format_suffix
from tokenproof._data.vectors import WordVectors, holds_vectors, parse_vectors, read_text
from tokenproof._perturb.rewording import LETTERS, Word
from tokenproof._perturb.settings import PerturbSettings
from tokenproof._perturb.synonyms.counter_fitted import counter_fitted_vectors
from tokenproof._perturb.synonyms.tables import SynonymTable, read_synonym_table
from tokenproof._perturb.toolkit import Toolkit

Synonyms = Callable[[Sequence[Word]], Sequence[Iterable[str]]]

_LEAST_COSINE = 0.5
_WORDS_PER_PRODUCT = 64


class Neighbours:
    """A word's nearest neighbours among word vectors, as in the TEF paper."""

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


def _masked_proposals(toolkit: Toolkit) -> Synonyms:
    from tokenproof._perturb.language_models import Remembered  # only this source needs torch
    from tokenproof._perturb.synonyms.masked import MaskedProposals

    # Proposals are dear, and an audit attacks the same texts under several methods.
    return Remembered(MaskedProposals(toolkit))


SOURCES: dict[str, Callable[[Toolkit], Synonyms]] = {
    "mlm": _masked_proposals,
    "counter-fitted": lambda toolkit: Neighbours(counter_fitted_vectors(), toolkit.settings),
}


def open_synonyms(source: Any, toolkit: Toolkit) -> Synonyms:
    """`source` is a name, a file, a mapping or the user's own function."""
    if isinstance(source, Mapping):
        return SynonymTable.of("the synonyms", source)
    if callable(source):
        return source
    if isinstance(source, str) and source in SOURCES:
        return SOURCES[source](toolkit)
    path = Path(os.path.expanduser(source))
    if not os.path.exists(path) or os.path.isdir(path):
        raise InputError(
            f"There is no synonym file {source}. Pass {flag.synonyms} with {', '.join(SOURCES)}, "
            "a table of synonyms, or a file of word vectors."
        )
    if format_suffix(path) not in (".json", ".csv", ".xlsx") and holds_vectors(text := read_text(path)):
        return Neighbours(parse_vectors(str(path), text), toolkit.settings)
    return read_synonym_table(path)
