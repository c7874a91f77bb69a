"""The whole audit of one model: plan each check, choose the texts, measure, and judge."""

import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from tokenproof._audit.baseline import asked_again, baseline_of, rows_answered
from tokenproof._audit.selection import select
from tokenproof._audit.table import Audit, listings_of
from tokenproof._base.errors import InputError, first_line, warn
from tokenproof._checks.check import SEVERITY, Check, Gate, Opinion, Plan, Ruling
from tokenproof._checks.inquiry import Coverage, Inquiry, Subject
from tokenproof._checks.settings import AuditSettings
from tokenproof._data.examples import Example
from tokenproof._probing.corpus import Corpus
from tokenproof._probing.methods import options_of
from tokenproof._store import Scratch, StaleError
from tokenproof._tasks import limits_of


def run_checks(
    checks: Sequence[Check[Any]], subject: Subject, scratch: Scratch, earlier: Audit | None
) -> Audit:
    not_run: dict[str, str] = {}
    plans: dict[str, Plan[Any]] = {}
    for check in checks:
        with _apart(check.name, not_run):
            if plan := check.plan(subject):
                plans[check.name] = plan
    scratch.watch(word for plan in plans.values() for word in plan.watched)

    groundwork, kept = _GROUNDWORK[subject.settings.task], earlier.baseline if earlier else None
    shared = rows_answered(kept, subject.searched) if kept else []
    corpus, coverage = groundwork.select(subject, list(plans.values()), len(shared))
    inquiry = Inquiry(**vars(subject), corpus=corpus, coverage=coverage)
    fields: dict[str, Any] = {}
    for name, plan in plans.items():
        with _apart(name, not_run):
            found = plan.measure(inquiry)
            for field in found.model_fields_set:
                fields[field] = _joined(fields.get(field), getattr(found, field))

    audit = Audit(
        **fields,
        task=subject.settings.task,
        measure=corpus.head.measure,
        noise=inquiry.noise,
        thresholds=subject.thresholds,
        not_run=not_run,
        rows=len(corpus.rows),
        sampled=coverage.is_sample,
        summary="",
        limits=[],
    )
    since = None
    if earlier is not None:
        since = asked_again(kept, shared, [word for one in checks for word in one.words(audit)], inquiry)
    audit = audit.model_copy(update=groundwork.facts(inquiry))
    corpus.warn_of_truncation("those audited")
    finished = [check for check in checks if check.name not in not_run]
    opinions = _opinions(finished, audit)
    limits = [line for one in finished for line in one.limits(audit, inquiry)]
    return audit.model_copy(
        update={
            "verdict": opinions[0].verdict,
            "summary": _summary(opinions),
            "limits": [*limits, *audit.limits],
            "ids": _ids(audit, subject),
            "since": since,
        }
    )


def gates_of(checks: Sequence[Check[Any]], audit: Audit, settings: AuditSettings) -> Iterator[Gate]:
    for check in checks:
        if check.gate is None or not check.gate.is_set(settings):
            continue
        ruling: Ruling | None
        if error := audit.not_run.get(check.name):
            ruling = Ruling(True, f"That is untested, since the check did not finish: {error}.")
        else:
            ruling = check.gate.ruling(audit, check.gate.option and getattr(settings, check.gate.option))
        if ruling is not None:
            yield Gate(name=check.gate_name, **ruling._asdict())


def _joined(earlier: Any, value: Any) -> Any:
    """The user's checks share one mapping, and kinds and forms one list."""
    if earlier is None:
        return value
    return earlier | value if isinstance(value, dict) else earlier + value


@contextmanager
def _apart(name: str, not_run: dict[str, str]) -> Iterator[None]:
    """One check's fault does not cost the user the others' findings."""
    try:
        yield
    except (InputError, StaleError, Warning):  # bad input, spent calls and stale answers touch them all
        raise
    except (Exception, SystemExit) as error:  # the user's code may raise anything
        not_run[name] = f"{type(error).__name__}: {first_line(error)}"
        frame = traceback.extract_tb(error.__traceback__)[-1]
        warn(f"The check {name} did not finish: {not_run[name]} ({frame.filename}, line {frame.lineno}).")


def _opinions(checks: Sequence[Check[Any]], audit: Audit) -> list[Opinion]:
    """The worst first."""
    opinions = list(filter(None, (check.opinion(audit) for check in checks)))
    for name, error in audit.not_run.items():
        opinions.append(Opinion("warn", f"the check {name} did not finish: {error}."))
    return sorted(opinions, key=lambda opinion: -SEVERITY.index(opinion.verdict))


def _summary(opinions: Sequence[Opinion]) -> str:
    first, *others = opinions
    further = (
        f"Apart from that, {text}" if verdict == "pass" else text[0].upper() + text[1:]
        for verdict, text in others
    )
    return " ".join([f"{first.verdict}: {first.text}", *further])


class _Groundwork(NamedTuple):
    """What the checks of one task share."""

    select: Callable[[Subject, Sequence[Plan[Any]], int], tuple[Corpus, Coverage]]
    facts: Callable[[Inquiry], dict[str, Any]]
    """Fields of the result."""


def _of_the_probes(inquiry: Inquiry) -> dict[str, Any]:
    return {
        "least_effect": inquiry.evidence.least_effect(inquiry.thresholds),
        "baseline": baseline_of(inquiry.prober.measured, inquiry.labels),
        "tokens_probed": sum(prober.tokens_read for prober in {inquiry.prober, inquiry.graded.prober}),
        "limits": list(_limits(inquiry)),
    }


def _every_statement(subject: Subject, *_: object) -> tuple[Corpus, Coverage]:
    """Each takes a few passes, so no budget is needed. One that is repeated is no new evidence."""
    model, firsts = subject.model, dict[object, Example]()
    for target in subject.sample:
        firsts.setdefault((target.content, target.asked and target.asked.statement.cited), target)
    return Corpus.of(model, options_of(model, subject.settings), list(firsts.values())), Coverage()


_GROUNDWORK = {
    None: _Groundwork(select, _of_the_probes),
    "answer": _Groundwork(
        _every_statement, lambda inquiry: {"least_effect": inquiry.thresholds.least_effect}
    ),
}


def _limits(inquiry: Inquiry) -> Iterator[str]:
    """Those of the probes that all checks share."""
    corpus = inquiry.corpus
    yield "A model could have been trained to behave differently on edited texts in ways that were not tried."
    if not corpus.head.has_confidence:
        yield "The model gives only labels, so a word that weakens an answer but never changes one is unseen."
    if inquiry.coverage.least_cost:
        yield "To save calls, rare words were tried in few texts or none. A higher --max-calls tries more."
    if inquiry.noise:
        yield (
            f"The model strays from its usual answer to a text in {inquiry.noise:.1%} of calls. Every figure "
            "is of that usual answer, found by asking again, so a single call is less accurate than stated."
        )
    if caller := corpus.model.caller:
        yield from caller.remarks()
    if not corpus.head.alternatives:
        yield "Only the words that raise the top output are tested, and not those that lower it."
    yield from limits_of(corpus.model)
    if any(row.truncated for row in corpus.rows):
        yield f"The model read only {corpus.model.reach} of the longest texts."


def _ids(audit: Audit, subject: Subject) -> dict[int, str]:
    quoted = {
        cells[list(columns).index("row")]
        for columns, rows in listings_of(audit).values()
        if {"row", "id"} <= {*columns}
        for cells in rows
    }
    return {row.row: row.id for row in subject.searched if row.id is not None and row.row in quoted}
