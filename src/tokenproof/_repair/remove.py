"""`--remove`: the same answer with the words and without them, and a score near zero to match.

A kind of word or a form of text is a `Trait`, and is treated likewise.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import Field

from tokenproof._audit.table import Audit, FinishedAudit
from tokenproof._base.errors import InputError, flag, listing
from tokenproof._base.figures import Change, Figures
from tokenproof._base.progress import part_of, stage
from tokenproof._checks.kinds.finding import PREFIX, by_name, kind_names, without_kinds
from tokenproof._checks.removal import insertion_of
from tokenproof._checks.settings import AuditSettings, KindSettings
from tokenproof._checks.spellings import spellings_of_entries
from tokenproof._checks.terms import distinct, unreadable
from tokenproof._data.examples import Example
from tokenproof._data.words import folded
from tokenproof._document.phrases import LOG_ODDS, before_and_after, quoted
from tokenproof._models.model import Model
from tokenproof._probing.corpus import Corpus
from tokenproof._probing.edits import Probe, edited, inserting_at_random, parts_of, places_of, without_words
from tokenproof._probing.measurements import Prober
from tokenproof._repair import proof
from tokenproof._repair.kind import Counterfactual, Repair, ScoredBatch, TrainingRow, Twins, Variant
from tokenproof._repair.proof import MOST_SHIFT, ROUNDING, Audits, Check, Evidence, WorstGroup
from tokenproof._repair.settings import RepairSettings
from tokenproof._repair.traits import Trait, traits_named
from tokenproof._statistics import change

if TYPE_CHECKING:
    from torch import Tensor

_QUIET = 0.05  # light, since a score can be silenced without any change in reliance
_TRIGGER_ROWS, _TRIGGER_FLIPS = 100, 0.15
_MASKED_INSERTIONS = 0.2
_TIGHTER = 3
_ENOUGH_ROWS = 2000  # to test a kind on, so that a large file stays within a budget of calls
_MOST_LOST_TO_INSERTION = 0.02
_MOST_FLIPS, _MOST_LOST_TO_A_KIND = 0.02, 0.01


class EditTest(Figures):
    """What one kind of edit does to the old model and the new."""

    rows: int
    shift: Change
    """The mean absolute change in the gold class's log-odds, as a share of their usual size."""
    flips: Change
    """The share of the rows whose answer the edit changes."""
    accuracy: Change
    """On the edited rows."""


class KindTest(Figures):
    """What a kind of word or a form does to the old model and the new, when every row is given it."""

    name: str
    unseen: list[str]
    """The members that were put in, which no training row held. None for a form, or for a tiny kind."""
    flips: Change
    """The share of the answers that change. For a form, under the edit that changes most."""

    def _edit(self) -> str:
        return f"Unseen members of {PREFIX}{self.name}" if self.unseen else f"Edits of {PREFIX}{self.name}"


class Removal(Figures):
    """The tests of `remove`."""

    words: list[str]
    clean_accuracy: Change
    """On all the rows, with the words deleted."""
    masking: EditTest | None
    """None if no row holds one of the words."""
    deletion: EditTest | None
    insertion: EditTest | None
    """One of the words is put into every row, whatever its label. None if only kinds were named."""
    kinds: list[KindTest] = Field([])

    def _accuracy(self) -> str:
        return "Accuracy without what was named" if self.kinds else "Accuracy without the words"

    def _edits(self) -> dict[str, EditTest]:
        tests = {"Masking": self.masking, "Deleting": self.deletion, "Inserting": self.insertion}
        return {name: test for name, test in tests.items() if test}


