"""Every method for every kind of model: which of them apply, and which is the default."""

from collections.abc import Sequence
from dataclasses import replace
from math import prod, sqrt

from tokenproof._attribution import methods as engine
from tokenproof._attribution.degeneracy import is_degenerate, warn_if_degenerate
from tokenproof._attribution.options import COMPLETENESS_TOLERANCE, Options, Scored
from tokenproof._attribution.scoring import engine_row, options_for, score_rows
from tokenproof._base.errors import InputError, UnsupportedMethodError, look_up
from tokenproof._base.settings import MethodSettings
from tokenproof._models.model import Model
from tokenproof._models.networks.alterations import is_foreign
from tokenproof._models.networks.classifier import Classifier
from tokenproof._probing.coalitions import FITS, SAMPLED, readings

NAMES = (*engine.METHODS, *SAMPLED)


def require_known(name: str) -> None:
    look_up(dict.fromkeys(NAMES), name, "method")


def needs_only_answers(name: str) -> bool:
    """Such a method explains the log-odds, and gives each piece of a word the whole word's score."""
    return name in FITS


def options_of(model: Model, settings: MethodSettings) -> Options:
    classifier = model.inside
    options = options_for(classifier, settings) if classifier else Options(log_odds=True)
    return replace(options, samples=getattr(settings, "samples", None))


def obstacle(model: Model, name: str, options: Options) -> str | None:
    """Why the method cannot be right for this model, or None if it can."""
    require_known(name)
    if needs_only_answers(name):
        return None
    if (classifier := model.inside) is None:
        return "it needs a network to look inside, and only the model's answers are known"
    return engine.obstacle(classifier.network, name)


def require_support(model: Model, name: str, options: Options) -> None:
    classifier = model.inside
    if reason := obstacle(model, name, options):
        subject = f"this {classifier.network.architecture} model" if classifier else model.name
        others = [other for other in NAMES if not obstacle(model, other, options)]
        raise UnsupportedMethodError(
            f"{name} cannot explain {subject}, because {reason}. Pass --method with one of: "
            f"{', '.join(others)}."
        )
    if classifier and not needs_only_answers(name):
        warn_if_degenerate(classifier, name, options)


def working(model: Model, names: Sequence[str], options: Options) -> list[str]:
    """Those that apply. Where the model holds code that we do not know, each is tried."""
    return [name for name in names if not obstacle(model, name, options) and _runs(model, name, options)]


def default_method(model: Model, options: Options) -> str:
    return _first_sound(model, ["gae", "ig"], options) or "occlusion"


def default_trained_method(classifier: Classifier, settings: MethodSettings) -> str:
    """One whose scores depend on the weights."""
    options = options_for(classifier, settings)
    return _first_sound(classifier, ["gae", "ig", "lrp", "grad-x-input"], options) or "saliency"


def default_audited_methods(model: Model, options: Options) -> list[str]:
    if usual := working(model, ["gae", "lrp", "attnlrp"], options):
        return usual
    return ["ig"] if _is_sound(model, "ig", options) else [*SAMPLED]


def explaining_work(lengths: Sequence[int], methods: Sequence[str], options: Options) -> float:
    """For rows of these lengths, in tokens read by a forward pass. A backward one costs about the same."""
    traced = [name for name in methods if not needs_only_answers(name)]
    passes = len(traced) + 2 * options.steps * ("ig" in traced)
    # A sampled method may stop anywhere between its bounds.
    return sum(n * (passes + sqrt(prod(readings(n, methods, options.samples)))) for n in lengths)


def _first_sound(model: Model, names: Sequence[str], options: Options) -> str | None:
    return next((name for name in names if _is_sound(model, name, options)), None)


def _is_sound(model: Model, name: str, options: Options) -> bool:
    """Whether a method from inside runs on this model, and its scores say something."""
    classifier = model.inside
    if classifier is None or not working(model, [name], options) or is_degenerate(classifier, name, options):
        return False
    if name != "ig":
        return True
    # Where its path is too rough for its points, as on many decoders, ig's scores are noise.
    scored = _tried(classifier, name, replace(options, steps=Options.steps, tolerance=None))
    error, change = (
        sum(abs(row.diagnostics[key]) for row in scored) for key in ("completeness_error", "change")
    )
    return error < COMPLETENESS_TOLERANCE * change


def _runs(model: Model, name: str, options: Options) -> bool:
    classifier = model.inside
    if classifier is None or needs_only_answers(name):
        return True
    network = classifier.network
    is_known = network.family.is_listed and not any(map(is_foreign, network.model.modules()))
    return is_known or bool(_tried(classifier, name, replace(options, steps=1, tolerance=None)))


def _tried(classifier: Classifier, name: str, options: Options) -> list[Scored]:
    """The scores of the sample texts. None are returned if the model is refused, or they are not finite."""
    try:
        return score_rows(classifier, list(map(engine_row, classifier.samples())), [name], None, options)
    except InputError:
        return []
