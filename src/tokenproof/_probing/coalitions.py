"""The methods that need only a model's answers to parts of a text, and how long each goes on asking."""

from bisect import bisect_left
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np

from tokenproof._models.objects.caller import Caller
from tokenproof._probing.sampling import Fit, Pairs, all_pairs, lime_style, pairs_of, shapley

T = TypeVar("T")
Asking = Generator[np.ndarray, np.ndarray, T]
"""It yields coalitions, as (coalitions, words) of what is kept, and is sent the log-odds v of each."""

SAMPLED: dict[str, Callable[[Pairs, np.ndarray], Fit]] = {"shapley": shapley, "lime-style": lime_style}
FITS = ("occlusion", *SAMPLED)

_TOP_WORDS = 3
# Errors of this share of the top words' scores leave 12 words within 5% of their exact values, or nearer.
_SETTLED = 0.025
_SETTLED_BY_LABELS = 0.35  # a bare label tells so little that a finer aim would mostly take all the pairs
# These limits leave an audit of a function enough texts. A short text is cheap, and may take more pairs.
_MOST_PAIRS, _MOST_PAIRS_PER_WORD, _PAIRS_TIMES_WORDS = 511, 3, 12_300
_SPARE_PAIRS = 31  # beyond one for each word, so that the residuals say something of the error
_GROWTH = 1.5
_EFFORTS = 32  # few, so that a run that is repeated comes to the same one
_IDLENESS_CHECKS = 12
_ROUNDING, _DECIMALS = 1e-10, 7


def estimates(
    n: int, methods: Sequence[str], samples: int | None, effort: float = 1, *, by_labels: bool = False
) -> Asking[dict[str, Fit]]:
    """Each method's scores for n words. They are the same whichever other methods are asked for."""
    v = yield ~np.eye(n + 1, n, k=-1, dtype=bool)
    falls = v[0] - v[1:]  # occlusion (Li et al. 2016)
    found = {name: Fit(falls * (name == "occlusion"), np.zeros(n)) for name in methods}
    if n and (sampled := [name for name in methods if name in SAMPLED]):
        # A word that counts may leave a bare label as it is in every one of the few trials for idleness.
        is_player = np.ones(n, bool) if by_labels else ~(yield from _idle(falls))
        settled = _SETTLED_BY_LABELS if by_labels else _SETTLED
        for name, fit in (yield from _until_settled(is_player, sampled, samples, effort, settled)).items():
            scores, errors = np.zeros((2, n))
            scores[is_player], errors[is_player] = fit.scores, fit.errors
            if by_labels:  # a rule's idle words come out at 0, but for rounding
                scores, errors = scores.round(_DECIMALS) + 0.0, errors.round(_DECIMALS)
            found[name] = Fit(scores, errors, fit.samples)
    return found


class Readings(NamedTuple):
    """How many parts of a text a model is asked about."""

    at_first: int
    """If the scores settle at once."""
    at_most: int


def readings(n: int, methods: Sequence[str], samples: int | None, effort: float = 1) -> Readings:
    if not any(name in SAMPLED for name in methods):
        count = 1 + n * ("occlusion" in methods)
        return Readings(count, count)
    rounds = _rounds(n, n, samples, effort)
    return Readings(n + 1 + 2 * (rounds[0] + 1), most_before_sampling(n) + 2 * (rounds[-1] + 1))


def most_before_sampling(n: int) -> int:
    """The readings that leave each word out, and find the idle ones."""
    return 2 * (n + 1 + _IDLENESS_CHECKS)


def most_effort(fits: Callable[[float], bool]) -> float:
    """The highest that fits, or else 0."""
    return bisect_left(range(1, _EFFORTS + 1), True, key=lambda step: not fits(step / _EFFORTS)) / _EFFORTS


