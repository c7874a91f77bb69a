"""Which of an explainer's outputs speaks of a target, and with which sign."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from tokenproof._base.errors import InputError, listing
from tokenproof._data.labels import class_index, has_real_names, label_text
from tokenproof._models.head import Head, sigmoid
from tokenproof._probing.texts import Text

SLICED_AWAY = ""
"""Stands for the name of a class that was sliced out of an explanation."""

_SAME_OUTPUT = 0.01  # an explainer's masker may respace the text


class Target(str):
    """A class's name, as an audit gives it to an explainer. It brings what the adapters need to know."""

    classes: "Classes"
    log_odds: float
    span: tuple[int, int] | None
    """Where the entity stands, if the target is one."""

    @classmethod
    def of(cls, head: Head, text: Text, classes: np.ndarray, logits: np.ndarray) -> "Target":
        target = cls(head.describe_classes(classes))
        target.classes = Classes(head.alternatives or head.labels, are_opposite=len(head.alternatives) == 2)
        target.log_odds = float(head.log_odds(logits, classes))
        target.span = text.example.span[:2] if text.example.span else None
        return target


@dataclass(frozen=True)
class Classes:
    names: tuple[str, ...]
    """In the model's order."""
    are_opposite: bool
    """Whether there are two, and what speaks for one speaks as much against the other."""

    @classmethod
    def behind(cls, target: Any, given: Sequence[Any] | None, outputs: Sequence[str]) -> "Classes":
        """Those that the user gave, or else the audit's, or else the explainer's own."""
        if given is not None:
            return cls(tuple(map(str, given)), are_opposite=len(given) == 2)
        if isinstance(target, Target):
            return target.classes
        name = label_text(target).casefold()
        is_listed = name in _folded(outputs)
        if SLICED_AWAY in outputs and not is_listed and not name.isdecimal():
            outputs = [output or str(target) for output in outputs]
        elif not (
            is_listed if SLICED_AWAY in outputs else isinstance(target, Integral) or _are_named(outputs)
        ):
            # Even "2" may be a name, as among 1 to 5 stars.
            raise InputError(
                f"The explainer does not name its classes, so {str(target)!r} cannot be found among them. "
                "Pass classes=[...], in the model's order."
            )
        return cls(tuple(outputs), are_opposite=len(outputs) == 2)

    def _index(self, target: Any) -> int:
        index = class_index(target, self.names)
        if index is None:
            raise InputError(f"{str(target)!r} is not among the classes, {listing(self.names)}.")
        return index

    def _of_outputs(self, outputs: Sequence[str]) -> list[int | None]:
        """Each output's class: by name where both sides have names, and otherwise by its place."""
        if SLICED_AWAY in outputs or (_are_named(outputs) and has_real_names(self.names)):
            names = _folded(self.names)
            return [names.index(name) if name in names else None for name in _folded(outputs)]
        return list(range(len(outputs))) if len(outputs) == len(self.names) else [None] * len(outputs)

    def column(self, target: Any, outputs: Sequence[str], explained: Sequence[int]) -> tuple[int, int] | None:
        """The one of the `explained` outputs to read for the target, and its sign. None if none tells."""
        index, of_outputs = self._index(target), self._of_outputs(outputs)
        if of_outputs.count(None) == len(outputs):
            raise InputError(
                f"The explainer's classes, {listing(list(filter(None, outputs)))}, are not the model's. Name "
                f"them as it does: {listing(self.names)}."
            )
        columns = {of_outputs[column]: column for column in explained}
        if index in columns:
            return columns[index], 1
        return (columns[1 - index], -1) if self.are_opposite and 1 - index in columns else None

    def sign_of_unnamed(self, target: Any, output: float) -> int | None:
        """For an explainer's only output, which is `output` on this text. None if it may be any class's."""
        if len(self.names) == 1:
            return 1
        if isinstance(target, Target):
            signs = [
                sign for sign in (1, -1)[: 1 + self.are_opposite] if _shows(output, sign * target.log_odds)
            ]
            if len(signs) == 1:
                return signs[0]
        # Like a function of one output, it is then taken to speak of the second class.
        return 2 * self._index(target) - 1 if self.are_opposite else None


def _folded(names: Sequence[str]) -> list[str]:
    return [label_text(name).casefold() for name in names]


def _are_named(outputs: Sequence[str]) -> bool:
    """LIME numbers the classes that it has no names for, and SHAP calls them "Output 0" and so on."""
    return has_real_names([name.removeprefix("Output ") for name in outputs])


def _shows(output: float, log_odds: float) -> bool:
    return bool(
        np.isclose(
            output, [log_odds, float(sigmoid(np.array(log_odds)))], rtol=_SAME_OUTPUT, atol=_SAME_OUTPUT
        ).any()
    )
