"""The kinds of model, and opening whichever the user gave as MODEL."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from tokenproof._base.errors import InputError, flag
from tokenproof._data.examples import Example
from tokenproof._models.given import Given, name_of
from tokenproof._models.model import Model
from tokenproof._models.objects.interfaces import object_in, takes_texts
from tokenproof._models.settings import ModelSettings

if TYPE_CHECKING:
    from tokenproof._models.networks.sources import ModelSource

KINDS: dict[str, Callable[[Given], bool]] = {
    "hosted.model:open_hosted": lambda given: given.settings.endpoint is not None,
    "networks.prompted:open_prompted": lambda given: given.settings.prompt is not None,
    "objects.functions:open_object": lambda given: takes_texts(given.source, given.tokenizer),
    "networks.sources:open_network": lambda given: True,
}
"""Where each is opened, and how it is recognised. Only the first that fits is imported, with its library."""


def open_model(given: Given) -> Model:
    """For explain, perturb and audit."""
    if given.settings.label_words and given.settings.prompt is None:
        raise InputError(
            f"{flag.label_words} are the answers to a {flag.prompt}. Pass one, or use {flag.classes}."
        )
    if given.settings.api_key_env is not None and given.settings.endpoint is None:
        raise InputError(f"{flag.api_key_env} names the key of an {flag.endpoint}. Pass one.")
    opener = next(place for place, fits in KINDS.items() if fits(given))
    return resolve_name(f"{__package__}.{opener}")(given)


def as_second(given: Given) -> Given:
    """Beside another model. A live one shares the first one's tokenizer, and a classifier takes no prompt.

    It is never hosted, or its calls would escape the first one's count.
    """
    given = replace(given, settings=given.settings.updated(endpoint=None, api_key_env=None))
    if name_of(given.source):
        given = replace(given, tokenizer=None)
    if given.settings.prompt is not None:
        from tokenproof._models.networks.prompted import is_language_model  # it needs torch

        if not is_language_model(given.source):
            given = replace(given, settings=given.settings.updated(prompt=None, label_words=[]))
    return given


def network_of(
    source: Any, tokenizer: Any, settings: ModelSettings, rows: Sequence[Example]
) -> "ModelSource":
    """For the commands that need a network. An object gives up its own only if that answers as it does."""
    from tokenproof._models.objects.stand_in import DisagreementError, stand_in_for  # it needs torch

    if not takes_texts(source, tokenizer):
        return source
    own = object_in(source, settings, rows)
    try:
        stand_in = stand_in_for(own, settings.for_measuring(), rows, checked_first=())
    except DisagreementError as difference:
        raise InputError(
            f"This command works on the network inside {own.name}, which cannot stand in for it: "
            f"{difference}. Pass (model, tokenizer), and texts prepared as the object prepares them."
        ) from None
    if not (stand_in and stand_in.by_tokens):
        raise InputError(
            f"A {type(source).__name__} can be given to explain, perturb and audit. This command needs a "
            "sequence classifier from transformers."
        )
    return stand_in.by_tokens
