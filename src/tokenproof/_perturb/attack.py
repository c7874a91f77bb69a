"""An attack: a source of synonyms, constraints, and the searches to run under them."""

import inspect
import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import TypeVar

import numpy as np

from tokenproof._base.errors import InputError
from tokenproof._base.options import is_in_memory, live
from tokenproof._base.progress import Advance, unheard
from tokenproof._perturb.attempt import Attempt, Found, Search, SearchLoop
from tokenproof._perturb.constraints import CONSTRAINTS, GRAMMAR, Constraint
from tokenproof._perturb.reader import Query, Reader
from tokenproof._perturb.rewording import Rewording, fitted, is_replaceable
from tokenproof._perturb.searches import SEARCHES
from tokenproof._perturb.settings import PerturbSettings
from tokenproof._perturb.synonyms import Synonyms, open_synonyms
from tokenproof._perturb.toolkit import Toolkit
from tokenproof._statistics import pcc

S = TypeVar("S", bound=PerturbSettings)


@dataclass(frozen=True)
class Attack:
    settings: PerturbSettings
    synonyms: Synonyms
    constraints: dict[str, Constraint]
    searches: list[Search]
    """The main search, and then its baselines."""

    @classmethod
    def of(cls, toolkit: Toolkit) -> "Attack":
        """Its settings are `settled`."""
        settings, constraints = toolkit.settings, dict[str, Constraint]()
        synonyms = open_synonyms(live(settings.synonyms), toolkit)
        searches = [
            SEARCHES[name](settings, synonyms) if name in SEARCHES else live(name)
            for name in (settings.search, *settings.against)
        ]
        for name in settings.constraints:
            constraint = CONSTRAINTS[name](toolkit) if name in CONSTRAINTS else Constraint(live(name))
            constraints[f"{name} {len(constraints) + 1}" if name in constraints else name] = constraint
        return cls(settings, synonyms, constraints, searches)

    def run(
        self, reader: Reader, originals: Sequence[Rewording], advance: Advance = unheard
    ) -> list[list[Found]]:
        """For each text, what each search found."""
        loop, work = SearchLoop(reader, self.constraints), []
        loop.read(list(map(Query, originals)))
        candidates = self._candidates(originals, loop)
        for original in originals:
            budget = most_edits(self.settings.budget, len(original.words))
            for search in self.searches:
                # Seeded by row, so that a row's result does not depend on which others run beside it.
                rng = np.random.default_rng([self.settings.seed, original._example.row])
                work.append((search, Attempt(original, candidates[original], budget, rng, loop)))
        found = iter(loop.run(work, advance))
        return [[next(found) for _ in self.searches] for _ in originals]

    def _candidates(
        self, originals: Sequence[Rewording], loop: SearchLoop
    ) -> dict[Rewording, dict[int, list[str]]]:
        places = [
            (text, index)
            for text in originals
            for index in self._open_words(text, loop.readings[Query(text)].scores)
        ]
        words = [text.words[index] for text, index in places]
        proposed = list(self.synonyms(words)) if words else []
        if len(proposed) != len(words) or any(isinstance(synonyms, str) for synonyms in proposed):
            raise InputError(
                "A source of synonyms must return one list of words for each word that it is given."
            )
        candidates: dict[Rewording, dict[int, list[str]]] = {text: {} for text in originals}
        for (text, index), word, synonyms in zip(places, words, proposed, strict=True):
            if fitting := fitted(word, synonyms)[: self.settings.candidates]:
                candidates[text][index] = fitting
        return candidates

    def _open_words(self, text: Rewording, scores: np.ndarray) -> list[int]:
        if not most_edits(self.settings.budget, len(text.words)) or pcc(scores, scores) is None:
            return []
        return [
            index
            for index, word in enumerate(text.words)
            if is_replaceable(word, text._example.segments[word.segment])
            and not np.isnan(scores[index])
            and not any(constraint.spares(word) for constraint in self.constraints.values())
        ]


def most_edits(budget: float, words: int) -> int:
    """⌊budget × words⌋, exactly: in floating point, ⌊0.29 × 100⌋ is 28."""
    return math.floor(Fraction(repr(budget)) * words)


def settled(settings: S) -> S:
    """With "default" and "none" spelled out. Our constraints come in the table's order, then the user's."""
    search = live(settings.search)
    if not (
        isinstance(search, str) or any(map(inspect.iscoroutinefunction, (search, type(search).__call__)))
    ):
        raise InputError(
            f"A search is one of {', '.join(SEARCHES)}, or an `async def` that takes an attempt."
        )
    asked = {*settings.constraints}
    if "default" in asked:
        asked |= {*(CONSTRAINTS if settings.synonyms == "mlm" else GRAMMAR)}
    ours = [name for name in CONSTRAINTS if name in asked]
    return settings.updated(
        against=[name for name in settings.against if name not in ("none", settings.search)],
        constraints=[*ours, *filter(is_in_memory, settings.constraints)],
    )
