"""How much of the answer one side gives alone: a text of a pair, or an entity's name or its context."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from tokenproof._base.figures import Figures, Share
from tokenproof._checks.check import AuditFacts, Check, Plan
from tokenproof._checks.inquiry import Inquiry
from tokenproof._checks.shifts import log_odds_by_direction
from tokenproof._document.blocks import Block, Section, Table
from tokenproof._document.listing import Listing
from tokenproof._document.phrases import share_text
from tokenproof._probing.edits import Probe
from tokenproof._probing.measurements import Measurements, Prober, count_within
from tokenproof._statistics import share_of

_BUDGET = 1 / 30  # of the audit's

_MOST_TEXTS = 300
_CUES_PER_CLASS, _FEWEST_ROWS = 5, 2
_CUES_SHOWN = 8

SideName = Literal["text", "pair", "name", "context"]
_TITLES = {"text": "First text", "pair": "Second text", "name": "The name", "context": "Its context"}


class Cue(Figures):
    """A word that argues for a class when it is read alone."""

    word: str
    towards: str
    effect: float
    """How far the word, read alone, moves the log-odds from those of the median word."""
    rows: int


class Side(Figures):
    """What one side of each text gives when the other is taken out."""

    side: SideName
    same_answer: Share
    """How often the answer is the one that the whole pair gets."""
    chance: float
    """How often it would be, if the two were unrelated."""
    accuracy: Share | None
    cues: list[Cue]
    """For each class, the recurring words of this side that argue most for it on their own."""
    share: float | None = None
    """For a name or its context, its Shapley value as a part of what both add to the answers' log-odds."""


class SideFindings(AuditFacts):
    sides: list[Side] = []
    """Empty unless the texts are pairs or entities."""


def _measure(inquiry: Inquiry) -> SideFindings:
    prober = inquiry.prober
    pairs = [i for i, text in enumerate(prober.texts) if len({*text.sides}) == 2]
    affordable = count_within([prober.cost(Probe.intact(i)) for i in pairs], _BUDGET * inquiry.budget)
    rows = pairs[: min(_MOST_TEXTS, max(1, affordable))]
    sides = [_side(inquiry, rows, side) for side in (0, 1) if rows]
    if rows and prober.texts[rows[0]].own:
        named = zip(sides, ("name", "context"), _shares(prober, rows), strict=True)
        sides = [side.model_copy(update={"side": name, "share": share}) for side, name, share in named]
    return SideFindings(sides=sides)


def _keeping(prober: Prober, row: int, *sides: int) -> Probe:
    others = [n for n, side in enumerate(prober.texts[row].sides) if side not in sides]
    return Probe.removing(row, others, "delete")


def _shares(prober: Prober, rows: Sequence[int]) -> list[float | None]:
    """Each side gets the mean of what it adds alone and what it adds to the other."""
    prober.measure((_keeping(prober, row) for row in rows), "Reading neither side")
    both, second, first = (
        sum(prober.measured.fall(_keeping(prober, row, *kept)) for row in rows) for kept in ((), (0,), (1,))
    )
    return [
        (both + one - other) / 2 / both if both > 0 else None
        for one, other in ((first, second), (second, first))
    ]


def _side(inquiry: Inquiry, rows: Sequence[int], which: int) -> Side:
    prober, measured, head = inquiry.prober, inquiry.evidence.measured, inquiry.model.head

    def alone(i: int) -> Probe:
        return _keeping(prober, i, which)

    probes = list(map(alone, rows))
    prober.measure(probes, "Reading one side alone")
    logits, intact = measured.logits(probes), measured.intact[list(rows)]
    every_pairing = logits.repeat(len(rows), 0), np.tile(intact, (len(rows), 1))
    labelled, gold = measured.labelled(rows, inquiry.labels)
    correct = int(head.correct(measured.logits(map(alone, labelled)), gold).sum()) if labelled else 0
    return Side(
        side="pair" if which else "text",
        same_answer=share_of(int((~head.flips(logits, intact)).sum()), len(rows)),
        chance=1 - float(head.flips(*every_pairing).mean()),
        accuracy=share_of(correct, len(labelled)) if labelled else None,
        cues=_cues(measured, which),
    )


def _cues(measured: Measurements, which: int) -> list[Cue]:
    """From the words that the audit has already read alone."""
    rows = Counter(
        word
        for text in measured.texts
        for word in {w for w, side in zip(text.words, text.sides, strict=True) if side == which}
    )
    probes = {
        measured.texts[probe.text].words[probe.words[0]]: probe
        for probe in measured
        if probe.operation == "isolate" and measured.texts[probe.text].sides[probe.words[0]] == which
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
            _TITLES[side.side],
            share_text(side.same_answer),
            f"{side.chance:.0%}",
            share_text(side.accuracy) if side.accuracy else "",
            ", ".join(f"{cue.word} → {cue.towards}" for cue in side.cues[:_CUES_SHOWN]),
        ]
        for side in audit.sides
    ]
    header = ["Read alone", "Same answer", "By chance", "Accuracy", "Its strongest words"]
    if not audit.sides or audit.sides[0].side == "text":
        note = (
            "The other text is left empty. If one side alone gives the whole pair's answer well above "
            "chance, the model answers in part without comparing the two."
        )
        return [Section("One side of a pair", [Table(header, rows, note)])]
    name, context = audit.sides
    finding = (
        f"An entity's name alone gives the same answer in {name.same_answer.share:.0%} of the texts, and its "
        f"context alone in {context.same_answer.share:.0%}."
    )
    if name.share is not None:
        finding += (
            f" The name supplies {name.share:.0%} of the log-odds, and the context {context.share:.0%}."
        )
    note = (
        "The name is read with all else deleted, and the context with the name masked. A model that rests "
        "on names may do worse on those that it has not met."
    )
    return [finding, Section("The name or its context", [Table(header, rows, note)])]


def _listings(audit: SideFindings) -> dict[str, Listing]:
    def cells(one: Side) -> tuple[Any, ...]:
        accuracy = one.accuracy.share if one.accuracy else None
        cues = ", ".join(f"{cue.word} ({cue.towards})" for cue in one.cues)
        return one.side, one.same_answer.share, one.chance, accuracy, one.same_answer.texts, cues

    return {"sides": Listing.of("side same_answer chance accuracy rows cues", map(cells, audit.sides))}


SIDES = Check(
    name="sides", findings=SideFindings, plan=lambda _: Plan(_measure), section=_section, listings=_listings
)
