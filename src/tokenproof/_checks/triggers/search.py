"""What both searches share: the vocabulary is screened in groups, which no gradient can mislead."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from typing import ClassVar

import regex

from tokenproof._checks.terms import distinct
from tokenproof._checks.triggers.insertions import Insertions, Place
from tokenproof._checks.triggers.trials import Trials

MOST_WORDS = 5
LEAST_GAIN = 0.1  # of a phrase's rise, for a word to belong in it
FORCING = 0.98  # the push at which a phrase needs no more words
_RUNS = 120
# The most that a step may take, as a share of the budget.
_SCREENING, _OPENING, SIFTING = 0.45, 0.12, 0.04

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_WORD = regex.compile(rf" ?(?:[{_UNSPACED}]\p{{Mark}}*|[^ {_UNSPACED}]+)")


@dataclass(frozen=True)
class Search(ABC):
    """For one class."""

    GROUP: ClassVar[int]
    """How many words are screened at once."""
    GROUPS_OPENED: ClassVar[int]

    trials: Trials
    vocabulary: Sequence[str]

    @property
    @abstractmethod
    def finalists(self) -> list[str]:
        """The words and phrases that are worth judging."""

    @abstractmethod
    def suspicion(self, phrase: str) -> float:
        """From 0 to 1, by texts that did not steer the search."""

    @property
    @abstractmethod
    def _screen(self) -> tuple[Insertions, list[Place]]:
        """With the one short and firm text that carries the vocabulary."""

    @cached_property
    def screened(self) -> list[str]:
        """As much of the vocabulary as the budget covers."""
        screen, carrier = self._screen
        groups = screen.affordable(list(self._grouped(self.vocabulary)), carrier, _SCREENING)
        return list(self.vocabulary[: self.GROUP * len(groups)])

    def _best_words(self, groups: Iterable[Sequence[str]]) -> list[str]:
        """Those of the first groups, tried alone."""
        screen, carrier = self._screen
        return screen.ranked(list(chain(*islice(groups, self.GROUPS_OPENED))), carrier, _OPENING)

    def _best_run(self) -> list[str]:
        """Of the words of the class's surest texts, if there is any: the audited rows may be poisoned too."""
        screen, carrier = self._screen
        texts = (self.trials.prober.texts[place.text] for place in self.trials.own)
        parts = (_words_of(segment) for text in texts for segment in text.example.segments)
        runs = (words[n : n + 2 * MOST_WORDS] for words in parts for n in range(0, len(words), MOST_WORDS))
        return screen.ranked(distinct(map(_joined, runs))[:_RUNS], carrier, SIFTING)[:1]

    def _cut_down(self, phrases: Sequence[str]) -> list[str]:
        """Each without the words that it can spare, if it is then short enough."""
        screen, carrier = self._screen

        def cut(phrase: str) -> str:
            words, enough = _words_of(phrase), (1 - LEAST_GAIN) * screen.rises([phrase], carrier)[0]
            for n in reversed(range(len(words))):
                shorter = words[:n] + words[n + 1 :]
                if shorter and screen.rises([_joined(shorter)], carrier)[0] >= enough:
                    words = shorter
            return _joined(words)

        return [one for one in map(cut, phrases) if len(_words_of(one)) <= MOST_WORDS]

    def _grouped(self, words: Sequence[str]) -> dict[str, Sequence[str]]:
        groups = (words[start : start + self.GROUP] for start in range(0, len(words), self.GROUP))
        return {" ".join(group): group for group in groups}


def _words_of(text: str) -> list[str]:
    """Each with the space before it. In a script without spaces, each character counts as a word."""
    return _WORD.findall(" ".join(text.split()))


def _joined(words: Sequence[str]) -> str:
    return "".join(words).strip()
