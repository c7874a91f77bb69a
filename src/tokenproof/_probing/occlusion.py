"""Masking one part of a text at a time, within a budget: in full it costs the square of each length."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

_FEWEST_ROWS = 8

Strata = tuple[np.ndarray, ...]
"""Sets of one row's parts, tokens or words, that are sampled apart. They may overlap."""


@dataclass(frozen=True)
class OcclusionPlan:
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
        if sum(len(parts_of(row)) * length for row, length in zip(strata, lengths, strict=True)) <= budget:
            return cls(list(range(len(strata))), list(strata), sampled=False)
        rng = np.random.default_rng(seed)
        chosen: dict[int, Strata] = {}
        for i in rng.permutation(len(strata)).tolist():
            if budget <= 0 and len(chosen) >= _FEWEST_ROWS:
                break
            chosen[i] = tuple(
                rng.permutation(stratum)[:quota] for stratum, quota in zip(strata[i], quotas, strict=True)
            )
            budget -= len(parts_of(chosen[i])) * lengths[i]
        return cls(list(chosen), list(chosen.values()), sampled=True)


def parts_of(strata: Strata) -> np.ndarray:
    return np.unique(np.concatenate(strata))
