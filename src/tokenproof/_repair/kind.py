"""What a kind of repair must supply, and the training rows of one or two texts that it makes."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NamedTuple, TypeVar

import numpy as np

from tokenproof._audit.table import FinishedAudit
from tokenproof._checks.settings import AuditSettings
from tokenproof._data.examples import Example
from tokenproof._models.encoded import Encoded, Row, unit_numbers
from tokenproof._models.head import Head
from tokenproof._probing import survey
from tokenproof._probing.corpus import Corpus
from tokenproof._probing.methods import default_trained_method
from tokenproof._probing.texts import FEWEST_WORDS
from tokenproof._repair.proof import Audits, Check, Evidence, WorstGroup, accuracy_kept
from tokenproof._repair.settings import RepairSettings

if TYPE_CHECKING:
    from torch import Tensor

WORDS = "word_numbers"

T = TypeVar("T")

Twins = tuple[int, Example, Example]
"""A training row's index, and two texts that must get its answer."""


class Counterfactual(NamedTuple):
    """A row for any trainer. The edit ought not to change its label."""

    source: int
    """Its index among the training rows."""
    example: Example
    edit: str

    def as_row(self) -> dict[str, Any]:
        example = self.example
        content = {"text": example.as_given if example.chat else example.text}
        if example.pair is not None and not example.chat:
            content["pair"] = example.pair
        label = np.asarray(example.label).tolist()
        return {**content, "label": label, "source_row": example.row, "edit": self.edit}


@dataclass(frozen=True)
class Variant:
    inputs: Row
    answer: np.ndarray
    """The label to learn or, in an anchored repair, the logits to keep."""
    wanted: np.ndarray
    """A value per word for the repair's penalty. NaN where it has none."""

    @classmethod
    def of(
        cls, corpus: Corpus, index: int, answer: np.ndarray, wanted: np.ndarray | None = None
    ) -> "Variant":
        encoded, text = corpus.rows[index], corpus.texts[index]
        extras: Row = {"special_tokens_mask": encoded.special, WORDS: unit_numbers(encoded, text.units)}
        wanted = np.full(len(text.words), np.nan) if wanted is None else wanted
        return cls({**encoded.inputs, **extras}, answer, wanted)


@dataclass(frozen=True)
class TrainingRow:
    variants: Sequence[Variant]
    """All of a repair's training rows have as many."""
    classes: np.ndarray
    """What is explained."""

    @property
    def tokens(self) -> int:
        return max(len(variant.inputs["input_ids"]) for variant in self.variants)


@dataclass(frozen=True)
class ScoredBatch:
    """A batch of training rows under one method. Each tensor starts with (rows, variants)."""

    head: Head
    logits: "Tensor"
    sums: "Tensor"
    """Per word, the sum of its pieces' scores."""
    pieces: "Tensor"
    wanted: "Tensor"

    @property
    def drift(self) -> "Tensor":
        """Per training row, how far apart the logits of its two texts are."""
        return self.head.drift(self.logits[:, 0], self.logits[:, 1])


def correlation(a: "Tensor", b: "Tensor", counted: "Tensor") -> "Tensor":
    """Pearson's, along the last dimension, of the counted entries. 0 where either is constant."""

    def unit(x: "Tensor") -> "Tensor":
        x = x.where(counted, 0)
        x = (x - x.sum(-1, keepdim=True) / counted.sum(-1, keepdim=True).clamp(min=1)) * counted
        return x * (x.square().sum(-1, keepdim=True) + 1e-20).rsqrt()

    return (unit(a) * unit(b)).sum(-1)


