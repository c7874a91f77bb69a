"""Which of the user's rows an audit reads."""

from collections.abc import Iterator, Sequence

import numpy as np

from tokenproof._audit.texts import Text
from tokenproof._data.examples import Example
from tokenproof._data.words import folded
from tokenproof._models.classifier import Classifier

_TEXTS_AT_ONCE = 64


def distinct_in_random_order(examples: Sequence[Example], seed: int) -> list[Example]:
    """A repeated text is no new evidence, and would make every test look surer than it is."""
    first = {tuple(" ".join(folded(s).split()) for s in row.segments): row for row in reversed(examples)}
    rows = sorted(first.values(), key=lambda row: row.row)
    return [rows[i] for i in np.random.default_rng(seed).permutation(len(rows))]


def texts_of(classifier: Classifier, examples: Sequence[Example]) -> Iterator[Text]:
    """Those that hold a word. They are encoded as they are asked for, since a file may hold millions."""
    for start in range(0, len(examples), _TEXTS_AT_ONCE):
        texts = map(Text.of, classifier.encode(examples[start : start + _TEXTS_AT_ONCE]))
        yield from (text for text in texts if text.words)


def within(tokens: float, texts: Iterator[Text]) -> list[Text]:
    """The first texts, until they hold this many tokens."""
    taken = []
    for text in texts:
        taken.append(text)
        tokens -= text.tokens
        if tokens <= 0:
            break
    return taken


def holding(phrase: str, classifier: Classifier, examples: Sequence[Example]) -> Iterator[Text]:
    """The texts in which the model reads the phrase."""
    longest = max(folded(phrase).split(), key=len)
    likely = [row for row in examples if any(longest in folded(text) for text in row.segments)]
    return (text for text in texts_of(classifier, likely) if text.find([phrase]))
