"""The user's own object: its scores as one table, and what it calls its classes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tokenproof._base.errors import InputError, flag, listing
from tokenproof._data.examples import Example
from tokenproof._data.labels import has_real_names, label_text
from tokenproof._models.head import MULTI, REGRESSION, SINGLE, Head, sigmoid, softmax
from tokenproof._models.objects import forms
from tokenproof._models.objects.caller import Function
from tokenproof._models.objects.probabilities import as_table
from tokenproof._models.settings import ModelSettings, ProblemType
from tokenproof._models.unscaled import IndependentMargins, Margins

_LIBRARIES = ("transformers.", "sentence_transformers.", "setfit.", "sklearn.")


@dataclass
class UsersObject:
    """What is not known at first is filled in as it answers."""

    source: Any
    method: Function
    """It gives scores, in any of the known forms."""
    predict: Function | None = None
    """It gives decisions, which need not be the likeliest classes."""
    names: tuple[str, ...] = ()
    """Of its columns."""
    kind: ProblemType | None = None
    gives_logits: bool = False
    gives_margins: bool = False
    """Those of a `decision_function`, from which no probability follows."""
    gives_probabilities: bool = False
    """Those of a `predict_proba`, which are no bare labels even if nearly all are 0 or 1."""
    gives_labels: bool = False
    """Whether `method` is known to give decisions alone."""
    word: str | None = None
    """One that `predict` has given for a class."""
    orders: list[Sequence[str]] = field(default_factory=list)
    """Scores that come by name are put in the first of these that has those names."""
    has_order: bool = True
    """Whether the order of the columns is its own, so that a decision may be a column's number."""
    meanings: dict[Any, int | list[float]] = field(default_factory=dict)
    """The likeliest label when `predict` first gave each answer that names no class."""
    trial_calls: int = 0
    """The texts that it was sent to find which method is which."""
    _keys: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        declared = getattr(self.source, "__name__", None)
        return (
            f"the function {declared}" if isinstance(declared, str) else f"the {type(self.source).__name__}"
        )

    def scores(self, texts: list[Any]) -> Any:
        """A row for each text. An answer in no known form is passed on, for `as_table` to refuse."""
        answer = forms.plain(self.method(texts))
        if (rows := forms.scores_by_name(answer)) and not self._are_top_labels(rows):
            if not self._keys:
                self.names = self._keys = self._in_order(list(rows[0]), forms.is_ranked(answer))
            if all(row.keys() == {*self._keys} for row in rows):
                answer = [[row[key] for key in self._keys] for row in rows]
        elif (yes := forms.scores_of_yes(answer)) is not None:
            answer, self.kind = yes, MULTI
        if self.gives_margins and (margins := as_table(answer, len(texts), self.name)).shape[1] == 1:
            return margins * [-0.5, 0.5]  # it is that of the second class
        if self.gives_logits and self.kind != REGRESSION:
            logits = as_table(answer, len(texts), self.name)
            return softmax(logits) if self.kind == SINGLE else sigmoid(logits)
        return answer

    def table(self, rows: Sequence[Example]) -> np.ndarray:
        return as_table(self.scores([row.as_given for row in rows]), len(rows), self.name)

    def labels(self, settings: ModelSettings, outputs: int) -> tuple[str, ...]:
        """Its own names stay, in their order. --classes names only those that are numbered or unnamed."""
        given, own = tuple(settings.classes), self.names if len(self.names) == outputs else ()
        if own and (not given or _are_same(own, given)):
            labels = own
        elif has_real_names(own) and not all(map(_is_number, own)):
            raise InputError(
                f"The classes of {self.name} are {listing(own)}, and {flag.classes} would rename them by "
                "position. Drop it, or give those names."
            )
        else:
            labels = given or tuple(f"LABEL_{n}" for n in range(outputs))
        if len({label.casefold() for label in labels}) < len(labels):
            raise InputError(
                f"The classes {listing(labels)} repeat a name. Give {flag.classes} one name for each."
            )
        return labels

    def namings(self, labels: Sequence[str]) -> list[Sequence[str]]:
        """The classes' names, as it has them and as the user does."""
        return [names for names in (self.names, labels) if len(names) == len(labels)]

    def head(self, settings: ModelSettings, outputs: int) -> Head:
        labels, kind = self.labels(settings, outputs), settings.problem_type or self.kind
        if self.gives_margins and kind != REGRESSION:
            return IndependentMargins(labels) if kind == MULTI else Margins(labels)
        if outputs == 1 and not (settings.classes or len(self.names) == 1 or kind):
            raise InputError(
                f"{self.name} returned one number for each text, in place of a row of class probabilities. "
                f"If it is the probability of one label, name that label in {flag.classes}; if it is a raw "
                f"score, pass {flag(problem_type=REGRESSION)}."
            )
        return Head.with_labels(labels, kind or (MULTI if len(labels) == 1 else SINGLE))

    def _are_top_labels(self, rows: list[dict[str, float]]) -> bool:
        """A pipeline with top_k=1 answers in the form of one that has a single label."""
        if not self._keys and all(len(row) == 1 for row in rows):
            self.gives_labels |= len({*self.names, *self.orders[-1]}) > 1 or len({*map(min, rows)}) > 1
        return self.gives_labels

    def _in_order(self, keys: list[str], is_ranked: bool) -> tuple[str, ...]:
        """Its `predict` may number the classes, so then an order of its own is kept."""
        self.has_order = not is_ranked or _are_same(self.names, keys)
        own = [keys] if self.predict and not is_ranked else []
        orders = [self.names, *own, *self.orders, Head.unnamed(len(keys), None).labels, keys]
        order = [name.casefold() for name in next(order for order in orders if _are_same(order, keys))]
        return tuple(sorted(keys, key=lambda key: order.index(key.casefold())))


def is_stock(thing: Any) -> bool:
    """Whether all of its code is that of a library, which treats every text alike."""
    is_patched = any(callable(value) and hasattr(type(thing), name) for name, value in vars(thing).items())
    return type(thing).__module__.startswith(_LIBRARIES) and not is_patched


def declared_names(holder: Any) -> tuple[str, ...]:
    """`classes_` gives the columns' order. Where it holds numbers, `labels` may say what they stand for."""

    def names(found: Any) -> tuple[str, ...]:
        is_flat = isinstance(found, list | tuple | np.ndarray) and all(map(np.isscalar, found))
        return tuple(map(label_text, found)) if is_flat else ()

    labels = names(getattr(holder, "labels", None))
    classes = names(getattr(getattr(holder, "model_head", holder), "classes_", None))
    if len({*labels}) < len(labels) or {*labels} == {*classes}:  # they are its training targets
        return classes
    if labels and all(name.isdecimal() and int(name) < len(labels) for name in classes):
        return tuple(labels[int(name)] for name in classes) or labels
    return labels if len(labels) == len(classes) and all(map(_is_number, classes)) else classes or labels


def _is_number(name: str) -> bool:
    return name.removeprefix("-").isdecimal() or name in ("False", "True")


def _are_same(names: Sequence[str], others: Sequence[str]) -> bool:
    return sorted(map(str.casefold, names)) == sorted(map(str.casefold, others))
