"""What a search sees of one text, and the loop that runs many searches together.

A search is a coroutine. Whenever it awaits, it is put aside until every other search has asked for
something too. So it reads as if it had the model to itself, while candidates are batched across rows.
"""

from collections import Counter
from collections.abc import Callable, Coroutine, Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tokenproof._base.errors import InputError
from tokenproof._base.progress import Advance, unheard
from tokenproof._perturb.agreement import distance
from tokenproof._perturb.constraints import RewordingFilter
from tokenproof._perturb.reader import Query, Reader, Reading
from tokenproof._perturb.rewording import Rewording, SwapSet

Search = Callable[["Attempt"], Coroutine[Any, Any, Sequence[Rewording]]]
"""Returns its rewordings from the fewest edits to the most. A smaller budget gets the last that fits it."""


@dataclass(eq=False)
class Subject:
    """One text, and what is known of its rewordings. All the searches on it share this."""

    original: Rewording
    reading: Reading
    synonyms: dict[int, list[str]]
    budget: int
    objections: dict[SwapSet, str | None] = field(default_factory=dict)
    """The name of the constraint that each rewording breaks, if any."""
    readings: dict[tuple[SwapSet, int | None], Reading] = field(default_factory=dict)
    """By rewording and zeroed word."""

    def reading_of(self, rewording: Rewording) -> Reading:
        return self.readings[rewording._key, None] if rewording.swaps else self.reading


@dataclass
class _Need:
    subject: Subject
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

    def __init__(self, subject: Subject, rng: np.random.Generator) -> None:
        self.original, self.synonyms, self.budget = subject.original, subject.synonyms, subject.budget
        self.rng = rng
        self._subject = subject
        self._rejected: dict[SwapSet, str] = {}
        self._queried: set[tuple[SwapSet, int | None]] = set()
        self._depth = 0

    async def allowed(self, rewordings: Sequence[Rewording]) -> list[bool]:
        """Whether each keeps to the synonyms, the budget and the constraints. The model is not asked."""
        objections = self._subject.objections
        for rewording in rewordings:
            self._depth = max(self._depth, len(rewording.swaps))
            if len(rewording.swaps) > self.budget:
                objections[rewording._key] = "budget"
            elif any(new not in self.synonyms.get(index, ()) for index, new in rewording.swaps.items()):
                objections[rewording._key] = "synonyms"
        await _Need(self._subject, checks=[r for r in rewordings if r._key not in objections])
        self._rejected |= {r._key: name for r in rewordings if (name := objections[r._key])}
        return [objections[rewording._key] is None for rewording in rewordings]

    async def distances(self, rewordings: Sequence[Rewording]) -> list[float | None]:
        """Each one's (1 − PCC) / 2. None if it is not allowed, changes the prediction, or has no PCC."""
        verdicts = await self.allowed(rewordings)
        allowed = [rewording for rewording, verdict in zip(rewordings, verdicts, strict=True) if verdict]
        found = {}
        for rewording, reading in zip(allowed, await self._read(allowed), strict=True):
            if reading.keeps_prediction:
                found[rewording._key] = distance(self._subject.reading.scores, reading.scores)
            else:
                self._rejected[rewording._key] = "prediction"
        return [found.get(rewording._key) for rewording in rewordings]

    async def importance(self) -> dict[int, float]:
        """For each word that may be replaced, the distance that zeroing its embedding causes."""
        indices = list(self.synonyms)
        readings = await self._read([self.original] * len(indices), indices)
        before = self._subject.reading.scores
        return {i: distance(before, r.scores) or 0.0 for i, r in zip(indices, readings, strict=True)}

    def scores(self, rewording: Rewording) -> np.ndarray:
        """Per word, of the original or of a rewording that got a distance. NaN for a word with no token."""
        return self._subject.reading_of(rewording).scores.copy()

    async def _read(self, rewordings: Sequence[Rewording], zeroed: Sequence[int] = ()) -> list[Reading]:
        subject = self._subject
        words: Iterable[int | None] = zeroed or [None] * len(rewordings)
        queries = [Query(r, subject.reading, word) for r, word in zip(rewordings, words, strict=True)]
        await _Need(subject, queries=[query for query in queries if _key(query) not in subject.readings])
        self._queried.update(map(_key, queries))
        return [subject.readings[_key(query)] for query in queries]


@dataclass(frozen=True)
class Found:
    steps: list[Rewording]
    """From the original on. The subject has a reading of each."""
    rejected: dict[str, int]
    queries: int


def run_searches(
    work: Sequence[tuple[Search, Attempt]],
    checks: Mapping[str, RewordingFilter],
    reader: Reader,
    advance: Advance = unheard,
) -> list[Found]:
    running = dict(enumerate(_verified(search, attempt) for search, attempt in work))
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
                raise InputError("A search may await only its attempt's methods, and nothing from asyncio.")
            # Checks go first, so that every search has its candidates in the model's next batch.
            if checking := [i for i, need in needs.items() if need.checks]:
                _check([needs.pop(i) for i in checking], checks)
            elif needs:
                _read([needs.pop(i) for i in list(needs)], reader)
            shares = [1 if i in found else a._depth / (a.budget + 1) for i, (_, a) in enumerate(work)]
            advance(sum(shares) / len(work) - done)
            done = sum(shares) / len(work)
    finally:
        for coroutine in running.values():
            coroutine.close()
    return [found[i] for i in range(len(work))]


async def _verified(search: Search, attempt: Attempt) -> Found:
    """A search is not taken at its word."""
    has_room = attempt.budget and attempt.synonyms
    steps = await search(attempt) if has_room else []
    if not isinstance(steps, Sequence) or not all(isinstance(step, Rewording) for step in steps):
        raise InputError("A search must return a list of rewordings, from the fewest edits to the most.")
    rejected, queries = Counter(attempt._rejected.values()), len(attempt._queried)
    for step, is_allowed in zip(steps, await attempt.allowed(steps), strict=True):
        if not is_allowed:
            raise InputError(
                f"The search returned a rewording that breaks the rule {attempt._rejected[step._key]!r}. "
                "Return only those that attempt.distances() or attempt.allowed() accepted."
            )
    await attempt._read(steps)
    return Found([attempt.original, *steps], dict(rejected), queries)


def _check(needs: Sequence[_Need], checks: Mapping[str, RewordingFilter]) -> None:
    passing = {(need.subject, r._key): r for need in needs for r in need.checks}
    for name, allows in checks.items():
        verdicts = list(allows(list(passing.values()))) if passing else []
        if len(verdicts) != len(passing):
            raise InputError(f"The constraint {name!r} must return one True or False for each rewording.")
        for (subject, key), verdict in zip(list(passing), verdicts, strict=True):
            if not verdict:
                subject.objections[key] = name
                del passing[subject, key]
    for subject, key in passing:
        subject.objections[key] = None


def _read(needs: Sequence[_Need], reader: Reader) -> None:
    queries = {(need.subject, _key(query)): query for need in needs for query in need.queries}
    for (subject, key), reading in zip(queries, reader.read(list(queries.values())), strict=True):
        subject.readings[key] = reading


def _key(query: Query) -> tuple[SwapSet, int | None]:
    return query.rewording._key, query.zeroed
