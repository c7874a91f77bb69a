"""`audit`: can this model's explanations be believed?"""

from contextlib import nullcontext, suppress

from tokenproof._api.models import on_workers, open_second, opened
from tokenproof._api.running import running
from tokenproof._api.signatures import public
from tokenproof._audit.loop import gates_of, run_checks
from tokenproof._audit.since import read_as_before, since_gate, with_checks_of
from tokenproof._audit.table import is_read, require_read, with_own
from tokenproof._base.errors import InputError, flag, warn
from tokenproof._base.imported import functions_by_name
from tokenproof._base.options import described
from tokenproof._checks.explanations.check import methods_of, require_gradable
from tokenproof._checks.inquiry import Subject
from tokenproof._checks.settings import AuditCall, AuditSettings
from tokenproof._checks.thresholds import Thresholds
from tokenproof._data.examples import Examples
from tokenproof._data.phrases import with_phrases_in
from tokenproof._data.reading import read_examples
from tokenproof._document.listing import own_index
from tokenproof._explainers.outside import Outside
from tokenproof._models.head import Labels
from tokenproof._models.model import Model, fingerprint
from tokenproof._results.audit import AuditResult
from tokenproof._results.measurements import StoredMeasurements
from tokenproof._results.stored import load_audit, load_measurements
from tokenproof._store import Scratch, Store, require_no_other_run
from tokenproof._tasks import targets_in


@public(AuditCall)
def audit(settings: AuditCall) -> AuditResult:
    """Measure what the model relies on, test each method's explanations against that, and give a verdict.

    `explainers` and `explanations` bring methods from elsewhere: functions, and a file of `explain`'s lines.
    `reasons_column` brings the reasons that a model gave in production, and the method `self` asks for them.
    `checks` are your own functions from an `AuditedModel` to a `Finding`. Labels, people's marks and a
    `reference` model are optional. `synonyms` may be a mapping or a function. A gate raises no error: it only
    sets the result's `blocked`. `since` is an earlier audit: its gates apply, and one more closes on a change
    for the worse. With no `out`, no file is left. With one, the same call resumes. `reuse` is an earlier
    audit of this model, few of whose probes are repeated. With `task="answer"`, the rows are questions with
    their passages, and what is graded is the answers' citations.
    """
    return audited(settings)


def audited(settings: AuditCall, must_reuse: bool = True) -> AuditResult:
    """Without `must_reuse`, an earlier audit whose probes are gone, or of another model, is passed over."""
    earlier = None if settings.since is None else load_audit(settings.since, flag.since)
    if earlier and earlier.task != settings.task:
        fix = f"Pass {flag(task=earlier.task)}" if earlier.task else f"Drop {flag.task}"
        raise InputError(f"The audit in {flag.since} was of another task. {fix}, or name another audit.")
    require_read(settings)
    checks = with_own(functions_by_name(settings.checks, "check"), settings.task)
    explainers = functions_by_name(settings.explainers, "explainer")
    outside = Outside.of(explainers, settings.explanations, settings.reasons_column is not None)
    require_gradable(settings.method, outside)
    with running(settings) as run:
        if earlier and earlier.settings["data"] == described(settings.data):
            settings = read_as_before(earlier.settings, settings)
        examples = read_examples(settings.data, settings, settings.wanted)
        settings = with_phrases_in(examples.rows, settings)
        if earlier:
            settings = with_checks_of(earlier, settings)
        for check in checks:
            check.validate(settings, examples)
        sample = examples.sample(settings.limit, settings.seed)
        tests_words = any(one.gate and one.gate.tests_words and one.gate.is_set(settings) for one in checks)
        with opened(settings.for_measuring(), sample, examples.source, run.scratch) as model:
            searches_all = tests_words or (earlier is not None and is_read("words", settings.task))
            reads_all = searches_all or settings.min_accuracy is not None
            targets = targets_in(model, examples, examples.rows if reads_all else sample)
            numbers = {row.row for row in sample}
            if not (sample := [target for target in targets.rows if target.row in numbers]):
                raise InputError(
                    f"{model.name} finds nothing to audit in {examples.source}. Bring other texts."
                )
            if is_read("method", settings.task):
                graded_before = earlier._own_methods if earlier else None
                settings = settings.updated(method=methods_of(model, settings, outside, graded_before))
            reference = open_second(settings.reference, model, settings, sample)
            store = _open_store(model, run.scratch)
            if settings.reuse is not None:
                with nullcontext() if must_reuse else suppress(InputError):
                    store.take_over(load_measurements(settings.reuse).of(store.identity))
            with on_workers(model, settings) as shared:
                subject = Subject(
                    model=shared,
                    settings=settings,
                    thresholds=Thresholds.with_changes(settings.threshold),
                    source=examples.source,
                    sample=sample,
                    searched=targets.rows if searches_all else sample,
                    labels=_labels(model, targets, settings),
                    outside=outside,
                    reference=reference,
                    store=store,
                    is_compared=earlier is not None,
                )
                found = run_checks(checks, subject, run.scratch, earlier)
        facts = run.record(settings, model, {"data": examples}, store.identity)
        result = AuditResult(
            **facts, **dict(found), gates=list(gates_of(checks, found, settings)), blocked=False
        )
        gates = [*result.gates, *([since_gate(earlier, result)] if earlier else [])]
        result = result.model_copy(update={"gates": gates, "blocked": any(gate.closed for gate in gates)})
        result._frame_index = own_index(settings.data)
        result._measurements = StoredMeasurements(store.identity, store.everything())
        result = run.publish(result)
        if result.out:
            result._measurements = None
        return result


def _labels(model: Model, examples: Examples, settings: AuditSettings) -> Labels | None:
    """Labels give only the accuracy, so a column that was not named cannot stop an audit."""
    is_named = settings.label_column is not None and is_read("min_accuracy", settings.task)
    if not is_named and all(row.label is None for row in examples.rows):
        return None
    try:
        return model.head.read_labels(examples)
    except InputError as error:
        if settings.label_column:
            raise
        warn(f"Accuracy is left out. {error}")
        return None


def _open_store(model: Model, scratch: Scratch) -> Store[list[float]]:
    """With all that is known of this model, from an audit that was stopped."""
    # A function keeps its own answers, and only the user can vouch that it is the one of a finished audit.
    store = scratch.store("measurements" if model.inside else None, fingerprint(model))
    require_no_other_run(scratch.folder and scratch.folder.parent, store.differences())
    if stopped := store.count():
        warn(f"Going on from the {stopped:,} measurements of an audit that was stopped.")
    return store
