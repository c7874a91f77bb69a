"""A function from texts to probabilities, or an object with `predict_proba`."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from tokenproof._adapters.black_box import BlackBox
from tokenproof._adapters.caller import AnswerCache, Caller, Function
from tokenproof._data.examples import Example
from tokenproof._errors import InputError, listing
from tokenproof._models.classifier import DEFAULT_MOST_TOKENS
from tokenproof._models.head import MULTI, REGRESSION, SINGLE, Head
from tokenproof._settings import ReadingSettings


def black_box_of(
    source: Any,
    function: Function,
    settings: ReadingSettings,
    first_rows: Sequence[Example],
    memory: AnswerCache,
) -> BlackBox:
    name = name_of_object(source)
    caller = Caller(
        function,
        name,
        partial(head_of, source, settings),
        first_rows,
        memory,
        most_calls=settings.max_calls,
        batch_size=settings.batch_size,
    )
    return BlackBox(
        name, caller.scale.head, caller.logits, settings.max_length or DEFAULT_MOST_TOKENS, caller
    )


def name_of_object(source: Any) -> str:
    declared_name = getattr(source, "__name__", None)
    return (
        f"the function {declared_name}" if isinstance(declared_name, str) else f"the {type(source).__name__}"
    )


def head_of(source: Any, settings: ReadingSettings, outputs: int) -> Head:
    """Names come from --classes, or else from the object, or from the one whose method it is."""
    holder = getattr(source, "__self__", source)
    found: list[Any] = [getattr(holder, attribute, None) for attribute in ("labels", "classes_")]
    declared = [str(name) for name in next((names for names in found if hasattr(names, "__len__")), [])]
    declared = declared if len(declared) == outputs else []
    given = settings.classes
    if (
        given
        and declared != given
        and sorted(map(str.casefold, declared)) == sorted(map(str.casefold, given))
    ):
        given = declared  # an object's columns keep their order
    labels = tuple(given or declared) or Head.unnamed(outputs, None).labels
    if len({label.casefold() for label in labels}) < len(labels):
        raise InputError(f"The classes {listing(labels)} repeat a name. Give --classes one name for each.")
    if outputs == 1 and not (given or settings.problem_type):
        raise InputError(
            f"{name_of_object(source)} returned one number for each text, in place of a row of class "
            "probabilities. If it is the probability of one label, name that label in --classes; if it is "
            f"a raw score, pass --problem-type {REGRESSION}."
        )
    return Head.with_labels(labels, settings.problem_type or (MULTI if len(labels) == 1 else SINGLE))
