"""Words that act together: screened in a few texts, and confirmed in others.

With F the fall in the answer's log-odds when words are taken out, the synergy of a and b is
F(a) + F(b) − F(a, b). It is zero if their effects add up, and is their joint effect if each needs the other.
"""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from tokenproof._base.figures import Estimate, Figures, Share
from tokenproof._checks.check import AuditFacts, Check, Plan, example_listing
from tokenproof._checks.comparison import Comparison, News, lower_end, upper_end
from tokenproof._checks.inquiry import Inquiry, Subject
from tokenproof._checks.shifts import BRIEF_ROWS, EditedText, example_sections, examples_of, shrunk
from tokenproof._checks.suspects import Suspect, suspects_among
from tokenproof._document.blocks import Block, Section, Table
from tokenproof._document.listing import Listing
from tokenproof._document.phrases import estimated, quoted
from tokenproof._probing.edits import Probe, in_turns
from tokenproof._probing.measurements import Measurements, Prober
from tokenproof._probing.substitutes import Editor
from tokenproof._statistics import estimate, share_of

_BUDGET = 0.2
"""As a share of what single words took, which no method has a say in."""

_MOST_SUSPECTS, _MOST_CONFIRMED = 200, 16
_SCREENINGS, _CONFIRMATIONS, _EXCHANGES = 2, 12, 6
_SCREENING, _CONFIRMING, _ORDERING = 0.5, 0.4, 0.1  # of the budget
_FEWEST_CONFIRMATIONS = 2
_FEWEST_BY_LABELS = 5  # in a narrow answer any two words that add up are each needed
_ADJACENT = 0.7  # of its texts, for a phrase
_TOP_PAIRS = 5  # that can be news

_JOINTS = {"phrase": " ", "pair": " + ", "order": " before "}


class Interaction(Figures):
    """Two words that do together what neither does alone."""

    words: list[str]
    """For a phrase or an order, as they stand when they argue for `towards`."""
    kind: Literal["phrase", "pair", "order"]
    effect: float
    """The synergy, shrunk towards zero if few texts hold both words."""
    towards: str
    synergy: Estimate
    """What removing each word takes from the answer, less what removing both does. From other texts
    than those that screened the pair."""
    rows: int
    """How many of the audited texts hold both."""
    shown_by: dict[str, Share]
    """For each method, the share of the texts that rest on the two in which its top words hold both."""
    examples: list[EditedText]


class InteractionFindings(AuditFacts):
    interactions: list[Interaction] = []
    searched_interactions: bool = False


def _plan(subject: Subject) -> Plan[InteractionFindings] | None:
    return Plan(_measure, probing=_BUDGET) if subject.settings.interactions else None


def _measure(inquiry: Inquiry) -> InteractionFindings:
    evidence = inquiry.evidence
    editor = replace(evidence.natural, edit=evidence.edits.used)
    search = _Search(inquiry, inquiry.prober, editor, evidence.least_effect(inquiry.thresholds))
    effects = {i: {one.word: one.fall for one in tried} for i, tried in evidence.effects.items()}
    found = search.run(effects, _BUDGET * evidence.tokens)
    return InteractionFindings(interactions=found, searched_interactions=True)


