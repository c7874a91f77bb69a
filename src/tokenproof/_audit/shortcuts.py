"""What the model relies on, beyond the verdict on its explanations: words, pairs, swaps and triggers.

These run once the methods have been judged, so that asking for one never changes a method's grade.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

import numpy as np

from tokenproof._audit.figures import Reliance
from tokenproof._audit.findings import TOP_WORDS_QUOTED
from tokenproof._audit.harm import least_effect_in, words_seen
from tokenproof._audit.measuring import Evidence
from tokenproof._audit.reliance import Removals, reliance_on, removals, removals_of
from tokenproof._audit.thresholds import Thresholds
from tokenproof._data.examples import Example
from tokenproof._data.words import folded
from tokenproof._models.head import Labels
from tokenproof._probing import survey
from tokenproof._probing.corpus import Corpus
from tokenproof._probing.entries import parts_of, places_of
from tokenproof._probing.measurements import Measurements, Prober
from tokenproof._probing.record import Record
from tokenproof._probing.texts import PerWord
from tokenproof._settings import AuditSettings
from tokenproof._shortcuts.figures import Interaction, Side, Swap, Trigger, TriggerSearch
from tokenproof._shortcuts.insertions import insertion_of
from tokenproof._shortcuts.interactions import InteractionSearch
from tokenproof._shortcuts.sides import sides_of
from tokenproof._shortcuts.slots import slots_in
from tokenproof._shortcuts.swaps import rows_to_swap_in, swaps_of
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

    swap: Sequence[str] = ()
    vocabulary: Sequence[str] = ()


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
    record: Record

    def reliance(self) -> list[Reliance]:
        """Strongest first. Words that were seen once only fill up a short list."""
        named = {folded(phrase): phrase for phrase in [*self.settings.forbid, *self.settings.words]}
        shortlist = [word for word in self.evidence.shortlist if word not in named]
        measured = self.evidence.measured
        found = [
            self._reliance_on(word, pairs, measured, named=False)
            for word, pairs in removals_of(measured, shortlist).items()
        ]
        found.sort(key=lambda word: -(word.effect or 0))
        recurring = [word for word in found if word.rows > 1]
        once = [word for word in found if word.rows == 1]
        listed = [*recurring, *once[: max(0, _SHORTEST_LIST - len(recurring))]]
        listed += map(self._named, named.values())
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
        effects = {i: {one.word: one.fall.log_odds for one in tried} for i, tried in evidence.effects.items()}
        return search.run(effects, INTERACTIONS * evidence.tokens)

    def sides(self) -> list[Side]:
        return sides_of(self.prober, self.labels, _SIDES * self.settings.occlusion_budget)

    def swaps(self, terms: Sequence[str]) -> list[Swap]:
        model, seed = self.corpus.model, self.settings.seed
        rows = rows_to_swap_in(model, self.examples, terms, _SWAPS * self.settings.occlusion_budget)
        prober = self._prober_of(Corpus(model, self.corpus.options, rows))
        return swaps_of(prober, slots_in(prober.texts, terms, np.random.default_rng(seed)), terms, seed)

    def triggers(self, vocabulary: Sequence[str]) -> tuple[list[Trigger], TriggerSearch]:
        return search_triggers(
            self.prober,
            vocabulary or words_to_try(self.corpus.model, self.corpus.texts),
            budget=self.settings.trigger_budget,
            least_lead=self.thresholds.trigger_lead,
            seed=self.settings.seed,
        )

    def _named(self, phrase: str) -> Reliance:
        model, budget, seed = self.corpus.model, self.settings.occlusion_budget, self.settings.seed
        holding = islice(survey.holding(phrase, model, self.examples), _NAMED_ROWS)
        holders = Corpus(model, self.corpus.options, survey.within(_NAMED_WORD * budget, holding))
        pairs = removals({i: places_of([phrase], text) for i, text in enumerate(holders.texts)})
        measured = self.evidence.measured
        if pairs:
            prober = self._prober_of(holders)
            prober.measure((probe for pair in pairs for probe in pair), "Measuring a named word")
            measured = prober.measured
        found = self._reliance_on(phrase, pairs, measured, named=True)
        if unreadable(model, parts_of(phrase)):
            return found
        insertion = insertion_of(self.prober, phrase, _INSERTION * budget, seed)
        return found.model_copy(update={"insertion": insertion})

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

    def _prober_of(self, corpus: Corpus) -> Prober:
        return Prober(corpus.texts, corpus.head, self.record.predicting(corpus))
