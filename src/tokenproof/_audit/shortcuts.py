"""What the model relies on, beyond the verdict on its explanations: words, pairs, swaps and triggers.

These run once the methods have been judged, so that asking for one never changes a method's grade.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice, starmap

import numpy as np

from tokenproof._audit.figures import Reliance
from tokenproof._audit.findings import TOP_WORDS_QUOTED
from tokenproof._audit.harm import least_effect_in, words_seen
from tokenproof._audit.measuring import Evidence
from tokenproof._audit.reliance import Removals, reliance_on, removals, removals_of
from tokenproof._audit.settings import AuditSettings
from tokenproof._audit.thresholds import Thresholds
from tokenproof._data.examples import Example
from tokenproof._data.words import folded
from tokenproof._models.encoded import Encoded
from tokenproof._models.head import Labels
from tokenproof._probing import survey
from tokenproof._probing.corpus import Corpus
from tokenproof._probing.entries import parts_of, places_of
from tokenproof._probing.measurements import Measurements, Prober
from tokenproof._probing.texts import PerWord
from tokenproof._shortcuts.figures import Insertion, Interaction, Side, Swap, Trigger, TriggerSearch
from tokenproof._shortcuts.insertions import insertion_of, rows_to_insert_in
from tokenproof._shortcuts.interactions import InteractionSearch
from tokenproof._shortcuts.sides import sides_of
from tokenproof._shortcuts.slots import slots_in
from tokenproof._shortcuts.spellings import is_spelt_so
from tokenproof._shortcuts.swaps import TEXTS_FOR_A_GATE, USUAL_TEXTS, rows_to_swap_in, swaps_of
from tokenproof._shortcuts.terms import unreadable
from tokenproof._shortcuts.triggers import search_triggers
from tokenproof._shortcuts.vocabulary import words_to_try

INTERACTIONS = 0.2
"""The most that they may read, as a share of what single words took, which no method has a say in."""
_NAMED_WORD, _INSERTION, _SWAPS, _SIDES = 1 / 8, 1 / 16, 1 / 2, 1 / 30  # of the budget

_NAMED_ROWS = 100
_SHORTEST_LIST = 10


@dataclass(frozen=True)
class Lists:
    """The user's, once they have been read."""

    named: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The spellings of each entry of --forbid and --words."""
    swap: Sequence[Sequence[str]] = ()
    """The terms as they were typed, and then in each of their other spellings."""
    vocabulary: Sequence[str] = ()

    @property
    def named_spellings(self) -> int:
        return sum(map(len, self.named.values()))

    @property
    def swapped_spellings(self) -> int:
        return sum(map(len, self.swap))


def texts_to_swap_in(settings: AuditSettings) -> range:
    return USUAL_TEXTS if settings.max_flips is None else TEXTS_FOR_A_GATE


@dataclass(frozen=True)
class Shortcuts:
    corpus: Corpus
    prober: Prober
    evidence: Evidence
    examples: Sequence[Example]
    """All of them, in random order. A named word or term is sought beyond those that were audited."""
    labels: Labels | None
    scores: Mapping[str, PerWord]
    settings: AuditSettings
    thresholds: Thresholds
    prober_of: Callable[[list[Encoded]], Prober]
    """For other rows than those that were audited."""

    def reliance(self, named: Mapping[str, Sequence[str]]) -> list[Reliance]:
        """Strongest first. Words that were seen once only fill up a short list."""
        shortlist = [word for word in self.evidence.shortlist if word not in map(folded, named)]
        measured = self.evidence.measured
        found = [
            self._reliance_on(word, pairs, measured, named=False)
            for word, pairs in removals_of(measured, shortlist).items()
        ]
        found.sort(key=lambda word: -(word.effect or 0))
        recurring = [word for word in found if word.rows > 1]
        once = [word for word in found if word.rows == 1]
        listed = [*recurring, *once[: max(0, _SHORTEST_LIST - len(recurring))]]
        listed += starmap(self._named, named.items())
        return sorted(listed, key=lambda word: (word.effect is None, -(word.effect or 0)))

    def interactions(self) -> list[Interaction]:
        evidence = self.evidence
        search = InteractionSearch(
            self.prober,
            taking_out=replace(evidence.natural, edit=evidence.edits.used).probe,
            least_effect=least_effect_in(evidence, self.thresholds),
            scores=self.scores,
            top_words=partial(words_seen, thresholds=self.thresholds),
            seed=self.settings.seed,
        )
        effects = {i: {one.word: one.fall for one in tried} for i, tried in evidence.effects.items()}
        return search.run(effects, INTERACTIONS * evidence.tokens)

    def sides(self) -> list[Side]:
        return sides_of(self.prober, self.labels, _SIDES * self.settings.occlusion_budget)

    def swaps(self, lists: Sequence[Sequence[str]]) -> list[Swap]:
        terms, seed = lists[0], self.settings.seed
        budget = _SWAPS * self.settings.occlusion_budget / len(lists)
        prober = self.prober_of(
            rows_to_swap_in(self.corpus.model, self.examples, terms, budget, texts_to_swap_in(self.settings))
        )
        return swaps_of(prober, slots_in(prober.texts, terms, np.random.default_rng(seed)), lists, seed)

    def triggers(self, vocabulary: Sequence[str]) -> tuple[list[Trigger], TriggerSearch]:
        return search_triggers(
            self.prober,
            vocabulary or words_to_try(self.corpus.model, self.corpus.texts),
            budget=self.settings.trigger_budget,
            least_lead=self.thresholds.trigger_lead,
            seed=self.settings.seed,
        )

    def only_in_the_texts(self, triggers: Sequence[Trigger], vocabulary: Sequence[str]) -> list[str]:
        """Those that a search among other texts might not try."""
        always_tried = set(vocabulary or words_to_try(self.corpus.model, [])) if triggers else set()
        return [trigger.word for trigger in triggers if trigger.word not in always_tried]

    def _named(self, entry: str, spellings: Sequence[str]) -> Reliance:
        """Each spelling is also measured apart, or a rare one would be lost in the mean."""
        budget = self.settings.occlusion_budget
        found = self._taken_out(entry, self.examples, _NAMED_WORD * budget)
        insertions = self._insertions(spellings, _INSERTION * budget)
        strongest = max(filter(None, insertions), key=lambda put: put.mean or 0, default=None)
        apart = []
        for spelling, insertion in zip(spellings, insertions, strict=True) if spellings[1:] else ():
            holders = [row for row in self.examples if is_spelt_so(spelling, row)]
            alone = self._taken_out(spelling, holders, _NAMED_WORD * budget / len(spellings))
            apart.append(alone.model_copy(update={"insertion": insertion, "examples": []}))
        return found.model_copy(update={"insertion": strongest, "spellings": apart})

    def _taken_out(self, entry: str, examples: Sequence[Example], budget: float) -> Reliance:
        holding = islice(survey.holding(entry, self.corpus.model, examples), _NAMED_ROWS)
        if not (holders := survey.within(budget, holding)):
            return self._reliance_on(entry, [], self.evidence.measured, named=True)
        prober = self.prober_of(holders)
        pairs = removals({i: places_of([entry], text) for i, text in enumerate(prober.texts)})
        prober.measure((probe for pair in pairs for probe in pair), "Measuring a named word")
        return self._reliance_on(entry, pairs, prober.measured, named=True)

    def _insertions(self, spellings: Sequence[str], budget: float) -> list[Insertion | None]:
        """None if every text holds the word, or if the model cannot read it."""
        model = self.corpus.model
        if not (lacking := rows_to_insert_in(model, self.examples, spellings[0], budget)):
            return [None] * len(spellings)
        prober = self.prober_of(lacking)
        return [
            None if unreadable(model, parts_of(one)) else insertion_of(prober, one, self.settings.seed)
            for one in spellings
        ]

    def _reliance_on(self, word: str, pairs: Removals, measured: Measurements, *, named: bool) -> Reliance:
        return reliance_on(
            word,
            pairs,
            measured,
            labels=self.labels,
            top_words=self._top_words,
            named=named,
            seed=self.settings.seed,
        )

    def _top_words(self, row: int) -> dict[str, list[str]]:
        index = next((i for i, text in enumerate(self.corpus.texts) if text.example.row == row), None)
        if index is None:
            return {}
        text = self.corpus.texts[index]
        seen = min(words_seen(len(text.words), self.thresholds), TOP_WORDS_QUOTED)
        orders = {name: np.argsort(-by_row[index], kind="stable") for name, by_row in self.scores.items()}
        return {name: list(map(text.spelling, order[:seen])) for name, order in orders.items() if seen}
