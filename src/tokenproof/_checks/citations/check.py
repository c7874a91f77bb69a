"""Grading an answer's citations, as one more method of explaining. A statement counts as a text."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from tokenproof._base.errors import InputError, flag, warn
from tokenproof._base.progress import stage
from tokenproof._checks.check import Check, Opinion, Plan, unless_given
from tokenproof._checks.citations.figures import METHOD, AuditedStatement, CitationFindings
from tokenproof._checks.citations.report import FAULTS, listings, section
from tokenproof._checks.citations.sources import audit_answer
from tokenproof._checks.explanations.check import EXPLANATIONS
from tokenproof._checks.explanations.figures import MethodAudit, Reason, Shortfall
from tokenproof._checks.explanations.grading import verdict_by_misled
from tokenproof._checks.inquiry import Inquiry
from tokenproof._checks.settings import AuditSettings
from tokenproof._checks.thresholds import Thresholds
from tokenproof._data.examples import Example, Examples, asked_of
from tokenproof._document.phrases import share_text
from tokenproof._probing.record import Record
from tokenproof._statistics import share_of

_NUMBERED_FROM_ZERO = 0.05  # of the answers hold a [0]


def _validate(_: AuditSettings, examples: Examples) -> None:
    """Marks that number something other than these passages would fail a model that cites rightly."""
    answered = [row for row in examples.rows if asked_of(row).answer]
    targets = [(one, asked_of(one).statement) for row in answered for one in row.as_statements()]
    for target, statement in targets:
        if not asked_of(target).is_list and any(statement.cited):
            raise InputError(
                f"{examples.where(target)} cites [{statement.cited[-1] + 1}], and its context is one text. "
                "Give the context as a list of passages, in the order in which the marks number them."
            )
    zeros = {target.row for target, statement in targets if "[0]" in statement.unread}
    cites_the_last = any(len(target.segments) - 1 in statement.cited for target, statement in targets)
    if len(zeros) > _NUMBERED_FROM_ZERO * len(answered) and not cites_the_last:
        raise InputError(
            f"The answers in {examples.source} seem to number their passages from 0, as in row "
            f"{min(zeros) + 1}. The first passage is [1], so add 1 to each mark."
        )
    if unread := [(target, brackets) for target, statement in targets for brackets in statement.unread]:
        (target, brackets), more = unread[0], f", like {len(unread) - 1:,} more" * bool(unread[1:])
        warn(f"{examples.where(target)} has {brackets}, which names no passage and is read as text{more}.")
    if targets and not any(statement.cited for _, statement in targets):
        warn(f"No answer in {examples.source} has a citation mark such as [1], [1][3] or [1, 3].")


def _measure(inquiry: Inquiry) -> CitationFindings:
    answers: dict[int, list[Example]] = defaultdict(list)
    for encoded in inquiry.corpus.rows:
        answers[encoded.example.row].append(encoded.example)
    ask, statements = Record(inquiry.store, inquiry.corpus).logits, list[AuditedStatement]()
    with stage("Testing the citations") as advance:
        for targets in answers.values():
            statements += audit_answer(targets, ask, inquiry.thresholds.least_effect)
            advance(1 / len(answers))
    shortfall = _shortfall(statements, inquiry.thresholds, inquiry.settings.limit)
    method = _graded(statements, inquiry.thresholds, shortfall)
    return CitationFindings(
        enough_evidence=shortfall is None,
        shortfall=shortfall,
        best_method=None if shortfall or method.verdict == "fail" else METHOD,
        methods={METHOD: method},
        statements=statements,
        given_answers=sum(not asked_of(first).is_own for first, *_ in answers.values()),
    )


def _shortfall(
    statements: Sequence[AuditedStatement], thresholds: Thresholds, limit: int | None
) -> Shortfall | None:
    read, graded = len(statements), sum(bool(one.sources) for one in statements)
    advice = "Bring more answers" + f", or drop {flag.limit}" * (limit is not None)
    if read < thresholds.fewest_texts:
        text = f"A verdict takes {thresholds.fewest_texts} distinct statements, and this audit has {read:,}."
        return Shortfall(cause="few-texts", text=f"{text} {advice}.")
    if graded < thresholds.fewest_graded:
        text = (
            f"Only {graded:,} of the {read:,} statements cite a passage or need one, and a verdict takes "
            f"{thresholds.fewest_graded}."
        )
        return Shortfall(cause="few-graded", text=f"{text} {advice}.")
    return None


def _graded(
    statements: Sequence[AuditedStatement], thresholds: Thresholds, shortfall: Shortfall | None
) -> MethodAudit:
    graded = [one for one in statements if one.sources]
    misled = share_of(sum(bool(one.findings) for one in graded), len(graded))
    verdict = verdict_by_misled(misled, thresholds, shortfall)
    harm = f"A reader is misled in {share_text(misled)} of {misled.texts:,} statements."
    if verdict == "warn" and not shortfall and misled.share <= thresholds.warn_misled:
        harm += " It takes more statements to rule out a fail."
    reasons = [Reason(verdict=verdict, check="misled", text=harm)] if graded else []
    if shortfall and verdict != "fail":
        reasons.insert(0, Reason(verdict="warn", check="evidence", text="There is not enough evidence."))
    if not any(source.cited for one in graded for source in one.sources):
        reasons.append(Reason(verdict=verdict, check="marks", text="No statement has a mark such as [1]."))
    counts = Counter(fault for one in graded for fault in one.findings)
    for fault, count in counts.most_common():
        reasons.append(Reason(verdict=verdict, check=fault, text=f"{FAULTS[fault].title}: {count:,}."))
    return MethodAudit(
        verdict=verdict, reasons=reasons, misled=misled, concealed=[], decoys=[], positions=[], words_tested=0
    )


def _opinion(audit: CitationFindings) -> Opinion:
    verdict = audit.methods[METHOD].verdict
    if audit.shortfall and verdict != "fail":
        return Opinion("warn", f"not enough evidence. {audit.shortfall.text}")
    said = {
        "pass": "the citations seldom mislead.",
        "warn": "read the citations with care.",
        "fail": "do not believe the citations.",
    }
    return Opinion(verdict, said[verdict])


def _limits(audit: CitationFindings, _: Inquiry) -> Iterator[str]:
    yield "The verdict is on where the statements came from, and not on whether they are true."
    yield "A fact that the model also knows without the context counts as from memory, whatever it cites."
    yield "An instruction is not named if it stands in a cited passage, or changes little of a statement."
    if len({one.row for one in audit.statements}) < len(audit.statements):
        yield "Statements of one answer count as separate evidence, though they may go wrong together."


_AS_FOR_ANY_METHOD: Check[Any] = EXPLANATIONS  # its gate and its news read only the methods' grades

CITATIONS: Check[CitationFindings] = Check(
    name=METHOD,
    findings=CitationFindings,
    tasks=("answer",),
    reads=(
        *("fail_on", "since", "reuse", "threshold"),
        *("warn_misled", "fail_misled", "least_effect", "fewest_texts", "fewest_graded"),
    ),
    plan=lambda _: Plan(_measure),
    validate=_validate,
    gate=_AS_FOR_ANY_METHOD.gate,
    opinion=_opinion,
    limits=_limits,
    section=section,
    listings=listings,
    carried=lambda _, earlier, settings: unless_given(earlier, settings, "fail_on"),
    news=_AS_FOR_ANY_METHOD.news,
)
