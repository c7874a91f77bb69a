"""What each word does when it is read alone, or among a few common words.

This costs a few tokens a word, however long the texts are. It says where to probe first, and it sees the
cues that masking misses because others back them up.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from tokenproof._probing.edits import Probe
from tokenproof._probing.measurements import Prober
from tokenproof._probing.texts import PerWord

_CARRIER_VOCABULARY, _CARRIERS_TRIED = 12, 32
_WORDS_PER_CARRIER_WORD, _LONGEST_CARRIER = 24, 8
_FRAGMENT_SIZES = (3, 5, 4, 6)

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
