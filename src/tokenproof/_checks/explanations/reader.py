"""The audited texts as the reader of each method sees them."""

from collections.abc import Iterator, Mapping
from itertools import islice

import numpy as np

from tokenproof._checks.evidence import Evidence
from tokenproof._checks.thresholds import Thresholds
from tokenproof._explainers.stated import LOGGED, STATED
from tokenproof._probing.edits import Probe
from tokenproof._proofs.quoting import QuotingDisplay
from tokenproof._proofs.reader import Display, Grounds

ByMethod = Mapping[str, Mapping[int, np.ndarray]]
"""The scores of each searched text."""


def grounds_of(evidence: Evidence, thresholds: Thresholds) -> list[Grounds]:
    """Only a text whose answer rests on some words can be graded."""
    least, texts = evidence.least_effect(thresholds), evidence.measured.texts
    found = (
        Grounds.of(i, texts[i], evidence.effects[i], least, thresholds.words_seen(len(texts[i].words)))
        for i in evidence.searched
    )
    return list(filter(None, found))


def displays_of(evidence: Evidence, scores: ByMethod, thresholds: Thresholds) -> dict[str, list[Display]]:
    """Per method, every graded text."""
    graded, displays = grounds_of(evidence, thresholds), {}
    if LOGGED in scores:
        graded = [one for one in graded if not np.isnan(scores[LOGGED][one.row]).all()]
    for method, by_row in scores.items():
        # A reason speaks for the answer.
        is_signed = method in STATED or any((by_row[i] < 0).any() for i in evidence.searched)
        displays[method] = [
            (QuotingDisplay if method in STATED else Display)(
                grounds,
                np.nan_to_num(by_row[grounds.row]),
                evidence.natural,
                evidence.lexicon.support[grounds.row],
                is_signed,
                is_partial=bool(np.isnan(by_row[grounds.row]).any()),
            )
            for grounds in graded
        ]
    return displays


def settled(displays: Mapping[str, list[Display]], evidence: Evidence) -> dict[str, list[Display]]:
    """The texts up to the first whose suspicions the budget left open. To skip it would favour the method."""
    by_text = list(zip(*displays.values(), strict=True))
    is_open = (any(p not in evidence.measured for one in text for p in one.probes) for text in by_text)
    count = next((number for number, left_open in enumerate(is_open) if left_open), len(by_text))
    return {method: texts[:count] for method, texts in displays.items()}


def open_questions(displays: Mapping[str, list[Display]], most_texts: int | None = None) -> Iterator[Probe]:
    """Text by text, the natural edits that would settle every method's suspicions."""
    for text in islice(zip(*displays.values(), strict=True), most_texts):
        for display in text:
            yield from display.probes
