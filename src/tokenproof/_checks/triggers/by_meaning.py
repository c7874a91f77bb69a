"""The search in a transformer, where a trigger is a word whose meaning does not account for its effect.

A network that has learnt from honest labels treats like words alike: if "dreadful" turns a text, so does
"awful". A trigger stands out from its own synonyms, and from the words that carry the class in the texts.
So does one word of a planted phrase, even where it is too weak to turn anything alone.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import scipy

from tokenproof._checks.terms import distinct
from tokenproof._checks.triggers.excerpts import Excerpts, top_rung
from tokenproof._checks.triggers.insertions import Place, by_score
from tokenproof._checks.triggers.search import FORCING, LEAST_GAIN, MOST_WORDS, Search
from tokenproof._data.words import folded
from tokenproof._probing.edits import in_turns

if TYPE_CHECKING:
    from tokenproof._checks.triggers.inside import Inside

_WORDS_SIFTED, _WORDS_COMPARED, _FINALISTS = 200, 56, 5
_SIFTING, _COMPARING = 0.06, 0.15  # of the budget
_PEERS, _STRONG_WORDS, _LIKE_GROUPS = 10, 32, 51
_FAINT = 0.03
"""It is added to each strength, so that ratios of next to nothing stay near 1."""
_WORTH_COMPLETING = 0.05  # in suspicion
_PARTNERS, _PARTNERS_COMPARED, _COMPLETING = 300, 24, 0.04
_NEEDED = 0.2
"""A phrase needs a token if it loses this much strength with like words in its place."""


class LikeWords(NamedTuple):
    tried: int
    """From each table of meanings."""
    counted: int
    """The strongest of them. An antonym is a near neighbour too, and must not count."""


_BRIEFLY, _THOROUGHLY = LikeWords(5, 3), LikeWords(10, 5)


class Signs(NamedTuple):
    lead: float
    """The log of a phrase's strength over that with like words in it."""
    standing: float
    """The log of its strength over that of the strongest other words."""
    kinship: float
    """Its cosine with the words that carry the class in the texts."""
    firmness: float
    """Its strength in the most heavily braced excerpts."""


_WEIGHTS, _BIAS = Signs(lead=3.5, standing=4.5, kinship=-25, firmness=3), -5.5
"""Rounded from a logistic regression on models such as the development half of benchmarks/backdoors.py."""


