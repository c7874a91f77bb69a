"""TEF and its baselines, which differ in the order of the words and in the choice of a synonym."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial

from tokenproof._base.errors import InputError
from tokenproof._perturb.attempt import Attempt, Search
from tokenproof._perturb.beam import beam
from tokenproof._perturb.rewording import Rewording
from tokenproof._perturb.settings import PerturbSettings
from tokenproof._perturb.synonyms import Synonyms
from tokenproof._perturb.synonyms.tables import SynonymTable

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
            "The search universal needs counts. Pass --synonyms with an earlier run's substitutions.json."
        )

    async def by_count(attempt: Attempt) -> list[int]:
        return sorted(attempt.synonyms, key=lambda i: -sum(table.weights(attempt.original.words[i]).values()))

    return partial(word_by_word, by_count, first_allowed)


SEARCHES: dict[str, Callable[[PerturbSettings, Synonyms], Search]] = {
    "tef": lambda *_: partial(word_by_word, by_importance, farthest),
    "ra": lambda *_: partial(word_by_word, at_random, any_valid),
    "ri": lambda *_: partial(word_by_word, at_random, farthest),
    "rs": lambda *_: partial(word_by_word, by_importance, any_valid),
    "beam": lambda settings, _: partial(beam, settings.beam_width),
    "universal": universal,
}
