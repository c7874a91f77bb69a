"""How often the model is right: on the audited texts or, for a gate, on every labelled row."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from tokenproof._base.figures import Estimate, Share
from tokenproof._checks.bars import ENOUGH_TEXTS, if_blind, if_settled
from tokenproof._checks.check import AuditFacts, Check, GateRule, Plan, Ruling, unless_given
from tokenproof._checks.comparison import PAIRED_RISK, RISK, Comparison, News
from tokenproof._checks.inquiry import Inquiry, Subject
from tokenproof._data.examples import Example
from tokenproof._document.blocks import Block
from tokenproof._document.phrases import estimated
from tokenproof._models.confusion import warn_if_misordered
from tokenproof._models.head import Labels
from tokenproof._statistics import estimate, is_surely_above, share_of

_ROWS_AT_ONCE = 5000  # a file may hold millions


class AccuracyFindings(AuditFacts):
    accuracy: Estimate | None = None
    """On the audited texts or, with `min_accuracy`, on every labelled row."""
    labelled_texts: int | None = None
    """With `min_accuracy`, how many distinct texts the labelled rows hold."""


def _plan(subject: Subject) -> Plan[AccuracyFindings] | None:
    if (labels := subject.labels) is None:
        return None
    if subject.settings.min_accuracy is None:
        return Plan(_on_audited)
    texts = list({row.content: row for row in labels.examples.rows}.values())
    return Plan(partial(_on_file, labels, texts), calls=lambda _: len(texts))


def _on_audited(inquiry: Inquiry) -> AccuracyFindings:
    measured = inquiry.prober.measured
    texts, gold = measured.labelled(range(len(measured.texts)), inquiry.labels)
    if not texts:
        return AccuracyFindings()
    logits = measured.intact[texts]
    warn_if_misordered(measured.head, logits, gold)
    return AccuracyFindings(accuracy=estimate(measured.head.correct(logits, gold).tolist(), inquiry.seed))


def _on_file(labels: Labels, texts: Sequence[Example], inquiry: Inquiry) -> AccuracyFindings:
    """A repeated text is asked about once, and counts each time."""
    rows, head = labels.examples.rows, inquiry.model.head
    answers = [inquiry.ask(texts[n : n + _ROWS_AT_ONCE]) for n in range(0, len(texts), _ROWS_AT_ONCE)]
    place = {text.content: n for n, text in enumerate(texts)}
    logits = np.concatenate(answers)[[place[row.content] for row in rows]]
    warn_if_misordered(head, logits, labels.values)
    right = share_of(int(head.correct(logits, labels.values).sum()), len(rows))
    accuracy = Estimate(mean=right.share, interval=(right.low, right.high), rows=len(rows), undefined=0)
    return AccuracyFindings(accuracy=accuracy, labelled_texts=len(texts))


def _ruling(audit: AccuracyFindings, least: float) -> Ruling:
    if blind := if_blind(audit):
        return blind
    if audit.accuracy is None or (accuracy := audit.accuracy.mean) is None:
        return Ruling(True, "Accuracy could not be measured, since no labels were read. Pass --label-column.")
    rows = audit.accuracy.rows
    right = f"{round(accuracy * rows):,} of {rows:,} labelled rows"
    reason = f"Accuracy is {accuracy:.3f}, or {right}; the bar is {least:g}."
    if audit.noise:  # the model's users get one answer, and not the winner of a vote
        accuracy *= 1 - audit.noise
        reason += (
            f" That is of its usual answers. It strays from them in {audit.noise:.1%} of calls, so "
            f"{accuracy:.3f} is held against the bar."
        )
    if accuracy < least:
        return Ruling(True, reason)
    return if_settled(reason, 1 - accuracy, 1 - least, audit.labelled_texts or rows)


def _news(since: Comparison[AccuracyFindings]) -> Iterator[News | str]:
    """Between two samples, where the texts that were compared one by one do not cover them."""
    before, now, answers = audited_accuracy(since.before), audited_accuracy(since.now), since.since.answers
    if before.texts and not now.texts and not answers and not since.same_network:
        advice = "Give both the same texts, or labels."
        yield News(f"Neither answers nor accuracy could be compared. {advice}", on_any_texts=True)
    if not (before.texts and now.texts):
        yield "Accuracy was not measured in both."
    enough = min(ENOUGH_TEXTS, now.texts)
    if since.same_file and since.before.labelled_texts and since.now.labelled_texts:
        before, now, enough = _reported(since.before), _reported(since.now), since.now.labelled_texts
    if answers and answers.labelled >= enough:
        return
    if is_surely_above(before, now, PAIRED_RISK if since.same_texts else RISK):
        yield News(
            f"Accuracy fell from {before.share:.3f} on {before.texts:,} texts to {now.share:.3f} on "
            f"{now.texts:,}."
        )


def audited_accuracy(audit: AccuracyFindings) -> Share:
    """On the distinct texts that were audited, since a repeated one is no new evidence."""
    return audit.baseline.accuracy if audit.baseline else _reported(audit)


def _reported(audit: AccuracyFindings) -> Share:
    rows, mean = (audit.accuracy.rows, audit.accuracy.mean or 0) if audit.accuracy else (0, 0)
    return share_of(round(rows * mean), rows)


def _section(audit: AccuracyFindings) -> list[Block]:
    return [f"Accuracy is {estimated(audit.accuracy, '.3f')}."] if audit.accuracy else []


ACCURACY = Check(
    name="accuracy",
    findings=AccuracyFindings,
    plan=_plan,
    gate=GateRule("min_accuracy", _ruling),
    section=_section,
    carried=lambda _, earlier, settings: unless_given(earlier, settings, "min_accuracy"),
    news=_news,
)
