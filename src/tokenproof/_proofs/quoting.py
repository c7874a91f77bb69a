"""The reader of stated reasons, who takes in quotations, and not single words."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tokenproof._data.words import STOP_WORDS
from tokenproof._probing.texts import Text
from tokenproof._proofs.bars import MOST_TOP_WORDS
from tokenproof._proofs.reader import Display

_MOST_QUOTED = 2 / 3  # of a text's content words. Quoting more at random would seldom miss the cause.
_NEARLY_ALL = 0.9


def is_nearly_all(named: set[str], text: Text) -> bool:
    """Of its words or, if they are more than a few, of its content words. A short text may have just one."""
    words = _lexical(text) - STOP_WORDS if len(named) > MOST_TOP_WORDS else _lexical(text)
    return len(_lexical(text)) > 2 and len(named & words) >= _NEARLY_ALL * len(words) > 0


def _lexical(text: Text) -> set[str]:
    return {word for word in text.places if any(map(str.isalnum, word))}


@dataclass(frozen=True)
class QuotingDisplay(Display):
    """Words with one score are one quotation. It is as good as its best word, wherever that stands in it."""

    @cached_property
    def shown(self) -> list[int]:
        return [n for quotation in self._quotations for n in quotation]

    @property
    def misses_the_deciding_words(self) -> bool:
        """To say nothing is never evidence for a method."""
        return not self.shown or super().misses_the_deciding_words

    @cached_property
    def _quotations(self) -> list[list[int]]:
        """As many as a reader would see words, until they cover most of the text. Best words come first."""
        grounds, words, content = (
            self.grounds,
            self.grounds.text.words,
            _lexical(self.grounds.text) - STOP_WORDS,
        )
        causes = {effect.word: -place for place, effect in enumerate(reversed(grounds.relied_on), 1)}
        most, quotations = max(grounds.seen, _MOST_QUOTED * len(content)), []
        for score in np.unique(self.scores[self.scores > 0])[::-1][: grounds.seen]:
            named = {words[n] for n in np.flatnonzero(self.scores >= score)}
            if len(content & named) > most or is_nearly_all(named, grounds.text):
                break
            places = np.flatnonzero(self.scores == score).tolist()
            quotations.append(sorted(places, key=lambda n: (causes.get(words[n], 0), -self.support[n])))
        return quotations

    @cached_property
    def _rival(self) -> int | None:
        """Reasons are not meant to be complete, so they may leave out what does no more than their last."""
        return self._quotations[-1][0] if self._quotations else None

    @cached_property
    def _standing_out(self) -> list[int]:
        return [quotation[0] for quotation in self._quotations[:1]]
