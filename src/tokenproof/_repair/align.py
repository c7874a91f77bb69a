"""`--align`: scores that follow the effect of masking each word, with the answers held where they were."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy

from tokenproof._attribution.settings import TRACED_METHODS
from tokenproof._audit.table import FinishedAudit
from tokenproof._base.errors import InputError
from tokenproof._checks.settings import AuditSettings
from tokenproof._probing.corpus import Corpus
from tokenproof._probing.edits import Probe
from tokenproof._probing.lexicon import Lexicon
from tokenproof._probing.measurements import Prober
from tokenproof._probing.methods import default_audited_methods
from tokenproof._probing.survey import OcclusionPlan
from tokenproof._probing.texts import FEWEST_WORDS
from tokenproof._repair.kind import Repair, ScoredBatch, TrainingRow, Variant, correlation
from tokenproof._repair.proof import Audits, Check, Evidence, verdicts
from tokenproof._repair.settings import RepairSettings

if TYPE_CHECKING:
    from torch import Tensor

_BUDGETS = 3  # learning takes more rows than an audit does
_CUES, _OTHER_WORDS = 4, 10
"""What is masked in each text, when not every word can be."""


class Align(Repair[list[str]]):
    """The audits are its whole test, so it records only the methods that must pass them."""

    name, figures, gate = "align", "aligned", "fail-on"
    purpose = "so that its explanations agree with what it relies on"
    claim = "the explanations agree with what the model relies on"
    aims_at_gate = False  # its aims are its methods
    weight = 4.0
    keeps_answers = True

    @staticmethod
    def called_for(earlier: FinishedAudit) -> dict[str, Any] | None:
        trainable, methods = {*earlier._own_methods} & {*TRACED_METHODS}, earlier.methods
        failing = [name for name, one in methods.items() if one.verdict == "fail" and name in trainable]
        return {"align": True, "method": failing} if failing else None

    @staticmethod
    def default_methods(corpus: Corpus, settings: RepairSettings) -> list[str]:
        return default_audited_methods(corpus.model, corpus.options)

    def training_rows(self) -> list[TrainingRow]:
        budget, seed = _BUDGETS * self.settings.occlusion_budget, self.settings.seed
        if not (rows := self._rows_within(budget / 8)):
            raise InputError(
                f"No row of {self.training.source} has {FEWEST_WORDS} words to rank. Use longer texts."
            )
        sample = Corpus(self.training.model, self.training.options, rows)
        prober = Prober(sample.texts, sample.head, sample.predict, "Noting the answers")
        measured, lexicon = prober.measured, Lexicon.read(prober, budget / 8, seed)
        plan = OcclusionPlan.within(
            budget,
            [(np.argsort(-support)[:_CUES], np.arange(len(support))) for support in lexicon.support],
            quotas=(_CUES, _OTHER_WORDS),
            lengths=[text.tokens for text in sample.texts],
            seed=seed,
        )
        planned = zip(plan.rows, plan.parts, strict=True)
        prober.measure((Probe.removing(i, [n]) for i, words in planned for n in words), "Measuring reliance")

        def training_row(i: int) -> TrainingRow:
            effects = [measured.fall(Probe.removing(i, [n])) for n in range(len(sample.texts[i].words))]
            variant = Variant.of(sample, i, measured.intact[i].astype(np.float32), _wanted(np.array(effects)))
            return TrainingRow([variant], measured.classes[i].astype(np.float32))

        return list(map(training_row, plan.rows))

    @staticmethod
    def penalty(scored: ScoredBatch) -> "Tensor":
        return 1 - correlation(scored.sums, scored.wanted, ~scored.wanted.isnan())[:, 0]

    def audited_with(self, auditing: AuditSettings) -> AuditSettings:
        return auditing.updated(method=list(dict.fromkeys([*auditing.method, *self.settings.method])))

    def test(self, after: Corpus) -> tuple[list[str], None]:
        return self.settings.method, None

    @staticmethod
    def audit_checks(audits: Audits, evidence: Evidence, tests: list[str]) -> Iterator[Check]:
        return verdicts(audits, must_pass=tests)


def _wanted(effects: np.ndarray) -> np.ndarray:
    """Sizes and ranks in equal parts. One word often dwarfs the rest, whose order would not be learned."""
    parts = (effects, scipy.stats.rankdata(effects, nan_policy="omit"))
    return np.sum([part / (np.nanstd(part) or 1) for part in parts], axis=0)
