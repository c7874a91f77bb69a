"""How often the model is right: on the audited texts or, for a gate, on every labelled row."""

from collections.abc import Callable, Sequence

import numpy as np

from tokenproof._data.examples import Example
from tokenproof._models.confusion import warn_if_misordered
from tokenproof._models.head import Head, Labels
from tokenproof._probing.measurements import Measurements
from tokenproof._statistics.bootstrap import estimate
from tokenproof._statistics.figures import Estimate
from tokenproof._statistics.shares import share_of

Ask = Callable[[Sequence[Example]], np.ndarray]
"""The model's logits for some rows."""

_ROWS_AT_ONCE = 5000  # a file may hold millions


def accuracy_on_audited(measured: Measurements, labels: Labels | None, seed: int) -> Estimate | None:
    texts, gold = measured.labelled(range(len(measured.texts)), labels)
    if not texts:
        return None
    logits = measured.intact[texts]
    warn_if_misordered(measured.head, logits, gold)
    return estimate(measured.head.correct(logits, gold).tolist(), seed)


def distinct_texts(labels: Labels) -> list[Example]:
    return list({row.content: row for row in labels.examples.rows}.values())


def accuracy_on_file(labels: Labels, head: Head, ask: Ask) -> Estimate:
    """A repeated text is asked about once, and counts each time."""
    rows, texts = labels.examples.rows, distinct_texts(labels)
    answers = np.concatenate([ask(texts[n : n + _ROWS_AT_ONCE]) for n in range(0, len(texts), _ROWS_AT_ONCE)])
    place = {text.content: n for n, text in enumerate(texts)}
    logits = answers[[place[row.content] for row in rows]]
    warn_if_misordered(head, logits, labels.values)
    right = share_of(int(head.correct(logits, labels.values).sum()), len(rows))
    return Estimate(mean=right.share, interval=(right.low, right.high), rows=len(rows), undefined=0)
