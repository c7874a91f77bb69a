"""A beam search that asks the model only about the combinations that look best.

TEF spends its budget on the first words that help at all. Here every single edit is scored first. Edits
change an explanation almost independently, so adding up their effects forecasts any combination for free.
"""

import numpy as np

from tokenproof._perturb.attempt import Attempt
from tokenproof._perturb.rewording import Rewording, SwapSet

_TRIED_PER_PLACE = 4  # forecasts are rough, so several are put to the model for each place in the beam

WordSwap = tuple[int, str]


async def beam(width: int, attempt: Attempt) -> list[Rewording]:
    original = attempt.original
    singles = [
        original.with_swap(index, new) for index, synonyms in attempt.synonyms.items() for new in synonyms
    ]
    ranked = await _ranked(attempt, singles)
    effects = {
        swap: _shape(attempt, single) - _shape(attempt, original)
        for _, single in ranked
        for swap in single.swaps.items()
    }
    steps, reached = [], 0.0
    while ranked:
        distance, best = ranked[0]
        if distance > reached:
            steps.append(best)
            reached = distance
        if len(best.swaps) == attempt.budget:
            break
        parents = [rewording for _, rewording in ranked[:width]]
        ranked = await _ranked(attempt, _promising(attempt, parents, effects, _TRIED_PER_PLACE * width))
    return steps


async def _ranked(attempt: Attempt, rewordings: list[Rewording]) -> list[tuple[float, Rewording]]:
    scored = zip(await attempt.distances(rewordings), rewordings, strict=True)
    return sorted(((d, rewording) for d, rewording in scored if d is not None), key=lambda pair: -pair[0])


def _promising(
    attempt: Attempt, parents: list[Rewording], effects: dict[WordSwap, np.ndarray], count: int
) -> list[Rewording]:
    """The parents' children with the lowest forecast correlation."""
    swaps, changes = list(effects), np.stack(list(effects.values()))
    forecasts = np.stack([_shape(attempt, parent) + changes for parent in parents])
    correlations = forecasts @ _shape(attempt, attempt.original) / np.linalg.norm(forecasts, axis=-1)
    children: dict[SwapSet, Rewording] = {}
    for place in np.argsort(correlations, axis=None, kind="stable"):
        parent, (index, new) = parents[place // len(swaps)], swaps[place % len(swaps)]
        if index not in parent.swaps:
            child = parent.with_swap(index, new)
            children[child._key] = child
        if len(children) == count:
            break
    return list(children.values())


def _shape(attempt: Attempt, rewording: Rewording) -> np.ndarray:
    """The scores, centred and of unit length, so that a dot product is a correlation."""
    scores = attempt.scores(rewording)
    centred = np.nan_to_num(scores - np.nanmean(scores))
    return centred / np.linalg.norm(centred)
