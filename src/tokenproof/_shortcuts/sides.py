"""For pairs of texts: how much of the answer one side gives alone."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from tokenproof._models.head import Labels
from tokenproof._probing.edits import Probe
from tokenproof._probing.measurements import Measurements, Prober, count_within
from tokenproof._shortcuts.figures import Cue, Side
from tokenproof._shortcuts.shifts import log_odds_by_direction
from tokenproof._statistics.shares import share_of

_MOST_TEXTS = 300
_CUES_PER_CLASS, _FEWEST_ROWS = 5, 2


def sides_of(prober: Prober, labels: Labels | None, budget: float) -> list[Side]:
    """Empty unless the texts are pairs."""
    pairs = [i for i, text in enumerate(prober.texts) if len({unit.segment for unit in text.units}) == 2]
    affordable = count_within([prober.texts[i].tokens for i in pairs], budget)
    rows = pairs[: min(_MOST_TEXTS, max(1, affordable))]
    return [_side(prober, rows, segment, labels) for segment in (0, 1)] if rows else []


def _side(prober: Prober, rows: Sequence[int], segment: int, labels: Labels | None) -> Side:
    measured, head = prober.measured, prober.measured.head

    def alone(i: int) -> Probe:
        other_side = [n for n, unit in enumerate(prober.texts[i].units) if unit.segment != segment]
        return Probe.removing(i, other_side, "delete")

    probes = list(map(alone, rows))
    prober.measure(probes, "Reading one side alone")
    logits, intact = measured.logits(probes), measured.intact[list(rows)]
    every_pairing = logits.repeat(len(rows), 0), np.tile(intact, (len(rows), 1))
    labelled, gold = measured.labelled(rows, labels)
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