@dataclass(frozen=True)
class _Search:
    inquiry: Inquiry
    prober: Prober
    editor: Editor
    least_effect: float

    def run(self, effects: Mapping[int, Mapping[str, float]], budget: float) -> list[Interaction]:
        """Strongest first. `effects` is what is known of single words in each text."""
        answers = self.prober.measured.answer_numbers
        suspects = suspects_among(self.prober.texts, answers, effects, _MOST_SUSPECTS)
        probes = (p for one in suspects for i in self._screening_rows(one) for p in self._probes(one, i))
        screened = self.prober.screen(probes, "Screening pairs of words", _SCREENING * budget)

        synergies = [self._synergies(one, self._screening_rows(one), screened) for one in suspects]
        promise = list(map(self._shrunk, suspects, synergies))
        ranked = [n for n in np.argsort(promise, kind="stable")[::-1] if promise[n] > 0]
        chosen = [suspects[n] for n in ranked if max(synergies[n].values()) >= self.least_effect]
        del chosen[_MOST_CONFIRMED:]
        trials = in_turns([[(one, i) for i in self._confirming_rows(one)] for one in chosen])
        confirmations = (probe for trial in trials for probe in self._probes(*trial))
        self.prober.measure(confirmations, "Confirming pairs of words", _CONFIRMING * budget)

        confirmed = list(filter(self._is_confirmed, chosen))
        exchanges = in_turns([self._exchanges(one) for one in confirmed if not self._is_phrase(one)])
        self.prober.measure(exchanges, "Exchanging words", _ORDERING * budget)
        return sorted(map(self._interaction, confirmed), key=lambda found: -found.effect)

    def _screening_rows(self, suspect: Suspect) -> list[int]:
        """The shortest. A pair that many texts hold may decide only some of them, and gets twice as many."""
        is_common = len(suspect.rows) >= 2 * _SCREENINGS + _CONFIRMATIONS
        return sorted(suspect.rows, key=lambda i: self.prober.texts[i].tokens)[
            : _SCREENINGS * (1 + is_common)
        ]

    def _confirming_rows(self, suspect: Suspect) -> list[int]:
        screening = self._screening_rows(suspect)
        return [row for row in suspect.rows if row not in screening][:_CONFIRMATIONS]

    def _probes(self, suspect: Suspect, row: int) -> list[Probe]:
        a, b = suspect.words
        return [self.editor.probe(row, words) for words in ([a], [b], [a, b])]

    def _synergies(
        self, suspect: Suspect, rows: Sequence[int], screened: Measurements | None = None
    ) -> dict[int, float]:
        """In the rows that the budget reached."""
        found, measured = {}, screened or self.prober.measured
        for row in rows:
            a, b, both = map(measured.fall, self._probes(suspect, row))
            if not np.isnan(a + b + both):
                found[row] = a + b - both
        return found

    def _acted_in(self, suspect: Suspect, rows: Sequence[int]) -> list[int]:
        return [
            row for row, synergy in self._synergies(suspect, rows).items() if synergy >= self.least_effect
        ]

    def _shrunk(self, suspect: Suspect, synergies: Mapping[int, float]) -> float:
        return shrunk(float(np.mean(list(synergies.values()) or [0])), len(suspect.rows))

    def _is_confirmed(self, suspect: Suspect) -> bool:
        rows = self._confirming_rows(suspect)
        fewest = _FEWEST_CONFIRMATIONS if self.prober.measured.head.has_confidence else _FEWEST_BY_LABELS
        if len(self._acted_in(suspect, rows)) < fewest:
            return False
        synergy = estimate(list(self._synergies(suspect, rows).values()), self.inquiry.seed)
        is_sure = synergy.interval is not None and synergy.interval[0] > 0
        return is_sure and (synergy.mean or 0) >= self.least_effect

    def _as_they_stand(self, suspect: Suspect, row: int) -> tuple[str, ...]:
        return tuple(sorted(suspect.words, key=lambda word: self.prober.texts[row].places[word][0]))

    def _is_phrase(self, suspect: Suspect) -> bool:
        def are_adjacent(row: int) -> bool:
            a, b = (self.prober.texts[row].places[word] for word in suspect.words)
            return any(abs(m - n) == 1 for m in a for n in b)

        rows = self._acted_in(suspect, suspect.rows)
        return bool(np.mean(list(map(are_adjacent, rows))) >= _ADJACENT)

    def _exchanges(self, suspect: Suspect) -> list[Probe]:
        """The two words in each other's places, in texts that hold each once."""
        probes = []
        for row in self._acted_in(suspect, suspect.rows):
            text = self.prober.texts[row]
            places = tuple(sorted(n for word in suspect.words for n in text.places[word]))
            if len(places) == 2:
                probes.append(Probe(row, "replace", places, tuple(map(text.spelling, reversed(places)))))
        return probes[:_EXCHANGES]

    def _kind(self, suspect: Suspect) -> Literal["phrase", "pair", "order"]:
        if self._is_phrase(suspect):
            return "phrase"
        measured = self.prober.measured
        exchanges = [probe for probe in self._exchanges(suspect) if probe in measured]
        falls = sum(measured.fall(probe) for probe in exchanges)
        synergies = sum(self._synergies(suspect, [probe.text for probe in exchanges]).values())
        return "order" if exchanges and falls >= synergies / 2 else "pair"

    def _interaction(self, suspect: Suspect) -> Interaction:
        measured, kind = self.prober.measured, self._kind(suspect)
        synergies = self._synergies(suspect, self._confirming_rows(suspect))
        acted = self._acted_in(suspect, suspect.rows)
        towards = Counter(map(measured.answer, acted)).most_common(1)[0][0]
        arguing = [row for row in acted if measured.answer(row) == towards]
        words = Counter(self._as_they_stand(suspect, row) for row in arguing).most_common(1)[0][0]
        # The more telling of the two removals in each text.
        removals = [max(self._probes(suspect, row)[:2], key=measured.fall) for row in arguing]
        intact = measured.intact[arguing]
        flips = measured.head.flips(measured.logits(removals), intact)
        return Interaction(
            words=list(words),
            kind=kind,
            effect=self._shrunk(suspect, synergies),
            towards=towards,
            synergy=estimate(list(synergies.values()), self.inquiry.seed),
            rows=len(suspect.rows),
            shown_by={
                name: self._shown(suspect, acted, scores)
                for name, scores in self.inquiry.scores.of(acted).items()
            },
            examples=examples_of(measured, removals, intact, flips),
        )

    def _shown(self, suspect: Suspect, rows: Sequence[int], scores: Mapping[int, np.ndarray]) -> Share:
        """By size, since a reader also notices a word that is shown against the answer, as in "not good"."""

        def shows_both(row: int) -> bool:
            words, sizes = self.prober.texts[row].words, np.nan_to_num(np.abs(scores[row]))
            top = np.argsort(-sizes, kind="stable")[: self.inquiry.thresholds.words_seen(len(words))]
            return set(suspect.words) <= {words[n] for n in top if sizes[n] > 0}

        return share_of(sum(map(shows_both, rows)), len(rows))


