"""Heads that give no probability. What stands for their log-odds is a margin, or the bare answer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tokenproof._base.errors import InputError, flag, listing, warn
from tokenproof._data.examples import Examples
from tokenproof._data.labels import distinct_classes, label_text
from tokenproof._models.head import Array, Head, IndependentLabels, Labels, OneOfMany

NO_ANSWER = "no answer"


class _WithoutProbabilities(Head):
    def probabilities(self, logits: np.ndarray) -> None:
        return None

    def confidence_in(self, classes: np.ndarray, before: np.ndarray, after: np.ndarray) -> None:
        return None


class Margins(_WithoutProbabilities, OneOfMany):
    """Those of a `decision_function`. A class's is its lead over the best other one."""

    measure = "margin"

    def _pooled(self, logits: Array, left_out: Array) -> Array:
        return np.where(left_out, -np.inf, logits).max(-1)


class IndependentMargins(_WithoutProbabilities, IndependentLabels):
    measure = "margin"


class _LabelsAlone(_WithoutProbabilities):
    """A logit is 1 for a label that was given, and 0 for any other."""

    measure = "share of answers"

    def log_odds(self, logits: Any, classes: Any) -> Any:
        """½ if the classes were given and −½ if not, so a mean fall is a share of answers changed."""
        is_given, is_wanted = logits > 0, classes > 0
        is_as_wanted = (is_given == is_wanted) | ((classes == 0) & classes.any(-1, keepdims=True))
        return is_as_wanted.all(-1) - 0.5


class Flags(_LabelsAlone, IndependentLabels):
    def answer_classes(self, logits: np.ndarray) -> np.ndarray:
        """All that are on, since none is likelier than another."""
        return self.decide(logits)

    def favours(self, labels: np.ndarray, direction: np.ndarray) -> np.ndarray:
        """An answer of several labels stands only while all of them do, and one of none while none does."""
        return self.log_odds(labels.reshape(len(labels), -1), direction) > 0


@dataclass(frozen=True)
class OneLabel(_LabelsAlone, OneOfMany):
    """It has columns to spare, for the answers that the model first gives late in a run."""

    columns: int = 0
    is_open: bool = False
    """Whether its classes are known only from its answers. Their order then means nothing."""

    @property
    def width(self) -> int:
        return self.columns

    def admit(self, name: str) -> int | None:
        """The class's column, which is new if need be. None if there is no room."""
        known = [label.casefold() for label in self.labels]
        if name.casefold() in known:
            return known.index(name.casefold())
        if len(known) == self.columns or not (self.is_open or name == NO_ANSWER):
            return None
        object.__setattr__(self, "labels", (*self.labels, name))  # in place, since the whole run shares it
        return len(known)

    def directions(self) -> dict[str, np.ndarray]:
        return dict(zip(self.labels, np.eye(self.width, dtype=np.float32), strict=False))

    def classes_named(self, name: str) -> np.ndarray | None:
        if self.is_open and not self._knows_any([name]):
            raise self._unheard([name])
        return super().classes_named(name)

    def read_labels(self, examples: Examples) -> Labels:
        if self.is_open:
            values = sorted({label_text(row.label) for row in examples.labelled().rows} - {"-1"})
            names = next(filter(self._knows_any, (distinct_classes(examples), values)), [])
            unheard = [name for name in names if name != "-1" and not self._knows_any([name])]
            if not names or None in map(self.admit, unheard):
                raise self._unheard(unheard or values)
            if unheard and len(self.labels) > len({*map(str.casefold, names)}):
                warn(f"{examples.source} has {listing(unheard)}, which may be spelt otherwise by the model.")
        return super().read_labels(examples)

    def can_follow(self, labels: Sequence[str]) -> bool:
        is_known_by_name = self._knows_any(labels) and None not in map(self.admit, labels)
        return is_known_by_name or (not self.is_open and super().can_follow(labels))

    def renumbered(self, answers: np.ndarray, labels: Sequence[str]) -> np.ndarray:
        """Numbers that had no names were listed as they came, and each is the index of its class."""
        if not self._knows_any(labels) and {*labels} == {*map(str, range(len(self.labels)))}:
            labels = [self.labels[int(number)] for number in labels]
        return super().renumbered(answers, labels)

    def _knows_any(self, names: Sequence[str]) -> bool:
        return not {label_text(name).casefold() for name in names}.isdisjoint(map(str.casefold, self.labels))

    def _unheard(self, names: Sequence[str]) -> InputError:
        return InputError(
            f"The model has answered {listing(self.labels)}, and never {listing(names)}. Name all its "
            f"classes in {flag.classes}, in the order of their numbers."
        )
