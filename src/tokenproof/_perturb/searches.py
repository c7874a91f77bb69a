"""The searches. TEF and its baselines differ in the order of the words and in the choice of a synonym."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial

import numpy as np

from tokenproof._base.errors import InputError, flag
from tokenproof._perturb.attempt import Attempt, Search
from tokenproof._perturb.rewording import Rewording
from tokenproof._perturb.settings import PerturbSettings
from tokenproof._perturb.synonyms import Synonyms
from tokenproof._perturb.synonyms.tables import SynonymTable

_TRIED_PER_PLACE = 4  # forecasts are rough, so several are put to the model for each place in the beam

Order = Callable[[Attempt], Awaitable[Sequence[int]]]
Choice = Callable[[Attempt, Rewording, list[Rewording]], Awaitable[Rewording | None]]


async def word_by_word(order: Order, choose: Choice, attempt: Attempt) -> list[Rewording]:
    steps = [attempt.original]
    for index in await order(attempt):
        candidates = [steps[-1].with_swap(index, new) for new in attempt.synonyms[index]]
        if chosen := await choose(attempt, steps[-1], candidates):
            steps.append(chosen)
        if len(steps[-1].swaps) == attempt.budget:
            break
    return steps[1:]


async def by_importance(attempt: Attempt) -> list[int]:
    importance = await attempt.importance()
    return sorted(importance, key=lambda index: -importance[index])


async def at_random(attempt: Attempt) -> list[int]:
    return attempt.rng.permutation(list(attempt.synonyms)).tolist()


async def farthest(attempt: Attempt, current: Rewording, candidates: list[Rewording]) -> Rewording | None:
    """The candidate with the largest distance from the original, if it beats the distance reached so far."""
    reached = (await attempt.distances([current]))[0] if current.swaps else 0
    distances = [d or 0 for d in await attempt.distances(candidates)]
    return candidates[distances.index(max(distances))] if max(distances) > (reached or 0) else None


async def any_valid(attempt: Attempt, current: Rewording, candidates: list[Rewording]) -> Rewording | None:
    """Uniform among those that pass the filters, whatever it does to the explanation."""
    for i in attempt.rng.permutation(len(candidates)):
        if await attempt.distances([candidates[i]]) != [None]:
            return candidates[i]
    return None


async def first_allowed(
    attempt: Attempt, current: Rewording, candidates: list[Rewording]
) -> Rewording | None:
    verdicts = await attempt.allowed(candidates)
    return candidates[verdicts.index(True)] if any(verdicts) else None


def universal(settings: PerturbSettings, table: Synonyms) -> Search:
    """The words that an earlier run replaced most get their most frequent synonym. No model is asked."""
    if not isinstance(table, SynonymTable) or not any(
        any(weights.values()) for weights in table.entries.values()
    ):
        raise InputError(
            f"The search universal needs counts. Pass {flag.synonyms} with an earlier run's "
            "substitutions.json."
        )

    async def by_count(attempt: Attempt) -> list[int]:
        return sorted(attempt.synonyms, key=lambda i: -sum(table.weights(attempt.original.words[i]).values()))

    return partial(word_by_word, by_count, first_allowed)


async def beam(width: int, attempt: Attempt) -> list[Rewording]:
    """A beam search that asks the model only about the combinations that look best.

    TEF spends its budget on the first words that help at all. Here every single edit is scored first. Edits
    change an explanation almost independently, so adding up their effects forecasts any combination for free.
    """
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
    attempt: Attempt, parents: list[Rewording], effects: dict[tuple[int, str], np.ndarray], count: int
) -> list[Rewording]:
    """The parents' children with the lowest forecast correlation."""
    swaps, changes = list(effects), np.stack(list(effects.values()))
    forecasts = np.stack([_shape(attempt, parent) + changes for parent in parents])
    correlations = forecasts @ _shape(attempt, attempt.original) / np.linalg.norm(forecasts, axis=-1)
    children: dict[Rewording, None] = {}  # a set that keeps its order
    for place in np.argsort(correlations, axis=None, kind="stable"):
        parent, (index, new) = parents[place // len(swaps)], swaps[place % len(swaps)]
        if index not in parent.swaps:
            children[parent.with_swap(index, new)] = None
        if len(children) == count:
            break
    return list(children)


def _shape(attempt: Attempt, rewording: Rewording) -> np.ndarray:
    """The scores, centred and of unit length, so that a dot product is a correlation."""
    scores = attempt.scores(rewording)
    centred = np.nan_to_num(scores - np.nanmean(scores))
    return centred / np.linalg.norm(centred)


SEARCHES: dict[str, Callable[[PerturbSettings, Synonyms], Search]] = {
    "tef": lambda *_: partial(word_by_word, by_importance, farthest),
    "ra": lambda *_: partial(word_by_word, at_random, any_valid),
    "ri": lambda *_: partial(word_by_word, at_random, farthest),
    "rs": lambda *_: partial(word_by_word, by_importance, any_valid),
    "beam": lambda settings, _: partial(beam, settings.beam_width),
    "universal": universal,
}
