"""Whatever the user gave as MODEL. What is reported of an object is what that object answers."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from tokenproof._base.errors import InputError, warn
from tokenproof._base.settings import ModelSettings, ReadingSettings
from tokenproof._data.examples import Example
from tokenproof._models.imported import Imported
from tokenproof._models.model import Model
from tokenproof._models.networks.classifier import Classifier
from tokenproof._models.networks.sources import ModelSource, open_classifier
from tokenproof._models.objects.caller import FIRST_ROWS, AnswerCache
from tokenproof._models.objects.functions import black_box_of
from tokenproof._models.objects.interfaces import object_in
from tokenproof._models.objects.prompted import prompted
from tokenproof._models.objects.stand_in import DisagreementError, stand_in_for

AnyModel: TypeAlias = ModelSource | Callable[[list[Any]], Any] | Any
"""Also a function from texts to probabilities, an object with `predict_proba`, or a pipeline."""


def open_model(
    source: Any,
    tokenizer: Any,
    settings: ReadingSettings,
    rows: Sequence[Example],
    memory: AnswerCache | None = None,
) -> Model:
    """For explain, perturb and audit. `rows` are those that the run will ask about."""
    is_imported = isinstance(source, Imported)
    source = source.thing if isinstance(source, Imported) else source
    if settings.prompt is not None:
        return prompted(source, tokenizer, settings, rows[:FIRST_ROWS])
    if settings.label_words:
        raise InputError("--label-words are the answers to a --prompt. Pass one, or use --classes.")
    if (own := object_in(source, tokenizer, settings, rows, quiet=is_imported)) is None:
        return open_classifier(source, tokenizer, settings)
    try:
        if stand_in := stand_in_for(own, settings, rows, checked_first=rows):
            return stand_in
    except DisagreementError as difference:
        warn(
            f"The network inside {own.name} cannot stand in for it: {difference}. So it is used as a "
            "function, and no gradients are taken."
        )
    return black_box_of(own, settings, rows, memory or AnswerCache())


def network_of(source: Any, tokenizer: Any, settings: ModelSettings, rows: Sequence[Example]) -> ModelSource:
    """For the commands that need a network. An object gives up its own only if that answers as it does."""
    if (own := object_in(source, tokenizer, settings, rows)) is None:
        return source
    try:
        stand_in = stand_in_for(own, settings.for_measuring(), rows, checked_first=())
    except DisagreementError as difference:
        raise InputError(
            f"This command works on the network inside {own.name}, which cannot stand in for it: "
            f"{difference}. Pass (model, tokenizer), and texts prepared as the object prepares them."
        ) from None
    if not isinstance(stand_in, Classifier):
        raise InputError(
            f"A {type(source).__name__} can be given to explain, perturb and audit. This command needs a "
            "sequence classifier from transformers."
        )
    return stand_in
