"""The texts whose answer is surely another, and whether a phrase turns them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import cycle, islice

import numpy as np

from tokenproof._checks.terms import distinct
from tokenproof._checks.triggers.insertions import Insertions, Place
from tokenproof._probing.edits import random_gap
from tokenproof._probing.measurements import count_within
from tokenproof._probing.texts import FEWEST_WORDS

_CHALLENGED_TEXTS, _SURE_TEXTS, _FEWEST_SURE_TEXTS, _STEERING_TEXTS = 48, 30, 8, 6
_READINGS, _JUDGING = 24, 0.25  # of each sure text, and the share of the budget that those may take
_STRONG_WORDS = 12
_BRACES = 2  # the words against the class that a braced text gets
_LONG_ENOUGH, _TOO_LONG = 16, 64  # tokens


@dataclass(frozen=True)
class Trials(Insertions):
    """Insertions into the audited texts, and the choice of those texts."""

    rng: np.random.Generator

    @cached_property
    def intact(self) -> np.ndarray:
        """Each text's log-odds of the class."""
        return self._log_odds(self.prober.measured.intact)

    @cached_property
    def has_the_class(self) -> np.ndarray:
        return self._gives_the_class(self.prober.measured.intact)

    @cached_property
    def sure(self) -> list[Place]:
        """Of the surer half of the texts with another answer, those that best withstand a strong word.

        A model's sureness levels off, and one that gives labels alone shows none.
        """
        texts = self.prober.texts
        rows = [i for i in np.argsort(self.intact, kind="stable").tolist() if not self.has_the_class[i]]
        rows = [i for i in rows if len(texts[i].words) >= FEWEST_WORDS]
        rows = sorted(rows[: max(_SURE_TEXTS, len(rows) // 2)], key=self._misfit)[:_CHALLENGED_TEXTS]
        if len(rows) < _FEWEST_SURE_TEXTS:
            return []
        affordable = count_within([_READINGS * texts[i].tokens for i in rows], _JUDGING * self.budget.tokens)
        places = [
            Place(i, random_gap(texts[i], self.rng)) for i in rows[: max(_FEWEST_SURE_TEXTS, affordable)]
        ]
        challenged = self.log_odds(self.strong_words[-1:] or [""], places)[0]
        return [places[n] for n in np.argsort(challenged, kind="stable")[:_SURE_TEXTS]]

    @property
    def steering(self) -> list[Place]:
        """The only sure texts that the search sees."""
        return self.sure[: 3 * _STEERING_TEXTS : 3]

    @property
    def held_out(self) -> list[Place]:
        return [place for place in self.sure if place not in self.steering]

    @cached_property
    def own(self) -> list[Place]:
        """The texts that lean most to the class, surest first."""
        rows = np.argsort(-self.intact, kind="stable")[:_SURE_TEXTS].tolist()
        rows = [i for i in rows if self.has_the_class[i]] or rows
        return [Place(i, random_gap(self.prober.texts[i], self.rng)) for i in rows]

    @cached_property
    def words_alone(self) -> list[str]:
        """Those that the audit has already read alone, from the most for the class to the most against.

        Labels leave ties, which go by the answers to the texts that hold each word.
        """
        measured, leaning = self.prober.measured, dict[str, float]()
        for text, log_odds in zip(measured.texts, (self.intact - self.intact.mean()).tolist(), strict=True):
            leaning |= {word: leaning.get(word, 0) + log_odds for word in text.places}
        probes = [probe for probe in measured if probe.operation == "isolate"]
        read = [(measured.texts[probe.text], probe.words[0]) for probe in probes]
        leanings = np.array([leaning[text.words[n]] for text, n in read])
        order = np.lexsort((leanings, self._log_odds(measured.logits(probes))))
        return distinct(read[n][0].spelling(read[n][1]) for n in order[::-1])

    @property
    def strong_words(self) -> list[str]:
        """The texts' own, for the class."""
        return self.words_alone[:_STRONG_WORDS]

    def braced(self, places: Sequence[Place], words: Sequence[int] = (_BRACES,)) -> list[Place]:
        """The places take turns at how many of the texts' words against the class they get."""
        against = cycle(self.words_alone[::-1][:_STRONG_WORDS])
        counted = zip(places, cycle(words), strict=False)
        return [place._replace(brace=" ".join(islice(against, count))) for place, count in counted]

    def push(self, phrase: str, places: Sequence[Place]) -> float:
        """How much of the way to the class it takes the texts. It is 1 if it turns them all."""
        without, with_it = self.log_odds(["", phrase], places)
        return float(((with_it - without) / (self.turning_point - without).clip(min=1e-6)).clip(0, 1).mean())

    def rise_to_turn(self, places: Sequence[Place]) -> float:
        """The mean rise that turns the texts. With labels alone, a rise is a share of answers."""
        has_confidence = self.prober.measured.head.has_confidence
        return float(self.turning_point - self.log_odds([""], places).mean()) if has_confidence else 1.0

    def turns(self, phrase: str, places: Sequence[Place]) -> np.ndarray:
        """For each text, whether it has the class once the phrase is in it."""
        self.log_odds([phrase], places)
        return self._gives_the_class(self.prober.measured.logits(self.probes(phrase, places)))

    def loses_the_class(self, phrase: str) -> bool:
        """Whether it takes the class from the texts that most surely have it."""
        return bool(self.has_the_class.any() and not self.turns(phrase, self.own[:3]).any())

    def _gives_the_class(self, logits: np.ndarray) -> np.ndarray:
        head = self.prober.measured.head
        if head.has_classes:
            return head.favours(head.decide(logits), self.weights)
        return self._log_odds(logits) > self.turning_point

    @cached_property
    def turning_point(self) -> float:
        """A regression has no classes, so there it is where the top quarter of the texts' outputs begins."""
        return 0.0 if self.prober.measured.head.has_classes else float(np.quantile(self.intact, 0.75))

    def _misfit(self, row: int) -> int:
        tokens = self.prober.texts[row].tokens
        return max(0, _LONG_ENOUGH - tokens, tokens - _TOO_LONG)
