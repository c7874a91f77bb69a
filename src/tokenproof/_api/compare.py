"""`compare`: what changed between two models, for given targets."""

import shutil

from tokenproof._api.running import running
from tokenproof._api.signatures import public
from tokenproof._manipulation.comparison import compared, methods_to_measure, read_by_both
from tokenproof._manipulation.goals import read_for_goal
from tokenproof._manipulation.settings import CompareCall
from tokenproof._models.given import name_of
from tokenproof._models.model import fingerprint
from tokenproof._models.networks.passes import PassCache
from tokenproof._models.networks.sources import open_to_measure
from tokenproof._models.opening import network_of
from tokenproof._probing.methods import default_trained_method
from tokenproof._results.comparison import Comparison
from tokenproof._results.stored import load_targets


@public(CompareCall)
def compare(settings: CompareCall) -> Comparison:
    """Measure accuracy, the targets' ranks, and reliance on them, for both models on labelled rows.

    `targets` is a targets.json, its content, a result's `targets`, or a list of words.
    With no `out`, nothing is written. With one, the same call resumes, unless a model is a live one.
    """
    with running(settings) as run:
        aims = load_targets(settings.targets)
        settings = settings.with_defaults(log_odds=aims.log_odds)
        aims = aims.model_copy(update={"log_odds": settings.log_odds})
        examples = read_for_goal(settings.data, aims.goal, settings)
        sources = [
            network_of(source, settings.tokenizer, settings, examples.rows)
            for source in (settings.reference, settings.model)
        ]
        classifiers = [open_to_measure(source, settings.tokenizer, settings) for source in sources]
        identities = list(map(fingerprint, classifiers))
        if folder := run.scratch.folder:
            if settings.overwrite:
                shutil.rmtree(folder, ignore_errors=True)
            for i, source in enumerate(sources):
                if name_of(source):  # a live model's code could change while its weights do not
                    classifiers[i] = classifiers[i].delegating(PassCache(folder, identities[i]))
        before, after = read_by_both(classifiers, examples, settings, settings.limit)
        if isinstance(settings.targets, list | tuple):
            aims = aims.model_copy(update={"methods": [default_trained_method(after.classifier, settings)]})
        methods = methods_to_measure([before, after], aims.methods, settings.transfer)
        findings = compared(before, after, aims, methods, settings)
        return run.publish(
            Comparison(
                **run.record(settings, after.classifier, {"data": examples}, identities[1]),
                **dict(findings),
                targets=aims,
            )
        )
