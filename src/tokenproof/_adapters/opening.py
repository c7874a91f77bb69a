"""Whatever the user gave as MODEL to explain, perturb or audit."""

import sys
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from typing import Any, TypeAlias

from torch import nn

from tokenproof._adapters.black_box import TextModel
from tokenproof._adapters.caller import FIRST_ROWS, AnswerCache, Function
from tokenproof._adapters.functions import black_box_of
from tokenproof._adapters.imported import Imported
from tokenproof._adapters.prompted import prompted
from tokenproof._adapters.sentence_models import cross_encoder_of, setfit_network
from tokenproof._adapters.zero_shot import zero_shot_of
from tokenproof._data.examples import Example
from tokenproof._errors import InputError
from tokenproof._models.live import holds_network, is_a
from tokenproof._models.sources import ModelSource, open_classifier
from tokenproof._settings import ReadingSettings

AnyModel: TypeAlias = ModelSource | Callable[[list[Any]], Any] | Any
"""Also a function from texts to probabilities, an object with `predict_proba`, or a pipeline."""


def open_model(
    source: Any,
    tokenizer: Any,
    settings: ReadingSettings,
    rows: Sequence[Example],
    memory: AnswerCache | None = None,
) -> TextModel:
    """The first of `rows` show what the model returns."""
    is_imported = isinstance(source, Imported)
    source, first_rows = source.thing if isinstance(source, Imported) else source, rows[:FIRST_ROWS]
    if settings.prompt is not None:
        return prompted(source, tokenizer, settings, first_rows)
    if settings.label_words:
        raise InputError("--label-words are the answers to a --prompt. Pass one, or use --classes.")
    if is_a(source, "ZeroShotClassificationPipeline"):
        return zero_shot_of(source, settings)
    if is_a(source, "CrossEncoder"):
        return cross_encoder_of(source, settings, first_rows)
    if is_a(source, "SetFitModel") and (network := setfit_network(source, settings, first_rows)):
        return network
    if (function := _function_in(source)) is None:
        return open_classifier(source, tokenizer, settings)
    function = _printing_aside(function) if is_imported else function
    return black_box_of(source, function, settings, first_rows, memory or AnswerCache())


def _function_in(source: Any) -> Function | None:
    if hasattr(source, "predict_proba"):
        return source.predict_proba
    if hasattr(source, "decision_function"):
        raise InputError(
            f"The {type(source).__name__} has no predict_proba. Calibrate it, as with "
            "CalibratedClassifierCV, or pass a function that applies a softmax to its decision_function."
        )
    return (
        source
        if callable(source) and not isinstance(source, nn.Module) and not holds_network(source)
        else None
    )


def _printing_aside(function: Function) -> Function:
    """A command's standard output is for its results."""

    def call(texts: list[Any]) -> Any:
        with redirect_stdout(sys.stderr):
            return function(texts)

    return call
