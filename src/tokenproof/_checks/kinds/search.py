"""The search for kinds: propose, screen, confirm, merge, and take each out of its texts."""

import math
from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from itertools import chain, compress, cycle, islice

from tokenproof._checks.inquiry import Inquiry
from tokenproof._checks.kinds.finding import KindFinding
from tokenproof._checks.kinds.kind import Kind
from tokenproof._checks.kinds.merging import merged, weight
from tokenproof._checks.kinds.proposals import Proposal, Proposer, holders_of, members_held, other_members
from tokenproof._checks.kinds.taking_out import put_in, removals_of, taken_out
from tokenproof._checks.kinds.trials import Bench, Tested
from tokenproof._checks.shifts import strongest
from tokenproof._models.head import Head
from tokenproof._probing import survey
from tokenproof._probing.edits import in_turns
from tokenproof._probing.texts import Text
from tokenproof._statistics import discoveries

LEAST_SHARE = 0.5
"""Of the effect from which one word counts. A kind is in many texts, so it counts from less."""

_BENCH, _SCREENING, _FIRST_LOOK, _CONFIRMING = 0.15, 0.25, 0.35, 0.55  # each of the budget that is left
_FIRST_TRIALS, _FEWEST_TRIALS, _TRIALS = 6, 12, 24
_FEWEST_REMOVALS, _REMOVALS = 5, 60
ASKED_TRIALS, ASKED_REMOVALS, _ASKED_BUDGET = 60, 100, 1 / 8


def effort_for(head: Head) -> int:
    """With only labels, a trial shows nothing unless the answer changes."""
    return 1 if head.has_confidence else 2


def _bar(inquiry: Inquiry) -> float:
    return LEAST_SHARE * inquiry.evidence.least_effect(inquiry.thresholds)


def _sides(inquiry: Inquiry) -> list[int]:
    return sorted({side for text in inquiry.prober.texts for side in text.sides})


def search_kinds(inquiry: Inquiry, budget: float, but: Container[str]) -> list[KindFinding]:
    """Those that are confirmed. The budget is in tokens, and `but` has names that are not sought."""
    prober, bar = inquiry.prober, _bar(inquiry)
    proposers = {side: Proposer(inquiry.evidence, side, inquiry.seed) for side in _sides(inquiry)}
    proposals = [one for by in proposers.values() for one in by.proposals() if one.kind.name not in but]
    if not proposals or not (bench := Bench.of(inquiry, _BENCH * budget, fewest=_FEWEST_TRIALS)):
        return []
    proposals.sort(key=lambda one: -one.promise)
    kept = merged(_confirmed(proposals, proposers, bench, budget, bar), bar)

    removals = [removals_of(one.proposal, prober.texts, inquiry)[:_REMOVALS] for one in kept]
    # If the budget is short, the weightiest kinds get a few texts each. Otherwise all take turns.
    first = (probe for some in removals for probe in some[:_FEWEST_REMOVALS])
    prober.measure([*first, *in_turns(removals)], "Taking kinds out", budget - bench.prober.spent)
    findings = []
    for (one, includes), probes in zip(kept.items(), removals, strict=True):
        found = taken_out(
            one, prober.measured, probes, len(one.proposal.holders) / len(prober.texts), inquiry
        )
        if found and found.rows >= _FEWEST_REMOVALS and found.effect >= bar:
            findings.append(found.model_copy(update={"includes": includes}))
    return findings


