"""`--remove`: the same answer with the words and without them, and a score near zero to match."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from tokenproof._audit.table import Audit, FinishedAudit
from tokenproof._base.errors import InputError, flag, listing
from tokenproof._base.figures import Change, Figures
from tokenproof._base.progress import part_of, stage
from tokenproof._checks.removal import insertion_of
from tokenproof._checks.settings import AuditSettings
from tokenproof._checks.spellings import spellings_of_entries
from tokenproof._checks.terms import distinct, unreadable
from tokenproof._data.words import folded
from tokenproof._document.phrases import LOG_ODDS, before_and_after, quoted
from tokenproof._probing.corpus import Corpus
from tokenproof._probing.edits import Probe, edited, inserting_at_random, parts_of, places_of, without_words
from tokenproof._probing.measurements import Prober
from tokenproof._repair import proof
from tokenproof._repair.kind import Repair, ScoredBatch, TrainingRow, Variant
from tokenproof._repair.proof import MOST_SHIFT, ROUNDING, Audits, Check, Evidence, WorstGroup
from tokenproof._statistics import change

if TYPE_CHECKING:
    from torch import Tensor

_QUIET = 0.05  # light, since a score can be silenced without any change in reliance
_TRIGGER_ROWS, _TRIGGER_FLIPS = 100, 0.15
_MASKED_INSERTIONS = 0.2
_MOST_LOST_TO_INSERTION = 0.02


class EditTest(Figures):
    """What one kind of edit does to the old model and the new."""

    rows: int
    shift: Change
    """The mean absolute change in the gold class's log-odds, as a share of their usual size."""
    flips: Change
    """The share of the rows whose answer the edit changes."""
    accuracy: Change
    """On the edited rows."""


class Removal(Figures):
    """The tests of `remove`."""

    words: list[str]
    clean_accuracy: Change
    """On all the rows, with the words deleted."""
    masking: EditTest | None
    """None if no row holds one of the words."""
    deletion: EditTest | None
    insertion: EditTest
    """One of the words is put into every row, whatever its label."""

    def _edits(self) -> dict[str, EditTest]:
        tests = {"Masking": self.masking, "Deleting": self.deletion, "Inserting": self.insertion}
        return {name: test for name, test in tests.items() if test}


