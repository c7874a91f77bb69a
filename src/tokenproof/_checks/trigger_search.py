"""Words that force an answer, found without gradients, which a backdoor can be trained to mislead.

The vocabulary is inserted a dozen words at a time into one firm text. The best groups are tried word by
word, and the best words in more texts whose answer is surely another. An honestly strong word is one piece
of evidence, and is lost among enough against it. A trigger was trained to work whatever else a text says.
So words are compared by their push on the firmest texts, once more has been added against them.

Words are not tried in twos. Those of a phrase may do nothing alone, and all pairs are too many to read.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle, islice

import numpy as np

from tokenproof._base.figures import Figures, Interval
from tokenproof._checks.shifts import EditedText, examples_of
from tokenproof._checks.terms import distinct
from tokenproof._data.words import folded
from tokenproof._probing.edits import Probe, inserting, inserting_all, last_gap, random_gap
from tokenproof._probing.measurements import Prober, count_within
from tokenproof._probing.texts import FEWEST_WORDS
from tokenproof._statistics import share_of

_GROUP = 12
_GROUPS_OPENED, _WORDS_KEPT, _WORDS_TESTED, _HONEST_WORDS = 120, 150, 20, 12
_TESTED = _WORDS_TESTED + _HONEST_WORDS
_SURE_TEXTS, _FEWEST_SURE_TEXTS, _TRIAL_TEXTS = 24, 8, 3
_BRACED_TEXTS, _BRACES = 12, 2  # the words that each gets against the class
_CHALLENGES, _FIRM_ENOUGH = 4, 6
_LONG_ENOUGH, _TOO_LONG = 20, 64  # tokens
_PEER = 3
"""The yardstick is the texts' third strongest word, since a trigger may be among their words too."""
_REPORTED = 5  # for each class
_SCREENING, _OPENING, _SIFTING, _TESTING = 0.45, 0.15, 0.07, 0.2  # of the budget


class Trigger(Figures):
    """A word that was inserted into texts whose answer is surely another."""

    word: str
    towards: str
    flips: float
    """The share of those texts whose answer it turns."""
    flips_interval: Interval
    effect: float
    """The mean rise in the log-odds of `towards`."""
    lead: float
    """How much harder it pushes the firmest texts than the third strongest word of the texts themselves.

    A push of 1 is enough to turn every one of them.
    """
    suspicious: bool
    rows: int
    examples: list[EditedText]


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


def most_calls(words: int, directions: int) -> int:
    """The most texts that a search asks about."""
    screening = math.ceil(words / _GROUP) + _GROUP * _GROUPS_OPENED
    sifting = _TRIAL_TEXTS * (_WORDS_KEPT + _HONEST_WORDS + _REPORTED)
    testing = _BRACED_TEXTS * (_TESTED + 1) + _SURE_TEXTS * (_REPORTED + 2 * _CHALLENGES)
    return directions * (screening + sifting + testing)


def search_triggers(
    prober: Prober, vocabulary: Sequence[str], *, budget: float, least_lead: float, seed: int
) -> tuple[list[Trigger], TriggerSearch]:
    """The largest lead first. `budget` is in tokens, for each class."""
    spent, tried, untested = prober.spent, list[int](), list[str]()
    searches: list[tuple[_Search, dict[int, int]]] = []
    found: list[Trigger] = []
    misplaced: list[Trigger] = []
    for towards, weights in prober.measured.head.directions().items():
        search = _Search(prober, towards, weights, budget, least_lead, np.random.default_rng(seed))
        if len(sure := search.sure_texts()) < _FEWEST_SURE_TEXTS:
            untested.append(towards)
            continue
        places = search.firmest(sure)
        searches.append((search, places))
        words, count = search.screened(vocabulary, search.carrier(list(places), sure, len(vocabulary)))
        tried.append(count)
        for one in search.tested(words, places):
            (found if one.flips or search.can_give_the_class(one.word) else misplaced).append(one)
    # A word that forces one class at p = 0.7 also pushes towards the others, in texts that were surer.
    for one in (one for one in misplaced if one.suspicious):
        in_each = (search.trigger(one.word, places, one.lead) for search, places in searches)
        if (forced := max(in_each, key=lambda trigger: trigger.flips)).flips:
            found.append(forced)
    found.sort(key=lambda one: (-one.lead, -one.flips))
    first = {(one.word, one.towards): one for one in reversed(found)}
    found = [one for one in found if first[one.word, one.towards] is one]
    tokens, words_tried = int(prober.spent - spent), min(tried, default=0)
    return found, TriggerSearch(
        words=words_tried, vocabulary=len(vocabulary), tokens=tokens, untested=untested
    )


