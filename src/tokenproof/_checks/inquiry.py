"""What every check is given. The measurements that several need are made once, when one first asks."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from tokenproof._attribution.settings import SELF
from tokenproof._checks.evidence import Evidence, gather_evidence
from tokenproof._checks.settings import AuditSettings
from tokenproof._checks.thresholds import Thresholds
from tokenproof._data.examples import Example
from tokenproof._explainers.outside import Outside
from tokenproof._explainers.stated import LOGGED
from tokenproof._models.encoded import Encoded
from tokenproof._models.head import Labels
from tokenproof._models.model import Model
from tokenproof._probing import survey
from tokenproof._probing.corpus import Corpus
from tokenproof._probing.edits import without_words
from tokenproof._probing.measurements import Prober
from tokenproof._probing.methods import computed
from tokenproof._probing.record import Record
from tokenproof._probing.texts import PerWord
from tokenproof._store import Store

_MOST_BLUR = 0.2  # of the least effect that counts
CALLS_FOR_REASONS = 5000


@dataclass(frozen=True)
class Subject:
    """What is audited, before anything has been measured."""

    model: Model
    settings: AuditSettings
    thresholds: Thresholds
    source: str
    """The name of the data."""
    sample: Sequence[Example]
    searched: Sequence[Example]
    """The rows in which named words and terms are tried. Under a gate they are more than the sample."""
    labels: Labels | None
    outside: Outside
    reference: Model | None
    store: Store[list[float]]
    """Its answers and scores so far."""
    is_compared: bool
    """With an earlier audit."""

    @property
    def stated_methods(self) -> list[str]:
        """Those of the graded methods that are the model's own reasons."""
        return [SELF] * (SELF in self.settings.method) + [LOGGED] * self.outside.has_reasons

    @property
    def allowance(self) -> int:
        """The calls to plan for. A limit that the user did not choose is no leave to spend it."""
        if (caller := self.model.caller) is None:
            return 0
        is_unchosen = caller.most_calls == AuditSettings.model_fields["max_calls"].default
        grades_only_reasons = self.stated_methods and not computed(self.settings.method)
        is_paid_for = self.model.follow_up is not None
        return CALLS_FOR_REASONS if is_unchosen and grades_only_reasons and is_paid_for else caller.most_calls


@dataclass(frozen=True)
class Coverage:
    """Why rows were left unread, if any were."""

    outgrown_budget: float | None = None
    outgrown_calls: int | None = None
    least_cost: int = 0
    """Of a probe, in tokens of the budget, if the calls do not cover all the usual probes."""

    @property
    def is_sample(self) -> bool:
        return bool(self.outgrown_budget or self.outgrown_calls)


@dataclass
class Scores:
    """Each method's, for the texts that have been explained. NaN for a word that it leaves unscored."""

    explain: Callable[[Sequence[int]], Mapping[str, PerWord]] = lambda _: {}
    known: dict[str, dict[int, np.ndarray]] = field(default_factory=dict)

    def of(self, rows: Iterable[int]) -> dict[str, dict[int, np.ndarray]]:
        """All that are known, once these texts' are."""
        explained = next(iter(self.known.values()), {})
        if new := [i for i in dict.fromkeys(rows) if i not in explained]:
            for name, scores in self.explain(new).items():
                self.known.setdefault(name, {}).update(zip(new, scores, strict=True))
        return self.known


@dataclass(frozen=True)
class Inquiry(Subject):
    """An audit under way."""

    corpus: Corpus
    """The audited texts, in random order, since a budget takes the first ones."""
    coverage: Coverage
    scores: Scores = field(default_factory=Scores)
    """Of the methods, once they have been graded. Other checks quote them, and are not steered by them."""

    @cached_property
    def prober(self) -> Prober:
        prober = Record(self.store, self.corpus).prober()
        prober.least_cost = self.coverage.least_cost
        return prober

    @cached_property
    def evidence(self) -> Evidence:
        """Without the texts whose probability is rounded or saturated, in which no word seems to matter."""
        evidence = gather_evidence(self.prober, self.budget, self.seed)
        if (caller := self.model.caller) is None:
            return evidence
        blur = caller.scale.blur(caller.table([without_words(text, ()) for text in self.corpus.texts]))
        most = _MOST_BLUR * self.thresholds.least_effect
        return replace(evidence, blurred=frozenset(row for row in evidence.effects if blur[row] > most))

    @cached_property
    def graded(self) -> "Inquiry":
        """The same texts, in the unit by which methods are graded. The other checks go by words."""
        if self.settings.unit == "word":
            return self
        return replace(self, corpus=replace(self.corpus, unit=self.settings.unit), scores=Scores())

    @property
    def noise(self) -> float:
        return self.model.caller.noise if self.model.caller else 0.0

    @cached_property
    def shuffled(self) -> list[Example]:
        """The searched rows. A named word or term is sought beyond those that are audited."""
        return survey.distinct_in_random_order(self.searched, self.seed)

    @property
    def budget(self) -> int:
        """In tokens."""
        return self.settings.occlusion_budget

    @property
    def seed(self) -> int:
        return self.settings.seed

    def prober_of(self, rows: list[Encoded]) -> Prober:
        """For other rows than those that are audited."""
        return Record(self.store, Corpus(self.model, self.corpus.options, rows)).prober()

    def ask(self, examples: Sequence[Example]) -> np.ndarray:
        """The model's logits for any texts."""
        return self.prober_of(self.model.encode(examples)).measured.intact
