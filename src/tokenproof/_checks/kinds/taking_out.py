"""What a kind does in the user's own texts, which gives its figures and its examples."""

from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import Any

import numpy as np

from tokenproof._checks.inquiry import Inquiry
from tokenproof._checks.kinds.finding import KindFinding
from tokenproof._checks.kinds.kind import spelt
from tokenproof._checks.kinds.proposals import Proposal
from tokenproof._checks.kinds.trials import Tested, means_by_key
from tokenproof._checks.shifts import examples_of, log_odds_by_direction
from tokenproof._data.words import folded
from tokenproof._models.head import Labels
from tokenproof._probing.edits import Probe
from tokenproof._probing.measurements import Measurements
from tokenproof._probing.texts import Text
from tokenproof._statistics import estimate

_MEMBERS_SHOWN, _ACTIVE = 20, 0.25  # of the mean rise, for a member to be listed


def removals_of(proposal: Proposal, texts: Sequence[Text], inquiry: Inquiry) -> list[Probe]:
    """All of a text's members go at once, since each may cover for the others."""
    plain, may_mask = proposal.kind.plain, inquiry.evidence.edits.used == "mask"

    def removal(i: int, runs: Sequence[tuple[int, ...]]) -> Probe:
        words = tuple(n for run in runs for n in run)
        if not plain:
            return Probe.removing(i, words, "mask" if may_mask else "delete")
        new = {run[0]: plain(spelt(texts[i], run)) for run in runs}
        return Probe(i, "swap", words, tuple(new.get(n, "") for n in words))

    return [removal(i, runs) for i, runs in proposal.holders.items()]


def taken_out(
    tested: Tested, measured: Measurements, removals: Sequence[Probe], share: float, inquiry: Inquiry
) -> KindFinding | None:
    """`share` is that of the texts which hold the kind. None if no removal was measured."""
    # Only an unbroken run is a fair sample: the shared evidence has the texts in which a word did most.
    if not (probes := list(takewhile(measured.__contains__, removals))):
        return None
    kind, head = tested.kind, measured.head
    usual, logits = measured.intact[[probe.text for probe in probes]], measured.logits(probes)
    before, after = (log_odds_by_direction(head, z)[tested.proposal.towards] for z in (usual, logits))
    falls, flips = before - after, head.flips(logits, usual)
    scores = [] if kind.family == "shape" else tested.by_trial  # a shape's supply is made up
    for probe, fall in zip(probes, falls.tolist(), strict=True):
        runs = tested.proposal.holders[probe.text]
        scores += [(spelt(measured.texts[probe.text], run), fall / len(runs)) for run in runs]
    mended, broken = by_label(
        measured, {p.text: z for p, z in zip(probes, logits, strict=True)}, inquiry.labels
    )
    return KindFinding(
        **_figures(tested, falls, scores, inquiry.seed),
        flips=share * flips.mean(),
        rows=len(probes),
        edit=f"With its {kind.description} made plain" if kind.plain else f"Without the {kind.description}",
        mended=mended,
        broken=broken,
        examples=examples_of(measured, probes, usual, flips, as_edited=False),
    )


def put_in(tested: Tested, measured: Measurements, seed: int) -> KindFinding:
    """If no text holds the kind, its trials stand for them."""
    probes = [trial.probe for trial in tested.trials]
    usual = measured.logits(trial.control for trial in tested.trials)
    flips = measured.head.flips(measured.logits(probes), usual)
    return KindFinding(
        **_figures(tested, tested.rises, tested.by_trial, seed),
        flips=0,
        rows=0,
        edit="With one of these words put in",
        examples=examples_of(measured, probes, usual, flips),
    )


def _figures(
    tested: Tested, effects: np.ndarray, scores: Sequence[tuple[str, float]], seed: int
) -> dict[str, Any]:
    spellings = {folded(member): member for member, _ in scores}
    means = means_by_key((folded(member), score) for member, score in scores)
    ranked = sorted(means, key=lambda member: -means[member])
    active = [member for member in ranked if means[member] >= _ACTIVE * tested.rises.mean()]
    return {
        "name": tested.kind.name,
        "description": tested.kind.description,
        "members": [spellings[member] for member in (active or ranked)[:_MEMBERS_SHOWN]],
        "effect": effects.mean(),
        "effect_interval": estimate(effects.tolist(), seed).interval,
        "size": np.abs(effects).mean(),
        "towards": tested.proposal.towards,
        "confirmation": estimate(tested.rises.tolist(), seed),
    }


def by_label(
    measured: Measurements, edited: Mapping[int, np.ndarray], labels: Labels | None
) -> tuple[int, int]:
    """How many labelled answers become right, and how many wrong, when some texts get new logits."""
    rows, gold = measured.labelled(edited, labels)
    if not rows:
        return 0, 0
    logits = np.stack([edited[i] for i in rows])
    was_right, is_right = (measured.head.correct(z, gold) for z in (measured.intact[rows], logits))
    return int((is_right & ~was_right).sum()), int((was_right & ~is_right).sum())
