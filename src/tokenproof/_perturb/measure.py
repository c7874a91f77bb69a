"""From what the searches found to a row's figures: agreement, transfer, and how natural the text stayed."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from tokenproof._perturb.agreement import AGREEMENTS, agreement
from tokenproof._perturb.attempt import Found, Subject
from tokenproof._perturb.budgets import curve_budgets, most_edits
from tokenproof._perturb.figures import Effect, Outcome, PerturbedRow, WordScores
from tokenproof._perturb.language_models import Perplexity, SentenceEncoder
from tokenproof._perturb.reader import Query, Reader, Reading
from tokenproof._perturb.rewording import Rewording, passage_pairs
from tokenproof._perturb.settings import PerturbSettings
from tokenproof._perturb.toolkit import Toolkit
from tokenproof._statistics.correlation import pcc

Passages = list[tuple[str, str]]
Judge = Callable[[list[Passages]], list[float]]
"""A figure for each text, from its passages before and after."""


def _similarity(encoder: SentenceEncoder) -> Judge:
    def judge(texts: list[Passages]) -> list[float]:
        encoder.similarities([pair for pairs in texts for pair in pairs])  # in few passes, and remembered
        return [
            float(np.average(encoder.similarities(text_pairs), weights=[len(a) for a, _ in text_pairs]))
            for text_pairs in texts
        ]

    return judge


def _perplexity_rise(perplexity: Perplexity) -> Judge:
    def judge(texts: list[Passages]) -> list[float]:
        before, after = (
            perplexity.of([[pair[side] for pair in text_pairs] for text_pairs in texts]) for side in (0, 1)
        )
        return [b / a - 1 for a, b in zip(before, after, strict=True)]

    return judge


JUDGES: dict[str, Callable[[Toolkit], Judge]] = {
    "similarity": lambda toolkit: _similarity(toolkit.encoder),
    "perplexity": lambda toolkit: _perplexity_rise(toolkit.perplexity),
}


@dataclass(frozen=True)
class Measurer:
    reader: Reader
    transfers: Mapping[str, Reader]
    judges: Mapping[str, Judge]
    settings: PerturbSettings

    def rows(self, attacked: Sequence[tuple[Subject, list[Found]]]) -> list[PerturbedRow]:
        finals = [found.steps[-1] for _, findings in attacked for found in findings]
        originals = [subject.original for subject, findings in attacked for _ in findings]
        transferred = {name: _transferred(other, originals, finals) for name, other in self.transfers.items()}
        judged = {name: _judged(judge, finals) for name, judge in self.judges.items()}

        def outcome(subject: Subject, found: Found) -> Outcome:
            final = found.steps[-1]
            effect = _effect(subject.reading, subject.reading_of(final))
            return Outcome(
                perturbed=final.text,
                perturbed_pair=final.pair,
                edits=final.edits,
                prediction_kept=effect.prediction_kept,
                pcc=effect.figures["pcc"],
                figures=effect.figures | {name: values.get(final) for name, values in judged.items()},
                curve=[_pcc_within(budget, subject, found) for budget in curve_budgets(self.settings.budget)],
                transfer={name: effects[final] for name, effects in transferred.items()},
                rejected=found.rejected,
                queries=found.queries,
            )

        rows = []
        for subject, (main, *others) in attacked:
            example = subject.original._example
            rows.append(
                PerturbedRow(
                    **dict(outcome(subject, main)),
                    row=example.row,
                    text=example.text,
                    pair=example.pair,
                    prediction=self.reader.prediction(subject.reading),
                    truncated=subject.reading.truncated,
                    words=_word_scores(subject, main.steps[-1]),
                    baselines={
                        name: outcome(subject, found)
                        for name, found in zip(self.settings.against, others, strict=True)
                    },
                )
            )
        return rows


def _effect(before: Reading, after: Reading) -> Effect:
    """Explanations of two different answers are expected to differ, so they are not compared."""
    figures = agreement(before.scores, after.scores) if after.keeps_prediction else dict.fromkeys(AGREEMENTS)
    return Effect(prediction_kept=after.keeps_prediction, figures=figures)


def _pcc_within(budget: float, subject: Subject, found: Found) -> float | None:
    edits = most_edits(budget, len(subject.original.words))
    reading = subject.reading_of([step for step in found.steps if len(step.swaps) <= edits][-1])
    return pcc(subject.reading.scores, reading.scores) if reading.keeps_prediction else None


def _transferred(
    reader: Reader, originals: list[Rewording], finals: list[Rewording]
) -> dict[Rewording, Effect]:
    distinct = list(dict.fromkeys(originals))
    readings = dict(zip(distinct, reader.read([Query(original) for original in distinct]), strict=True))
    before = {final: readings[original] for original, final in zip(originals, finals, strict=True)}
    edited = [final for final in before if final.swaps]
    after = dict(zip(edited, reader.read([Query(final, before[final]) for final in edited]), strict=True))
    return {final: _effect(reading, after.get(final, reading)) for final, reading in before.items()}


def _judged(judge: Judge, finals: list[Rewording]) -> dict[Rewording, float]:
    """Only texts with an edit: the others would flatter the attack."""
    edited = [final for final in finals if final.swaps]
    return dict(zip(edited, judge([passage_pairs(final) for final in edited]), strict=True))


def _word_scores(subject: Subject, final: Rewording) -> list[WordScores]:
    before, after = (
        [None if np.isnan(score) else score for score in reading.scores.tolist()]
        for reading in (subject.reading, subject.reading_of(final))
    )
    return [
        WordScores(start=word.start, end=word.end, segment=word.segment, before=a, after=b)
        for word, a, b in zip(final.words, before, after, strict=True)
    ]
