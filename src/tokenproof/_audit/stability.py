"""What `perturb` does to each method on a few texts."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from tokenproof._attribution.request import Options
from tokenproof._audit.figures import Stability
from tokenproof._comparison.bootstrap import estimate
from tokenproof._data.examples import Example
from tokenproof._models.classifier import Classifier
from tokenproof._perturb.attack import Attack, chosen_constraints
from tokenproof._perturb.figures import PerturbedRow
from tokenproof._perturb.language_models import Remembered
from tokenproof._perturb.measure import Measurer
from tokenproof._perturb.reader import Reader
from tokenproof._perturb.rewording import Word
from tokenproof._perturb.toolkit import Toolkit
from tokenproof._progress import part_of, stage
from tokenproof._settings import AuditSettings, PerturbSettings, RepairSettings

MOST_TOKENS = 64
"""An attack costs the square of a text's length, so it sees only the start of a long one."""

_ROWS_AT_ONCE = 48


@dataclass(frozen=True)
class AttackParts:
    """TEF as `perturb` runs it by default, before any model is loaded."""

    settings: PerturbSettings
    synonyms: Any

    @classmethod
    def of(cls, settings: AuditSettings | RepairSettings, own_synonyms: Any) -> "AttackParts":
        constraints = list(chosen_constraints(settings.constraints, settings.synonyms))
        shared = settings.model_dump(include={"budget", "synonyms", "seed"})
        return cls(
            PerturbSettings(**shared, constraints=constraints, against=[]),
            settings.synonyms if own_synonyms is None else own_synonyms,
        )

    def attack(self, classifier: Classifier) -> Attack:
        toolkit = Toolkit(self.settings, classifier.network.device)
        attack = Attack.of(toolkit, self.synonyms, "tef", self.settings.constraints)
        if self.settings.synonyms != "mlm":
            return attack
        # Proposals are dear, and the same texts are attacked under several methods or models.
        return replace(attack, synonyms=Remembered[Word, Iterable[str]](attack.synonyms))


@dataclass(frozen=True)
class Rewordings:
    """One attack's results on some texts."""

    rows: list[PerturbedRow]

    @classmethod
    def of(
        cls,
        attack: Attack,
        classifier: Classifier,
        options: Options,
        method: str,
        examples: Sequence[Example],
        title: str,
    ) -> "Rewordings":
        reader = Reader(shortened(classifier), method, options)
        measurer, rows = Measurer(reader, {}, {}, attack.settings), []
        with stage(title) as advance:
            for start in range(0, len(examples), _ROWS_AT_ONCE):
                window = examples[start : start + _ROWS_AT_ONCE]
                share = part_of(advance, len(window) / len(examples))
                rows += measurer.rows(attack.run(reader, reader.open(window), share))
        return cls(rows)

    def stability(self, seed: int) -> Stability:
        edited = [row for row in self.rows if row.edits and row.pcc is not None]
        return Stability(
            pcc=estimate([row.pcc for row in self.rows], seed),
            edits=sum(len(row.edits) for row in self.rows),
            worst=min(edited, key=lambda row: row.pcc or 0, default=None),
        )


def shortened(classifier: Classifier) -> Classifier:
    return replace(classifier, max_length=min(classifier.max_length, MOST_TOKENS))