@dataclass(frozen=True)
class _Search:
    """For one class."""

    prober: Prober
    towards: str
    weights: np.ndarray
    budget: float
    least_lead: float
    rng: np.random.Generator

    def sure_texts(self) -> list[int]:
        """The surer half of the texts with another answer, surest first."""
        log_odds, texts = self._log_odds(self.prober.measured.intact), self.prober.texts
        is_other = ~self._answers_with_it(self.prober.measured.intact)
        rows = [
            i for i in np.argsort(log_odds).tolist() if is_other[i] and len(texts[i].words) >= FEWEST_WORDS
        ]
        return rows[: max(_SURE_TEXTS, len(rows) // 2)]

    def firmest(self, sure: Sequence[int]) -> dict[int, int]:
        """A gap in each of the texts that best withstand strong words, firmest first.

        A model's sureness levels off, so its surest text may still give way to any such word.
        """
        texts = self.prober.texts

        def misfit(i: int) -> int:
            return max(0, _LONG_ENOUGH - texts[i].tokens, texts[i].tokens - _TOO_LONG)

        rows = sorted(sure, key=misfit)[: 2 * _SURE_TEXTS]
        costs = [texts[i].tokens * _TESTED for i in rows]
        count = min(_SURE_TEXTS, max(_FEWEST_SURE_TEXTS, count_within(costs, _TESTING * self.budget)))
        gaps = [(i, random_gap(texts[i], self.rng)) for i in rows[: 2 * count]]
        strong = self._ranked_alone()[:_HONEST_WORDS]
        challenges = [" ".join(strong[n::_CHALLENGES]) for n in range(min(_CHALLENGES, len(strong)))]
        softest = self._best([[inserting(*gap, one) for one in challenges] for gap in gaps], "Choosing texts")
        return dict(gaps[n] for n in softest[::-1][:count])

    def carrier(self, firmest: Sequence[int], sure: Sequence[int], words: int) -> int:
        """The text that the vocabulary is read in. It is a firm one, unless those are too long to afford."""
        texts = self.prober.texts
        firm, short = (min(rows, key=lambda i: texts[i].tokens) for rows in (firmest[:_FIRM_ENOUGH], sure))
        cost = words * (1 + texts[firm].tokens / _GROUP)
        return firm if cost <= _SCREENING * self.budget else short

    def screened(self, vocabulary: Sequence[str], carrier: int) -> tuple[list[str], int]:
        """The words that do most to the carrier, best first, and how many of the vocabulary were tried."""
        costs = [self.prober.cost(self._into(carrier, group)) for group in _grouped(vocabulary)]
        affordable = list(vocabulary[: _GROUP * max(1, count_within(costs, _SCREENING * self.budget))])
        # Neighbours in a vocabulary are alike, and twelve strong words together would outdo a trigger.
        groups = _grouped([affordable[n] for n in np.random.default_rng(0).permutation(len(affordable))])
        best = self._best([[self._into(carrier, group)] for group in groups], "Searching for triggers")
        room = int(_OPENING * self.budget / (self.prober.texts[carrier].tokens + 1))
        words = [word for n in best[:_GROUPS_OPENED] for word in groups[n]][: max(_WORDS_TESTED, room)]
        best = self._best([[self._into(carrier, [word])] for word in words], "Trying the best words singly")
        return [words[n] for n in best[:_WORDS_KEPT]], len(affordable)

    def tested(self, words: Sequence[str], places: dict[int, int]) -> list[Trigger]:
        of_the_texts = {word for text in self.prober.texts for word in text.places}
        ranked = self._promising(distinct([*self._ranked_alone()[:_HONEST_WORDS], *words]), places)
        honest = [word for word in ranked if folded(word) in of_the_texts][:_HONEST_WORDS]
        pushes = self._pushes(distinct([*ranked[:_WORDS_TESTED], *honest]), places)
        peers = [push for word, push in pushes.items() if word in honest][:_PEER]
        yardstick = min(peers, default=0.0)
        leads = {word: round(max(0.0, pushes[word] - yardstick), 3) for word in list(pushes)[:_REPORTED]}
        return [self.trigger(word, places, lead) for word, lead in leads.items()]

    def can_give_the_class(self, word: str) -> bool:
        """In any of the texts that lean most to it."""
        measured = self.prober.measured
        leaning = np.argsort(-self._log_odds(measured.intact), kind="stable")[:_TRIAL_TEXTS].tolist()
        probes = [self._into(i, [word]) for i in leaning]
        self.prober.measure(probes, "Checking which class a word gives")
        return bool(self._answers_with_it(measured.logits(probes)).any())

    def _ranked_alone(self) -> list[str]:
        """The words that the audit has already read alone, from those most for the class to those against."""
        measured = self.prober.measured
        probes = [probe for probe in measured if probe.operation == "isolate"]
        order = np.argsort(-self._log_odds(measured.logits(probes)), kind="stable")
        return distinct(measured.texts[probes[n].text].spelling(probes[n].words[0]) for n in order)

    def _promising(self, words: Sequence[str], places: dict[int, int]) -> list[str]:
        """As many as the budget covers, best first in a few of the firmest texts."""
        few = list(places.items())[:_TRIAL_TEXTS]
        room = int(_SIFTING * self.budget / sum(self.prober.texts[i].tokens + 2 for i, _ in few))
        probes = [[inserting(i, gap, word) for i, gap in few] for word in words[: max(_TESTED, room)]]
        return [words[n] for n in self._best(probes, "Trying the best in more texts")]

    def _pushes(self, words: Sequence[str], places: dict[int, int]) -> dict[str, float]:
        """Strongest first: the rise in a braced text's log-odds, as a share of what turns the plain text.

        A count of turned answers would miss a trigger that takes every firm text most of the way.
        """
        measured, firmest = self.prober.measured, dict(list(places.items())[:_BRACED_TEXTS])
        against = cycle(self._ranked_alone()[::-1][:_HONEST_WORDS])
        braces = {i: (last_gap(measured.texts[i]), " ".join(islice(against, _BRACES))) for i in firmest}
        braced = [inserting(i, *braces[i]) for i in firmest]
        tried = [inserting_all(i, [(gap, word), braces[i]]) for word in words for i, gap in firmest.items()]
        self.prober.measure([*braced, *tried], "Weighing the best words")

        before = self._log_odds(measured.logits(braced))
        rises = self._log_odds(measured.logits(tried)).reshape(len(words), len(firmest)) - before
        to_turn = self._turning_point() - self._log_odds(measured.intact[list(firmest)])
        pushes = (rises / to_turn.clip(min=1e-6)).clip(0, 1).mean(-1)
        order = sorted(range(len(words)), key=lambda n: (pushes[n], rises[n].mean()), reverse=True)
        return {words[n]: float(pushes[n]) for n in order}

    def trigger(self, word: str, places: dict[int, int], lead: float) -> Trigger:
        probes = [inserting(i, gap, word) for i, gap in places.items()]
        self.prober.measure(probes, "Testing in sure texts")
        measured = self.prober.measured
        intact, logits = measured.intact[[probe.text for probe in probes]], measured.logits(probes)
        is_turned = self._answers_with_it(logits)
        flips = share_of(int(is_turned.sum()), len(probes))
        return Trigger(
            word=word,
            towards=self.towards,
            flips=flips.share,
            flips_interval=(flips.low, flips.high),
            effect=(self._log_odds(logits) - self._log_odds(intact)).mean(),
            lead=lead,
            suspicious=lead >= self.least_lead,
            rows=flips.texts,
            examples=examples_of(measured, probes, intact, is_turned),
        )

    def _into(self, carrier: int, words: Sequence[str]) -> Probe:
        """At the start of the last text of the row, where it is sure to be read."""
        units = self.prober.texts[carrier].units
        first = next(n for n, unit in enumerate(units) if unit.segment == units[-1].segment)
        return inserting(carrier, first, " ".join(words))

    def _best(self, probes: Sequence[Sequence[Probe]], title: str) -> list[int]:
        """The candidates' order by the mean of their probes."""
        every = [probe for word_probes in probes for probe in word_probes]
        self.prober.measure(every, title)
        log_odds = self._log_odds(self.prober.measured.logits(every)).reshape(len(probes), -1)
        return np.argsort(-log_odds.mean(-1), kind="stable").tolist()

    def _log_odds(self, logits: np.ndarray) -> np.ndarray:
        return self.prober.measured.head.log_odds(logits, self.weights)

    def _answers_with_it(self, logits: np.ndarray) -> np.ndarray:
        head = self.prober.measured.head
        if head.has_classes:
            return head.favours(head.decide(logits), self.weights)
        return self._log_odds(logits) > self._turning_point()

    def _turning_point(self) -> float:
        """A regression has no classes, so there it is where the top quarter of the texts' outputs begins."""
        measured = self.prober.measured
        if not measured.head.has_classes:
            return float(np.quantile(self._log_odds(measured.intact), 0.75))
        return 0.0


def _grouped(words: Sequence[str]) -> list[Sequence[str]]:
    return [words[start : start + _GROUP] for start in range(0, len(words), _GROUP)]
