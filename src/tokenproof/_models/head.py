"""What a model's logits mean: one class of many, independent labels, or raw outputs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from tokenproof._base.errors import InputError, listing, warn
from tokenproof._base.settings import ProblemType
from tokenproof._data.examples import Example, Examples
from tokenproof._data.labels import class_sets, has_real_names, label_numbers, labelled_for
from tokenproof._models.own_answers import OwnAnswers, keys_of

SINGLE: ProblemType = "single_label_classification"
MULTI: ProblemType = "multi_label_classification"
REGRESSION: ProblemType = "regression"


@dataclass(frozen=True)
class Labels:
    """The rows that have a label, and those labels as the task loss takes them."""

    examples: Examples
    values: Tensor

    def __contains__(self, example: Example) -> bool:
        return example.row in self._places

    def of(self, examples: Iterable[Example]) -> Tensor:
        return self.values[[self._places[example.row] for example in examples]]

    @cached_property
    def _places(self) -> dict[int, int]:
        return {example.row: place for place, example in enumerate(self.examples.rows)}


@dataclass(frozen=True)
class Head:
    """The explained class of a row is held as a weight per logit, so that one form serves every head."""

    kind: ProblemType
    labels: tuple[str, ...]
    declared: bool
    """Whether the model or the user named the kind, or it was inferred from the number of logits."""
    own: OwnAnswers | None = field(default=None, compare=False, repr=False)
    """For a function or an object. So an answer must come from `decide`, and never from the top logit."""

    @classmethod
    def of(cls, config: Any, problem_type: ProblemType | None = None) -> "Head":
        labels = tuple(str(name) for _, name in sorted((int(i), name) for i, name in config.id2label.items()))
        return cls.with_labels(labels, problem_type or config.problem_type)

    @classmethod
    def unnamed(cls, count: int, declared: ProblemType | None) -> "Head":
        return cls.with_labels(tuple(f"LABEL_{i}" for i in range(count)), declared)

    @classmethod
    def with_labels(cls, labels: tuple[str, ...], declared: ProblemType | None) -> "Head":
        if len(labels) == 1 and declared == SINGLE:
            raise InputError(
                f"One logit cannot choose among classes. Pass --problem-type {MULTI} or {REGRESSION}."
            )
        return cls(declared or (REGRESSION if len(labels) == 1 else SINGLE), labels, declared is not None)

    def named(self, classes: Sequence[str]) -> "Head":
        """Names that a model has of its own stay, since another model of the same run may lack them."""
        given, present = ([name.casefold() for name in names] for names in (classes, self.labels))
        if not given or given == present:
            return self
        if sorted(given) == sorted(present) and has_real_names(self.labels):
            warn(f"--classes does not reorder {listing(self.labels)}, which a model's config.json gives.")
            return self
        if has_real_names(self.labels) or not len(set(given)) == len(classes) == len(self.labels):
            raise InputError(
                f"The model's classes are {listing(self.labels)}. Give --classes one name for each, "
                "and only if they have none but LABEL_0, LABEL_1 and so on."
            )
        return replace(self, labels=tuple(classes))

    def write_to(self, config: Any) -> Any:
        config.id2label = dict(enumerate(self.labels))
        config.label2id = {label: i for i, label in enumerate(self.labels)}
        config.problem_type = self.kind
        return config

    @property
    def is_yes_no(self) -> bool:
        return self.kind == MULTI and len(self.labels) == 1

    def probabilities(self, logits: Tensor) -> Tensor | None:
        if self.kind == REGRESSION:
            return None
        return logits.softmax(-1) if self.kind == SINGLE else logits.sigmoid()

    def one_hot(self, indices: Tensor) -> Tensor:
        return F.one_hot(indices, len(self.labels)).float()

    def gold_classes(self, labels: Tensor) -> Tensor:
        """The weights that explain the gold label: the sum of the gold logits where there are several."""
        if self.kind == SINGLE:
            return self.one_hot(labels)
        labels = labels.reshape(len(labels), -1).float()
        if self.kind == REGRESSION:
            return torch.ones_like(labels)
        # The logit of "no" is minus the logit of "yes".
        return torch.where(labels >= 0.5, 1.0, -1.0 if self.is_yes_no else 0.0)

    def answer_classes(self, logits: Tensor) -> Tensor:
        """The answer, as the weights that explain it: the top class, or "no" for a negative yes/no."""
        if self.is_yes_no:
            return self.gold_classes(self.decide(logits))
        if self.kind == MULTI:  # a label that is on goes before a likelier one that is off
            is_on = self.decide(logits) > 0
            logits = logits.masked_fill(~is_on & is_on.any(-1, keepdim=True), -torch.inf)
        return self.one_hot(self.decide(logits) if self.kind == SINGLE else logits.argmax(-1))

    def describe_classes(self, classes: Tensor) -> str:
        """One row's weights in words."""
        return ", ".join(self.class_name(n, w) for n, w in enumerate(classes.tolist()) if w) or "none"

    def class_name(self, index: int, weight: float) -> str:
        return self.labels[index] if weight > 0 else f"not {self.labels[index]}"

    def answer(self, logits: Tensor) -> str:
        """One row's answer in words."""
        return self.describe_classes(self.answer_classes(logits[None])[0])

    def answer_probability(self, logits: Tensor) -> float | None:
        classes = self.answer_classes(logits[None])[0]
        column, is_no = int(classes.abs().argmax()), bool(classes.sum() < 0)
        if self.own and (given := self.own.probabilities.get(keys_of(logits)[0])):
            return 1 - given[column] if is_no else given[column]
        probabilities = self.probabilities(-logits if is_no else logits)
        return None if probabilities is None else float(probabilities[column])

    def confidence_in(self, classes: Tensor, before: Tensor, after: Tensor) -> tuple[float, float] | None:
        """For one row, the probability of its classes under two sets of logits."""
        if self.kind == REGRESSION:
            return None
        first, second = (float(self.log_odds(logits, classes).sigmoid()) for logits in (before, after))
        return first, second

    def logit(self, logits: Tensor, classes: Tensor) -> Tensor:
        return (logits * classes).sum(-1)

    def log_odds(self, logits: Tensor, classes: Tensor) -> Tensor:
        if self.kind != SINGLE:
            return self.logit(logits, classes)
        return self.logit(logits, classes) - logits.masked_fill(classes > 0, -torch.inf).logsumexp(-1)

    def task_loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        """Per row, the loss that transformers would use."""
        if self.kind == SINGLE:
            return F.cross_entropy(logits, labels, reduction="none")
        loss = F.binary_cross_entropy_with_logits if self.kind == MULTI else F.mse_loss
        return loss(logits, labels.reshape(logits.shape).to(logits.dtype), reduction="none").mean(-1)

    def drift(self, logits: Tensor, earlier: Tensor) -> Tensor:
        """Per row, the mean squared change of the logits, less any shift that a softmax would ignore."""
        change = logits - earlier
        if self.kind == SINGLE:
            change = change - change.mean(-1, keepdim=True)
        return change.square().mean(-1)

    def decide(self, logits: Tensor) -> Tensor:
        """The model's answer, in the form of a label."""
        if self.kind == REGRESSION:
            return logits
        likeliest = logits.argmax(-1) if self.kind == SINGLE else (logits > 0).float()
        return self.own.decided(logits, likeliest) if self.own else likeliest

    def correct(self, logits: Tensor, labels: Tensor) -> Tensor:
        """Per row: the right class, the right set of labels, or an output that rounds to the label."""
        return ((self.decide(logits) - labels).abs() < 0.5).reshape(len(labels), -1).all(-1)

    def agrees(self, logits: Tensor, earlier: Tensor) -> bool:
        """Whether one row's answer stays: its top class and, without a softmax, each output's sign too.

        A regression's outputs must also stay within 0.5, which is what counts as correct.
        """
        if self.answer(logits) != self.answer(earlier) or self.flips(logits[None], earlier[None]):
            return False
        return self.kind != REGRESSION or torch.equal(logits > 0, earlier > 0)

    def flips(self, logits: Tensor, earlier: Tensor) -> Tensor:
        """Per row, whether the answer differs from the earlier one."""
        return ~self.correct(logits, self.decide(earlier))

    def directions(self) -> dict[str, Tensor]:
        """By name, each way in which an answer can be pushed, as a weight per logit."""
        ups = dict(zip(self.labels, torch.eye(len(self.labels)), strict=True))
        if self.kind == SINGLE:
            return ups
        up, down = ("{}", "not {}") if self.kind == MULTI else ("higher {}", "lower {}")
        return {form.format(name): s * w for name, w in ups.items() for form, s in ((up, 1), (down, -1))}

    def describe_label(self, label: Tensor) -> str:
        """One row's label in words."""
        if self.kind == SINGLE:
            return self.labels[int(label)]
        if self.kind == REGRESSION:
            return ", ".join(f"{value:.3g}" for value in label.tolist())
        if self.is_yes_no:
            return self.labels[0] if label.item() else f"not {self.labels[0]}"
        return (
            ", ".join(name for name, flag in zip(self.labels, label.tolist(), strict=True) if flag) or "none"
        )

    def read_labels(self, examples: Examples) -> "Labels":
        if self.kind == REGRESSION:
            labelled = examples.labelled()
        else:
            labelled = labelled_for(examples, ("0", "1") if self.is_yes_no else self.labels)
        return Labels(labelled, self._read_values(labelled))

    def _read_values(self, examples: Examples) -> Tensor:
        if self.kind == REGRESSION or self.is_yes_no:
            return self._read_numbers(examples)
        sets = class_sets(examples, self.labels)
        if self.kind == MULTI:
            return torch.tensor([[float(i in row) for i in range(len(self.labels))] for row in sets])
        for example, row in zip(examples.rows, sets, strict=True):
            if len(row) != 1:
                raise InputError(
                    f"{examples.where(example)} has {len(row)} labels, but the model picks one of "
                    f"{listing(self.labels)}. Give each row one, or pass --problem-type {MULTI}."
                )
        return torch.tensor([row[0] for row in sets])

    def _read_numbers(self, examples: Examples) -> Tensor:
        numbers = torch.tensor(label_numbers(examples, len(self.labels)))
        zero_or_one = bool(((numbers == 0) | (numbers == 1)).all())
        if self.is_yes_no and not zero_or_one:
            raise InputError(
                f"The model has one yes-or-no logit. Label the rows of {examples.source} 0 or 1."
            )
        if zero_or_one and not self.declared:
            raise InputError(
                "The model has one output and does not say what it means. Pass --problem-type "
                f"{MULTI} if it is the logit of label 1, or {REGRESSION} if it estimates the label itself."
            )
        return numbers
