"""`audit`: can this model's explanations be believed?"""

import os
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from torch import Tensor

from tokenproof._api.identity import identity_of_model
from tokenproof._api.running import running
from tokenproof._api.signatures import takes
from tokenproof._attribution.methods import (
    default_method,
    method_named,
    obstacle,
    require_support,
    warn_if_degenerate,
)
from tokenproof._attribution.scoring import options_for
from tokenproof._audit.agreement import label_order
from tokenproof._audit.examine import Extras, StabilityTest, examine
from tokenproof._audit.thresholds import Thresholds
from tokenproof._audit.verdict import is_blocked
from tokenproof._cluster.shards import shared_out
from tokenproof._data.examples import Examples, read_examples
from tokenproof._data.sources import DataSource
from tokenproof._errors import InputError, listing, warn
from tokenproof._models.classifier import Classifier
from tokenproof._models.sources import ModelSource, name_of, open_to_measure
from tokenproof._perturb.attack import name_of_part
from tokenproof._perturb.stability import AttackParts, stability_of
from tokenproof._results.output import AUDITED
from tokenproof._results.record_files import open_record, write_record
from tokenproof._results.runs import AuditResult
from tokenproof._results.stored import MEASUREMENTS
from tokenproof._settings import AuditSettings, MethodSettings

_USUAL_METHODS = ("gae", "lrp", "attnlrp")


@takes(AuditSettings)
def audit(
    model: ModelSource,
    data: DataSource,
    *,
    reference: ModelSource | None = None,
    reuse: str | os.PathLike[str] | AuditResult | None = None,
    tokenizer: Any = None,
    out: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    progress: bool = True,
    **options: Any,
) -> AuditResult:
    """Measure what the model relies on, test each method's explanations against that, and give a verdict.

    Labels, people's marks and a `reference` model are optional. `synonyms` may be a mapping or a function.
    A verdict raises no error: `fail_on` only sets the result's `blocked`. With no `out`, nothing is written.
    With one, the same call resumes. `reuse` is an earlier audit of this model, whose probes are not repeated.
    """
    settings = AuditSettings.parse(with_named_synonyms(options))
    parts = AttackParts.of(settings, options.get("synonyms"))
    Thresholds.with_changes(settings.threshold)
    for name in settings.method:
        method_named(name)
    if "occlusion" in settings.method:
        raise InputError("occlusion is what an audit measures the others by. Pass a --method such as gae.")
    inputs: dict[str, Any] = {
        "model": model,
        "data": data,
        "reference": reference,
        "synonyms": settings.synonyms,
    }
    with running(out, overwrite, progress, AUDITED, **inputs) as run:
        examples = read_examples(
            data,
            settings,
            labelled=True,
            rationales=True,
            rationale_column=settings.rationale_column,
            optional=True,
        )
        classifier = open_to_measure(model, tokenizer, settings)
        settings = settings.updated(method=methods_to_audit(classifier, settings.method, settings))
        other = None
        if reference is not None:
            other = open_to_measure(reference, None if name_of(reference) else tokenizer, settings)
            label_order(other, classifier)
        extras = Extras(
            labels=_labels(classifier, examples, settings),
            reference=other,
            stability=_stability_test(parts, classifier, settings),
        )
        record = open_record(identity_of_model(classifier), run.out, overwrite=overwrite, reuse=reuse)
        with shared_out(classifier, settings, settings.device) as shared:
            found = examine(shared, examples.sample(settings.limit, settings.seed), settings, extras, record)
        if absent := [word.word for word in found.reliance if not word.rows]:
            warn(f"The model read no {listing(absent)} in {examples.source}, so their effect is unknown.")
        blocked = is_blocked(found, settings.fail_on)
        result = AuditResult(**run.record(settings, classifier), **dict(found), blocked=blocked)
        if run.staging:
            write_record(run.staging / MEASUREMENTS, record)
        else:
            result._record = record
        return run.store(result)


def with_named_synonyms(options: dict[str, Any]) -> dict[str, Any]:
    """Settings hold only a name for synonyms that exist in memory."""
    synonyms = options.get("synonyms")
    is_own = isinstance(synonyms, Mapping) or callable(synonyms)
    return {**options, "synonyms": name_of_part(synonyms)} if is_own else options


def methods_to_audit(classifier: Classifier, asked: Sequence[str], settings: MethodSettings) -> list[str]:
    network = classifier.network
    usual = [name for name in _USUAL_METHODS if not obstacle(network, name)]
    methods = list(asked) or usual or [default_method(network)]
    for name in methods:
        require_support(network, name)
        warn_if_degenerate(network, name, options_for(classifier, settings))
    return methods


def _labels(classifier: Classifier, examples: Examples, settings: AuditSettings) -> Tensor | None:
    """Labels give only the accuracy, so a column that was not named cannot stop an audit."""
    if settings.label_column is None and all(row.label is None for row in examples.rows):
        return None
    try:
        return classifier.network.head.read_labels(examples)
    except InputError as error:
        if settings.label_column:
            raise
        warn(f"Accuracy is left out. {error}")
        return None


def _stability_test(
    parts: AttackParts, classifier: Classifier, settings: AuditSettings
) -> StabilityTest | None:
    """The synonyms of mlm need downloads, whose failure must not stop an offline audit."""
    if not settings.attack_rows:
        return None
    try:
        return partial(stability_of, parts.attack(classifier))
    except InputError as error:
        if settings.synonyms != "mlm":
            raise
        warn(f"Stability is not tested. {error} Pass --synonyms with a file, or --attack-rows 0.")
        return None
