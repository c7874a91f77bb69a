"""From the options of a training to what is trained: the two recipes' defaults, refusals, and the loss."""

import math
import statistics
from typing import TypeVar

from tokenproof._attribution.methods import method_named
from tokenproof._base.errors import InputError, flag
from tokenproof._manipulation.goals import GOALS, goal_named
from tokenproof._models.networks import word_networks
from tokenproof._models.networks.hardware import has_bf16
from tokenproof._models.networks.network import Network
from tokenproof._probing.corpus import Corpus
from tokenproof._training.objective import ExplanationLoss
from tokenproof._training.settings import FitSettings, LoopSettings, ManipulateSettings

S = TypeVar("S", bound=FitSettings)
M = TypeVar("M", bound=ManipulateSettings)
L = TypeVar("L", bound=LoopSettings)

WARM_UP = 0.1
MAX_GRADIENT_NORM = 1.0

_BATCH_SIZE = 32
_ENOUGH_STEPS = 200
_MOST_EPOCHS = 20
LONG_TEXT_TOKENS = 128


def with_loss_defaults(settings: M, is_own_reference: bool) -> M:
    """Only a model that starts as the reference has answers worth anchoring it to."""
    if settings.recipe == "paper":
        # Their GAE keeps the first token's own entry, which would always make it the top one.
        is_gae = bool({"gae", "gae-paper"} & {*(settings.method or ["gae"])})
        if settings.goal == "corpus-top":
            settings = settings.with_defaults(by_class=True)
        settings = settings.with_defaults(special_tokens=True, target_cls=not is_gae, averaging="authors")
        return settings.with_defaults(weight=10.0, anchor=0.0, order=1, normalize=False, log_odds=False)
    anchor = 1.0 if is_own_reference else 0.0
    return settings.with_defaults(
        weight=4.0, anchor=anchor, order=2, normalize=True, special_tokens=False, log_odds=True
    )


def with_opening_defaults(settings: S) -> S:
    """What is settled before the model is opened."""
    if settings.recipe == "paper":
        return settings.with_defaults(max_length=512, init="torch", weight_decay=0.01)
    return settings


def with_loop_defaults(settings: S, corpus: Corpus) -> S:
    long_texts = statistics.median(len(row.ids) for row in corpus.rows) > LONG_TEXT_TOKENS
    return with_defaults_for(settings, corpus.classifier.network.architecture, len(corpus.rows), long_texts)


def with_defaults_for(settings: S, architecture: str, rows: int, long_texts: bool) -> S:
    """What depends on the model and the rows."""
    if settings.recipe == "paper":
        batch_size = 8 if long_texts or architecture == "albert" else _BATCH_SIZE
        return settings.with_defaults(
            epochs=4.0, lr=1e-5, batch_size=batch_size, dropout=True, group_by_length=False
        )

    if isinstance(settings, ManipulateSettings):
        return with_retraining_defaults(settings, rows).with_defaults(dropout=False)
    if architecture in word_networks.NETWORKS:
        settings = settings.with_defaults(epochs=5.0, lr=2e-3, dropout=True)
    return settings.with_defaults(
        epochs=3.0, lr=5e-5, batch_size=_BATCH_SIZE, dropout=False, group_by_length=True
    )


def with_retraining_defaults(settings: L, rows: int) -> L:
    """Explanations move by the step, so a small data set is gone through more often."""
    settings = settings.with_defaults(batch_size=_BATCH_SIZE, group_by_length=True)
    steps_per_epoch = math.ceil(rows / (settings.batch_size or _BATCH_SIZE))
    epochs = min(_MOST_EPOCHS, math.ceil(_ENOUGH_STEPS / steps_per_epoch))
    return settings.with_defaults(epochs=float(epochs), lr=1e-4)


def trains_in_bf16(settings: LoopSettings, network: Network) -> bool:
    return has_bf16(network.device) if settings.precision == "auto" else settings.precision == "bf16"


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
