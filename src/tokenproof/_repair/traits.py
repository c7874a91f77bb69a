"""What `kind:NAME` stands for in a repair: a kind of word or a form, which a text can be given or rid of."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import ceil
from typing import Protocol

import numpy as np
import regex

from tokenproof._base.errors import InputError, flag
from tokenproof._checks.forms.edits import FORMS, Contrast, Edit, Form, rewritten
from tokenproof._checks.forms.habits import Habits
from tokenproof._checks.kinds.catalogue import kind_named, own_kinds
from tokenproof._checks.kinds.kind import Kind
from tokenproof._data.examples import Example
from tokenproof._data.words import folded, word_spans
from tokenproof._probing.corpus import Corpus
from tokenproof._probing.lexicon import Lexicon
from tokenproof._probing.measurements import Prober

_ONE_UNSEEN_IN, _MOST_UNSEEN = 4, 40
_MOST_INSERTED = 3
_NEAR = 60  # words from the start, so that a model which cuts long texts still reads what is inserted
_SURVEYED, _WEIGHED, _LEXICON_TOKENS = 300, 24, 10_000


class Trait(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def unseen(self) -> Sequence[str]:
        """Members that no training row holds, which are kept for the proof."""

    @property
    def is_listed(self) -> bool:
        """Whether those can be listed as a kind. A list has no case, so words in capitals cannot."""

    def without(self, example: Example) -> Example: ...

    def for_training(self, example: Example, rng: np.random.Generator, may_keep: bool) -> Contrast:
        """With `may_keep`, a text that has the trait may have it as it was written."""

    def for_testing(self, examples: Sequence[Example], rng: np.random.Generator) -> list[list[Contrast]]:
        """The examples, in each way of giving them the trait."""


def traits_named(
    names: Sequence[str], definitions: Sequence[str], training: Corpus, rows: Sequence[Example], seed: int
) -> list[Trait]:
    own = own_kinds(definitions)
    return [
        _FormTrait.of(FORMS[name], training, seed)
        if name in FORMS
        else _KindTrait.of(kind_named(name, own), rows)
        for name in names
    ]


@dataclass(frozen=True)
class _Members:
    written: Sequence[str]
    """As the texts have them."""
    supplied: Sequence[str]

    def draw(self, rng: np.random.Generator) -> str:
        """Half come from the texts, since those are the ones that the model has met."""
        pool = self.written if self.written and (not self.supplied or rng.random() < 0.5) else self.supplied
        return pool[int(rng.integers(len(pool)))]


@dataclass(frozen=True)
class _KindTrait:
    kind: Kind
    trained: _Members
    tested: _Members
    unseen: Sequence[str]

    @classmethod
    def of(cls, kind: Kind, rows: Sequence[Example]) -> "_KindTrait":
        written = [member for row in rows for member in kind.members_in(row.segments)]
        if not written and not kind.supply:
            raise InputError(
                f"No word of the rows is of the kind {kind.name}. A pattern must match whole words. Mend it, "
                f"or list the members: {flag.kind} NAME=@FILE."
            )
        met = [member for member, _ in Counter(map(folded, written)).most_common()]
        unmet = sorted({*map(folded, kind.supply)} - {*met})
        unseen: list[str] = []
        for members in (met, unmet):
            # Common and rare ones alike, or the proof might rest on members that never mattered.
            step = max(_ONE_UNSEEN_IN, ceil(len(members) / _MOST_UNSEEN))
            unseen += members[step - 1 :: step]

        def those(are_unseen: bool) -> _Members:
            pools = written if are_unseen else dict.fromkeys(written), kind.supply
            return _Members(
                *([one for one in pool if (folded(one) in unseen) == are_unseen] for pool in pools)
            )

        return cls(kind, those(False), those(bool(unseen)), unseen)

    @property
    def name(self) -> str:
        return self.kind.name

    @property
    def is_listed(self) -> bool:
        return bool(self.unseen) and self.kind.plain is None

    def without(self, example: Example) -> Example:
        return example.with_segments(list(map(self.kind.without, example.segments)))

    def for_training(self, example: Example, rng: np.random.Generator, may_keep: bool) -> Contrast:
        held = {*map(folded, self.kind.members_in(example.segments))}
        if may_keep and held and held.isdisjoint(self.unseen) and rng.random() < 0.5:
            return Contrast(self.without(example), example)
        return self._given(
            example, [self.trained.draw(rng) for _ in range(rng.integers(_MOST_INSERTED) + 1)], rng
        )

    def for_testing(self, examples: Sequence[Example], rng: np.random.Generator) -> list[list[Contrast]]:
        return [[self._given(example, [self.tested.draw(rng)], rng) for example in examples]]

    def _given(self, example: Example, members: Sequence[str], rng: np.random.Generator) -> Contrast:
        plain = formed = self.without(example)
        for member in members:
            side = int(rng.integers(len(plain.segments)))
            text = formed.segments[side]
            starts = [word.start() for word in regex.finditer(r"\S+", text)]
            gaps = [*(starts if starts[1:] else (start for start, _ in word_spans(text))), len(text)][:_NEAR]
            at = gaps[rng.integers(len(gaps))]
            formed = formed.spliced([(side, at, at, f"{member} " if at < len(text) else f" {member}")])
        # A word in capitals stays, in lower case, so that only its shape differs.
        return Contrast(self.without(formed) if self.kind.plain else plain, formed)


@dataclass(frozen=True)
class _FormTrait:
    form: Form
    habits: Habits
    seed: int
    chances: np.ndarray
    """With which each edit is trained."""
    unseen: Sequence[str] = ()
    is_listed: bool = False

    @classmethod
    def of(cls, form: Form, training: Corpus, seed: int) -> "_FormTrait":
        """Half of the rows go to the edits in the measure that they move the model."""
        order = np.random.default_rng(seed).permutation(len(training.rows)).tolist()
        sample = training.sample([i for i in order[:_SURVEYED] if training.texts[i].units] or order[:1])
        prober = Prober(sample.texts, sample.head, sample.predict)
        habits = Habits.of(sample.texts, Lexicon.read(prober, _LEXICON_TOKENS, seed).strength)
        even = cls(form, habits, seed, np.full(len(form.edits), 1 / len(form.edits)))

        def drift(edit: Edit) -> float:
            contrasts = [even._contrast(edit, row.example) for row in sample.rows[:_WEIGHED]]
            return float(sample.head.drift(*map(sample.model.logits, zip(*contrasts, strict=True))).mean())

        drifts = np.array(list(map(drift, form.edits))) + 1e-9
        return replace(even, chances=(even.chances + drifts / drifts.sum()) / 2)

    @property
    def name(self) -> str:
        return self.form.name

    def without(self, example: Example) -> Example:
        return self._contrast(self.form.edits[self.chances.argmax()], example).plain

    def for_training(self, example: Example, rng: np.random.Generator, may_keep: bool) -> Contrast:
        return self._contrast(self.form.edits[rng.choice(len(self.chances), p=self.chances)], example)

    def for_testing(self, examples: Sequence[Example], rng: np.random.Generator) -> list[list[Contrast]]:
        return [[self._contrast(edit, example) for example in examples] for edit in self.form.edits]

    def _contrast(self, edit: Edit, example: Example) -> Contrast:
        """The form's other shapes are taken out of both texts, or they would still tell the label."""
        for other in self.form.edits:
            if other.remove is not edit.remove and not other.is_usual:
                example = rewritten(example, other.remove, self.habits, self.seed)
        return edit.contrast(example, self.habits, self.seed)