def _limits(audit: InteractionFindings, _: Inquiry) -> Iterator[str]:
    if audit.searched_interactions:
        yield "Words that act together are sought in twos, and only if several texts hold both."
    else:
        yield "Words that act together were not sought."


def _news(since: Comparison[InteractionFindings]) -> Iterator[News]:
    """A search may pass a pair by, so one that was not listed must outdo all that were."""
    listed = {frozenset(pair.words): upper_end(pair.synergy.interval) for pair in since.before.interactions}
    is_ruled_out = since.before.searched_interactions and since.same_texts and since.has_changed
    unlisted = max(listed.values(), default=0) if is_ruled_out else math.inf
    for pair in since.now.interactions[:_TOP_PAIRS]:
        if since.has_grown(lower_end(pair.synergy.interval), listed.get(frozenset(pair.words), unlisted)):
            yield News(f"{quoted(pair.words)} now act together.", [" + ".join(pair.words)])


def _section(audit: InteractionFindings) -> list[Block]:
    pairs = {_JOINTS[pair.kind].join(pair.words): pair for pair in audit.interactions}
    rows = [
        [name, pair.kind, estimated(pair.synergy, ".2f"), pair.towards, str(pair.rows)]
        + [f"{shown.share:.0%}" for shown in pair.shown_by.values()]
        for name, pair in pairs.items()
    ]
    note = (
        f"The joint effect is what the two add to the {audit.measure} together, beyond what they add apart."
    )
    methods = [name for pair in audit.interactions[:1] for name in pair.shown_by]
    note += " Under each method is how often it shows both." * bool(methods)
    header = ["Words", "Kind", "Joint effect", "Towards", "Texts with both", *methods]
    subjects = [(name, pair.examples) for name, pair in pairs.items()][:BRIEF_ROWS]
    examples = example_sections(subjects, "With one of the two words taken out, as here", audit.ids)
    return [Section("Words that act together", [Table(header, rows, note, of_words=True), *examples])]


def _listings(audit: InteractionFindings) -> dict[str, Listing]:
    pairs = audit.interactions
    columns = ["first", "second", "kind", "effect", "towards", "synergy", "rows"]
    columns += [f"shown_by_{name}" for pair in pairs[:1] for name in pair.shown_by]
    rows = []
    for one in pairs:
        shown = (share.share for share in one.shown_by.values())
        rows.append((*one.words, one.kind, one.effect, one.towards, one.synergy.mean, one.rows, *shown))
    examples = ((" + ".join(pair.words), one) for pair in pairs for one in pair.examples)
    return {
        "interactions": Listing(columns, rows),
        "examples": example_listing(audit, "interactions", examples),
    }


INTERACTIONS = Check(
    name="interactions",
    findings=InteractionFindings,
    plan=_plan,
    limits=_limits,
    section=_section,
    listings=_listings,
    carried=lambda earlier, _, settings: {
        "interactions": settings.interactions or earlier.searched_interactions
    },
    news=_news,
)
