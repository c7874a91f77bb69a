"""`audit`: can this model's explanations be believed?"""

from collections.abc import Sequence
from functools import partial

from tokenproof._api.identity import open_record
from tokenproof._api.models import on_workers, open_second, opened
from tokenproof._api.running import running
from tokenproof._api.signatures import public
from tokenproof._attribution.settings import MethodSettings
from tokenproof._audit.agreement import label_order
from tokenproof._audit.carried import read_as_before, with_checks_of
from tokenproof._audit.examine import Extras, StabilityTest, examine
from tokenproof._audit.gates import gates_of, require_held, require_testable
from tokenproof._audit.news import Earlier
from tokenproof._audit.settings import AuditCall, AuditSettings
from tokenproof._audit.shortcuts import Lists
from tokenproof._base.errors import InputError, listing, warn
from tokenproof._base.options import described
from tokenproof._data.examples import Examples, read_examples
from tokenproof._data.phrases import with_phrases_in
from tokenproof._explainers.outside import Outside
from tokenproof._models.head import Labels
from tokenproof._models.model import Model
from tokenproof._perturb.stability import default_attack, stability_of
from tokenproof._probing.entries import parts_of
from tokenproof._probing.methods import (
    default_audited_methods,
    options_of,
    require_support,
    working,
)
from tokenproof._report.sections.examples import quoted_rows
from tokenproof._results.measurements import StoredMeasurements
from tokenproof._results.runs import AuditResult
from tokenproof._results.stored import load_audit
from tokenproof._shortcuts.spellings import spellings_of_entries, spellings_of_list
from tokenproof._shortcuts.terms import SwapList, require_readable, terms_in_file


@public(AuditCall)
def audit(settings: AuditCall) -> AuditResult:
    """Measure what the model relies on, test each method's explanations against that, and give a verdict.

    `explainers` and `explanations` bring methods from elsewhere: functions, and a file of `explain`'s lines.
    Labels, people's marks and a `reference` model are optional. `synonyms` may be a mapping or a function.
    A gate raises no error: it only sets the result's `blocked`. `since` is an earlier audit: its gates apply,
    and one more closes on a change for the worse. With no `out`, nothing is written. With one, the same call
    resumes. `reuse` is an earlier audit of this model, few of whose probes are repeated.
    """
    earlier = None if settings.since is None else load_audit(settings.since, "--since")
    if "occlusion" in settings.method:
        raise InputError("occlusion is what an audit measures the others by. Pass a --method such as gae.")
    outside = Outside.of(settings.explainers, settings.explanations)
    if twice := [name for name in settings.method if name in outside.names]:
        raise InputError(
            f"{listing(twice)} names both a --method and an outside one. Drop one, or rename it."
        )
    if "occlusion" in outside.names:
        warn("Occlusion is what an audit measures the others by, so a pass for it says little.")
    with running(settings, "audit") as run:
        if earlier is not None and earlier.settings["data"] == described(settings.data):
            settings = read_as_before(earlier.settings, settings)
        examples = read_examples(settings.data, settings, settings.wanted)
        settings = with_phrases_in(examples.rows, settings)
        if earlier is not None:
            settings = with_checks_of(earlier, earlier.settings, settings)
        require_testable(settings)
        vocabulary = [] if settings.vocabulary is None else terms_in_file(settings.vocabulary)
        swap_list = SwapList.of(settings.swap)
        require_held(settings, examples)
        sample = examples.sample(settings.limit, settings.seed)
        # A gate answers for the whole file, so --limit does not narrow what it reads.
        searched = examples.rows if settings.forbid or settings.max_flips is not None or earlier else sample
        with opened(
            settings.model,
            settings.tokenizer,
            settings=settings.for_measuring(),
            rows=sample,
            data=examples.source,
            scratch=run.scratch,
        ) as audited:
            asked = [*settings.method, *_methods_of(earlier, audited, settings)]
            methods = methods_to_audit(audited, list(dict.fromkeys(asked)), settings)
            settings = settings.updated(method=[name for name in methods if name not in outside.names])
            forbidden = [part for entry in settings.forbid for part in parts_of(entry)]
            require_readable(audited, forbidden, "--forbid")
            other = (
                None
                if settings.reference is None
                else open_second(settings.reference, settings.tokenizer, settings, sample)
            )
            if other is not None:
                label_order(other, audited)
            extras = Extras(
                labels=_labels(audited, examples, settings),
                reference=other,
                stability=_stability_test(audited, settings),
                outside=outside,
                lists=Lists(
                    named=spellings_of_entries([*settings.forbid, *settings.words], searched, audited),
                    swap=spellings_of_list(swap_list.read_by(audited), searched, audited),
                    vocabulary=vocabulary,
                ),
                searched=searched,
                earlier=earlier,
            )
            record = open_record(audited, run.scratch, settings.reuse)
            gated = [*settings.forbid, *(swap_list.terms if settings.max_flips is not None else [])]
            run.scratch.watch(gated)
            with on_workers(audited, settings, settings.device) as shared:
                found = examine(shared, sample, settings, extras, record)
        if absent := [word.word for word in found.reliance if not word.rows]:
            warn(f"The model read no {listing(absent)} in {examples.source}, so none could be taken out.")
        if settings.id_column is not None:
            ids = {row: examples.rows[row].id for row in sorted(quoted_rows(found))}
            found = found.model_copy(update={"ids": ids})
        facts = run.record(settings, audited, {"data": examples}, record.store.identity)
        result = AuditResult(**facts, **dict(found), blocked=False)
        gates = list(gates_of(result, settings, _beside(earlier, result) if earlier else None))
        result = result.model_copy(update={"gates": gates, "blocked": any(gate.closed for gate in gates)})
        result._measurements = StoredMeasurements(record.store.identity, record.store.everything())
        result = run.publish(result)
        if result.out:
            result._measurements = None
        return result


