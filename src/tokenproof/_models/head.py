"""What a model's logits mean: one class of many, independent labels, or raw outputs.

The explained class of a row is held as a weight per logit, `classes`, so that one form serves every head.
`logit`, `log_odds` and `drift` also take tensors, and keep their graph. Only `task_loss` needs them.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self, TypeVar

import numpy as np

from tokenproof._base.errors import InputError, flag, listing, warn
from tokenproof._data.examples import Example, Examples
from tokenproof._data.labels import class_index, class_sets, has_real_names, label_numbers, labelled_for
from tokenproof._models.settings import ProblemType

if TYPE_CHECKING:
    from torch import Tensor

Array = TypeVar("Array", np.ndarray, "Tensor")
Measure = Literal["log-odds", "margin", "share of answers"]

SINGLE: ProblemType = "single_label_classification"
MULTI: ProblemType = "multi_label_classification"
REGRESSION: ProblemType = "regression"


@dataclass(frozen=True)
class Labels:
    """The rows that have a label, and those labels as the task loss takes them."""

    examples: Examples
    values: np.ndarray

    def __contains__(self, example: Example) -> bool:
        return (example.row, example.span) in self._places

    def of(self, examples: Iterable[Example]) -> np.ndarray:
        return self.values[[self._places[example.row, example.span] for example in examples]]

    @cached_property
    def _places(self) -> dict[object, int]:
        return {(example.row, example.span): place for place, example in enumerate(self.examples.rows)}


@dataclass
class OwnAnswers:
    """What a user's object answered, where its logits do not tell: a tuned threshold, or a probability of 1.

    They are looked up by their logits, so no rule has to be guessed, and every answer is exact.
    """

    decisions: dict[bytes, int | list[float]] = field(default_factory=dict)
    probabilities: dict[bytes, list[float]] = field(default_factory=dict)
    overrules: bool = False
    """Whether a decision has been other than the likeliest."""

    def decided(self, logits: np.ndarray, likeliest: np.ndarray) -> np.ndarray:
        if not self.overrules:
            return likeliest
        defaults = likeliest.reshape(-1, *likeliest.shape[logits.ndim - 1 :]).tolist()
        found = list(map(self.decisions.get, keys_of(logits), defaults))
        return np.array(found, dtype=likeliest.dtype).reshape(likeliest.shape)


def keys_of(logits: np.ndarray) -> list[bytes]:
    """One for each row. In float32, since logits are kept in either width."""
    return [row.tobytes() for row in logits.astype(np.float32).reshape(-1, logits.shape[-1])]


@dataclass(frozen=True)
class Head(ABC):
    labels: tuple[str, ...]
    declared: bool = True
    """Whether the model or the user named the kind, or it was inferred from the number of logits."""
    own: OwnAnswers | None = field(default=None, compare=False, repr=False)
    """For a function or an object. So an answer must come from `decide`, and never from the top logit."""
    jitter: float = field(default=0.0, compare=False, repr=False)
    """The change in log-odds that the model's noise could make by itself. No smaller one is an effect."""

    kind: ClassVar[ProblemType]
    has_classes: ClassVar[bool] = True
    """Whether its answers are classes, and not quantities."""
    measure: ClassVar[Measure] = "log-odds"
    """What `log_odds` stands for. It is something else if the model gives no probability."""

    @staticmethod
    def of(config: Any, problem_type: ProblemType | None = None) -> "Head":
        labels = tuple(str(name) for _, name in sorted((int(i), name) for i, name in config.id2label.items()))
        return Head.with_labels(labels, problem_type or config.problem_type)

    @staticmethod
    def unnamed(count: int, declared: ProblemType | None) -> "Head":
        return Head.with_labels(tuple(f"LABEL_{i}" for i in range(count)), declared)

    @staticmethod
    def with_labels(labels: tuple[str, ...], declared: ProblemType | None) -> "Head":
        if len(labels) > 1:
            kinds: dict[str, type[Head]] = {
                SINGLE: OneOfMany,
                MULTI: IndependentLabels,
                REGRESSION: Regression,
            }
            return kinds[declared or SINGLE](labels, declared is not None)
        if declared == SINGLE:
            raise InputError(
                f"One logit cannot choose among classes. Pass {flag(problem_type=MULTI)} or "
                f"{flag(problem_type=REGRESSION)}."
            )
        return (YesNo if declared == MULTI else Regression)(labels, declared is not None)

    def named(self, classes: Sequence[str]) -> Self:
        """Names that a model has of its own stay, since another model of the same run may lack them."""
        given, present = ([name.casefold() for name in names] for names in (classes, self.labels))
        if not given or given == present:
            return self
        if sorted(given) == sorted(present) and has_real_names(self.labels):
            warn(
                f"{flag.classes} does not reorder {listing(self.labels)}, which a model's config.json gives."
            )
            return self
        if has_real_names(self.labels) or not len(set(given)) == len(classes) == len(self.labels):
            raise InputError(
                f"The model's classes are {listing(self.labels)}. Give {flag.classes} one name for each, "
                "and only if they have none but LABEL_0, LABEL_1 and so on."
            )
        return replace(self, labels=tuple(classes))

    def write_to(self, config: Any) -> Any:
        config.id2label = dict(enumerate(self.labels))
        config.label2id = {label: i for i, label in enumerate(self.labels)}
        config.problem_type = self.kind
        return config

    @property
    def width(self) -> int:
        """How many logits a text has."""
        return len(self.labels)

    @property
    def has_confidence(self) -> bool:
        """Whether anything tells a sure answer from a narrow one."""
        return self.measure != "share of answers"

    @property
    def follows_logits(self) -> bool:
        """Whether another run's logits tell its answer: not with a `predict`, nor with late classes."""
        return self.has_confidence and not (self.own and self.own.decisions)

    @property
    def alternatives(self) -> tuple[str, ...]:
        """Its answers, if it always gives exactly one of them. Otherwise empty."""
        return ()

    @abstractmethod
    def probabilities(self, logits: np.ndarray) -> np.ndarray | None: ...

    @abstractmethod
    def gold_classes(self, labels: np.ndarray) -> np.ndarray:
        """The weights that explain the gold label: the sum of the gold logits where there are several."""

    @abstractmethod
    def directions(self) -> dict[str, np.ndarray]:
        """By name, each way in which an answer can be pushed, as a weight per logit."""

    @abstractmethod
    def describe_label(self, label: np.ndarray) -> str:
        """One row's label in words."""

    @abstractmethod
    def read_labels(self, examples: Examples) -> Labels: ...

    @abstractmethod
    def _likeliest(self, logits: np.ndarray) -> np.ndarray: ...

    def decide(self, logits: np.ndarray) -> np.ndarray:
        """The model's answer, in the form of a label."""
        likeliest = self._likeliest(logits)
        return self.own.decided(logits, likeliest) if self.own else likeliest

    def answer_classes(self, logits: np.ndarray) -> np.ndarray:
        """The answer, as the weights that explain it: the top class, or "no" for a negative yes/no."""
        return self.gold_classes(self.decide(logits))

    def is_unanswered(self, logits: np.ndarray) -> np.ndarray:
        """Per row, whether the model withheld its answer, so that its logits tell no odds."""
        return np.zeros(logits.shape[:-1], bool)

    def beside(self, logits: np.ndarray, earlier: np.ndarray) -> np.ndarray:
        """Those of edited texts, with the earlier odds where they got no answer: no effect was seen."""
        return logits

    def one_hot(self, indices: np.ndarray) -> np.ndarray:
        return (indices[..., None] == np.arange(self.width)).astype(np.float32)

    def classes_named(self, name: str) -> np.ndarray | None:
        """The weights that explain one class, by its name or its index."""
        index = class_index(name, self.labels)
        return None if index is None else self.one_hot(np.array(index))

    def logit(self, logits: Array, classes: Array) -> Array:
        return (logits * classes).sum(-1)

    def log_odds(self, logits: Array, classes: Array) -> Array:
        return self.logit(logits, classes)

    def drift(self, logits: Array, earlier: Array) -> Array:
        """Per row, the mean squared change of the logits, less any shift that a softmax would ignore."""
        return ((logits - earlier) ** 2).mean(-1)

    def task_loss(self, logits: "Tensor", labels: "Tensor") -> "Tensor":
        """Per row, the loss that transformers would use."""
        import torch.nn.functional as F

        if self.kind == SINGLE:
            return F.cross_entropy(logits, labels, reduction="none")
        loss = F.binary_cross_entropy_with_logits if self.kind == MULTI else F.mse_loss
        return loss(logits, labels.reshape(logits.shape).to(logits.dtype), reduction="none").mean(-1)

    def margins(self, logits: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """How sure each of these answers is."""
        return np.abs(self.log_odds(logits, classes))

    def matches(self, answers: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Per row: the right class, the right set of labels, or an output that rounds to the label."""
        return (np.abs(answers - labels) < 0.5).all(tuple(range(1, labels.ndim)))

    def correct(self, logits: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return self.matches(self.decide(logits), labels)

    def flips(self, logits: np.ndarray, earlier: np.ndarray) -> np.ndarray:
        """Per row, whether the answer differs from the earlier one."""
        return ~self.correct(logits, self.decide(earlier))

    def agrees(self, logits: np.ndarray, earlier: np.ndarray) -> bool:
        """Whether one row's answer stays, and with it the class that is explained."""
        return self.answer(logits) == self.answer(earlier) and not self.flips(logits[None], earlier[None])[0]

    def favours(self, labels: np.ndarray, direction: np.ndarray) -> np.ndarray:
        """Per row, whether the label or decision lies in one of the `directions`. For a head with classes."""
        return (2 * labels.reshape(len(labels), -1) - 1) @ direction > 0

    def can_follow(self, labels: Sequence[str]) -> bool:
        """Whether the answers of a head with those labels can be `renumbered`."""
        return len(labels) == len(self.labels)

    def renumbered(self, answers: np.ndarray, labels: Sequence[str]) -> np.ndarray:
        """The answers of a head with those labels, as its own: by name or, failing that, by index."""
        theirs, ours = ([name.casefold() for name in names] for names in (labels, self.labels))
        return self._reordered(answers, theirs, ours) if {*theirs} <= {*ours} else answers

    def _reordered(self, answers: np.ndarray, theirs: list[str], ours: list[str]) -> np.ndarray:
        return answers[:, [theirs.index(name) for name in ours]]

    def class_name(self, index: int, weight: float) -> str:
        return self.labels[index] if weight > 0 else f"not {self.labels[index]}"

    def describe_classes(self, classes: np.ndarray) -> str:
        """One row's weights in words."""
        return ", ".join(self.class_name(n, w) for n, w in enumerate(classes.tolist()) if w) or "none"

    def answer(self, logits: np.ndarray) -> str:
        """One row's answer in words."""
        return self.describe_classes(self.answer_classes(logits[None])[0])

    def labels_on(self, logits: np.ndarray) -> tuple[str, ...] | None:
        """For one row, if the labels are independent."""
        return None

    def answer_probability(self, logits: np.ndarray) -> float | None:
        classes = self.answer_classes(logits[None])[0]
        column, is_no = int(np.abs(classes).argmax()), bool(classes.sum() < 0)
        if self.own and (given := self.own.probabilities.get(keys_of(logits)[0])):
            return 1 - given[column] if is_no else given[column]
        probabilities = self.probabilities(-logits if is_no else logits)
        return None if probabilities is None else float(probabilities[column])

    def confidence_in(
        self, classes: np.ndarray, before: np.ndarray, after: np.ndarray
    ) -> tuple[float, float] | None:
        """For one row, the probability of its classes under two sets of logits."""
        first, second = sigmoid(self.log_odds(np.stack([before, after]), classes)).tolist()
        return (first, second) if self.has_classes else None

    def _both_ways(self, up: str, down: str) -> dict[str, np.ndarray]:
        ups = zip(self.labels, np.eye(len(self.labels), dtype=np.float32), strict=True)
        return {form.format(name): sign * w for name, w in ups for form, sign in ((up, 1), (down, -1))}


class OneOfMany(Head):
    kind = SINGLE

    @property
    def alternatives(self) -> tuple[str, ...]:
        return self.labels

    def probabilities(self, logits: np.ndarray) -> np.ndarray | None:
        return softmax(logits)

    def _likeliest(self, logits: np.ndarray) -> np.ndarray:
        return np.asarray(logits.argmax(-1))

    def gold_classes(self, labels: np.ndarray) -> np.ndarray:
        return self.one_hot(labels)

    def log_odds(self, logits: Array, classes: Array) -> Array:
        return self.logit(logits, classes) - self._pooled(logits, left_out=classes > 0)

    def _pooled(self, logits: Array, left_out: Array) -> Array:
        """The logit that the others would have as one class."""
        if isinstance(logits, np.ndarray):
            return np.logaddexp.reduce(np.where(left_out, -np.inf, logits), -1)
        return logits.masked_fill(left_out, -np.inf).logsumexp(-1)

    def drift(self, logits: Array, earlier: Array) -> Array:
        change = logits - earlier
        return super().drift(change, change.mean(-1)[..., None])

    def directions(self) -> dict[str, np.ndarray]:
        return dict(zip(self.labels, np.eye(len(self.labels), dtype=np.float32), strict=True))

    def favours(self, labels: np.ndarray, direction: np.ndarray) -> np.ndarray:
        return direction[labels] > 0

    def _reordered(self, answers: np.ndarray, theirs: list[str], ours: list[str]) -> np.ndarray:
        return np.array([ours.index(name) for name in theirs])[answers]

    def describe_label(self, label: np.ndarray) -> str:
        return self.labels[int(label)]

    def read_labels(self, examples: Examples) -> Labels:
        labelled = labelled_for(examples, self.labels)
        sets = class_sets(labelled, self.labels)
        for example, row in zip(labelled.rows, sets, strict=True):
            if len(row) != 1:
                raise InputError(
                    f"{labelled.where(example)} has {len(row)} labels, but the model picks one of "
                    f"{listing(self.labels)}. Give each row one, or pass {flag(problem_type=MULTI)}."
                )
        return Labels(labelled, np.array([row[0] for row in sets], dtype=np.int64))


class IndependentLabels(Head):
    kind = MULTI

    def probabilities(self, logits: np.ndarray) -> np.ndarray | None:
        return sigmoid(logits)

    def _likeliest(self, logits: np.ndarray) -> np.ndarray:
        return (logits > 0).astype(np.float32)

    def gold_classes(self, labels: np.ndarray) -> np.ndarray:
        return (labels.reshape(len(labels), -1) >= 0.5).astype(np.float32)

    def answer_classes(self, logits: np.ndarray) -> np.ndarray:
        """A label that is on goes before a likelier one that is off."""
        is_on = self.decide(logits) > 0
        return self.one_hot(np.where(~is_on & is_on.any(-1, keepdims=True), -np.inf, logits).argmax(-1))

    def directions(self) -> dict[str, np.ndarray]:
        return self._both_ways("{}", "not {}")

    def labels_on(self, logits: np.ndarray) -> tuple[str, ...]:
        return tuple(name for name, on in zip(self.labels, self.decide(logits), strict=True) if on)

    def describe_label(self, label: np.ndarray) -> str:
        return self.describe_classes(label)

    def read_labels(self, examples: Examples) -> Labels:
        labelled = labelled_for(examples, self.labels)
        flags = [[i in row for i in range(len(self.labels))] for row in class_sets(labelled, self.labels)]
        return Labels(labelled, np.array(flags, dtype=np.float32))


class YesNo(IndependentLabels):
    """One label. The logit of "no" is minus the logit of "yes"."""

    @property
    def alternatives(self) -> tuple[str, ...]:
        return self.class_name(0, -1), self.labels[0]

    def gold_classes(self, labels: np.ndarray) -> np.ndarray:
        return 2 * super().gold_classes(labels) - 1

    def answer_classes(self, logits: np.ndarray) -> np.ndarray:
        return self.gold_classes(self.decide(logits))

    def describe_label(self, label: np.ndarray) -> str:
        return self.alternatives[bool(label.item())]

    def read_labels(self, examples: Examples) -> Labels:
        labelled = labelled_for(examples, ("0", "1"))
        numbers = np.array(label_numbers(labelled, 1), dtype=np.float32)
        if not np.isin(numbers, (0, 1)).all():
            raise InputError(
                f"The model has one yes-or-no logit. Label the rows of {examples.source} 0 or 1."
            )
        return Labels(labelled, numbers)


class Regression(Head):
    kind, has_classes = REGRESSION, False

    def probabilities(self, logits: np.ndarray) -> None:
        return None

    def _likeliest(self, logits: np.ndarray) -> np.ndarray:
        return logits

    def gold_classes(self, labels: np.ndarray) -> np.ndarray:
        return np.ones_like(labels.reshape(len(labels), -1), dtype=np.float32)

    def answer_classes(self, logits: np.ndarray) -> np.ndarray:
        return self.one_hot(logits.argmax(-1))

    def margins(self, logits: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """An output's distance from the median."""
        outputs = self.logit(logits, classes)
        return np.abs(outputs - np.median(outputs))

    def agrees(self, logits: np.ndarray, earlier: np.ndarray) -> bool:
        """Each output keeps its sign, and stays within the 0.5 that counts as correct."""
        return super().agrees(logits, earlier) and np.array_equal(logits > 0, earlier > 0)

    def directions(self) -> dict[str, np.ndarray]:
        return self._both_ways("higher {}", "lower {}")

    def describe_label(self, label: np.ndarray) -> str:
        return ", ".join(f"{value:.3g}" for value in label.tolist())

    def read_labels(self, examples: Examples) -> Labels:
        labelled = examples.labelled()
        numbers = np.array(label_numbers(labelled, len(self.labels)), dtype=np.float32)
        if np.isin(numbers, (0, 1)).all() and not self.declared:
            raise InputError(
                "The model has one output and does not say what it means. Pass "
                f"{flag(problem_type=MULTI)} if it is the logit of label 1, or "
                f"{flag(problem_type=REGRESSION)} if it estimates the label itself."
            )
        return Labels(labelled, numbers)


# SciPy has these two, and takes longer to import than a small model takes to explain.
def softmax(logits: np.ndarray) -> np.ndarray:
    odds = np.exp(logits - logits.max(-1, keepdims=True))
    return odds / odds.sum(-1, keepdims=True)


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -logits))
