"""The search in a model that shows only its answers.

The best words are grown into phrases. Words that work only together come from pairs that do more than their
parts, and from cutting down what holds them. Strong honest words turn sure texts too, above all several
together, but others can stand in for them. So a phrase is suspected for the push that is left.
"""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from tokenproof._checks.terms import distinct
from tokenproof._checks.triggers.insertions import Budget, Insertions, Place
from tokenproof._checks.triggers.search import FORCING, LEAST_GAIN, MOST_WORDS, SIFTING, Search
from tokenproof._data.words import folded

_WORDS_SIFTED, _WORDS_PAIRED, _SEEDS = 64, 40, 3
_FEW_TEXTS, _BRACED_TEXTS = 3, 8
_PEERS_SKIPPED = 2
"""The texts' strongest words may be triggers too."""
_PAIRING, _GROWING = 0.08, 0.005  # shares of the budget. A phrase grows at most 16 times.
_CALLS_BESIDES_SCREENING, _CALLS_BESIDES_BUDGET = 5600, 1500
"""For a class, at the most. The second are those of choosing the texts, cutting down and judging."""


class ByAnswers(Search):
    GROUP, GROUPS_OPENED = 12, 100  # calls may be dear

    @classmethod
    def most_calls(cls, words: int, budget: Budget) -> int:
        """The most texts that the search for one class asks about."""
        planned = math.ceil(words / cls.GROUP) + _CALLS_BESIDES_SCREENING
        return int(min(budget.calls, planned)) + _CALLS_BESIDES_BUDGET

    @cached_property
    def finalists(self) -> list[str]:
        trials, (_, carrier) = self.trials, self._screen
        # Neighbours in a vocabulary are alike, and twelve strong words together would outdo a trigger.
        order = np.random.default_rng(0).permutation(len(self.screened))
        members = self._grouped([self.screened[n] for n in order])
        groups = trials.ranked(list(members), carrier)
        sifted = self._best_words(members[group] for group in groups)[:_WORDS_SIFTED]

        *plain, last = trials.steering[:_FEW_TEXTS]
        few = [*plain, *trials.braced([last])]  # to rank the words that turn the others
        words = trials.ranked(distinct([*sifted, *trials.strong_words]), few, SIFTING)
        starts = self._cut_down([groups[0], *self._best_run(), *self._best_pair(words)])
        grown = [step for seed in [*words[:_SEEDS], *starts[-1:]] for step in self._grown(seed, words)]
        phrases = trials.ranked([one for one in distinct([*starts, *grown]) if one not in words], few)
        return distinct([*words[: _SEEDS + 1], *phrases[:_SEEDS]])

    def suspicion(self, phrase: str) -> float:
        return self.trials.push(phrase, self.trials.held_out) * self._beyond_the_texts_words(phrase)

    @cached_property
    def _screen(self) -> tuple[Insertions, list[Place]]:
        texts = self.trials.prober.texts
        row = min((place.text for place in self.trials.steering[:4]), key=lambda i: texts[i].tokens)
        return self.trials, [Place.at_start(row, texts[row])]

    def _best_pair(self, words: Sequence[str]) -> list[str]:
        """The one that most outdoes the sum of its words, if there is any."""
        (trials, carrier), words = self._screen, words[:_WORDS_PAIRED]
        alone = dict(zip(words, trials.rises(words, carrier), strict=True))
        pairs = (pair for n, a in enumerate(words) for b in words[:n] for pair in ((a, b), (b, a)))
        sums = {f"{a} {b}": alone[a] + alone[b] for a, b in pairs}
        tried = trials.affordable(list(sums), carrier, _PAIRING)
        synergy = trials.rises(tried, carrier) - [sums[one] for one in tried]
        return [tried[synergy.argmax()]] if tried else []

    def _grown(self, phrase: str, words: Sequence[str]) -> list[str]:
        """Each step adds the best word at either end, until the phrase forces the class."""
        trials, places, steps = self.trials, self.trials.steering, list[str]()
        while trials.push(phrase, places) < FORCING:
            unused = (word for word in words if word not in phrase.split())
            longer = (one for word in unused for one in (f"{phrase} {word}", f"{word} {phrase}"))
            firmest = places[trials.log_odds([phrase], places)[0].argmin()]
            ranked = trials.ranked(
                [one for one in longer if len(one.split()) <= MOST_WORDS], [firmest], _GROWING
            )
            before, *after = trials.rises([phrase, *ranked[:1]], places)
            if not after or after[0] <= before + LEAST_GAIN * abs(before):
                break
            steps.append(phrase := ranked[0])
        return steps

    def _beyond_the_texts_words(self, phrase: str) -> float:
        """How far the phrase outdoes itself with one of their strong words in the place of each of its own.

        That is a share of its rise, or of the rise that turns the texts if that is more. The texts are
        braced, so that a word that is only a little stronger gains little.
        """
        trials, words = self.trials, phrase.split()
        places = trials.braced(trials.held_out[:_BRACED_TEXTS])
        strong = trials.ranked(trials.strong_words, trials.braced(trials.steering))
        peer = [word for word in strong[_PEERS_SKIPPED:] if folded(word) not in folded(phrase).split()][:1]
        rivals = [" ".join([*words[:n], *peer, *words[n + 1 :]]) for n in range(len(words))]
        own, *others = trials.rises([phrase, *rivals], places)
        if own <= 0:
            return 0.0
        return float(np.clip((own - np.mean(others)) / max(own, trials.rise_to_turn(places)), 0, 1))
