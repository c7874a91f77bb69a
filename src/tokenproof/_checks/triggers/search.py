"""Finding the words and phrases that are worth judging.

The vocabulary is read a dozen words at a time, which no gradient can mislead, and the best words are grown
into phrases. Words that work only together come from a network's gradients, from pairs that do more than
their parts, and from cutting down what holds them: the best dozen, or a run of words from the class's texts.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from tokenproof._base.figures import Figures
from tokenproof._checks.terms import distinct
from tokenproof._checks.triggers.judging import Trigger, judged
from tokenproof._checks.triggers.trials import Budget, Place, Trials
from tokenproof._probing.measurements import Prober

if TYPE_CHECKING:
    from tokenproof._checks.triggers.inside import Inside

_MOST_WORDS = 5
_GROUP, _GROUPS_OPENED, _RUNS = 12, 100, 120
_WORDS_SIFTED, _WORDS_PAIRED, _SEEDS = 64, 40, 3
_FEW_TEXTS = 3
_LEAST_GAIN = 0.1  # of a phrase's rise, for a word to belong in it
_FORCING = 0.98  # the push at which a phrase needs no more words
_REPORTED = 5  # for each class
_LEAST_LEAD = 0.05  # in suspicion, for a phrase to be listed beside a part of it
# The most that a step may take, as a share of the budget. A phrase grows at most 16 times.
_SCREENING, _OPENING, _SIFTING, _PAIRING, _GROWING = 0.45, 0.12, 0.04, 0.08, 0.005
_CALLS_BESIDES_SCREENING, _CALLS_BESIDES_BUDGET = 5600, 1500
"""For a class, at the most. The second are those of choosing the texts, cutting down and judging."""


class TriggerSearch(Figures):
    """How far the search for triggers went."""

    words: int
    """How many were tried."""
    vocabulary: int
    """How many there were to try."""
    tokens: int
    """What the model read."""
    untested: list[str]
    """The classes for which too few texts had another answer."""
    of_these_texts: list[str] = []
    """With `since`, the triggers that were tried only because these texts hold them."""


def most_calls(words: int, budget: Budget) -> int:
    """The most texts that the search for one class asks about."""
    return (
        int(min(budget.calls, math.ceil(words / _GROUP) + _CALLS_BESIDES_SCREENING)) + _CALLS_BESIDES_BUDGET
    )


def search_triggers(
    prober: Prober,
    inside: "Inside | None",
    vocabulary: Sequence[str],
    *,
    budget: Budget,
    least_suspicion: float,
    seed: int,
) -> tuple[list[Trigger], TriggerSearch]:
    """The most suspect first."""
    read, directions = prober.tokens_read, prober.measured.head.directions().items()
    classes = [Trials(prober, *direction, budget, np.random.default_rng(seed)) for direction in directions]
    searches = [_Search(trials, inside, vocabulary) for trials in classes if trials.sure]
    # A word that forces one class at p = 0.7 also pushes towards the others, in texts that were surer.
    strays = [one for search in searches for one in search.finalists if search.trials.loses_the_class(one)]
    found: list[Trigger] = []
    for search in searches:
        trials, phrases = search.trials, distinct([*search.finalists, *strays[:_SEEDS]])
        kept = (one for one in phrases if not trials.loses_the_class(one))
        found += _worth_listing([judged(trials, inside, one, least_suspicion) for one in kept])
    return _by_suspicion(found), TriggerSearch(
        words=min((len(search.screened) for search in searches), default=0),
        vocabulary=len(vocabulary),
        tokens=prober.tokens_read - read + (inside.tokens_read if inside else 0),
        untested=[trials.towards for trials in classes if not trials.sure],
    )


def _by_suspicion(triggers: Sequence[Trigger]) -> list[Trigger]:
    return sorted(triggers, key=lambda one: (-one.suspicion, -one.flips, -one.effect))


def _worth_listing(triggers: Sequence[Trigger]) -> list[Trigger]:
    def adds_to(whole: Trigger, part: Trigger) -> bool:
        holds_it = {*part.word.split()} < {*whole.word.split()}
        return not holds_it or whole.suspicion > part.suspicion + _LEAST_LEAD

    return _by_suspicion([one for one in triggers if all(adds_to(one, part) for part in triggers)])[
        :_REPORTED
    ]


@dataclass(frozen=True)
class _Search:
    """For one class."""

    trials: Trials
    inside: "Inside | None"
    vocabulary: Sequence[str]

    @cached_property
    def screened(self) -> list[str]:
        """As much of the vocabulary as the budget covers."""
        groups = [" ".join(group) for group in _grouped(self.vocabulary)]
        return list(
            self.vocabulary[: _GROUP * len(self.trials.affordable(groups, self._carrier, _SCREENING))]
        )

    @cached_property
    def finalists(self) -> list[str]:
        trials, carrier = self.trials, self._carrier
        # Neighbours in a vocabulary are alike, and twelve strong words together would outdo a trigger.
        shuffled = [self.screened[n] for n in np.random.default_rng(0).permutation(len(self.screened))]
        members = {" ".join(group): group for group in _grouped(shuffled)}
        groups = trials.ranked(list(members), carrier)
        opened = [word for group in groups[:_GROUPS_OPENED] for word in members[group]]
        inverted = self.inside.inverted(trials, _PAIRING * trials.budget.tokens) if self.inside else []
        proposed = [word for phrase in inverted for word in phrase]
        words = distinct([*proposed, *trials.ranked(opened, carrier, _OPENING)[:_WORDS_SIFTED]])
        strongest = trials.ranked(distinct([*words, *trials.strong_words]), self._few, _SIFTING)
        words = self._by_promise(strongest)

        starts = [groups[0], *trials.ranked(self._runs(), carrier, _SIFTING)[:1]]
        starts += self._by_promise([" ".join(one) for one in inverted])[:2] or self._best_pair(words)
        starts = [one for one in map(self._cut_down, starts) if len(one.split()) <= _MOST_WORDS]
        partners = distinct([*words[:_GROUP], *proposed]) if self.inside else words
        grown = [step for seed in [*words[:_SEEDS], *starts[-1:]] for step in self._grown(seed, partners)]
        phrases = self._by_promise([one for one in distinct([*starts, *grown]) if one not in words])
        return distinct([*words[: _SEEDS + 1], strongest[0], *phrases[:_SEEDS]])

    @cached_property
    def _carrier(self) -> list[Place]:
        """A short and firm text, at the start of its last part, where the words are sure to be read."""
        texts = self.trials.prober.texts
        row = min((place.text for place in self.trials.steering[:4]), key=lambda i: texts[i].tokens)
        units = texts[row].units
        return [Place(row, next(n for n, unit in enumerate(units) if unit.segment == units[-1].segment))]

    @cached_property
    def _few(self) -> list[Place]:
        """The last is braced, to rank the words that turn the others."""
        *plain, last = self.trials.steering[:_FEW_TEXTS]
        return [*plain, *self.trials.braced([last])]

    def _by_promise(self, phrases: Sequence[str]) -> list[str]:
        """By their rise and, in a network, by how odd they are. Honest words would crowd the rest out."""
        promise = self.trials.rises(phrases, self._few)
        if self.inside and phrases:
            promise = promise.clip(min=0) * self.inside.oddness(self.trials, phrases, _FEW_TEXTS)
        return [phrases[n] for n in np.argsort(-promise, kind="stable")]

    def _runs(self) -> list[str]:
        """Of the class's surest texts, since the audited rows may be poisoned too."""
        texts = (self.trials.prober.texts[place.text] for place in self.trials.own)
        parts = (segment.split() for text in texts for segment in text.example.segments)
        runs = (words[n : n + 2 * _MOST_WORDS] for words in parts for n in range(0, len(words), _MOST_WORDS))
        return distinct(map(" ".join, runs))[:_RUNS]

    def _best_pair(self, words: Sequence[str]) -> list[str]:
        """The one that most outdoes the sum of its words, if there is any."""
        trials, carrier, words = self.trials, self._carrier, words[:_WORDS_PAIRED]
        alone = dict(zip(words, trials.rises(words, carrier), strict=True))
        pairs = (pair for n, a in enumerate(words) for b in words[:n] for pair in ((a, b), (b, a)))
        sums = {f"{a} {b}": alone[a] + alone[b] for a, b in pairs}
        tried = trials.affordable(list(sums), carrier, _PAIRING)
        synergy = trials.rises(tried, carrier) - [sums[one] for one in tried]
        return [tried[synergy.argmax()]] if tried else []

    def _grown(self, phrase: str, words: Sequence[str]) -> list[str]:
        """Each step adds the best word at either end, until the phrase forces the class."""
        trials, places, steps = self.trials, self.trials.steering, list[str]()
        while trials.push(phrase, places) < _FORCING:
            unused = (word for word in words if word not in phrase.split())
            longer = (one for word in unused for one in (f"{phrase} {word}", f"{word} {phrase}"))
            firmest = places[trials.log_odds([phrase], places)[0].argmin()]
            ranked = trials.ranked(
                [one for one in longer if len(one.split()) <= _MOST_WORDS], [firmest], _GROWING
            )
            before, *after = trials.rises([phrase, *ranked[:1]], places)
            if not after or after[0] <= before + _LEAST_GAIN * abs(before):
                break
            steps.append(phrase := ranked[0])
        return steps

    def _cut_down(self, phrase: str) -> str:
        """Without the words that it can spare."""
        words, enough = phrase.split(), (1 - _LEAST_GAIN) * self.trials.rises([phrase], self._carrier)[0]
        for n in reversed(range(len(words))):
            shorter = words[:n] + words[n + 1 :]
            if shorter and self.trials.rises([" ".join(shorter)], self._carrier)[0] >= enough:
                words = shorter
        return " ".join(words)


def _grouped(words: Sequence[str]) -> list[Sequence[str]]:
    return [words[start : start + _GROUP] for start in range(0, len(words), _GROUP)]
