"""`--harden`: a text and its rewording get the same scores, which also stay near the old ones.

Without that second part, the stablest explanation would be one that ignores the words.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from tokenproof._base.errors import InputError, flag
from tokenproof._base.figures import Change, Figures, Interval
from tokenproof._base.progress import stage
from tokenproof._document.phrases import before_and_after
from tokenproof._perturb.attack import Attack
from tokenproof._perturb.attempt import Attempt
from tokenproof._perturb.constraints import GRAMMAR
from tokenproof._perturb.figures import paired_pccs
from tokenproof._perturb.reader import Reader
from tokenproof._perturb.rewording import Rewording, Word, as_example
from tokenproof._perturb.settings import FROM_TEXTS
from tokenproof._perturb.stability import attacked_rows, default_attack
from tokenproof._perturb.synonyms import Synonyms
from tokenproof._probing.corpus import Corpus
from tokenproof._repair.kind import Repair, ScoredBatch, TrainingRow, Variant, correlation
from tokenproof._repair.proof import ROUNDING, Audits, Check, Evidence, accuracy_kept, verdicts
from tokenproof._repair.settings import RepairSettings
from tokenproof._statistics import change, interval

if TYPE_CHECKING:
    from torch import Tensor

_STAY = 0.5
_TRIES = 3
_ROWS_AT_ONCE = 64
_LEAST_REDUCTION = 1 / 3


class FreshAttack(Figures):
    """The test of `harden`: a new search against each model."""

    rows: int
    pcc: Change
    reduction: float
    """The share of the attack's 1 − PCC that is gone."""
    reduction_interval: Interval


@dataclass
class Harden(Repair[FreshAttack | None]):
    name, figures = "harden", "attack"
    purpose = "so that its explanations hold under rewording"
    claim = "the explanations hold up better under rewording"
    weight = 4.0
    keeps_answers = True

    @staticmethod
    def require_sound(settings: RepairSettings) -> None:
        if settings.synonyms == FROM_TEXTS:
            raise InputError(
                f"{flag.harden} needs real synonyms. Pass {flag.synonyms} with mlm, counter-fitted or a file."
            )
        if len(settings.method) > 1:
            raise InputError(f"{flag.harden} trains one method at a time. Pass a single {flag.method}.")

    def __post_init__(self) -> None:
        self._attack = default_attack(self.settings, self.settings.seed, self.training.model.device)

    def training_rows(self) -> list[TrainingRow]:
        """Rewordings are drawn at random, with twice the attack's budget. Dear constraints are skipped."""
        model, options, attack = self.training.model, self.training.options, self._attack
        drawing = Attack(
            attack.settings.updated(budget=min(1.0, 2 * self.settings.budget)),
            _once_per_word(attack.synonyms),
            {name: constraint for name, constraint in attack.constraints.items() if name in GRAMMAR},
            [_at_random],
        )
        rows = self._rows_within(self.settings.occlusion_budget / 4)
        reader, made = Reader(model, self.settings.method[0], options), []
        with stage("Drawing rewordings") as advance:
            for start in range(0, len(rows), _ROWS_AT_ONCE):
                window = [row.example for row in rows[start : start + _ROWS_AT_ONCE]]
                for (found,) in drawing.run(reader, reader.open(window)):
                    first, second = found.readings[0], found.readings[-1]
                    if len(found.steps) == 1 or not second.keeps_prediction:
                        continue
                    both = Corpus.of(model, options, list(map(as_example, found.steps)))
                    wanted = first.scores[~np.isnan(first.scores)]
                    if all(len(text.words) == len(wanted) for text in both.texts):
                        variants = [Variant.of(both, n, found.readings[n].logits, wanted) for n in (0, 1)]
                        made.append(TrainingRow(variants, first.classes))
                advance(len(window) / len(rows))
        if not made:
            raise InputError(
                f"No word of {self.training.source} could be replaced. "
                f"Pass other {flag.synonyms}, or longer texts."
            )
        return made

    @staticmethod
    def penalty(scored: ScoredBatch) -> "Tensor":
        scores = scored.sums / scored.pieces.clamp(min=1)  # as an attack pools
        counted = ~scored.wanted[:, 0].isnan()
        apart = 1 - correlation(scores[:, 0], scores[:, 1], counted)
        return apart + _STAY * (1 - correlation(scores[:, 0], scored.wanted[:, 0], counted))

    def test(self, after: Corpus) -> tuple[FreshAttack | None, None]:
        """TEF searches anew against each model. None if it can move no explanation of the first."""
        examples, seed = self._shuffled(self.held_out)[: self.settings.attack_rows], self.settings.seed
        attacked = [
            attacked_rows(
                self._attack, corpus, self.settings.method[0], examples, f"Proof: attacking {which}"
            )
            for which, corpus in (("the old model", self.held_out), ("the new model", after))
        ]
        old, new = paired_pccs(*attacked)
        if not (old < 1 - ROUNDING).any():
            return None, None
        return FreshAttack(
            rows=len(old),
            pcc=change(old, new, seed),
            reduction=float(_reduction(old.mean(), new.mean())),
            reduction_interval=interval(_reduction, old, new, seed=seed),
        ), None

    @staticmethod
    def audit_checks(audits: Audits, evidence: Evidence, tests: FreshAttack | None) -> Iterator[Check]:
        return verdicts(audits)

    @staticmethod
    def checks(evidence: Evidence, tests: FreshAttack | None) -> Iterator[Check]:
        yield accuracy_kept(evidence.accuracy)
        if tests is None:
            text = "The attack could move no explanation of the old model, so it shows nothing."
            yield Check(held=False, text=text)
            return
        yield Check(
            held=tests.reduction >= _LEAST_REDUCTION and tests.reduction_interval[0] > 0,
            text=f"A fresh attack's 1 − PCC went from {1 - tests.pcc.before:.3f} "
            f"to {1 - tests.pcc.after:.3f} on {tests.rows:,} rows; it must surely fall, and by a third.",
            missed_before=True,  # the bar is a gain on the original
        )

    @staticmethod
    def report(tests: FreshAttack | None) -> tuple[list[list[str]], str]:
        rows = [["Correlation under a fresh attack", *before_and_after(tests.pcc, ".3f")]] if tests else []
        return rows, ""


def _reduction(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    return 1 - (1 - new) / np.maximum(1 - old, ROUNDING)


async def _at_random(attempt: Attempt) -> list[Rewording]:
    current = attempt.original
    for index in attempt.rng.permutation(list(attempt.synonyms)).tolist():
        for new in attempt.rng.permutation(list(attempt.synonyms[index]))[:_TRIES].tolist():
            if await attempt.allowed([candidate := current.with_swap(index, new)]) == [True]:
                current = candidate
                break
        if len(current.swaps) == attempt.budget:
            break
    return [current] if current.swaps else []


def _once_per_word(source: Synonyms) -> Synonyms:
    """A masked model is asked about each word in one context only."""
    known: dict[str, list[str]] = {}

    def synonyms(words: Sequence[Word]) -> list[list[str]]:
        if new := {word.text.lower(): word for word in words if word.text.lower() not in known}:
            known.update(zip(new, map(list, source(list(new.values()))), strict=True))
        return [known[word.text.lower()] for word in words]

    return synonyms
