"""Every method for every kind of model: which of them apply, and which is the default.

The engine needs torch, so it is imported only for a model that has a network to look inside.
"""

from collections.abc import Sequence
from dataclasses import replace
from math import prod, sqrt

from tokenproof._attribution.options import Options
from tokenproof._attribution.settings import METHODS as NAMES, SELF, MethodSettings, known_method
from tokenproof._base.errors import UnsupportedMethodError, flag
from tokenproof._models.model import Model
from tokenproof._probing.coalitions import FITS, SAMPLED, readings


def needs_only_answers(name: str) -> bool:
    """Such a method explains the log-odds, and gives each piece of a word the whole word's score."""
    return name in FITS


def computed(names: Sequence[str]) -> list[str]:
    """Those whose scores are computed, and not asked for."""
    return [name for name in names if name != SELF]


def _is_traced(name: str) -> bool:
    return name != SELF and not needs_only_answers(name)


def options_of(model: Model, settings: MethodSettings) -> Options:
    samples = getattr(settings, "samples", None)
    if model.inside is None:
        return Options(samples=samples)
    from tokenproof._attribution.trials import options_for

    return replace(options_for(model.inside, settings), samples=samples)


def obstacle(model: Model, name: str) -> str | None:
    """Why the method cannot be right for this model, or None if it can."""
    if name == SELF:
        return None if model.follow_up else _cannot_talk()
    known_method(name)
    if needs_only_answers(name):
        return None
    if model.inside is None:
        return "it needs a network to look inside, and only the model's answers are known"
    from tokenproof._attribution import methods

    return methods.obstacle(model.inside.network, name)


def _cannot_talk() -> str:
    return (
        f"only a chat model under a {flag.prompt} can be asked for its reasons (those that were logged go in "
        f"{flag.reasons_column})"
    )


def require_support(model: Model, name: str, options: Options) -> None:
    if reason := obstacle(model, name):
        subject = f"this {model.inside.network.architecture} model" if model.inside else model.name
        others = [other for other in NAMES if not obstacle(model, other)]
        raise UnsupportedMethodError(
            f"{name} cannot explain {subject}, because {reason}. Pass {flag.method} with one of: "
            f"{', '.join(others)}."
        )
    if model.inside and _is_traced(name):
        from tokenproof._attribution.trials import warn_if_degenerate

        warn_if_degenerate(model.inside, name, options)


def working(model: Model, names: Sequence[str], options: Options) -> list[str]:
    """Those that apply. Where the model holds code that we do not know, each is tried."""
    possible = [name for name in names if not obstacle(model, name)]
    if model.inside is None:
        return possible
    from tokenproof._attribution.trials import runs

    return [name for name in possible if not _is_traced(name) or runs(model.inside, name, options)]


def default_method(model: Model, options: Options) -> str:
    """One word's absence seldom changes a bare label, so occlusion would score nearly all of them 0."""
    from_answers = "occlusion" if model.head.has_confidence else "shapley"
    return _first_sound(model, ["gae", "ig"], options) or from_answers


def default_trained_method(model: Model, settings: MethodSettings) -> str:
    """One whose scores depend on the weights."""
    return (
        _first_sound(model, ["gae", "ig", "lrp", "grad-x-input"], options_of(model, settings)) or "saliency"
    )


def default_audited_methods(model: Model, options: Options) -> list[str]:
    """A hosted model's readers are shown its reasons, and the sampled methods would cost it dearly."""
    if model.follow_up and model.inside is None:
        return [SELF]
    if usual := working(model, ["gae", "lrp", "attnlrp"], options):
        return usual
    return ["ig"] if _first_sound(model, ["ig"], options) else [*SAMPLED]


def explaining_work(lengths: Sequence[int], methods: Sequence[str], options: Options) -> float:
    """For rows of these lengths, in tokens read by a forward pass. A backward one costs about the same."""
    traced = list(filter(_is_traced, methods))
    passes = len(traced) + 2 * options.steps * ("ig" in traced)
    # A sampled method may stop anywhere between its bounds.
    return sum(n * (passes + sqrt(prod(readings(n, methods, options.samples)))) for n in lengths)


def _first_sound(model: Model, names: Sequence[str], options: Options) -> str | None:
    """Of these methods from inside, the first that runs on this model and whose scores say something."""
    if model.inside is None:
        return None
    from tokenproof._attribution.trials import says_something

    sound = (n for n in names if working(model, [n], options) and says_something(model.inside, n, options))
    return next(sound, None)
