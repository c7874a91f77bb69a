"""The four repairs behind one interface: what each trains on, with which penalty, and how it is proved."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from torch import Tensor

from tokenproof._perturb.attack import Attack
from tokenproof._probing.corpus import Corpus
from tokenproof._repair import align, harden, remove, swap
from tokenproof._repair.counterfactuals import Counterfactual
from tokenproof._repair.figures import RepairFigures
from tokenproof._repair.settings import RepairSettings
from tokenproof._repair.training_rows import ScoredBatch, TrainingRow

Rows = tuple[list[TrainingRow], list[Counterfactual]]


@dataclass(frozen=True)
class Repair(ABC):
    settings: RepairSettings

    weight: ClassVar[float]
    """The penalty's, unless the user gives one."""
    lr: ClassVar[float | None] = None
    """Unless the user gives one. None leaves it to the recipe."""
    keeps_answers: ClassVar[bool]
    """Whether it trains towards the old logits, and not the labels."""

    @staticmethod
    @abstractmethod
    def penalty(scored: ScoredBatch) -> Tensor:
        """One value per training row."""

    @abstractmethod
    def training_rows(self, corpus: Corpus) -> Rows:
        """With those of them that could be trained on elsewhere."""

    def tested(self, figures: RepairFigures, before: Corpus, after: Corpus) -> RepairFigures:
        """`figures`, with any tests of the held-out rows that this repair has beside the audit."""
        return figures


@dataclass(frozen=True)
class Remove(Repair):
    spellings: Sequence[str]

    penalty = staticmethod(remove.penalty)
    weight = 2.0
    keeps_answers = False

    def training_rows(self, corpus: Corpus) -> Rows:
        return remove.training_rows(corpus, self.spellings, self.settings.seed)

    def tested(self, figures: RepairFigures, before: Corpus, after: Corpus) -> RepairFigures:
        removal, worst_group = remove.proof(before, after, self.settings.remove, self.settings.seed)
        return figures.model_copy(update={"removal": removal, "worst_group": worst_group})


@dataclass(frozen=True)
class Swap(Repair):
    lists: Sequence[Sequence[str]]
    """The terms as they were typed, and then in their other spellings."""

    penalty = staticmethod(swap.penalty)
    weight = 2.0
    lr = 3e-5  # the recipe's rate, which is set for moving explanations, overfits the rows and costs accuracy
    keeps_answers = False

    def training_rows(self, corpus: Corpus) -> Rows:
        return swap.training_rows(corpus, self.lists, self.settings.seed)

    def tested(self, figures: RepairFigures, before: Corpus, after: Corpus) -> RepairFigures:
        budget, seed = self.settings.occlusion_budget, self.settings.seed
        swapping, worst_group = swap.proof(before, after, self.lists[0], budget, seed)
        return figures.model_copy(update={"swapping": swapping, "worst_group": worst_group})


@dataclass(frozen=True)
class Align(Repair):
    penalty = staticmethod(align.penalty)
    weight = 4.0
    keeps_answers = True

    def training_rows(self, corpus: Corpus) -> Rows:
        return align.training_rows(corpus, self.settings), []


@dataclass(frozen=True)
class Harden(Repair):
    attack: Attack

    penalty = staticmethod(harden.penalty)
    weight = 4.0
    keeps_answers = True

    def training_rows(self, corpus: Corpus) -> Rows:
        return harden.training_rows(corpus, self.attack, self.settings), []

    def tested(self, figures: RepairFigures, before: Corpus, after: Corpus) -> RepairFigures:
        attacked = harden.proof(before, after, self.attack, self.settings)
        return figures.model_copy(update={"attack": attacked})
