"""Every method for every kind of model: which of them apply, and which is the default."""

from collections.abc import Sequence
from dataclasses import replace

from tokenproof._adapters.black_box import TextModel, network_behind
from tokenproof._attribution import methods as engine
from tokenproof._attribution.degeneracy import warn_if_degenerate
from tokenproof._attribution.request import Options
from tokenproof._attribution.scoring import engine_row, options_for, score_rows
from tokenproof._errors import UnsupportedMethodError, look_up
from tokenproof._models.alterations import is_foreign
from tokenproof._probing.coalitions import FITS, SAMPLED, readings_for
from tokenproof._settings import MethodSettings

NAMES = (*engine.METHODS, *SAMPLED)


def require_known(name: str) -> None:
    look_up(dict.fromkeys(NAMES), name, "method")


def needs_only_answers(name: str) -> bool:
    """Such a method explains the log-odds, and gives each piece of a word the whole word's score."""
    return name in FITS


def options_of(model: TextModel, settings: MethodSettings) -> Options:
    classifier = network_behind(model)
    options = options_for(classifier, settings) if classifier else Options(log_odds=True)
    return replace(options, samples=getattr(settings, "samples", None))


def obstacle(model: TextModel, name: str, options: Options) -> str | None:
    """Why the method cannot be right for this model, or None if it can."""
    require_known(name)
    if needs_only_answers(name):
        return None
    if (classifier := network_behind(model)) is None:
        return "it needs a network to look inside, and only the model's answers are known"
    return engine.obstacle(classifier.network, name)


def require_support(model: TextModel, name: str, options: Options) -> None:
    classifier = network_behind(model)
    if reason := obstacle(model, name, options):
        subject = f"this {classifier.network.architecture} model" if classifier else model.name
        others = [other for other in NAMES if not obstacle(model, other, options)]
        raise UnsupportedMethodError(
            f"{name} cannot explain {subject}, because {reason}. Pass --method with one of: "
            f"{', '.join(others)}."
        )
    if classifier and not needs_only_answers(name):
        warn_if_degenerate(classifier, name, options)


def working(model: TextModel, names: Sequence[str], options: Options) -> list[str]:
    """Those that apply. Where the model holds code that we do not know, each is tried."""
    return [name for name in names if not obstacle(model, name, options) and _runs(model, name, options)]


def default_method(model: TextModel, options: Options) -> str:
    return next(name for name in ("gae", "ig", "occlusion") if working(model, [name], options))


def readings(words: int, methods: Sequence[str], options: Options) -> int:
    """The most texts that a model is asked about, to explain one."""
    if any(name in SAMPLED for name in methods):
        return readings_for(words, options.samples)
    return 1 + words * ("occlusion" in methods)


def explaining_work(lengths: Sequence[int], methods: Sequence[str], options: Options) -> float:
    """For rows of these lengths, in tokens read by a forward pass. A backward one costs about the same."""
    traced = [name for name in methods if not needs_only_answers(name)]
    passes = len(traced) + 2 * options.steps * ("ig" in traced)
    return float(sum(length * (passes + readings(length, methods, options)) for length in lengths))


def _runs(model: TextModel, name: str, options: Options) -> bool:
    classifier = network_behind(model)
    if (
        classifier is None
        or needs_only_answers(name)
        or not any(map(is_foreign, classifier.network.model.modules()))
    ):
        return True
    try:
        score_rows(
            classifier,
            [engine_row(classifier.samples()[0])],
            [name],
            None,
            replace(options, steps=1, tolerance=None),
        )
    except UnsupportedMethodError:
        return False
    return True
