"""The group of held-out rows on which a model does worst. A mean accuracy can hide it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from tokenproof._probing.corpus import Corpus
from tokenproof._repair.figures import Group, WorstGroup
from tokenproof._statistics.shares import share_of

_FEWEST_ROWS = 10


class Answers(NamedTuple):
    rows: Sequence[int]
    logits: np.ndarray
    """(before and after, rows, logits)"""


def worst_group(held_out: Corpus, conditions: Mapping[str, Answers]) -> WorstGroup | None:
    """A group is the rows of one label under one condition. None if all are too small."""
    if not (groups := list(_groups(held_out, conditions))):
        return None
    before, after = (min(one, key=lambda group: group.accuracy.share) for one in zip(*groups, strict=True))
    return WorstGroup(before=before, after=after, groups=len(groups))


def _groups(held_out: Corpus, conditions: Mapping[str, Answers]) -> Iterator[list[Group]]:
    head = held_out.head
    for condition, (rows, logits) in conditions.items():
        if not rows:
            continue
        labels = held_out.labels[list(rows)]
        names = np.array([head.describe_label(one) if head.has_classes else "all" for one in labels])
        correct = [head.correct(one, labels) for one in logits]
        for name in dict.fromkeys(names.tolist()):
            if (count := int((names == name).sum())) >= _FEWEST_ROWS:
                accuracies = (share_of(int(one[names == name].sum()), count) for one in correct)
                yield [Group(label=name, condition=condition, accuracy=one) for one in accuracies]
