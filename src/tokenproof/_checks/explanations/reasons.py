"""A verdict on the methods, in words. Nothing here sees a model's card, config or name."""

from collections.abc import Iterator, Mapping, Sequence

from tokenproof._base.figures import Estimate
from tokenproof._checks.check import SEVERITY, Opinion, Verdict, worst
from tokenproof._checks.explanations.figures import (
    Context,
    Discrepancy,
    ExplanationFindings,
    MethodAudit,
    MethodFindings,
    PositionDiscrepancy,
    Reason,
)
from tokenproof._checks.explanations.grading import Grade
from tokenproof._checks.explanations.stated import remarks_on
from tokenproof._checks.thresholds import Thresholds
from tokenproof._document.phrases import joined, quoted

_WORTH_A_NOTE = 0.1  # of the graded texts


def explained(grade: Grade, findings: MethodFindings, context: Context, unit: str) -> MethodAudit:
    reasons = [_harm(grade, unit), *_named(findings, grade.by_systematic, unit)]
    if context.stated:
        reasons += remarks_on(context.stated, grade.thresholds)
    if not grade.shortfall:
        reasons += [*_doubts(context, grade.thresholds), *_notes(findings, unit)]
    verdict = worst([grade.verdict, *(reason.verdict for reason in reasons)])
    return MethodAudit(**dict(findings), **dict(context), verdict=verdict, reasons=reasons)


def best_method(methods: Mapping[str, MethodAudit]) -> str | None:
    """Among those with the best verdict, the one that misleads least. None if all fail."""
    standings = {
        name: (SEVERITY.index(method.verdict), method.misled.share)
        for name, method in methods.items()
        if method.verdict != "fail" and method.misled
    }
    return min(standings, key=lambda name: standings[name], default=None)


def opinion(audit: ExplanationFindings) -> Opinion:
    methods, shortfall, edits = audit.methods, audit.shortfall, audit.edits
    verdict = worst([method.verdict for method in methods.values()] or ["warn"])
    if shortfall and verdict != "fail":
        lack = "not enough evidence" if methods else "no verdict on explanations"
        return Opinion("warn", f"{lack}. {shortfall.text}")
    names = joined([name for name, method in methods.items() if method.verdict == verdict])
    opening = {
        "pass": f"the explanations of {names} seldom mislead.",
        "warn": f"read the explanations of {names} with care.",
        "fail": f"do not believe the explanations of {names}.",
    }[verdict]
    sentences, notices_masks = [opening], edits and edits.used == "replace"
    if shortfall:
        sentences.append(f"There is not enough evidence to pass any method. {shortfall.text}")
    elif audit.best_method is None:
        sentences.append("Occlusion is no safer here." if notices_masks else "Use occlusion instead.")
    elif len(methods) > 1:
        sentences.append(f"Of those audited, {audit.best_method} can best be believed.")
    if notices_masks:
        sentences.append("Masks and natural edits disagree on this model, so only natural edits were used.")
    if edits and edits.counts_words:
        sentences.append(
            "Any word at all moves this model's answer, so a text's length is one of its causes."
        )
    return Opinion(verdict, " ".join(sentences))


def position_name(found: PositionDiscrepancy, unit: str) -> str:
    step = "token" if unit == "word" else unit
    ends = {1: f"a text's first {step}", -1: f"a text's last {step}"}
    side = "start" if found.position > 0 else "end"
    return ends.get(found.position, f"{step} {abs(found.position)} from a text's {side}")


def _harm(grade: Grade, unit: str) -> Reason:
    if grade.shortfall and grade.verdict != "fail":
        return Reason(verdict="warn", check="evidence", text=f"Not enough evidence. {grade.shortfall.text}")
    misled = grade.misled
    text = (
        f"A reader of its top {unit}s is misled in {misled.share:.0%} of {misled.texts:,} texts "
        f"({misled.low:.0%} to {misled.high:.0%})."
    )
    if grade.by_misled == "warn" and misled.share <= grade.thresholds.warn_misled:
        text += " It takes more texts to rule out a fail."
    if grade.systematic_rows:
        share = f"{grade.systematic.share:.0%}" if grade.systematic.share >= 0.01 else "under 1%"
        text += f" In {share} of the texts the cause is a {unit} or position that recurs."
    return Reason(verdict=grade.by_misled, check="misled", text=text)


def _named(findings: MethodFindings, verdict: Verdict, unit: str) -> Iterator[Reason]:
    if hidden := findings.concealed:
        words = quoted(one.word for one in hidden)
        text = f"It does not show {words}, where the model relies on {_them(hidden)}."
        yield Reason(verdict=verdict, check="concealed", text=text)
    if decoys := findings.decoys:
        text = f"It shows {quoted(one.word for one in decoys)}, where the model does not use {_them(decoys)}."
        yield Reason(verdict=verdict, check="decoys", text=text)
    if positions := findings.positions:
        places = joined([position_name(one, unit) for one in positions])
        text = f"It favours {places}, whatever {unit} stands there."
        yield Reason(verdict=verdict, check="position", text=text)


def _notes(findings: MethodFindings, unit: str) -> Iterator[Reason]:
    many = _WORTH_A_NOTE * (findings.misled.texts if findings.misled else 0)
    if (findings.unconfirmed_texts or 0) > many:
        text = (
            f"In {findings.unconfirmed_texts:,} texts it leaves out a {unit} that matters when masked, "
            "but not when replaced. They are not counted."
        )
        yield Reason(verdict="pass", check="edits", text=text)


def _doubts(context: Context, thresholds: Thresholds) -> Iterator[Reason]:
    if context.stability and _surely_below(context.stability.pcc, thresholds.least_stability):
        text = f"A few swapped words scramble it, to a mean correlation of {context.stability.pcc.mean:.2f}."
        yield Reason(verdict="warn", check="stability", text=text)
    agreement = context.reference_agreement
    if agreement and _surely_below(agreement, thresholds.least_reference_agreement):
        text = (
            f"Where the reference gives the same answer, their ranks correlate at only {agreement.mean:.2f}."
        )
        yield Reason(verdict="warn", check="reference", text=text)


def _surely_below(figure: Estimate, bound: float) -> bool:
    return figure.interval is not None and figure.interval[1] < bound


def _them(found: Sequence[Discrepancy]) -> str:
    return "them" if len(found) > 1 else "it"
