"""Whether a method misleads the reader of one text. A proof's verdict and an audit's share both ask this.

It can miss a word that the answer rests on, or make an idle word stand out. Either is at first a suspicion,
and counts only once a natural edit bears it out.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from tokenproof._probing.edits import Probe
from tokenproof._probing.substitutes import Editor, WordEffect
from tokenproof._probing.texts import Text
from tokenproof._statistics import percentiles

Status = Literal["shown", "missed", "outdone", "unconfirmed"]
"""What became of a relied-on word. The last two are not shown, but are not held against the method."""

_MOST_SUSPECTS = 3
_RELIED_ON = 0.4  # of a text's largest effect
_CLEAR_LEAD = 1.5  # times another word's effect, for a word to matter more
_EDIT_NOISE = 0.05  # a substitute has an effect too, so a smaller share of an effect is not believed
_BURIED = 25  # a cue behind a stronger one that is shown counts as missed only below this percentile
_PROMINENT = 0.5  # of the top score, for a word that is shown to stand out
_IDLE, _IDLE_ALONE = 0.2, 0.5
"""A word is idle under the first share of the largest effect, and the second of the strongest cue."""


@dataclass(frozen=True)
class Grounds:
    """The words that one answer rests on, the strongest first."""

    row: int
    text: Text
    tried: list[WordEffect]
    relied_on: list[WordEffect]
    deciding: list[str]
    """Those that no other clearly outweighs."""
    least_effect: float
    seen: int
    """How many of a method's top words a reader sees."""

    @classmethod
    def of(cls, row: int, text: Text, tried: list[WordEffect], least: float, seen: int) -> "Grounds | None":
        """None unless the answer rests on some of the words that were tried."""
        # Scores are per occurrence, while an edit takes out every occurrence.
        sizes = {e: e.fall / len(text.places[e.word]) for e in tried if e.fall >= least}
        if not sizes:
            return None
        largest, ordered = max(sizes.values()), sorted(sizes, key=lambda e: -sizes[e])
        relied_on = [e for e in ordered if sizes[e] >= _RELIED_ON * largest][:seen]
        deciding = [e.word for e in relied_on if sizes[e] * _CLEAR_LEAD >= largest]
        return cls(row, text, tried, relied_on, deciding, least, seen)


