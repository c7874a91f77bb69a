"""What a kind of repair must supply."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

import numpy as np

from tokenproof._audit.table import FinishedAudit
from tokenproof._checks.settings import AuditSettings
from tokenproof._data.examples import Example
from tokenproof._models.encoded import Encoded
from tokenproof._probing import survey
from tokenproof._probing.corpus import Corpus
from tokenproof._probing.methods import default_trained_method
from tokenproof._probing.texts import FEWEST_WORDS
from tokenproof._repair.proof import Audits, Check, Evidence, WorstGroup, accuracy_kept
from tokenproof._repair.settings import RepairSettings
from tokenproof._repair.training_rows import ScoredBatch, TrainingRow

if TYPE_CHECKING:
    from torch import Tensor

T = TypeVar("T")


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
    counterfactuals: list[dict[str, Any]] = field(init=False, default_factory=list)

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
    def training_rows(self) -> list[TrainingRow]: ...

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

    def _note(self, example: Example, edit: str) -> None:
        """Keep an edited row in a form that any trainer can read. The edit ought not to change its label."""
        content = {"text": example.as_given if example.chat else example.text}
        if example.pair is not None and not example.chat:
            content["pair"] = example.pair
        label = np.asarray(example.label).tolist()
        self.counterfactuals.append({**content, "label": label, "source_row": example.row, "edit": edit})