def _confirmed(
    proposals: Sequence[Proposal], proposers: Mapping[int, Proposer], bench: Bench, budget: float, bar: float
) -> list[Tested]:
    def share(of_the_rest: float) -> float:
        return of_the_rest * (budget - bench.prober.spent)

    groups = [one for one in proposals if one.kind.family == "meaning"]
    screened = bench.screened([one for one in proposals if one not in groups], share(_SCREENING))
    likely = in_turns([one for one in some if one.strength >= bar / 2] for some in (proposals, screened))
    distinct = {(one.kind.name, one.side, one.towards): one for one in likely}
    effort = effort_for(bench.inquiry.model.head)
    trials = {one: bench.trials(one, effort * _TRIALS) for one in distinct.values()}
    looks = {one: some[: effort * _FIRST_TRIALS] for one, some in trials.items()}

    # Giving up on a kind early can only lower the chance of a false discovery.
    bench.run(chain(*looks.values()), "Trying kinds", share(_FIRST_LOOK))
    begun = [bench.tested(one, some) for one, some in looks.items() if bench.done(some) == some]
    hopeful = [one.proposal for one in sorted(begun, key=weight, reverse=True) if one.rises.mean() >= bar]
    bench.run((t for one in hopeful for t in trials[one]), "Confirming kinds", share(_CONFIRMING))
    tested = [bench.tested(one, trials[one]) for one in hopeful]
    tested = [one for one in tested if len(one.trials) >= _FEWEST_TRIALS and one.rises.mean() >= bar]

    def p_value(one: Tested) -> float:
        """It must hold over texts, and over members by either of two tests."""
        standing_out = proposers[one.proposal.side].p_of_standing_out(one.proposal)
        return min(1.0, max(one.p_over_texts, 2 * min(one.p_over_members, standing_out)))

    # A group was ranked by all its members, so it counts as a test even if it was never tried.
    ranked = [one.proposal for one in begun if one.kind.family != "meaning"]
    weights = dict.fromkeys(groups, 1.0) | dict(zip(ranked, _weights_by_rank(len(ranked)), strict=True))
    p_values = [min(1.0, p_value(one) / weights[one.proposal]) for one in tested]
    p_values += [1.0] * (len(weights) - len(tested))
    return list(compress(tested, discoveries(p_values, bench.inquiry.thresholds.false_discovery_rate)))


def _weights_by_rank(count: int) -> list[float]:
    """The likeliest proposals get most of the risk.

    Weights that average 1, and that fresh members had no part in, keep the rate of false discoveries
    (Genovese, Roeder and Wasserman 2006).
    """
    shares = [1 / rank for rank in range(1, count + 1)]
    return [count * share / sum(shares) for share in shares]


def examine_kind(kind: Kind, inquiry: Inquiry) -> tuple[KindFinding, bool]:
    """Its finding, and whether that is confirmed. Nothing proposed it, so every member is fresh."""
    bench, bar = Bench.of(inquiry, math.inf), _bar(inquiry)
    assert bench, "an audit has a text"
    holding = [row for row in inquiry.shuffled if any(map(kind.holds, row.segments))]
    read = (row for row in survey.with_words(inquiry.model, holding) if kind.runs(Text.of(row)))
    rows = survey.within(_ASKED_BUDGET * inquiry.budget, islice(read, ASKED_REMOVALS))
    prober = inquiry.prober_of(rows) if rows else bench.prober
    holders = holders_of(kind, prober.texts) if rows else {}
    held = members_held(holders, prober.texts) or kind.members_in(s for row in holding for s in row.segments)

    # The texts' own members matter most, so they get every other trial, however long the supply is.
    others = other_members(kind, held, but=() if kind.plain else held)
    own = [] if kind.plain else list(islice(cycle(held), ASKED_TRIALS))
    members = list(in_turns([own, list(islice(cycle(others), ASKED_TRIALS))]))

    def tested_on(side: int) -> Tested:
        proposal = Proposal(kind, side, holders, [], members)
        trials = bench.trials(proposal, ASKED_TRIALS)
        bench.run(trials, "Putting in a named kind", math.inf)
        towards, rises = strongest(bench.rises(trials))
        return Tested(replace(proposal, towards=towards), trials, rises)

    tested = max(map(tested_on, _sides(inquiry)), key=lambda one: one.rises.mean())
    removals = removals_of(tested.proposal, prober.texts, inquiry)
    prober.measure(removals, "Taking out a named kind")
    finding = taken_out(tested, prober.measured, removals, len(holding) / len(inquiry.shuffled), inquiry)
    finding = finding or put_in(tested, bench.prober.measured, inquiry.seed)
    chances = len(_sides(inquiry)) * len(inquiry.model.head.directions())
    is_sure = chances * tested.p_over_texts <= inquiry.thresholds.false_discovery_rate
    return finding, bool(is_sure and min(tested.rises.mean(), finding.effect) >= bar)