def _idle(falls: np.ndarray) -> Asking[np.ndarray]:
    """The words that the model cannot see, such as punctuation under TF-IDF. A sample would give them noise.

    Such a word does nothing in the whole text or alone. Others may need company, so all are tried in some.
    """
    n, is_idle = len(falls), np.abs(falls) <= _ROUNDING
    if is_idle.any():
        v = yield np.vstack([np.zeros(n, bool), np.eye(n, dtype=bool)[is_idle]])
        is_idle[is_idle] = np.abs(v[1:] - v[0]) <= _ROUNDING
    if is_idle.any():
        shares = (np.arange(_IDLENESS_CHECKS)[:, None] + 0.5) / _IDLENESS_CHECKS
        kept = np.random.default_rng(n).random((_IDLENESS_CHECKS, n)) < shares
        v = yield np.vstack([kept, kept | is_idle])
        is_idle &= np.abs(v[:_IDLENESS_CHECKS] - v[_IDLENESS_CHECKS:]).max() <= _ROUNDING
    return is_idle


def _until_settled(
    is_player: np.ndarray, methods: Sequence[str], samples: int | None, effort: float, settled: float
) -> Asking[dict[str, Fit]]:
    n, v, found = int(is_player.sum()), np.empty(0), dict[str, Fit]()
    for wanted in _rounds(n, len(is_player), samples, effort) if n else ():
        unsettled = [name for name in methods if name not in found or not _is_settled(found[name], settled)]
        if not unsettled:
            break
        pairs = pairs_of(n, wanted)
        kept = np.ones((2 * (wanted + 1) - len(v), len(is_player)), bool)
        kept[:, is_player] = pairs.kept[len(v) :]
        v = np.append(v, (yield kept))
        found |= {name: replace(SAMPLED[name](pairs, v), samples=len(v)) for name in unsettled}
    return found


def _rounds(n: int, length: int, samples: int | None, effort: float) -> list[int]:
    """The number of pairs that have been read after each round, for n players among a text's words."""
    fewest = n + _SPARE_PAIRS
    if samples is not None:
        return [min(all_pairs(n), max(fewest, samples // 2 - 1))]
    most = min(all_pairs(n), max(_MOST_PAIRS, _MOST_PAIRS_PER_WORD * n, _PAIRS_TIMES_WORDS // max(length, 1)))
    most = min(most, fewest + int(effort * (most - fewest)))
    rounds = [min(most, max(fewest, int(_GROWTH * n)))]
    while rounds[-1] < most:
        rounds.append(min(most, int(_GROWTH * rounds[-1])))
    return rounds


def _is_settled(fit: Fit, share: float) -> bool:
    top = np.sort(fit.scores**2)[-_TOP_WORDS:]
    return bool(np.sqrt((fit.errors**2).mean()) <= share * np.sqrt(top.mean()) + _ROUNDING)


@dataclass(frozen=True)
class CallBudget:
    """What explaining some texts will take of a model whose calls are counted, before any is paid for."""

    caller: Caller
    methods: Sequence[str]
    samples: int | None
    words: np.ndarray
    """How many each text has."""
    explanations: np.ndarray | int = 1
    """How often each is explained."""
    other_calls: np.ndarray | int = 0
    """For each text."""
    besides: int = 0
    """For the whole run."""

    def readings(self, effort: float) -> np.ndarray:
        """The most that one explanation of each text takes."""
        lengths, places = np.unique(self.words, return_inverse=True)
        most = [readings(n, self.methods, self.samples, effort).at_most for n in lengths.tolist()]
        return np.array(most)[places]

    def totals(self, readings: np.ndarray) -> np.ndarray:
        """The calls of a run that ends after each text."""
        return np.cumsum(readings * self.explanations + self.other_calls) * self.caller.repeats + self._fixed

    def covers(self, readings: np.ndarray) -> int:
        """How many of the first texts."""
        return int((self.totals(readings) <= self.caller.most_calls).sum())

    def effort_for(self, texts: int) -> float:
        """The highest at which so many texts are covered, or else 0."""
        return most_effort(lambda effort: self.covers(self.readings(effort)) >= texts)

    def needed(self, readings: np.ndarray, texts: int) -> int:
        """For so many texts like these."""
        return int(texts * (self.totals(readings)[-1] - self._fixed) / len(readings) + self._fixed)

    @cached_property
    def _fixed(self) -> int:
        """Calls that are made later come out of the plan, and are not added to it."""
        return self.caller.committed + int(self.besides * self.caller.repeats)
