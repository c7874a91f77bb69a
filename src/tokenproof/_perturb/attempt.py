"""What a search sees of one text, and the loop that runs many searches together.

A search is a coroutine. Whenever it awaits, it is put aside until every other search has asked for
something too. So it reads as if it had the model to itself, while candidates are batched across rows.
"""

from collections import Counter
from collections.abc import Callable, Coroutine, Generator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress
from typing import Any

import numpy as np

from tokenproof._base.errors import InputError
from tokenproof._base.progress import Advance
from tokenproof._perturb.constraints import Constraint
from tokenproof._perturb.reader import Query, Reader, Reading
from tokenproof._perturb.rewording import Rewording
from tokenproof._statistics import pcc

Search = Callable[["Attempt"], Coroutine[Any, Any, Sequence[Rewording]]]
"""Returns its rewordings from the fewest edits to the most. A smaller budget gets the last that fits it."""


@dataclass(frozen=True)
class Found:
    """What one search made of one text."""

    steps: list[Rewording]
    """From the original on."""
    readings: list[Reading]
    """Of each step."""
    rejected: dict[str, int]
    queries: int


@dataclass
class _Need:
    checks: Sequence[Rewording] = ()
    queries: Sequence[Query] = ()

    def __await__(self) -> Generator["_Need", None, None]:
        if self.checks or self.queries:
            yield self


class Attempt:
    """One search's view of one text."""

    original: Rewording
    synonyms: Mapping[int, Sequence[str]]
    """By index, the words that may be replaced, with candidates that the constraints may still reject."""
    budget: int
    """The most edits that a rewording may have."""
    rng: np.random.Generator

    def __init__(
        self,
        original: Rewording,
        synonyms: Mapping[int, Sequence[str]],
        budget: int,
        rng: np.random.Generator,
        loop: "SearchLoop",
    ) -> None:
        self.original, self.synonyms, self.budget, self.rng = original, synonyms, budget, rng
        self._loop, self._reading = loop, loop.readings[Query(original)]
        self._rejected: dict[Rewording, str] = {}
        self._queried: set[Query] = set()
        self._depth = 0

    async def allowed(self, rewordings: Sequence[Rewording]) -> list[bool]:
        """Whether each keeps to the synonyms, the budget and the constraints. The model is not asked."""
        objections = self._loop.objections
        for rewording in rewordings:
            self._depth = max(self._depth, len(rewording.swaps))
            if len(rewording.swaps) > self.budget:
                objections[rewording] = "budget"
            elif any(new not in self.synonyms.get(index, ()) for index, new in rewording.swaps.items()):
                objections[rewording] = "synonyms"
        await _Need(checks=[rewording for rewording in rewordings if rewording not in objections])
        self._rejected |= {rewording: name for rewording in rewordings if (name := objections[rewording])}
        return [objections[rewording] is None for rewording in rewordings]

    async def distances(self, rewordings: Sequence[Rewording]) -> list[float | None]:
        """Each one's (1 − PCC) / 2. None if it is not allowed, changes the prediction, or has no PCC."""
        allowed = list(compress(rewordings, await self.allowed(rewordings)))
        found = {}
        for rewording, reading in zip(allowed, await self._read(allowed), strict=True):
            if reading.keeps_prediction:
                found[rewording] = self._distance(reading)
            else:
                self._rejected[rewording] = "prediction"
        return list(map(found.get, rewordings))

    async def importance(self) -> dict[int, float]:
        """For each word that may be replaced, the distance that zeroing its embedding causes."""
        readings = await self._ask([Query(self.original, self._reading, index) for index in self.synonyms])
        return {i: self._distance(reading) or 0.0 for i, reading in zip(self.synonyms, readings, strict=True)}

    def scores(self, rewording: Rewording) -> np.ndarray:
        """Per word, of the original or of a rewording that got a distance. NaN for a word with no token."""
        return self._loop.readings[Query(rewording)].scores.copy()

    def _distance(self, reading: Reading) -> float | None:
        """TEF's d, from 0 for the same explanation to 1 for its opposite."""
        correlation = pcc(self._reading.scores, reading.scores)
        return None if correlation is None else (1 - correlation) / 2

    async def _read(self, rewordings: Sequence[Rewording]) -> list[Reading]:
        return await self._ask([Query(rewording, self._reading) for rewording in rewordings])

    async def _ask(self, queries: Sequence[Query]) -> list[Reading]:
        await _Need(queries=[query for query in queries if query not in self._loop.readings])
        self._queried.update(queries)
        return [self._loop.readings[query] for query in queries]

    async def _run(self, search: Search) -> Found:
        """A search is not taken at its word."""
        steps = await search(self) if self.budget and self.synonyms else []
        if not isinstance(steps, Sequence) or not all(isinstance(step, Rewording) for step in steps):
            raise InputError("A search must return a list of rewordings, from the fewest edits to the most.")
        rejected, queries = Counter(self._rejected.values()), len(self._queried)
        for step, is_allowed in zip(steps, await self.allowed(steps), strict=True):
            if not is_allowed:
                raise InputError(
                    f"The search returned a rewording that breaks the rule {self._rejected[step]!r}. "
                    "Return only those that attempt.distances() or attempt.allowed() accepted."
                )
        readings = await self._read(steps)
        return Found([self.original, *steps], [self._reading, *readings], dict(rejected), queries)


@dataclass
class SearchLoop:
    """It remembers its answers, so the searches on one text share them."""

    reader: Reader
    constraints: Mapping[str, Constraint]
    objections: dict[Rewording, str | None] = field(default_factory=dict)
    """The name of the constraint that each rewording breaks, if any."""
    readings: dict[Query, Reading] = field(default_factory=dict)

    def run(self, work: Sequence[tuple[Search, Attempt]], advance: Advance) -> list[Found]:
        running = dict(enumerate(attempt._run(search) for search, attempt in work))
        found: dict[int, Found] = {}
        needs: dict[int, _Need] = {}
        done = 0.0
        try:
            while running:
                for i in [i for i in running if i not in needs]:
                    try:
                        needs[i] = running[i].send(None)
                    except StopIteration as stop:
                        found[i] = stop.value
                        del running[i]
                if not all(isinstance(need, _Need) for need in needs.values()):
                    raise InputError(
                        "A search may await only its attempt's methods, and nothing from asyncio."
                    )
                # Checks go first, so that every search has its candidates in the model's next batch.
                if checking := [i for i, need in needs.items() if need.checks]:
                    self._check([rewording for i in checking for rewording in needs.pop(i).checks])
                elif needs:
                    self.read([query for i in list(needs) for query in needs.pop(i).queries])
                shares = [1 if i in found else a._depth / (a.budget + 1) for i, (_, a) in enumerate(work)]
                advance(sum(shares) / len(work) - done)
                done = sum(shares) / len(work)
        finally:
            for coroutine in running.values():
                coroutine.close()
        return [found[i] for i in range(len(work))]

    def read(self, queries: Sequence[Query]) -> None:
        distinct = list(dict.fromkeys(queries))
        self.readings.update(zip(distinct, self.reader.read(distinct), strict=True))

    def _check(self, rewordings: Sequence[Rewording]) -> None:
        passing = list(dict.fromkeys(rewordings))
        for name, constraint in self.constraints.items():
            verdicts = list(constraint.allows(list(passing))) if passing else []
            if len(verdicts) != len(passing):
                raise InputError(f"The constraint {name!r} must return one True or False for each rewording.")
            self.objections |= dict.fromkeys(passing, name)  # until it has passed them all
            passing = list(compress(passing, verdicts))
        self.objections |= dict.fromkeys(passing)