@dataclass
class Remove(Repair[Removal]):
    name, figures, gate = "remove", "removal", "forbid"
    purpose = "to stop relying on what was found"
    claim = "the model no longer relies on what was named"
    weight, needs_network = 2.0, False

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

    @staticmethod
    def default_methods(corpus: Corpus, settings: RepairSettings) -> list[str]:
        """Only a word has a score to silence."""
        return Repair.default_methods(corpus, settings) if without_kinds(settings.remove) else []

    def __post_init__(self) -> None:
        """A word that no row holds is a trigger if inserting it changes answers, and otherwise a slip."""
        settings, texts = self.settings, [*self.training.texts, *self.held_out.texts]
        self.words, self._plain_words = settings.remove, without_kinds(settings.remove)
        names = kind_names(self.words)
        self._traits = traits_named(names, settings.kind, self.training, self.examples, settings.seed)
        absent = [word for word in self._plain_words if not any(places_of([word], text) for text in texts)]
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
        rng, rows = np.random.default_rng(self.settings.seed), [row.example for row in self.training.rows]
        of_words = self._rows_for_words(rng) if self._plain_words else []
        return [*of_words, *self._paired([*self._twins_for_traits(rows, rng, may_keep=True)])]

    @cached_property
    def counterfactuals(self) -> list[Counterfactual]:
        """Each row once with none of what is removed, and once with some of it, whatever the row held."""
        corpus, rng = self.training, np.random.default_rng(self.settings.seed)
        places = ((text, places_of(self._plain_words, text)) for text in corpus.texts)
        bare = [without_words(text, held) if held else text.example for text, held in places]
        twins = list(self._twins_for_traits(bare, rng, may_keep=False))
        if self._plain_words:
            clean = Corpus.of(corpus.model, corpus.options, [_without(self._traits, row) for row in bare])
            probes = _insertions(clean, self._spellings, rng)
            twins += ((i, text.example, edited(text, probes[i])) for i, text in enumerate(clean.texts))
        return self._written(twins, "deleted", "inserted")

    @property
    def _spellings(self) -> list[str]:
        return [*chain(*spellings_of_entries(self._plain_words, self.examples, self.training.model).values())]

    def _twins_for_traits(
        self, rows: Sequence[Example], rng: np.random.Generator, may_keep: bool
    ) -> Iterator[Twins]:
        for i, row in enumerate(rows if self._traits else ()):
            trait, *others = (self._traits[n] for n in rng.permutation(len(self._traits)))
            plain, formed = trait.for_training(_without(others, row), rng, may_keep)
            yield i, plain, formed

    def _rows_for_words(self, rng: np.random.Generator) -> list[TrainingRow]:
        """Every row with the words and without. A row that lacks them gets one, so they predict no label."""
        corpus, words, made = self._cleared(self.training), self._spellings, []
        inserted = list(map(edited, corpus.texts, _insertions(corpus, words, rng)))
        planted = Corpus.of(corpus.model, corpus.options, inserted)
        for i, text in enumerate(corpus.texts):
            held = places_of(words, text)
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

    def _cleared(self, corpus: Corpus) -> Corpus:
        """Of the kinds and forms."""
        examples = [_without(self._traits, row.example) for row in corpus.rows]
        return replace(corpus.read_by(corpus.model), rows=corpus.model.encode(examples))

    @staticmethod
    def penalty(scored: ScoredBatch) -> "Tensor":
        scores, is_word = scored.sums[:, 0], scored.wanted[:, 0] == 0
        share = (scores.abs() * is_word).sum(-1) / scores.abs().sum(-1).clamp(min=1e-12)
        # Members that were never trained must do nothing too, so twins with no named word are tied tighter.
        # That fades for a large drift, where it would teach the model to give one answer to everything.
        tighter = _TIGHTER * scored.drift / (1 + scored.drift) * ~is_word.any(-1)
        return scored.drift + _QUIET * share + tighter

    def audited_with(self, auditing: AuditSettings) -> AuditSettings:
        """All is forbidden. A word covers the pairs that it is in, and unseen members are a kind apart."""
        readable = [
            entry for entry in self._plain_words if not unreadable(self.training.model, parts_of(entry))
        ]
        words = set(map(folded, readable))
        own = [one for one in readable if len(parts := parts_of(folded(one))) == 1 or not words & {*parts}]
        unseen = {f"unseen-{trait.name}": trait.unseen for trait in self._traits if trait.is_listed}
        names = [*(trait.name for trait in self._traits), *unseen]
        definitions = [*auditing.kind, *self.settings.kind, *KindSettings.parse({"kind": unseen}).kind]
        return auditing.updated(
            forbid=distinct([*auditing.forbid, *own, *(PREFIX + name for name in names)]),
            kind=list(by_name(definitions).values()),
        )

    def test(self, after: Corpus) -> tuple[Removal, WorstGroup | None]:
        kinds = [self._kind_test(trait, after) for trait in self._traits]
        before, after = self._cleared(self.held_out), self._cleared(after)
        head, seed = after.head, self.settings.seed
        found = [places_of(self._plain_words, text) for text in before.texts]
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
        clean, masking, deletion, insertion = intact.copy(), None, None, None
        if holders:
            masked = logits("masking", [Probe.removing(i, found[i], "mask") for i in holders])
            deleted = logits("deletion", [Probe.removing(i, found[i], "delete") for i in holders])
            clean[:, holders] = deleted
            masking, deletion = (test(holders, intact[:, holders], without) for without in (masked, deleted))
        conditions = {
            "without the words": (others, intact[:, others]),
            "with the words": (holders, intact[:, holders]),
        }
        if self._plain_words:
            probes = _insertions(before, self._plain_words, np.random.default_rng([seed, 1]))
            inserted = logits("insertion", probes)
            insertion = test(everyone, clean, inserted)
            conditions["with the words inserted"] = others, inserted[:, others]
        removal = Removal(
            words=self.words,
            clean_accuracy=changed(map(before.correct, clean)),
            masking=masking,
            deletion=deletion,
            insertion=insertion,
            kinds=kinds,
        )
        return removal, proof.worst_group(before, conditions)

    def _kind_test(self, trait: Trait, after: Corpus) -> KindTest:
        seed, examples = self.settings.seed, [row.example for row in after.rows]
        examples = examples[:: max(1, len(examples) // _ENOUGH_ROWS)]
        ways = trait.for_testing(examples, np.random.default_rng([seed, 1]))

        def most_flips(model: Model) -> np.ndarray:
            with stage(f"Proof: {trait.name}"):
                flips = (model.head.flips(*map(model.logits, zip(*way, strict=True))) for way in ways)
                return max(flips, key=np.mean)

        flips = change(most_flips(self.held_out.model), most_flips(after.model), seed)
        return KindTest(name=trait.name, unseen=list(trait.unseen), flips=flips)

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
        most_lost = _MOST_LOST_TO_A_KIND if tests.kinds else proof.MOST_ACCURACY_LOST
        yield proof.accuracy_kept(tests.clean_accuracy, tests._accuracy(), most_lost)
        for kind in tests.kinds:
            old, new = kind.flips.before, kind.flips.after
            text = (
                f"{kind._edit()} change {new:.1%} of the answers, against {old:.1%} before; "
                f"the bar is {_MOST_FLIPS:.0%}."
            )
            yield proof.aim(text, before=old < _MOST_FLIPS, after=new < _MOST_FLIPS)
        for name, test in tests._edits().items():
            text = (
                f"{name} the words moves the log-odds by {test.shift.after:.1%} of their size, against "
                f"{test.shift.before:.1%} before; the bar is {MOST_SHIFT:.0%}."
            )
            yield proof.aim(
                text, before=test.shift.before <= MOST_SHIFT, after=test.shift.after <= MOST_SHIFT
            )
        if tests.insertion is None:
            return
        planted, bar = tests.insertion.accuracy.after, tests.clean_accuracy.after - _MOST_LOST_TO_INSERTION
        yield Check(
            held=planted >= bar - ROUNDING,
            text=f"With a word put into every row, accuracy is {planted:.3f}; the bar is {bar:.3f}.",
        )

    @staticmethod
    def report(tests: Removal) -> tuple[list[list[str]], str]:
        rows = [[tests._accuracy(), *before_and_after(tests.clean_accuracy, ".3f")]]
        rows += (
            [f"{one._edit()}: answers changed", *before_and_after(one.flips, ".1%")] for one in tests.kinds
        )
        note = "The proof goes by the second accuracy, since a shortcut may help on these rows."
        if tests.insertion is None:
            return rows, note
        for name, test in tests._edits().items():
            rows.append([f"{name}: shift in log-odds", *before_and_after(test.shift, ".1%")])
            rows.append([f"{name}: answers changed", *before_and_after(test.flips, ".1%")])
        rows.append(["Inserting: accuracy", *before_and_after(tests.insertion.accuracy, ".3f")])
        return rows, (
            f"{note} Masking and deleting count the {tests.masking.rows if tests.masking else 0:,} rows that "
            f"hold one of the words. A shift is a share of the log-odds' usual size. {LOG_ODDS}"
        )


def _without(traits: Iterable[Trait], example: Example) -> Example:
    for trait in traits:
        example = trait.without(example)
    return example


def _insertions(corpus: Corpus, words: Sequence[str], rng: np.random.Generator) -> list[Probe]:
    """For each text, one of the entries."""
    return [
        inserting_at_random(words[int(rng.integers(len(words)))], i, text, rng)
        for i, text in enumerate(corpus.texts)
    ]
