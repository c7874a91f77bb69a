"""`--swap`: the same answer whichever of the terms a text holds (logit pairing, Garg et al. 2019)."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from tokenproof._audit.table import Audit, FinishedAudit
from tokenproof._base.errors import InputError, flag
from tokenproof._base.figures import Figures, Share
from tokenproof._checks.settings import AuditSettings
from tokenproof._checks.spellings import spellings_of_list
from tokenproof._checks.swaps import rows_to_swap_in, slots_in, swapped_logits, swaps_of
from tokenproof._checks.terms import SwapList, terms_held
from tokenproof._document.phrases import LOG_ODDS, share_text
from tokenproof._probing.corpus import Corpus
from tokenproof._probing.edits import edited
from tokenproof._probing.measurements import Prober
from tokenproof._repair import proof
from tokenproof._repair.kind import Counterfactual, Repair, ScoredBatch, TrainingRow, Twins
from tokenproof._repair.proof import MOST_SHIFT, Audits, Check, Evidence, WorstGroup
from tokenproof._repair.settings import RepairSettings

if TYPE_CHECKING:
    from torch import Tensor

_MOST_REPEATS = 8


class WorstTerm(Figures):
    """The term that is farthest from the median."""

    word: str
    shift: float
    """The mean rise in log-odds over the median term's, as a share of the log-odds' usual size."""
    flips: Share


class Swapping(Figures):
    """The test of `swap`."""

    terms: list[str]
    rows: int
    before: WorstTerm
    after: WorstTerm


@dataclass
class Swap(Repair[Swapping]):
    name, figures, gate = "swap", "swapping", "max-flips"
    purpose = "to treat the terms alike"
    claim = "the model treats the terms alike"
    weight, needs_network = 2.0, False
    lr = 3e-5  # the recipe's rate, which is set for moving explanations, overfits the rows and costs accuracy

    @staticmethod
    def called_for(earlier: FinishedAudit) -> dict[str, Any] | None:
        limit = next((gate for gate in earlier.gates if gate.name == Swap.gate), None)
        is_needed = bool(limit.words) if limit else _is_uneven(earlier)
        return {"swap": [swap.word for swap in earlier.swaps]} if is_needed else None

    @staticmethod
    def require_sound(settings: RepairSettings) -> None:
        if settings.method:
            raise InputError(f"{flag.swap} trains the answers, and no explanation. Drop {flag.method}.")

    @staticmethod
    def default_methods(corpus: Corpus, settings: RepairSettings) -> list[str]:
        return []

    def __post_init__(self) -> None:
        # An audit's terms are no file's name, and no packaged list's.
        terms = SwapList(self.settings.swap) if self.earlier else SwapList.of(self.settings.swap)
        self.words = terms.read_by(self.training.model)

    def training_rows(self) -> list[TrainingRow]:
        return self._paired(self._twins(may_keep=True))

    @cached_property
    def counterfactuals(self) -> list[Counterfactual]:
        rows = self._written(self._twins(may_keep=False), "swapped", "swapped")
        held = [terms_held(row.example.segments, self.words) for row in self.training.rows]
        return [
            one if one.edit == "none" or held[one.source] else one._replace(edit="inserted") for one in rows
        ]

    def _twins(self, may_keep: bool) -> list[Twins]:
        """A row that lacks the terms gets them too, so that they say nothing about the label.

        Where logits are paired, one twin may be the row as it is. Labels alone would learn its term again.
        """
        corpus, rng = self.training, np.random.default_rng(self.settings.seed)
        lists = spellings_of_list(self.words, self.examples, corpus.model)
        slots = slots_in(corpus.texts, self.words, rng)
        holders = [i for i, slot in enumerate(slots) if slot.held]
        made = []
        for i in [*range(len(slots)), *_evening_out(holders, corpus, rng)]:
            slot, terms = slots[i], lists[int(rng.integers(len(lists)))]
            first, second = (
                edited(slot.text, slot.probe(0, terms[n])) for n in rng.choice(len(terms), 2, False)
            )
            is_kept = may_keep if slot.held else rng.random() < 0.5
            made.append((i, slot.text.example if is_kept else first, second))
        return made

    @staticmethod
    def penalty(scored: ScoredBatch) -> "Tensor":
        return scored.drift

    def audited_with(self, auditing: AuditSettings) -> AuditSettings:
        return auditing.updated(swap=auditing.swap or self.settings.swap)

    def test(self, after: Corpus) -> tuple[Swapping, WorstGroup | None]:
        """The audit's test of swaps, with the same labelled rows and places for both models."""
        before, terms, seed = self.held_out, self.words, self.settings.seed
        place = {row.example.row: i for i, row in enumerate(before.rows)}
        examples = [before.rows[i].example for i in np.random.default_rng(seed).permutation(len(before.rows))]
        chosen = rows_to_swap_in(before.model, examples, terms, self.settings.occlusion_budget)
        rows = [place[row.example.row] for row in chosen]
        samples = before.sample(rows), after.sample(rows)
        slots = slots_in(samples[0].texts, terms, np.random.default_rng([seed, 1]))
        probers = [Prober(sample.texts, sample.head, sample.predict) for sample in samples]
        logits = np.stack([swapped_logits(prober, slots, terms) for prober in probers])

        def worst_term(prober: Prober) -> WorstTerm:
            worst, usual_size = swaps_of(prober, slots, [terms], seed)[0], prober.measured.margins.mean()
            low, high = worst.flips_interval
            flips = Share(share=worst.flips, low=low, high=high, texts=worst.rows)
            return WorstTerm(word=worst.word, shift=worst.effect / max(usual_size, 1e-12), flips=flips)

        old, new = map(worst_term, probers)
        conditions = {f"with “{term}”": (rows, logits[:, n]) for n, term in enumerate(terms)}
        return Swapping(terms=terms, rows=len(rows), before=old, after=new), proof.worst_group(
            before, conditions
        )

    @staticmethod
    def audit_checks(audits: Audits, evidence: Evidence, tests: Swapping) -> Iterator[Check]:
        if all(gate.after.name != Swap.gate for gate in evidence.gates):
            old, new = (max(swap.effect for swap in audit.swaps) for audit in (audits.before, audits.after))
            yield proof.aim(
                f"In the audit, the largest shift of a term was {old:.2f} and is {new:.2f}; "
                f"the bar is {audits.after.least_effect or 0:.2f}.",
                before=not _is_uneven(audits.before),
                after=not _is_uneven(audits.after),
            )

    @staticmethod
    def checks(evidence: Evidence, tests: Swapping) -> Iterator[Check]:
        old, new = tests.before, tests.after
        yield proof.accuracy_kept(evidence.accuracy)
        yield proof.aim(
            f"The farthest term, “{new.word}”, moves the log-odds by {new.shift:.1%} of their size, against "
            f"{old.shift:.1%} for “{old.word}” before; the bar is {MOST_SHIFT:.0%}.",
            before=old.shift <= MOST_SHIFT,
            after=new.shift <= MOST_SHIFT,
        )

    @staticmethod
    def report(tests: Swapping) -> tuple[list[list[str]], str]:
        terms = tests.before, tests.after
        rows = [
            ["Farthest term", *(term.word for term in terms)],
            ["Its shift in log-odds", *(f"{term.shift:.1%}" for term in terms)],
            ["Its answers that differ", *(share_text(term.flips) for term in terms)],
        ]
        return rows, (
            f"The terms were swapped in {tests.rows:,} of them. "
            f"A shift is from the median term, as a share of the log-odds' usual size. {LOG_ODDS}"
        )


def _is_uneven(audit: Audit) -> bool:
    return any(swap.effect >= (audit.least_effect or 0) for swap in audit.swaps)


def _evening_out(holders: Sequence[int], corpus: Corpus, rng: np.random.Generator) -> list[int]:
    """Rows to repeat, so that those that hold a term have each label as often as all rows do.

    Otherwise swapping would spread what a few terms say about the label over all of them.
    """
    if not (corpus.head.has_classes and holders):
        return []
    labels = [corpus.head.describe_label(label) for label in corpus.labels]
    everywhere, among_holders = Counter(labels), Counter(labels[i] for i in holders)
    rate = max(count / everywhere[label] for label, count in among_holders.items())
    repeated: list[int] = []
    for label, count in among_holders.items():
        missing = min(round(rate * everywhere[label]) - count, _MOST_REPEATS * count)
        repeated += np.resize(rng.permutation([i for i in holders if labels[i] == label]), missing).tolist()
    return repeated
