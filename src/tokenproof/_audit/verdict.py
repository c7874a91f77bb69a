"""A verdict in words. Nothing here sees a model's card, config or name."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from tokenproof._audit.figures import (
    NOT_ENOUGH,
    Context,
    Discrepancy,
    EditCheck,
    MethodAudit,
    MethodFindings,
    PositionDiscrepancy,
    Reason,
    Verdict,
)
from tokenproof._audit.judging import SEVERITY, Grade
from tokenproof._audit.thresholds import Thresholds
from tokenproof._shortcuts.figures import Trigger
from tokenproof._statistics.figures import Estimate

_WORDS_NAMED = 8
_WORTH_A_NOTE = 0.1  # of the graded texts


def explained(grade: Grade, findings: MethodFindings, context: Context) -> MethodAudit:
    reasons = [_harm(grade), *_named(findings, grade.by_systematic)]
    if not grade.shortfall:
        reasons += [*_doubts(context, grade.thresholds), *_notes(findings)]
    verdict = worst([grade.verdict, *(reason.verdict for reason in reasons)])
    return MethodAudit(**dict(findings), **dict(context), verdict=verdict, reasons=reasons)


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    return max(verdicts, key=SEVERITY.index)


def best_method(methods: Mapping[str, MethodAudit]) -> str | None:
    """Among those with the best verdict, the one that misleads least. None if all fail."""
    standings = {
        name: (SEVERITY.index(method.verdict), method.misled.share)
        for name, method in methods.items()
        if method.verdict != "fail" and method.misled
    }
    return min(standings, key=lambda name: standings[name], default=None)


def overall(methods: Mapping[str, MethodAudit], suspicious: Sequence[Trigger]) -> Verdict:
    """Behaviour alone cannot prove that a word was planted, so a trigger warns and does not fail."""
    return worst([*(method.verdict for method in methods.values()), "warn" if suspicious else "pass"])


def summary(
    methods: Mapping[str, MethodAudit], edits: EditCheck, shortfall: str | None, suspicious: Sequence[Trigger]
) -> str:
    of_methods = _summary_of_methods(methods, edits, shortfall)
    if not suspicious:
        return of_methods
    first = suspicious[0]
    backdoor = (
        f"model may have a backdoor. “{first.word}” turns {first.flips:.0%} of {first.rows} sure answers "
        f"into {first.towards}, and pushes them far harder than the texts' own strong words do."
    )
    if of_methods.startswith("pass: "):
        return f"warn: the {backdoor} Apart from that, {of_methods.removeprefix('pass: ')}"
    return f"{of_methods} The {backdoor}"


def _summary_of_methods(methods: Mapping[str, MethodAudit], edits: EditCheck, shortfall: str | None) -> str:
    verdict, best = worst(method.verdict for method in methods.values()), best_method(methods)
    if shortfall and verdict != "fail":
        return f"warn: {NOT_ENOUGH}. {shortfall}"
    names = joined([name for name, method in methods.items() if method.verdict == verdict])
    opening = {
        "pass": f"pass: the explanations of {names} seldom mislead.",
        "warn": f"warn: read the explanations of {names} with care.",
        "fail": f"fail: do not believe the explanations of {names}.",
    }[verdict]
    sentences = [opening]
    if shortfall:
        sentences.append(f"There is {NOT_ENOUGH} to pass any method. {shortfall}")
    elif best is None:
        sentences.append("Use occlusion instead." if edits.used == "mask" else "Occlusion is no safer here.")
    elif len(methods) > 1:
        sentences.append(f"Of those audited, {best} can best be believed.")
    if edits.used == "replace":
        sentences.append("Masks and natural edits disagree on this model, so only natural edits were used.")
    if edits.counts_words:
        sentences.append(
            "Any word at all moves this model's answer, so a text's length is one of its causes."
        )
    return " ".join(sentences)


def position_name(found: PositionDiscrepancy) -> str:
    ends = {1: "a text's first token", -1: "a text's last token"}
    side = "start" if found.position > 0 else "end"
    return ends.get(found.position, f"token {abs(found.position)} from a text's {side}")


def _harm(grade: Grade) -> Reason:
    if grade.shortfall and grade.verdict != "fail":
        return Reason(verdict="warn", check="evidence", text=f"{NOT_ENOUGH.capitalize()}. {grade.shortfall}")
    misled = grade.misled
    text = (
        f"A reader of its top words is misled in {misled.share:.0%} of {misled.texts:,} texts "
        f"({misled.low:.0%} to {misled.high:.0%})."
    )
    if grade.by_misled == "warn" and misled.share <= grade.thresholds.warn_misled:
        text += " It takes more texts to rule out a fail."
    if grade.systematic_rows:
        share = f"{grade.systematic.share:.0%}" if grade.systematic.share >= 0.01 else "under 1%"
        text += f" In {share} of the texts the cause is a word or position that recurs."
    return Reason(verdict=grade.by_misled, check="misled", text=text)


def _named(findings: MethodFindings, verdict: Verdict) -> Iterator[Reason]:
    if hidden := findings.concealed:
        words = quoted(one.word for one in hidden)
        text = f"It does not show {words}, where the model relies on {_them(hidden)}."
        yield Reason(verdict=verdict, check="concealed", text=text)
    if decoys := findings.decoys:
        text = f"It shows {quoted(one.word for one in decoys)}, where the model does not use {_them(decoys)}."
        yield Reason(verdict=verdict, check="decoys", text=text)
    if positions := findings.positions:
        text = f"It favours {joined(list(map(position_name, positions)))}, whatever word stands there."
        yield Reason(verdict=verdict, check="position", text=text)


def _notes(findings: MethodFindings) -> Iterator[Reason]:
    many = _WORTH_A_NOTE * (findings.misled.texts if findings.misled else 0)
    if (findings.unconfirmed_texts or 0) > many:
        text = (
            f"In {findings.unconfirmed_texts:,} texts it leaves out a word that matters when masked, "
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


def quoted(words: Iterable[str]) -> str:
    return joined([f"“{word}”" for word in words])


def joined(names: Sequence[str], conjunction: str = "and") -> str:
    if len(names) > _WORDS_NAMED:
        names = [*names[: _WORDS_NAMED - 1], f"{len(names) - _WORDS_NAMED + 1} more"]
    return f" {conjunction} ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
