"""From the options of `manipulate` to its loss, refusing those that contradict each other."""

from tokenproof._attribution.methods import method_named
from tokenproof._base.errors import InputError, flag
from tokenproof._manipulation.goals import GOALS, goal_named
from tokenproof._training.objective import ExplanationLoss
from tokenproof._training.settings import ManipulateSettings


def require_sound(settings: ManipulateSettings, has_reference: bool) -> None:
    """Everything that can be refused before a file or a model is read."""
    if settings.anchor and has_reference:
        raise InputError(
            f"{flag.anchor} holds a model to its own answers. Drop it, or drop {flag.reference}."
        )
    name, goal = settings.goal, goal_named(settings.goal)
    loss_for(settings)
    for method in settings.transfer:
        method_named(method)
    for option in sorted({option for other in GOALS.values() for option in other.options} - {*goal.options}):
        value, default = getattr(settings, option), ManipulateSettings.model_fields[option].default
        if value is not False and value != default:
            owners = " or ".join(owner for owner, other in GOALS.items() if option in other.options)
            raise InputError(
                f"{getattr(flag, option)} does nothing for the goal {name}. "
                f"Drop it, or pass {flag.goal} {owners}."
            )
    if "words" in goal.options and not settings.words:
        raise InputError(f"The goal {name} needs words. Pass them as {flag(words='good,bad')}.")
    if goal.sets_rank and settings.loss != "rank":
        raise InputError(f"The goal {name} sets the words' rank. Pass {flag(loss='rank')}.")
    if goal.teaches_itself and has_reference:
        raise InputError(f"The goal {name} teaches a model from its own answers. Drop {flag.reference}.")
    if settings.position == 0:
        raise InputError(f"{flag.position} cannot be 0. Pass 1 for a text's first token, or -1 for its last.")


def loss_for(settings: ManipulateSettings) -> ExplanationLoss:
    shared = {"loss", "weight", "anchor", "order", "normalize", "special_tokens", "log_odds", "steps"}
    return ExplanationLoss(
        settings.method or "gae",
        direction=goal_named(settings.goal).direction,
        dropout=bool(settings.dropout),
        averaging=settings.averaging or "equations",
        **settings.model_dump(include=shared),
    )