def methods_to_audit(model: Model, asked: Sequence[str], settings: MethodSettings) -> list[str]:
    options = options_of(model, settings)
    methods = list(asked) or default_audited_methods(model, options)
    for name in methods:
        require_support(model, name, options)
    return methods


def _methods_of(earlier: AuditResult | None, model: Model, settings: AuditSettings) -> list[str]:
    """One that cannot explain this model is left for the gate to tell of."""
    return working(model, earlier.settings["method"], options_of(model, settings)) if earlier else []


def _beside(earlier: AuditResult, audit: AuditResult) -> Earlier:
    def is_same(fact: str) -> bool | None:
        before, now = (one.environment.get(fact) for one in (earlier, audit))
        return before == now if before and now else None

    def sampling(one: AuditResult) -> tuple[object, ...]:
        limit = one.settings.get("limit")
        return one.rows, limit, one.settings.get("seed") if limit or one.sampled else None

    same_weights = is_same("weights_sha256")  # None for a function, whose code nothing vouches for
    same_model, same_file = is_same("model_sha256"), bool(is_same("data_sha256"))
    return Earlier(
        earlier,
        same_network=same_weights if same_weights is None or same_model is None else same_model,
        same_file=same_file,
        same_texts=same_file and sampling(earlier) == sampling(audit),
        outside_methods=[name for name in audit.methods if name not in audit.settings["method"]],
    )


def _labels(model: Model, examples: Examples, settings: AuditSettings) -> Labels | None:
    """Labels give only the accuracy, so a column that was not named cannot stop an audit."""
    if settings.label_column is None and all(row.label is None for row in examples.rows):
        return None
    try:
        return model.head.read_labels(examples)
    except InputError as error:
        if settings.label_column:
            raise
        warn(f"Accuracy is left out. {error}")
        return None


def _stability_test(model: Model, settings: AuditSettings) -> StabilityTest | None:
    """The synonyms of mlm need downloads, whose failure must not stop an offline audit."""
    if not settings.attack_rows:
        return None
    try:
        return partial(stability_of, default_attack(settings, settings.seed, model.device))
    except InputError as error:
        if settings.synonyms != "mlm":
            raise
        warn(f"Stability is not tested. {error} Pass --synonyms with a file, or --attack-rows 0.")
        return None
