"""What a model's answers, counted against the labels, say about whether the two belong together."""

import numpy as np

from tokenproof._base.errors import flag, warn
from tokenproof._models.head import SINGLE, Head

_LEAST_GAIN, _LUCK = 0.1, 1  # the best of many orders gains up to about 1/√rows by luck
_MOST_CLASSES = 1000


def balanced_accuracy(head: Head, logits: np.ndarray, labels: np.ndarray) -> tuple[float, float] | None:
    """The mean of each present class's accuracy, and what any one fixed answer would get."""
    if head.kind != SINGLE or len(present := np.unique(labels)) < 2:
        return None
    correct = head.correct(logits, labels)
    return float(np.mean([correct[labels == label].mean() for label in present])), 1 / len(present)


def warn_if_misordered(head: Head, logits: np.ndarray, labels: np.ndarray) -> None:
    """A wrong order of the classes raises no error, and spoils every figure that rests on labels."""
    if head.kind != SINGLE or not len(labels) or len(head.labels) > _MOST_CLASSES:
        return
    import scipy.optimize  # slow to import

    shares = np.zeros((head.width, len(head.labels)))
    np.add.at(shares, (head.decide(logits), labels), 1 / len(labels))
    shares = shares[: len(head.labels)]  # a reply that is no class is wrong in any order
    answers, meanings = scipy.optimize.linear_sum_assignment(shares, maximize=True)
    best, given = shares[answers, meanings].sum(), shares.trace()
    guessing = shares.sum(0).max()  # which a model with one fixed answer reaches in some order
    if best - max(given, guessing) > _LEAST_GAIN + _LUCK / len(labels) ** 0.5:
        order = ",".join(head.labels[i] for i in meanings)
        warn(
            f"The classes look out of order: the model is right on {given:.0%} of the rows, and would be on "
            f"{best:.0%} if its logits meant {order}. Check {flag.classes}, id2label in its config.json, "
            "and the data's labels."
        )