@dataclass
class Remove(Repair[Removal]):
    name, figures, gate = "remove", "removal", "forbid"
    purpose = "to stop relying on the words that were found"
    claim = "the model no longer relies on the words"
    weight = 2.0

    @staticmethod
    def called_for(earlier: FinishedAudit) -> dict[str, Any] | None:
        """Reliance is no fault, unless a word is flagged or forbidden."""
        forbidden = [word for gate in earlier.gates if gate.name == Remove.gate for word in gate.words]
        pairs = [pair for pair in earlier.interactions if {*map(folded, forbidden)} & {*pair.words}]
        words = [
            *(trigger.word for trigger in earlier.triggers if trigger.suspicious),
            *forbidden,
            *((" " if pair.kind == "phrase" else " + ").join(pair.words) for pair in pairs),
        ]
        return {"remove": list(dict.fromkeys(words))} if words else None

    def __post_init__(self) -> None:
        """A word that no row holds is a trigger if inserting it changes answers, and otherwise a slip."""
        self.words, texts = self.settings.remove, [*self.training.texts, *self.held_out.texts]
        absent = [word for word in self.words if not any(places_of([word], text) for text in texts)]
        if idle := [word for word in absent if not self._is_trigger(word)]:
            raise InputError(
                f"{listing(idle)} never occurs as a word in the training or evaluation rows that were read, "
                "and changes few answers when inserted. "
                f"Check the spelling, use more rows, or drop it from {flag.remove}."
            )

    def _is_trigger(self, word: str) -> bool:
        rows = len(self.held_out.rows)
        sample = self.held_out.sample(range(0, rows, max(1, rows // _TRIGGER_ROWS)))
        prober = Prober(sample.texts, sample.head, sample.predict)
        return insertion_of(prober, word, self.settings.seed).flips.share >= _TRIGGER_FLIPS

    def training_rows(self) -> list[TrainingRow]:
        """Every row with the words and without. A row that lacks them gets one, so they predict no label."""
        corpus, rng, made = self.training, np.random.default_rng(self.settings.seed), []
        words = [*chain(*spellings_of_entries(self.words, self.examples, corpus.model).values())]
        inserted = list(map(edited, corpus.texts, _insertions(corpus, words, rng)))
        planted = Corpus.of(corpus.model, corpus.options, inserted)
        for i, text in enumerate(corpus.texts):
            self._note(inserted[i], "inserted")
            if held := places_of(words, text):
                self._note(without_words(text, held), "deleted")
            # Rows that hold the words show them elsewhere too, or their place would tell the label.
            is_original = bool(held) and rng.random() < 0.5
            holder = corpus if is_original else planted
            found = places_of(words, holder.texts[i])
            wanted = np.where(np.isin(np.arange(len(holder.texts[i].words)), found), 0, np.nan)
            first = Variant.of(holder, i, corpus.labels[i], wanted)
            masks = rng.random() < (0.5 if is_original else _MASKED_INSERTIONS)
            twin = holder.without(Probe.removing(i, found, "mask" if masks else "delete"), first.inputs)
            made.append(TrainingRow([first, replace(first, inputs=twin)], corpus.classes[i]))
        return made

    @staticmethod
    def penalty(scored: ScoredBatch) -> "Tensor":
        scores, is_word = scored.sums[:, 0], scored.wanted[:, 0] == 0
        share = (scores.abs() * is_word).sum(-1) / scores.abs().sum(-1).clamp(min=1e-12)
        return scored.drift + _QUIET * share

    def audited_with(self, auditing: AuditSettings) -> AuditSettings:
        """The words are forbidden. A forbidden word covers the pairs that it is in."""
        readable = [entry for entry in self.words if not unreadable(self.training.model, parts_of(entry))]
        words = set(map(folded, readable))
        own = [one for one in readable if len(parts := parts_of(folded(one))) == 1 or not words & {*parts}]
        return auditing.updated(forbid=distinct([*auditing.forbid, *own]))

    def test(self, after: Corpus) -> tuple[Removal, WorstGroup | None]:
        before, head, seed = self.held_out, after.head, self.settings.seed
        found = [places_of(self.words, text) for text in before.texts]
        everyone = list(range(len(found)))
        holders, others = [i for i in everyone if found[i]], [i for i in everyone if not found[i]]

        def logits(title: str, probes: Sequence[Probe]) -> np.ndarray:
            """(before and after, probes, logits)"""
            with stage(f"Proof: {title}") as advance:
                return np.stack([one.predict(probes, part_of(advance, 1 / 2)) for one in (before, after)])

        def changed(both: Iterable[np.ndarray]) -> Change:
            old, new = both
            return change(old, new, seed)

        def test(rows: list[int], plain: np.ndarray, altered: np.ndarray) -> EditTest:
            subset = before.sample(rows)
            odds, altered_odds = (head.log_odds(z, subset.classes).astype(float) for z in (plain, altered))
            size = np.abs(head.log_odds(clean, before.classes).astype(float)).mean(-1, keepdims=True)
            return EditTest(
                rows=len(rows),
                shift=changed(np.abs(odds - altered_odds) / size.clip(1e-12)),
                flips=changed(map(head.flips, altered, plain)),
                accuracy=changed(map(subset.correct, altered)),
            )

        intact = logits("reading", list(map(Probe.intact, everyone)))
        clean, masking, deletion = intact.copy(), None, None
        if holders:
            masked = logits("masking", [Probe.removing(i, found[i], "mask") for i in holders])
            deleted = logits("deletion", [Probe.removing(i, found[i], "delete") for i in holders])
            clean[:, holders] = deleted
            masking, deletion = (test(holders, intact[:, holders], without) for without in (masked, deleted))
        inserted = logits("insertion", _insertions(before, self.words, np.random.default_rng([seed, 1])))
        conditions = {
            "without the words": (others, intact[:, others]),
            "with the words": (holders, intact[:, holders]),
            "with the words inserted": (others, inserted[:, others]),
        }
        removal = Removal(
            words=self.words,
            clean_accuracy=changed(map(before.correct, clean)),
            masking=masking,
            deletion=deletion,
            insertion=test(everyone, clean, inserted),
        )
        return removal, proof.worst_group(before, conditions)

    @staticmethod
    def audit_checks(audits: Audits, evidence: Evidence, tests: Removal) -> Iterator[Check]:
        def suspects(audit: Audit) -> list[str]:
            words = set(map(folded, tests.words))
            return [one.word for one in audit.triggers if one.suspicious and folded(one.word) in words]

        if audits.after.trigger_search:
            left = suspects(audits.after)
            found = quoted(left) if left else "none of the words"
            text = f"A new search finds {found} to be a suspicious trigger."
            yield proof.aim(text, before=not suspects(audits.before), after=not left)

    @staticmethod
    def checks(evidence: Evidence, tests: Removal) -> Iterator[Check]:
        yield proof.accuracy_kept(tests.clean_accuracy, "Accuracy without the words")
        for name, test in tests._edits().items():
            text = (
                f"{name} the words moves the log-odds by {test.shift.after:.1%} of their size, against "
                f"{test.shift.before:.1%} before; the bar is {MOST_SHIFT:.0%}."
            )
            yield proof.aim(
                text, before=test.shift.before <= MOST_SHIFT, after=test.shift.after <= MOST_SHIFT
            )
        planted, bar = tests.insertion.accuracy.after, tests.clean_accuracy.after - _MOST_LOST_TO_INSERTION
        yield Check(
            held=planted >= bar - ROUNDING,
            text=f"With a word put into every row, accuracy is {planted:.3f}; the bar is {bar:.3f}.",
        )

    @staticmethod
    def report(tests: Removal) -> tuple[list[list[str]], str]:
        rows = [["Accuracy without the words", *before_and_after(tests.clean_accuracy, ".3f")]]
        for name, test in tests._edits().items():
            rows.append([f"{name}: shift in log-odds", *before_and_after(test.shift, ".1%")])
            rows.append([f"{name}: answers changed", *before_and_after(test.flips, ".1%")])
        rows.append(["Inserting: accuracy", *before_and_after(tests.insertion.accuracy, ".3f")])
        return rows, (
            "The proof goes by the accuracy without the words, since a shortcut may help on these rows. "
            f"Masking and deleting count the {tests.masking.rows if tests.masking else 0:,} rows that hold "
            f"one of the words. A shift is a share of the log-odds' usual size. {LOG_ODDS}"
        )


def _insertions(corpus: Corpus, words: Sequence[str], rng: np.random.Generator) -> list[Probe]:
    """For each text, one of the entries."""
    return [
        inserting_at_random(words[int(rng.integers(len(words)))], i, text, rng)
        for i, text in enumerate(corpus.texts)
    ]
