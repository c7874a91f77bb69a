"""What a check knows when it compares its findings with an earlier audit's.

Two audits of one model read other texts and make other draws. So only a figure that both measured can be
news, and only if it differs by more than chance would make it.
"""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from tokenproof._base.figures import Figures, Interval, Share
from tokenproof._models.head import REGRESSION
from tokenproof._models.settings import ProblemType

F = TypeVar("F", covariant=True)

RISK = 0.001  # for each test between two samples, of which there are a handful
PAIRED_RISK = 0.01  # on the same texts, where an unchanged model cannot differ at all


class KeptAnswers(Figures):
    """What a later audit's `since` compares. Each text or word is a digest of eight characters."""

    classes: list[str]
    problem_type: ProblemType
    answers: dict[str, str]
    """For each answer, as a label in JSON, the audited texts that got it."""
    words: dict[str, str]
    """For each strength in log-odds, the recurring words that have it when they are read alone."""
    accuracy: Share
    """On the audited texts, each of which counts once."""

    @property
    def span(self) -> float | None:
        """From a regression's lowest output to its highest. None for any other model."""
        if self.problem_type != REGRESSION:
            return None
        return float(np.ptp([json.loads(answer) for answer in self.answers]))


class AnswerChanges(Figures):
    """Counts of the texts that an earlier audit answered too."""

    texts: int
    changed: int
    changed_and_not_right: int
    """Those with no label are among them."""
    labelled: int
    lost: int
    """The answer was right, and is wrong."""
    gained: int


class Since(Figures):
    """What was measured for the comparison with an earlier audit."""

    answers: AnswerChanges | None = None
    alone: dict[str, tuple[float, float]] = {}
    """For the listed words and triggers that it read too, their strength alone: then, and now."""
    unfound: int = 0
    """Of its targets, such as entities, those that this model does not find in these texts."""


class News(NamedTuple):
    sentence: str
    words: Sequence[str] = ()
    on_any_texts: bool = False
    """Other news is dropped if the network is the same and the texts are not, since it is their doing."""


@dataclass(frozen=True)
class Comparison(Generic[F]):
    before: F
    now: F
    since: Since
    own_methods: Sequence[str]
    """The scores of the others come from outside, and can change while the network does not."""
    same_network: bool | None
    """None if either model is a function."""
    same_file: bool
    same_texts: bool
    """Whether the same rows of it were audited."""
    same_thresholds: bool
    has_changed: bool
    """Whether the model is known to have."""
    least_effect: float
    growth: float
    """How many times as large an effect must be to count as new."""

    def has_grown(self, now: float, before: float) -> bool:
        return now >= max(self.least_effect, self.growth * before)


def lower_end(interval: Interval | None) -> float:
    return interval[0] if interval else -math.inf


def upper_end(interval: Interval | None) -> float:
    return interval[1] if interval else math.inf