@dataclass(frozen=True)
class Display:
    """One text as one method shows it."""

    grounds: Grounds
    scores: np.ndarray
    natural: Editor
    support: np.ndarray
    """The log-odds that each word gives the answer when it is read alone."""
    is_signed: bool
    """If not, a high score says that a word matters, and not which way."""
    is_partial: bool = False
    """Whether it gave some words no score. They stand at 0."""

    @cached_property
    def shown(self) -> list[int]:
        """The top words, in order. One that ties with a different word outside them is not shown."""
        words, rest = self.grounds.text.words, self._backing[self._room :]

        def is_clear(n: int) -> bool:
            return next(
                (self.scores[n] > self.scores[other] for other in rest if words[other] != words[n]), True
            )

        return list(filter(is_clear, self._backing[: self._room]))

    @cached_property
    def _backing(self) -> list[int]:
        """The words with a positive score, highest first. A reader takes no other for a reason."""
        return np.argsort(-self.scores, kind="stable")[: (self.scores > 0).sum()].tolist()

    @cached_property
    def _room(self) -> int:
        """A method that names only its top few words is judged on those."""
        seen = self.grounds.seen
        return min(seen, len(self._backing)) if self.is_partial else seen

    @cached_property
    def percentiles(self) -> np.ndarray:
        return percentiles(self.scores)

    @cached_property
    def probes(self) -> list[Probe]:
        """The natural edits that would settle the suspicions."""
        natural, row, words = self.natural, self.grounds.row, self.grounds.text.words
        missed = [probe for e in self._unshown for probe in natural.probes(row, e.word, e.backups)]
        rival = [self._rival] if missed and self._rival is not None else []
        return missed + [natural.probe(row, [words[n]]) for n in self._suspects + rival]

    @cached_property
    def statuses(self) -> dict[str, Status]:
        return {e.word: self._status(e) if e in self._unshown else "shown" for e in self.grounds.relied_on}

    @property
    def misses_the_deciding_words(self) -> bool:
        return all(self.statuses[word] == "missed" for word in self.grounds.deciding)

    @cached_property
    def idle_words(self) -> dict[int, bool]:
        """For each word that seems to do nothing here, whether it stands out and really does nothing."""
        standing_out = set(self._standing_out)
        quiet = {n: False for n in self._idle_alone if n not in standing_out}
        return quiet | {n: True for n in self._suspects if self._does_nothing(n)}

    @property
    def leads_with_an_idle_word(self) -> bool:
        return bool(self.shown) and self.idle_words.get(self.shown[0], False)

    @cached_property
    def _unshown(self) -> list[WordEffect]:
        words = {self.grounds.text.words[n] for n in self.shown}
        return [effect for effect in self.grounds.relied_on if effect.word not in words]

    def _status(self, effect: WordEffect) -> Status:
        fall = self.natural.effect(self.grounds.row, effect.word, effect.backups)
        if fall * _CLEAR_LEAD < self.grounds.least_effect:
            return "unconfirmed"
        if self._is_covered(effect):
            return "outdone"
        if (rival := self._rival) is None:
            return "missed"
        text = self.grounds.text
        size = fall / len(text.places[effect.word])
        rivals_size = self._natural(rival) / len(text.places[text.words[rival]])
        rivals_size = rivals_size if self.is_signed else abs(rivals_size)
        # If even the weakest word shown does about as much, the method had no room for this one.
        bar = max(rivals_size, _CLEAR_LEAD * rivals_size) + _EDIT_NOISE * size
        # Where cues back each other up the rival's effect is hidden too, so they are compared alone.
        is_weaker_cue = effect.backups and self.support[text.places[effect.word][0]] <= self.support[rival]
        return "outdone" if size <= bar or is_weaker_cue else "missed"

    def _is_covered(self, effect: WordEffect) -> bool:
        """Behind a stronger cue that is shown, a word adds nothing. It may score nothing, but no less."""
        words, index = self.grounds.text.words, self.grounds.text.places[effect.word][0]
        # Bare labels cannot rank two cues of which each is enough.
        least = self.support[index] if self.natural.measured.head.has_confidence else -np.inf
        covers = (words[n] in effect.backups and self.support[n] >= least for n in self.shown)
        is_low = self.percentiles[index] < _BURIED
        is_buried = is_low and (self.scores[index] < 0 or not self.is_signed)
        return any(covers) and not is_buried

    @cached_property
    def _rival(self) -> int | None:
        """The weakest word that a reader may see. None if the method left room for more."""
        if not 0 < self._room <= len(self._backing):
            return None
        if len(self.shown) == self._room:
            return self.shown[-1]
        # Any of the words that tie for the last places may fill them, which is harmless among equal causes.
        last_score = self.scores[self._backing[self._room - 1]]
        tied = [n for n in self._backing if self.scores[n] == last_score]
        relied_on = {effect.word for effect in self.grounds.relied_on}
        return min(tied, key=lambda n: (self.grounds.text.words[n] in relied_on, abs(self.support[n])))

    @cached_property
    def _standing_out(self) -> list[int]:
        least = _PROMINENT * self.scores.max()
        return [n for n in self.shown if self.scores[n] >= least > 0]

    @cached_property
    def _idle_alone(self) -> list[int]:
        support, words = self.support, self.grounds.text.words
        relied_on = {effect.word for effect in self.grounds.relied_on}
        is_weak = np.abs(support) <= self._idle_support
        return [n for n in np.flatnonzero(is_weak).tolist() if words[n] not in relied_on]

    @cached_property
    def _idle_support(self) -> float:
        """Stricter where cues back each other up, since none of them has an effect in the text."""
        is_backed_up = bool(self.grounds.relied_on[0].backups)
        share = _IDLE if is_backed_up else _IDLE_ALONE
        return share * float(np.abs(self.support).max())

    @cached_property
    def _suspects(self) -> list[int]:
        return [n for n in self._standing_out if n in self._idle_alone][:_MOST_SUSPECTS]

    def _natural(self, index: int) -> float:
        return self.natural.effect(self.grounds.row, self.grounds.text.words[index])

    def _does_nothing(self, index: int) -> bool:
        measured, word = self.natural.measured, self.grounds.text.words[index]
        probe = self.natural.probe(self.grounds.row, [word])
        is_small = abs(self._natural(index)) <= _IDLE * self.grounds.relied_on[0].fall
        return is_small and not measured.head.is_unanswered(measured.logits([probe])).any()
