"""From the options of `manipulate` to its loss, refusing those that contradict each other."""

from tokenproof._attribution.methods import method_named
from tokenproof._base.errors import InputError
from tokenproof._base.settings import ManipulateSettings
from tokenproof._manipulation.goals import GOALS, goal_named
from tokenproof._training.objective import ExplanationLoss


def require_sound(settings: ManipulateSettings, has_reference: bool) -> None:
    """Everything that can be refused before a file or a model is read."""
    if settings.anchor and has_reference:
        raise InputError("--anchor holds a model to its own answers. Drop it, or drop --reference.")
    goal = goal_named(settings.goal)
    loss_for(settings)
    for name in settings.transfer:
        method_named(name)
    for option in sorted({option for other in GOALS.values() for option in other.options} - {*goal.options}):
        if (value := getattr(settings, option)) is not False and value != ManipulateSettings.model_fields[
            option
        ].default:
            owners = " or ".join(name for name, other in GOALS.items() if option in other.options)
            flag = option.replace("_", "-")
            raise InputError(
                f"--{flag} does nothing for the goal {settings.goal}. Drop it, or pass --goal {owners}."
            )
    if "words" in goal.options and not settings.words:
        raise InputError(f"The goal {settings.goal} needs words. Pass them as --words good,bad.")
    if settings.goal in ("park", "hide-some") and settings.loss != "rank":
        raise InputError(f"The goal {settings.goal} sets the words' rank. Pass --loss rank.")
    if settings.goal == "mask-aware" and has_reference:
        raise InputError("The goal mask-aware teaches a model from its own answers. Drop --reference.")
    if settings.position == 0:
        raise InputError("--position cannot be 0. Pass 1 for a text's first token, or -1 for its last.")


def loss_for(settings: ManipulateSettings) -> ExplanationLoss:
    shared = {"loss", "weight", "anchor", "order", "normalize", "special_tokens", "log_odds", "steps"}
    return ExplanationLoss(
        settings.method or "gae",
        direction=goal_named(settings.goal).direction,
        dropout=bool(settings.dropout),
        averaging=settings.averaging or "equations",
        **settings.model_dump(include=shared),
    )
