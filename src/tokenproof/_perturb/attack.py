"""An attack: a source of synonyms, constraints, and the searches to run under them."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tokenproof._base.errors import InputError, look_up
from tokenproof._base.progress import Advance, unheard
from tokenproof._perturb.attempt import Attempt, Found, Search, Subject, run_searches
from tokenproof._perturb.budgets import most_edits
from tokenproof._perturb.constraints import CONSTRAINTS, GRAMMAR, Constraint, RewordingFilter
from tokenproof._perturb.reader import Query, Reader, Reading
from tokenproof._perturb.rewording import Rewording
from tokenproof._perturb.searches import SEARCHES
from tokenproof._perturb.settings import PerturbSettings
from tokenproof._perturb.spelling import fitted, is_replaceable
from tokenproof._perturb.synonyms import Synonyms, open_synonyms
from tokenproof._perturb.toolkit import Toolkit
from tokenproof._statistics.correlation import pcc


@dataclass(frozen=True)
class Attack:
    synonyms: Synonyms
    constraints: dict[str, Constraint]
    searches: list[Search]
    """The main search, and then its baselines."""
    settings: PerturbSettings

    @classmethod
    def of(
        cls, toolkit: Toolkit, synonyms: Any, search: Any, constraints: Sequence[str | RewordingFilter]
    ) -> "Attack":
        """Each part is a name, or the user's own. The settings hold their names."""
        settings = toolkit.settings
        source = open_synonyms(synonyms, toolkit)
        searches = [
            asked_search if callable(asked_search) else SEARCHES[asked_search](settings, source)
            for asked_search in (search, *settings.against)
        ]
        built = {
            name: Constraint(constraint) if callable(constraint) else CONSTRAINTS[constraint](toolkit)
            for name, constraint in zip(settings.constraints, constraints, strict=True)
        }
        return cls(source, built, searches, settings)

    def run(
        self, reader: Reader, originals: Sequence[Rewording], advance: Advance = unheard
    ) -> list[tuple[Subject, list[Found]]]:
        """For each text, what each search found."""
        subjects = self._subjects(originals, reader.read([Query(original) for original in originals]))
        # Seeded by row, so that a row's result does not depend on which others run beside it.
        work = [
            (
                search,
                Attempt(subject, np.random.default_rng([self.settings.seed, subject.original._example.row])),
            )
            for subject in subjects
            for search in self.searches
        ]
        checks = {name: constraint.allows for name, constraint in self.constraints.items()}
        found = iter(run_searches(work, checks, reader, advance))
        return [(subject, [next(found) for _ in self.searches]) for subject in subjects]

    def _subjects(self, originals: Sequence[Rewording], readings: Sequence[Reading]) -> list[Subject]:
        subjects = [
            Subject(original, reading, {}, most_edits(self.settings.budget, len(original.words)))
            for original, reading in zip(originals, readings, strict=True)
        ]
        places = [(subject, index) for subject in subjects for index in self._open_words(subject)]
        words = [subject.original.words[index] for subject, index in places]
        proposed = list(self.synonyms(words)) if words else []
        if len(proposed) != len(words) or any(isinstance(synonyms, str) for synonyms in proposed):
            raise InputError(
                "A source of synonyms must return one list of words for each word that it is given."
            )
        for (subject, index), word, synonyms in zip(places, words, proposed, strict=True):
            if candidates := fitted(word, synonyms)[: self.settings.candidates]:
                subject.synonyms[index] = candidates
        return subjects

    def _open_words(self, subject: Subject) -> list[int]:
        scores, segments = subject.reading.scores, subject.original._example.segments
        if not subject.budget or pcc(scores, scores) is None:
            return []
        return [
            index
            for index, word in enumerate(subject.original.words)
            if is_replaceable(word, segments[word.segment])
            and not np.isnan(scores[index])
            and not any(constraint.spares(word) for constraint in self.constraints.values())
        ]


def chosen_constraints(
    asked: Sequence[str | RewordingFilter], synonyms: Any
) -> dict[str, str | RewordingFilter]:
    """By name: ours in the table's order, and then the user's own."""
    groups = {"default": tuple(CONSTRAINTS) if synonyms == "mlm" else GRAMMAR, "none": ()}
    groups |= {name: (name,) for name in CONSTRAINTS}
    named = {
        name
        for constraint in asked
        if isinstance(constraint, str)
        for name in look_up(groups, constraint, "constraint")
    }
    chosen: dict[str, str | RewordingFilter] = {name: name for name in CONSTRAINTS if name in named}
    for constraint in asked:
        if not isinstance(constraint, str):
            name = name_of_part(constraint)
            chosen[f"{name} {len(chosen) + 1}" if name in chosen else name] = constraint
    return chosen


def require_search(search: str | Callable[..., Any]) -> None:
    if isinstance(search, str):
        look_up(SEARCHES, search, "search")
    elif not any(map(inspect.iscoroutinefunction, (search, type(search).__call__))):
        raise InputError(
            f"A search is one of {', '.join(SEARCHES)}, or an `async def` that takes an attempt."
        )


def name_of_part(part: Any) -> str:
    """How the settings record a part that exists only in memory."""
    return f"<{getattr(part, '__name__', type(part).__name__).strip('<>')} in memory>"
