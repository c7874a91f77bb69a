"""`compare`: what changed between two models, for given targets."""

import shutil
from pathlib import Path
from typing import Any

from tokenproof._api.passes import PassCache
from tokenproof._api.running import running
from tokenproof._api.signatures import public
from tokenproof._manipulation.comparison import compared, methods_to_measure, read_by_both
from tokenproof._manipulation.goals import read_for_goal
from tokenproof._manipulation.settings import CompareCall, CompareSettings
from tokenproof._models.naming import name_of
from tokenproof._models.networks.classifier import Classifier
from tokenproof._models.networks.sources import ModelSource, open_to_measure
from tokenproof._models.opening import network_of
from tokenproof._probing.methods import default_trained_method
from tokenproof._results.output import COMPARED
from tokenproof._results.runs import Comparison
from tokenproof._results.stored import PASSES, load_targets


@public(CompareCall)
def compare(settings: CompareCall) -> Comparison:
    """Measure accuracy, the targets' ranks, and reliance on them, for both models on labelled rows.

    `targets` is a targets.json, its content, a result's `targets`, or a list of words.
    With no `out`, nothing is written. With one, the same call resumes, unless a model is a live one.
    """
    with running(settings, COMPARED) as run:
        aims = load_targets(settings.targets)
        settings = settings.with_defaults(log_odds=aims.log_odds)
        aims = aims.model_copy(update={"log_odds": settings.log_odds})
        examples = read_for_goal(settings.data, aims.goal, settings)
        sources = [
            network_of(source, settings.tokenizer, settings, examples.rows)
            for source in (settings.reference, settings.model)
        ]
        classifiers = [_opened(source, settings.tokenizer, settings, run.out) for source in sources]
        if run.out and settings.overwrite:
            shutil.rmtree(run.out / PASSES, ignore_errors=True)
        before, after = read_by_both(classifiers, examples, settings, settings.limit)
        if isinstance(settings.targets, list | tuple):
            aims = aims.model_copy(update={"method": default_trained_method(after.classifier, settings)})
        methods = methods_to_measure([before, after], aims.trained, settings.transfer)
        findings = compared(before, after, aims, methods, settings)
        return run.store(
            Comparison(
                **run.record(settings, after.classifier, {"data": examples}), **dict(findings), targets=aims
            )
        )


def _opened(source: ModelSource, tokenizer: Any, settings: CompareSettings, out: Path | None) -> Classifier:
    """Its passes are kept while the run lasts. A live model's code could change while its weights do not."""
    classifier = open_to_measure(source, tokenizer, settings)
    if out is None or name_of(source) is None:
        return classifier
    return classifier.delegating(PassCache(out / PASSES))