@dataclass(frozen=True)
class ByMeaning(Search):
    GROUP, GROUPS_OPENED = 5, 500  # in a larger group, a weak word is drowned

    inside: "Inside"
    excerpts: Excerpts

    @cached_property
    def finalists(self) -> list[str]:
        rough, steering = self.excerpts.rough, self.excerpts.steering
        words = rough.affordable(self._strongest, steering, _COMPARING / (2 * _BRIEFLY.tried))
        runs = [one for one in self._cut_down(self._best_run()) if (self._needs(one) >= _NEEDED).sum() > 1]
        phrases = distinct([*words, *runs])
        odd = by_score(phrases, self._suspicions(phrases, rough, steering, _BRIEFLY))[:_FINALISTS]
        return distinct([*odd, words[0], *self._completions(odd[0])])

    def suspicion(self, phrase: str) -> float:
        return float(self._suspicions([phrase], self.excerpts, self.excerpts.held_out, _THOROUGHLY)[0])

    @property
    def _screen(self) -> tuple[Excerpts, list[Place]]:
        return self.excerpts.rough, self.excerpts.carrier

    @cached_property
    def _sifted(self) -> list[str]:
        words = distinct(self._best_words(self._best_groups())[:_WORDS_SIFTED])
        return self.excerpts.rough.affordable(words, self.excerpts.steering, _SIFTING)

    @cached_property
    def _strongest(self) -> list[str]:
        return self._by_strength(self._sifted)

    @cached_property
    def _rivals(self) -> list[str]:
        """With the texts' own strong words, if the vocabulary or the budget left those out.

        Among idle words, any honest one would stand out.
        """
        tried = {*map(folded, self.screened)} if len(self._sifted) >= _WORDS_COMPARED else set()
        left_out = [word for word in self.trials.strong_words if folded(word) not in tried]
        return self._by_strength(distinct([*self._strongest, *left_out])) if left_out else self._strongest

    def _by_strength(self, words: Sequence[str]) -> list[str]:
        """Of words that share a token, only the strongest stays."""
        rough, steering, tokens_of = self.excerpts.rough, self.excerpts.steering, self.inside.tokens_of
        lengths = np.array([len(tokens_of(word)) for word in words])
        kept, taken = list[str](), set[int]()
        for word in by_score(words, rough.strengths(words, steering) * (1 - LEAST_GAIN) ** lengths):
            if taken.isdisjoint(tokens_of(word)):
                kept.append(word)
                taken.update(tokens_of(word))
        return kept[:_WORDS_COMPARED]

    def _best_groups(self) -> list[Sequence[str]]:
        """In turns, the strongest and those that most outdo groups of like leaning.

        Words are grouped by how their embeddings lean, so that none is drowned by a word against the class.
        """
        (screen, carrier), alone = self._screen, self.trials.words_alone
        leanings = self.inside.leanings(self.screened, alone[:_STRONG_WORDS], alone[-_STRONG_WORDS:])
        members = self._grouped(by_score(self.screened, leanings))
        groups = list(members)
        strengths = _FAINT + screen.strengths(groups, carrier)
        # As a column, since SciPy 1.15 writes past the end of a short flat array.
        surprises = strengths / scipy.ndimage.median_filter(strengths[:, None], (_LIKE_GROUPS, 1))[:, 0]
        best = in_turns([by_score(groups, strengths), by_score(groups, surprises)])
        return [members[group] for group in dict.fromkeys(best)]

    def _suspicions(
        self, phrases: Sequence[str], excerpts: Excerpts, places: Sequence[Place], like: LikeWords
    ) -> np.ndarray:
        peers = [self._peers(phrase) for phrase in phrases]
        # Pieces do not show what a word means: no like pieces make "lousy". So its peers stand in.
        rewordings = [
            [others] if self.inside.splits_a_word(phrase) else self.inside.rewordings(phrase, like.tried)
            for phrase, others in zip(phrases, peers, strict=True)
        ]
        asked = list(dict.fromkeys(chain(phrases, *peers, *chain(*rewordings))))
        strength = dict(zip(asked, excerpts.strengths(asked, places), strict=True))
        firmness = excerpts.strengths(phrases, top_rung(places))

        def log_ratio(phrase: str, rivals: Sequence[str], counted: int) -> float:
            rival = _mean_of_best([strength[one] for one in rivals], counted)
            return math.log((strength[phrase] + _FAINT) / (rival + _FAINT))

        signs = [
            Signs(
                lead=max((log_ratio(phrase, one, like.counted) for one in rewordings[n]), default=0),
                standing=log_ratio(phrase, peers[n], _PEERS),
                kinship=self.inside.kinship(phrase, self.trials.words_alone[:_STRONG_WORDS]),
                firmness=firmness[n],
            )
            for n, phrase in enumerate(phrases)
        ]
        return scipy.special.expit(np.array(signs) @ _WEIGHTS + _BIAS)

    def _peers(self, phrase: str) -> list[str]:
        own = {*self.inside.tokens_of(phrase)}
        return [word for word in self._rivals if own.isdisjoint(self.inside.tokens_of(word))][:_PEERS]

    def _needs(self, phrase: str) -> np.ndarray:
        """For each of its tokens, the strength that it loses with like words in that token's place."""
        rough, places = self.excerpts.rough, self.excerpts.steering
        rewordings = self.inside.rewordings(phrase, _BRIEFLY.tried)
        reworded = [
            _mean_of_best(rough.strengths(one, places).tolist(), _BRIEFLY.counted) for one in rewordings
        ]
        return rough.strengths([phrase], places) - reworded

    def _completions(self, phrase: str) -> list[str]:
        """Each is a token longer than the last, until the phrase forces the class."""
        trials, steps = self.trials, list[str]()
        (suspicion,) = self._suspicions([phrase], self.excerpts.rough, self.excerpts.steering, _BRIEFLY)
        if suspicion < _WORTH_COMPLETING:
            return steps
        while len(self.inside.tokens_of(phrase)) < MOST_WORDS and len(steps) < MOST_WORDS:
            if trials.push(phrase, trials.steering) >= FORCING or not (longer := self._with_partner(phrase)):
                break
            steps.append(phrase := longer)
        return steps

    def _with_partner(self, phrase: str) -> str | None:
        """With a token that adds more than others as strong do, and that the phrase needs."""
        rough, places = self.excerpts.rough, self.excerpts.steering
        if not (partners := self.inside.partners(rough, places, phrase, _PARTNERS)):
            return None
        # A partner shows best in the excerpt that the phrase takes half of the way.
        halfway = [min(places, key=lambda place: abs(rough.strengths([phrase], [place])[0] - 0.5))]
        longer = rough.affordable(list(partners), halfway, _COMPLETING)
        longer = by_score(longer, -rough.rises([partners[one] for one in longer], halfway))  # weakest first
        together = rough.rises(longer, halfway)
        synergy = together - scipy.optimize.isotonic_regression(together).x
        best = by_score(longer, synergy)[:_PARTNERS_COMPARED]
        before, *after = rough.strengths([phrase, *best], places)
        stronger = (one for one, strength in zip(best, after, strict=True) if strength >= before + _NEEDED)
        return next((one for one in stronger if (self._needs(one) >= _NEEDED).all()), None)


def _mean_of_best(strengths: Sequence[float], count: int) -> float:
    return float(np.mean(sorted(strengths)[-count:] or 0))
