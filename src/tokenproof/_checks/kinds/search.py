"""From proposals to findings: confirm each kind, merge those that overlap, and take each out of its texts."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress, islice, takewhile

import numpy as np

from tokenproof._checks.inquiry import Inquiry
from tokenproof._checks.kinds.finding import KindFinding, KindFindings
from tokenproof._checks.kinds.kind import Kind, spelt
from tokenproof._checks.kinds.meanings import centre_of
from tokenproof._checks.kinds.proposals import (
    Holders,
    Proposal,
    Proposer,
    holders_of,
    members_held,
    other_members,
)
from tokenproof._checks.kinds.trials import Bench, Trial
from tokenproof._checks.shifts import examples_of, log_odds_by_direction, strongest
from tokenproof._data.words import folded
from tokenproof._probing import survey
from tokenproof._probing.edits import Probe, in_turns
from tokenproof._probing.measurements import Prober
from tokenproof._probing.texts import Text
from tokenproof._statistics import discoveries, estimate, p_above_zero

LEAST_SHARE = 0.5
"""Of the effect from which one word counts. A kind is in many texts, so it counts from less."""

_SCREENING, _FIRST_LOOK, _CONFIRMING = 0.25, 0.35, 0.55  # each of the budget that is left
_BENCH, _FEWEST_ON_BENCH = 64, 28
_FIRST_TRIALS, _TRIALS = 6, 24
_FEW_MARKS = 4  # a kind such as commas has no more members, and is tested over texts alone
_FEWEST_REMOVALS, _REMOVALS = 8, 60
ASKED_TRIALS, ASKED_REMOVALS, _ASKED_BUDGET = 60, 100, 1 / 8
_ALIKE = 0.4  # a cosine, between the centres of two kinds
_PREFERENCE = {"shape": 1, "list": 1, "spelling": 0.8, "meaning": 0.6}  # for a name that says more
_MEMBERS_SHOWN = 20


@dataclass(frozen=True, eq=False)
class Tested:
    """A proposal, and what its fresh members did."""

    proposal: Proposal
    trials: list[Trial]
    rises: np.ndarray
    includes: list[str] = field(default_factory=list)

    @property
    def kind(self) -> Kind:
        return self.proposal.kind

    @property
    def p_over_texts(self) -> float:
        return p_above_zero(self.rises)

    @property
    def p_over_members(self) -> float:
        """Each member counts once, or one strong word would confirm its whole kind."""
        by_member = _means(zip((trial.member for trial in self.trials), self.rises, strict=True))
        are_few = self.kind.family == "shape" and len(self.kind.supply) <= _FEW_MARKS
        return 0 if are_few else p_above_zero(np.array(list(by_member.values())))

    @property
    def weight(self) -> float:
        """About the root of the variance that it explains, so a kind beats both its parts and its wholes."""
        return float(
            self.rises.mean() * math.sqrt(len(self.proposal.holders)) * _PREFERENCE[self.kind.family]
        )

    @cached_property
    def places(self) -> set[tuple[int, int]]:
        return {(i, n) for i, runs in self.proposal.holders.items() for run in runs for n in run}

    @cached_property
    def centre(self) -> np.ndarray:
        return centre_of(self.kind.supply[:30] if self.kind.family in ("list", "meaning") else ())


def _means(values: Iterable[tuple[str, float]]) -> dict[str, float]:
    by_key = defaultdict(list)
    for key, value in values:
        by_key[key].append(value)
    return {key: float(np.mean(found)) for key, found in by_key.items()}


@dataclass(frozen=True)
class KindSearch:
    inquiry: Inquiry
    budget: float
    """In tokens, for the kinds that nobody asked about."""
    asked: Sequence[Kind]

    def findings(self) -> KindFindings:
        unasked = self._unasked()
        asked = [self._asked(kind) for kind in self.asked]
        # A kind that was asked about is judged by its own, longer test, unless only the search confirms it.
        found = {one.name: one for one in unasked} | {one.name: one for one, holds in asked if holds}
        others = [one for one, _ in asked if one.name not in found]
        return KindFindings(kinds=list(found.values()), unconfirmed_kinds=others)

    @cached_property
    def _bar(self) -> float:
        return LEAST_SHARE * self.inquiry.evidence.least_effect(self.inquiry.thresholds)

    @cached_property
    def _sides(self) -> list[int]:
        return sorted({side for text in self.inquiry.prober.texts for side in text.sides})

    def _unasked(self) -> list[KindFinding]:
        inquiry = self.inquiry
        proposers = {side: Proposer(inquiry.prober.measured, side, inquiry.seed) for side in self._sides}
        proposals = [one for proposer in proposers.values() for one in proposer.proposals()]
        own = {kind.name for kind in self.asked}
        proposals = sorted(
            (one for one in proposals if one.kind.name not in own), key=lambda one: -one.promise
        )
        if not proposals:
            return []
        bench = Bench.of(inquiry, _BENCH)

        def left() -> float:
            return self.budget - bench.prober.spent

        to_screen = [one for one in proposals if one.kind.family in ("shape", "list", "spelling")]
        screened = bench.screened(to_screen, _SCREENING * left())
        likely = ([one for one in some if one.strength >= self._bar / 2] for some in (proposals, screened))
        distinct = {(one.kind.name, one.side, one.towards): one for one in in_turns(likely)}
        trials = {one: bench.trials(one, _TRIALS) for one in distinct.values()}

        # Giving up on a kind early can only lower the chance of a false discovery.
        first = (trial for some in trials.values() for trial in some[:_FIRST_TRIALS])
        bench.run(first, "Trying kinds of word", _FIRST_LOOK * left())
        begun = [_tested(bench, one, some[:_FIRST_TRIALS]) for one, some in trials.items()]
        begun = [one for one in begun if len(one.trials) >= min(_FIRST_TRIALS, len(trials[one.proposal]))]
        hopeful = sorted((one for one in begun if one.rises.mean() >= self._bar), key=lambda one: -one.weight)
        bench.run(
            (t for one in hopeful for t in trials[one.proposal]), "Confirming kinds", _CONFIRMING * left()
        )
        tested = [_tested(bench, one.proposal, trials[one.proposal]) for one in hopeful]

        def p_value(one: Tested) -> float:
            """It must hold over texts, and over members by either of two tests."""
            standing_out = proposers[one.proposal.side].p_of_standing_out(one.proposal)
            return min(1.0, max(one.p_over_texts, 2 * min(one.p_over_members, standing_out)))

        # A group was ranked by all its members, so it counts as a test even if it was never tried.
        looked_at = {
            *(one.proposal for one in begun),
            *(one for one in proposals if one.kind.family == "meaning"),
        }
        p_values = [*map(p_value, tested), *[1.0] * (len(looked_at) - len(tested))]
        found = compress(tested, discoveries(p_values, inquiry.thresholds.false_discovery_rate))
        confirmed = [one for one in found if one.rises.mean() >= self._bar]

        kept, prober = self._merged(confirmed), inquiry.prober
        removals = [self._removals(one.kind, one.proposal.holders, prober.texts)[:_REMOVALS] for one in kept]
        prober.measure(in_turns(removals), "Taking kinds out", left())
        prober.measure((p for some in removals[:3] for p in some[:3]), "Taking kinds out")
        findings = (
            self._finding(one, bench, prober, probes, len(one.proposal.holders) / len(prober.texts))
            for one, probes in zip(kept, removals, strict=True)
        )
        return [one for one in findings if one.rows and one.effect >= self._bar]

    def _merged(self, confirmed: Sequence[Tested]) -> list[Tested]:
        kept: list[Tested] = []
        for one in sorted(confirmed, key=lambda one: -one.weight):
            rivals = [other for other in kept if other.proposal.towards == one.proposal.towards]
            same = (other for other in kept if other.kind.name == one.kind.name)
            if whole := next(same, None) or self._explaining(one, rivals):
                whole.includes.extend({one.kind.name} - {whole.kind.name, *whole.includes})
            else:
                kept.append(one)
        return kept

    def _explaining(self, one: Tested, stronger: Sequence[Tested]) -> Tested | None:
        """The stronger kind that has most of its words, or all of its effect, or else much its meaning."""
        if not stronger:
            return None
        nearest = max(stronger, key=lambda other: len(one.places & other.places))
        shared = one.places & set().union(*(other.places for other in stronger))
        is_own = np.array([not any(o.kind.holds(trial.member) for o in stronger) for trial in one.trials])
        if len(shared) > len(one.places) / 2 or not is_own.any():
            return nearest
        if shared and one.rises[is_own].mean() < max(self._bar, one.rises.mean() / 2):
            return nearest
        closest = max(stronger, key=lambda other: one.centre @ other.centre)
        return closest if one.kind.family == "meaning" and one.centre @ closest.centre >= _ALIKE else None

    @cached_property
    def _bench_for_asked(self) -> Bench:
        return Bench.of(self.inquiry, _BENCH)

    def _asked(self, kind: Kind) -> tuple[KindFinding, bool]:
        """Its finding, and whether that is confirmed. Nothing proposed it, so every member is fresh."""
        inquiry, bench = self.inquiry, self._bench_for_asked
        holding = [row for row in inquiry.shuffled if any(map(kind.holds, row.segments))]
        read = (row for row in survey.with_words(inquiry.model, holding) if kind.runs(Text.of(row)))
        rows = survey.within(_ASKED_BUDGET * inquiry.budget, islice(read, ASKED_REMOVALS))
        prober = inquiry.prober_of(rows) if rows else bench.prober
        holders = holders_of(kind, prober.texts) if rows else {}
        removals = self._removals(kind, holders, prober.texts)
        prober.measure(removals, "Taking out a named kind")

        held = members_held(holders, prober.texts) or kind.members_in(s for r in holding for s in r.segments)
        by_side = []
        for side in self._sides:
            proposal = Proposal(kind, side, holders, [], other_members(kind, held))
            trials = bench.trials(proposal, ASKED_TRIALS)
            bench.run(trials, "Putting in a named kind", math.inf)
            towards, rises = strongest(bench.rises(trials))
            by_side.append(Tested(replace(proposal, towards=towards), trials, rises))
        tested = max(by_side, key=lambda one: one.rises.mean())
        chances = len(by_side) * len(inquiry.model.head.directions())
        is_sure = chances * tested.p_over_texts <= inquiry.thresholds.false_discovery_rate
        finding = self._finding(tested, bench, prober, removals, len(holding) / len(inquiry.shuffled))
        return finding, bool(is_sure and tested.rises.mean() >= self._bar and finding.effect >= self._bar)

    def _removals(self, kind: Kind, holders: Holders, texts: Sequence[Text]) -> list[Probe]:
        """All of a text's members go at once, since each may cover for the others."""

        def removal(i: int, runs: Sequence[tuple[int, ...]]) -> Probe:
            words = tuple(n for run in runs for n in run)
            if not kind.plain:
                return Probe.removing(
                    i, words, "mask" if self.inquiry.evidence.edits.used == "mask" else "delete"
                )
            plain = {run[0]: kind.plain(spelt(texts[i], run)) for run in runs}
            return Probe(i, "swap", words, tuple(plain.get(n, "") for n in words))

        return [removal(i, runs) for i, runs in holders.items()]

    def _finding(
        self, tested: Tested, bench: Bench, prober: Prober, removals: Sequence[Probe], share: float
    ) -> KindFinding:
        """`share` is that of the texts which hold the kind. If none does, its trials stand for them."""
        measured, head, seed = prober.measured, prober.measured.head, self.inquiry.seed
        kind, towards = tested.kind, tested.proposal.towards
        # Only an unbroken run is a fair sample: the shared evidence has the texts where a word did most.
        probes = list(takewhile(measured.__contains__, removals))
        scores = list(zip((trial.member for trial in tested.trials), tested.rises.tolist(), strict=True))
        mended = broken = 0
        if probes:
            usual, logits = measured.intact[[probe.text for probe in probes]], measured.logits(probes)
            falls = np.subtract(*(log_odds_by_direction(head, z)[towards] for z in (usual, logits)))
            edit = "With these words made plain" if kind.plain else "Without these words"
            scores = [] if kind.family == "shape" else scores
            for probe, fall in zip(probes, falls.tolist(), strict=True):
                runs = tested.proposal.holders[probe.text]
                scores += [(spelt(measured.texts[probe.text], run), fall / len(runs)) for run in runs]
            mended, broken = self._by_label(prober, probes)
        else:
            measured, probes = bench.prober.measured, [trial.probe for trial in tested.trials]
            usual, logits = measured.logits(t.control for t in tested.trials), measured.logits(probes)
            falls, edit = tested.rises, "With one of these words put in"
        flips, members = head.flips(logits, usual), _means(scores)
        ranked = {folded(one): one for one in sorted(members, key=lambda one: -members[one])}
        active = [one for one in ranked.values() if members[one] >= tested.rises.mean() / 4]
        return KindFinding(
            name=kind.name,
            description=kind.description,
            members=(active or list(ranked.values()))[:_MEMBERS_SHOWN],
            effect=falls.mean(),
            effect_interval=estimate(falls.tolist(), seed).interval,
            size=np.abs(falls).mean(),
            towards=towards,
            flips=share * flips.mean(),
            rows=len(probes) if measured is prober.measured and removals else 0,
            edit=edit,
            confirmation=estimate(tested.rises.tolist(), seed),
            mended=mended,
            broken=broken,
            includes=tested.includes,
            examples=examples_of(measured, probes, usual, flips),
        )

    def _by_label(self, prober: Prober, probes: Sequence[Probe]) -> tuple[int, int]:
        """How many labelled answers the edits make right, and how many wrong."""
        measured, by_text = prober.measured, {probe.text: probe for probe in probes}
        rows, gold = measured.labelled(by_text, self.inquiry.labels)
        if not rows:
            return 0, 0
        edited = measured.logits(by_text[i] for i in rows)
        was_right, is_right = (measured.head.correct(z, gold) for z in (measured.intact[rows], edited))
        return int((is_right & ~was_right).sum()), int((was_right & ~is_right).sum())


def _tested(bench: Bench, proposal: Proposal, trials: Sequence[Trial]) -> Tested:
    done = bench.done(trials)
    return Tested(proposal, done, bench.rises(done)[proposal.towards])