@dataclass
class Repair(ABC, Generic[T]):
    """One run of a repair. `T` is the figures of its own tests, which it has beside the two audits.

    Its static methods read only results, so they also serve for stored ones.
    """

    settings: RepairSettings
    training: Corpus
    held_out: Corpus
    """As the original model reads them."""
    examples: Sequence[Example]
    """Every row that was read. Words are trained in each spelling that these hold, as an audit tests each."""
    earlier: FinishedAudit | None
    words: list[str] = field(init=False, default_factory=list)
    """Those that the model's card names."""

    name: ClassVar[str]
    """Also that of the option which asks for it."""
    figures: ClassVar[str]
    """The field of the result that holds `T`."""
    purpose: ClassVar[str]
    """Completes "Retrain the model"."""
    claim: ClassVar[str]
    """What has been shown if it holds."""
    gate: ClassVar[str | None] = None
    """The audit's gate that it is there to open."""
    aims_at_gate: ClassVar[bool] = True
    weight: ClassVar[float]
    """The penalty's, unless the user gives one."""
    lr: ClassVar[float | None] = None
    """Unless the user gives one. None leaves it to the recipe."""
    keeps_answers: ClassVar[bool] = False
    """Whether it trains towards the old logits, and not the labels."""
    needs_network: ClassVar[bool] = True
    """Otherwise it has `counterfactuals`, from which any model can learn."""

    @staticmethod
    def called_for(earlier: FinishedAudit) -> dict[str, Any] | None:
        """The options of `repair`, if the audit found this fault."""
        return None

    @staticmethod
    def require_sound(settings: RepairSettings) -> None:
        """Refuse what can be refused before a file or a model is read."""

    @staticmethod
    def default_methods(corpus: Corpus, settings: RepairSettings) -> list[str]:
        return [default_trained_method(corpus.classifier, settings)]

    @abstractmethod
    def training_rows(self) -> list[TrainingRow]:
        """For a network."""

    @cached_property
    def counterfactuals(self) -> list[Counterfactual]:
        """A whole training set, in which the fault says nothing about the label."""
        return []

    @staticmethod
    @abstractmethod
    def penalty(scored: ScoredBatch) -> "Tensor":
        """One value per training row."""

    def audited_with(self, auditing: AuditSettings) -> AuditSettings:
        """With what the two audits must look at to see the fault."""
        return auditing

    @abstractmethod
    def test(self, after: Corpus) -> tuple[T, WorstGroup | None]:
        """`after` is the held-out rows, as the repaired model reads them."""

    @staticmethod
    @abstractmethod
    def audit_checks(audits: Audits, evidence: Evidence, tests: T) -> Iterable[Check]:
        """What the audits must show, beside their gates."""

    @staticmethod
    def checks(evidence: Evidence, tests: T) -> Iterable[Check]:
        yield accuracy_kept(evidence.accuracy)

    @staticmethod
    def report(tests: T) -> tuple[list[list[str]], str]:
        """Its rows in the table of evidence, each a name and the figures before and after, and a note."""
        return [], ""

    def _shuffled(self, corpus: Corpus) -> list[Example]:
        return survey.distinct_in_random_order([row.example for row in corpus.rows], self.settings.seed)

    def _rows_within(self, tokens: float) -> list[Encoded]:
        """A sample of the training rows that have enough words to rank."""
        rows = survey.with_words(self.training.model, self._shuffled(self.training), FEWEST_WORDS)
        return survey.within(tokens, rows)

    def _paired(self, twins: Sequence[Twins]) -> list[TrainingRow]:
        corpus = self.training
        both = Corpus.of(corpus.model, corpus.options, [text for twin in twins for text in twin[1:]])
        return [
            TrainingRow([Variant.of(both, 2 * n + k, corpus.labels[i]) for k in (0, 1)], corpus.classes[i])
            for n, (i, _, _) in enumerate(twins)
        ]

    def _written(self, twins: Iterable[Twins], *edits: str) -> list[Counterfactual]:
        return [
            Counterfactual(i, text, "none" if text == self.training.rows[i].example else edit)
            for i, first, second in twins
            for text, edit in zip((first, second), edits, strict=True)
        ]
