"""For pairs of texts: how much of the answer one side gives alone."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from tokenproof._base.figures import Figures
from tokenproof._checks.check import AuditFacts, Check, Plan
from tokenproof._checks.inquiry import Inquiry
from tokenproof._checks.shifts import log_odds_by_direction
from tokenproof._document.blocks import Block, Section, Table
from tokenproof._document.listing import Listing
from tokenproof._document.phrases import share_text
from tokenproof._probing.edits import Probe
from tokenproof._probing.measurements import Measurements, count_within
from tokenproof._statistics.figures import Share
from tokenproof._statistics.shares import share_of

_BUDGET = 1 / 30  # of the audit's

_MOST_TEXTS = 300
_CUES_PER_CLASS, _FEWEST_ROWS = 5, 2
_CUES_SHOWN = 8


class Cue(Figures):
    """A word that argues for a class when it is read alone."""

    word: str
    towards: str
    effect: float
    """How far the word, read alone, moves the log-odds from those of the median word."""
    rows: int


class Side(Figures):
    """What one text of each pair gives when the other is empty."""

    side: Literal["text", "pair"]
    same_answer: Share
    """How often the answer is the one that the whole pair gets."""
    chance: float
    """How often it would be, if the two were unrelated."""
    accuracy: Share | None
    cues: list[Cue]
    """For each class, the recurring words of this side that argue most for it on their own."""


class SideFindings(AuditFacts):
    sides: list[Side] = []
    """Empty unless the texts are pairs."""


def _measure(inquiry: Inquiry) -> SideFindings:
    prober = inquiry.prober
    pairs = [i for i, text in enumerate(prober.texts) if len({unit.segment for unit in text.units}) == 2]
    affordable = count_within([prober.texts[i].tokens for i in pairs], _BUDGET * inquiry.budget)
    rows = pairs[: min(_MOST_TEXTS, max(1, affordable))]
    return SideFindings(sides=[_side(inquiry, rows, segment) for segment in (0, 1) if rows])


def _side(inquiry: Inquiry, rows: Sequence[int], segment: int) -> Side:
    prober, measured, head = inquiry.prober, inquiry.evidence.measured, inquiry.model.head

    def alone(i: int) -> Probe:
        other_side = [n for n, unit in enumerate(prober.texts[i].units) if unit.segment != segment]
        return Probe.removing(i, other_side, "delete")

    probes = list(map(alone, rows))
    prober.measure(probes, "Reading one side alone")
    logits, intact = measured.logits(probes), measured.intact[list(rows)]
    every_pairing = logits.repeat(len(rows), 0), np.tile(intact, (len(rows), 1))
    labelled, gold = measured.labelled(rows, inquiry.labels)
    correct = int(head.correct(measured.logits(map(alone, labelled)), gold).sum()) if labelled else 0
    return Side(
        side="pair" if segment else "text",
        same_answer=share_of(int((~head.flips(logits, intact)).sum()), len(rows)),
        chance=1 - float(head.flips(*every_pairing).mean()),
        accuracy=share_of(correct, len(labelled)) if labelled else None,
        cues=_cues(measured, segment),
    )


def _cues(measured: Measurements, segment: int) -> list[Cue]:
    """From the words that the audit has already read alone."""
    rows = Counter(
        word
        for text in measured.texts
        for word in {w for w, unit in zip(text.words, text.units, strict=True) if unit.segment == segment}
    )
    probes = {
        measured.texts[probe.text].words[probe.words[0]]: probe
        for probe in measured
        if probe.operation == "isolate"
        and measured.texts[probe.text].units[probe.words[0]].segment == segment
    }
    if not (words := [word for word in probes if rows[word] >= _FEWEST_ROWS]):
        return []
    logits, cues = measured.logits(probes[word] for word in words), []
    for towards, log_odds in log_odds_by_direction(measured.head, logits).items():
        effects = log_odds - np.median(log_odds)
        cues += [
            Cue(word=words[n], towards=towards, effect=effects[n], rows=rows[words[n]])
            for n in np.argsort(-effects, kind="stable")[:_CUES_PER_CLASS]
            if effects[n] > 0
        ]
    return sorted(cues, key=lambda cue: -cue.effect)


def _section(audit: SideFindings) -> list[Block]:
    rows = [
        [
            "First text" if side.side == "text" else "Second text",
            share_text(side.same_answer),
            f"{side.chance:.0%}",
            share_text(side.accuracy) if side.accuracy else "",
            ", ".join(f"{cue.word} → {cue.towards}" for cue in side.cues[:_CUES_SHOWN]),
        ]
        for side in audit.sides
    ]
    note = (
        "The other text is left empty. If one side alone gives the whole pair's answer well above chance, "
        "the model answers in part without comparing the two."
    )
    header = ["Read alone", "Same answer", "By chance", "Accuracy", "Its strongest words"]
    return [Section("One side of a pair", [Table(header, rows, note)])]


def _listings(audit: SideFindings) -> dict[str, Listing]:
    def cells(one: Side) -> tuple[Any, ...]:
        accuracy = one.accuracy.share if one.accuracy else None
        cues = ", ".join(f"{cue.word} ({cue.towards})" for cue in one.cues)
        return one.side, one.same_answer.share, one.chance, accuracy, one.same_answer.texts, cues

    return {"sides": Listing.of("side same_answer chance accuracy rows cues", map(cells, audit.sides))}


SIDES = Check(
    name="sides", findings=SideFindings, plan=lambda _: Plan(_measure), section=_section, listings=_listings
)
