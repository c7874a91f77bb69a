"""Taking words out of a text: by a mask, or by a neutral word that reads naturally in their place."""

import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from tokenproof._data.words import STOP_WORDS
from tokenproof._probing.edits import Probe
from tokenproof._probing.measurements import Measurements
from tokenproof._probing.texts import Text

_NEUTRAL_TYPES, _NEUTRAL_OCCURRENCES = 0.4, 0.7
"""A neutral word is among the weakest of the vocabulary, and of the running text."""
_ENDING = 2  # letters, which in many languages give away the part of speech

EditKind = Literal["mask", "replace"]


def neutral_words(texts: Sequence[Text], strength: Mapping[str, float]) -> set[str]:
    """`strength` is how far each word moves the model on its own."""
    running_text = [strength[word] for text in texts for word in text.words if word in strength]
    limit = min(
        np.quantile(list(strength.values()), _NEUTRAL_TYPES), np.quantile(running_text, _NEUTRAL_OCCURRENCES)
    )
    return {word for word, size in strength.items() if size <= limit}


class Substitutes:
    """Edits that read naturally: a word gives way to a neutral one of its kind, from the user's own texts.

    A model can be trained to notice a mask. It cannot tell these from the texts that it is meant to read.
    """

    def __init__(self, texts: Sequence[Text], neutral: Collection[str], seed: int) -> None:
        self._texts, self._idle, self._seed = texts, neutral, seed
        self._neutral: dict[object, list[str]] = defaultdict(list)
        for text in texts:
            for index, word in enumerate(text.words):
                if word in self._idle:
                    for setting in _settings(text, index):
                        self._neutral[setting].append(text.spelling(index))
        self._drawn: dict[tuple[int, int], str] = {}

    def replacing(self, text: int, words: Iterable[int]) -> Probe:
        """A word with no substitute is deleted. The same word always gets the same one."""
        indices = tuple(sorted(words))
        return (
            Probe(text, "replace", indices, tuple(self.for_word(text, n) for n in indices))
            if indices
            else Probe.intact(text)
        )

    def for_idle_words(self, rows: Iterable[int]) -> dict[str, str]:
        """A substitute for each word of these texts that is itself neutral."""
        places = ((i, n, word) for i in rows for n, word in enumerate(self._texts[i].words))
        return {word: self.for_word(i, n) for i, n, word in places if word in self._idle}

    def for_word(self, text: int, index: int) -> str:
        if (text, index) not in self._drawn:
            self._drawn[text, index] = self._draw(self._texts[text], index)
        return self._drawn[text, index]

    def _draw(self, text: Text, index: int) -> str:
        old = text.spelling(index)
        for setting in _settings(text, index):
            if others := [new for new in self._neutral.get(setting, ()) if new.casefold() != old.casefold()]:
                rng = np.random.default_rng([self._seed, text.example.row, index])
                return cased_like(old, others[rng.integers(len(others))])
        return ""


@dataclass(frozen=True)
class Editor:
    """Takes words out of a text, wherever in it they stand."""

    measured: Measurements
    substitutes: Substitutes
    edit: Literal[EditKind, "delete"]
    _probes: dict[tuple[int, tuple[str, ...]], Probe] = field(default_factory=dict, init=False)

    def probe(self, text: int, words: Sequence[str]) -> Probe:
        key = (text, tuple(words))
        if key not in self._probes:
            places = [index for word in words for index in self.measured.texts[text].places[word]]
            self._probes[key] = (
                self.substitutes.replacing(text, places)
                if self.edit == "replace"
                else Probe.removing(text, places, self.edit)
            )
        return self._probes[key]

    def probes(self, text: int, word: str, backups: Sequence[str] = ()) -> tuple[Probe, Probe]:
        return self.probe(text, [word, *backups]), self.probe(text, backups)

    def effect(self, text: int, word: str, backups: Sequence[str] = ()) -> float:
        """What taking the word out does, once the words that back it up are out."""
        without, baseline = map(self.measured.fall, self.probes(text, word, backups))
        return without - baseline


@dataclass(frozen=True)
class WordEffect:
    word: str
    fall: float
    backups: tuple[str, ...]
    """The words that were taken out first, since they would have covered for it."""


def _settings(text: Text, index: int) -> list[object]:
    """What a substitute should share with the word, from the most to the least."""
    word = text.words[index]
    kind = (_script(word[0]), word in STOP_WORDS)
    before, after = (text.words[n] if 0 <= n < len(text.words) else "" for n in (index - 1, index + 1))
    ending = word[-_ENDING:]
    return [
        (kind, "between", before, after),
        (kind, "after", before, ending),
        (kind, "after", before),
        (kind, "before", after),
        (kind, "ending", ending),
        kind,
    ]


def _script(character: str) -> str:
    """LATIN, CJK and so on for a letter; else its Unicode class, such as P for punctuation."""
    group = unicodedata.category(character)[0]
    return unicodedata.name(character, group).split()[0] if group == "L" else group


def cased_like(old: str, new: str) -> str:
    if old.islower():
        return new.lower()
    return new.upper() if old.isupper() and len(old) > 1 else new.capitalize() if old.istitle() else new
