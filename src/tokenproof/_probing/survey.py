"""Which of the user's rows are read, and which of their parts are masked, when not all can be."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from tokenproof._base.progress import in_batches
from tokenproof._data.examples import Example
from tokenproof._data.words import folded
from tokenproof._models.encoded import Encoded
from tokenproof._models.model import Model
from tokenproof._probing.edits import parts_of, places_of
from tokenproof._probing.texts import Text

_ROWS_AT_ONCE = 64

_FEWEST_ROWS = 8

Strata = tuple[np.ndarray, ...]
"""Sets of one row's parts, tokens or words, that are sampled apart. They may overlap."""


def distinct_in_random_order(examples: Sequence[Example], seed: int) -> list[Example]:
    """A repeated text is no new evidence, and would make every test look surer than it is."""
    first = {tuple(" ".join(folded(s).split()) for s in row.content): row for row in reversed(examples)}
    rows = sorted(first.values(), key=lambda row: row.row)
    return [rows[i] for i in np.random.default_rng(seed).permutation(len(rows))]


def with_words(model: Model, examples: Sequence[Example], fewest: int = 1) -> Iterator[Encoded]:
    """They are encoded as they are asked for, since a file may hold millions."""
    for rows in map(model.encode, in_batches(examples, _ROWS_AT_ONCE)):
        yield from (row for row in rows if len(Text.of(row).units) >= fewest)


def distinct_as_read(rows: Iterable[Encoded]) -> Iterator[Encoded]:
    """Texts that differ only past the cut are one text to the model."""
    seen: set[Hashable] = set()
    for row in rows:
        read = tuple(row.ids), row.example.span
        if not (row.truncated and read in seen):
            seen.add(read)
            yield row


def within(tokens: float, rows: Iterable[Encoded]) -> list[Encoded]:
    """The first rows, until they hold this many tokens."""
    taken = []
    for row in rows:
        taken.append(row)
        tokens -= len(row.ids)
        if tokens <= 0:
            break
    return taken


def holding(entry: str, model: Model, examples: Sequence[Example]) -> Iterator[Encoded]:
    """The rows in which the model reads the word, phrase or pair."""
    longest = max(folded(" ".join(parts_of(entry))).split(), key=len)
    likely = [row for row in examples if any(longest in folded(text) for text in row.segments)]
    return (row for row in with_words(model, likely) if places_of([entry], Text.of(row)))


@dataclass(frozen=True)
class OcclusionPlan:
    """Masking one part of a text at a time, within a budget: in full it costs the square of each length."""

    rows: list[int]
    strata: list[Strata]
    """For each of the rows, the parts to mask."""
    sampled: bool

    @classmethod
    def within(
        cls,
        budget: int,
        strata: Sequence[Strata],
        *,
        quotas: Sequence[int],
        lengths: Sequence[int],
        seed: int,
    ) -> "OcclusionPlan":
        """Everything if that fits. Otherwise each stratum's quota, in as many random rows as fit."""
        if sum(len(_union(row)) * length for row, length in zip(strata, lengths, strict=True)) <= budget:
            return cls(list(range(len(strata))), list(strata), sampled=False)
        rng = np.random.default_rng(seed)
        chosen: dict[int, Strata] = {}
        for i in rng.permutation(len(strata)).tolist():
            if budget <= 0 and len(chosen) >= _FEWEST_ROWS:
                break
            chosen[i] = tuple(
                rng.permutation(stratum)[:quota] for stratum, quota in zip(strata[i], quotas, strict=True)
            )
            budget -= len(_union(chosen[i])) * lengths[i]
        return cls(list(chosen), list(chosen.values()), sampled=True)

    @property
    def parts(self) -> list[np.ndarray]:
        """For each of the rows, all that are masked."""
        return list(map(_union, self.strata))


def _union(strata: Strata) -> np.ndarray:
    return np.unique(np.concatenate(strata))
