"""What each word does when it is read alone, and taking words out of a text with the help of neutral ones.

Reading each alone costs a few tokens, however long the texts are. It says where to probe first, and it
sees the cues that masking misses because others back them up.
"""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Literal

import numpy as np

from tokenproof._data.words import STOP_WORDS
from tokenproof._probing.edits import Probe
from tokenproof._probing.measurements import Measurements, Prober
from tokenproof._probing.texts import PerWord, Text

_CARRIER_VOCABULARY, _CARRIERS_TRIED = 12, 32
_WORDS_PER_CARRIER_WORD, _LONGEST_CARRIER = 24, 8
_FRAGMENT_SIZES = (3, 5, 4, 6)

_NEUTRAL_TYPES, _NEUTRAL_OCCURRENCES = 0.4, 0.7
"""A neutral word is among the weakest of the vocabulary, and of the running text."""
_ENDING = 2  # letters, which in many languages give away the part of speech

EditKind = Literal["mask", "replace"]

_Key = tuple[int, str]  # a side, and a word


@dataclass(frozen=True)
class Lexicon:
    support: PerWord
    """The log-odds that the word alone gives its text's answer, less those that the median word gives."""
    strength: dict[str, float]
    """How far the word alone moves any answer, in either direction."""

    @classmethod
    def read(cls, prober: Prober, budget: float, seed: int) -> "Lexicon":
        """The commonest words first. One that the budget leaves out counts as doing nothing."""
        measured, head = prober.measured, prober.measured.head
        # The two sides of a text give one word different jobs.
        keys = [list(zip(text.sides, text.words, strict=True)) for text in prober.texts]
        first = {key: (i, n) for i, row in reversed(list(enumerate(keys))) for n, key in enumerate(row)}
        counts = Counter(key for row in keys for key in row)
        commonest = [first[key] for key, _ in counts.most_common(_CARRIER_VOCABULARY)]
        carrier = _carrier(prober, commonest, seed)
        probes = {
            key: Probe(first[key][0], "isolate", (first[key][1],), carrier) for key, _ in counts.most_common()
        }
        prober.measure(probes.values(), "Reading each word alone", budget)

        read = [key for key, probe in probes.items() if probe in measured]
        logits = measured.logits(probes[key] for key in read)
        repeats, place = np.array([counts[key] for key in read]), {key: n for n, key in enumerate(read)}
        answers, answer_of = np.unique(measured.classes, axis=0), measured.answer_numbers
        places = [np.array([place.get(key, -1) for key in row]) for row in keys]

        log_odds = np.array([head.log_odds(logits, classes) for classes in answers])
        if not head.has_confidence:
            log_odds = _fitted(prober, keys, {key: probes[key] for key in read}, budget, seed)
        centred = log_odds - np.median(log_odds.repeat(repeats, axis=1), axis=1, keepdims=True)
        table = np.pad(centred, [(0, 0), (0, 1)])  # the last column is for the words that were not read
        support = [table[answer, columns] for answer, columns in zip(answer_of.tolist(), places, strict=True)]
        sizes = np.abs(centred).max(axis=0).tolist()
        strength = {word: size for size, (_, word) in sorted(zip(sizes, read, strict=True))}
        return cls(support=support, strength=strength)


def _fitted(
    prober: Prober, keys: Sequence[Sequence[_Key]], alone: Mapping[_Key, Probe], budget: float, seed: int
) -> np.ndarray:
    """(answers, words): each word's weight in a line that is fitted to the labels of fragments of the texts.

    Alone, a faint word may get the label of a strong one, and a strong one that of the empty text.
    """
    from scipy.sparse import csr_array  # slow to import
    from scipy.sparse.linalg import lsqr

    measured, rng = prober.measured, np.random.default_rng(seed)
    held = {Probe.intact(i): row for i, row in enumerate(keys)} | {
        probe: [key] for key, probe in alone.items()
    }
    for size, (i, row) in product(_FRAGMENT_SIZES, enumerate(keys)):
        for kept in np.array_split(rng.permutation(len(row)), max(2, round(len(row) / size))):
            others = np.delete(np.arange(len(row)), kept).tolist()
            held[Probe.removing(i, others, "delete")] = [row[n] for n in kept]
    prober.measure(held, "Reading fragments", budget)
    probes, column = [probe for probe in held if probe in measured], {key: n for n, key in enumerate(alone)}
    cells = {(n, column[key]) for n, probe in enumerate(probes) for key in held[probe] if key in column}
    X = csr_array((np.ones(len(cells)), np.transpose(list(cells))), (len(probes), len(alone)))
    logits = measured.logits(probes)
    labels = (measured.head.log_odds(logits, answer) for answer in np.unique(measured.classes, axis=0))
    return np.array([lsqr(X, y - y.mean(), damp=1)[0] for y in labels])


def _carrier(prober: Prober, commonest: Sequence[tuple[int, int]], seed: int) -> tuple[str, str]:
    """Common words to put before and after each word, and none where the texts are short.

    A model for long texts is sure of any one word, so that all would look alike. Among these it is undecided.
    """
    texts, rng = prober.texts, np.random.default_rng(seed)
    typical = np.median([len(text.words) for text in texts])
    length = min(_LONGEST_CARRIER, int(typical // _WORDS_PER_CARRIER_WORD))
    if not length:
        return "", ""
    drawn = rng.choice([texts[i].spelling(n) for i, n in commonest], (_CARRIERS_TRIED, length)).tolist()
    carriers = [(" ".join(words[: length // 2]), " ".join(words[length // 2 :])) for words in drawn]
    probes = [Probe(commonest[0][0], "isolate", (commonest[0][1],), carrier) for carrier in carriers]
    prober.measure(probes, "Choosing a neutral context")
    measured = prober.measured
    distances = measured.head.drift(measured.logits(probes), measured.intact.mean(0))
    return carriers[int(distances.argmin())]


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
