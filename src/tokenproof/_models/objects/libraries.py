"""Classes of other libraries that need arguments to give a score for every class."""

from collections.abc import Callable
from functools import partial
from typing import Any

from tokenproof._base.errors import InputError
from tokenproof._models.given import core_of, is_a
from tokenproof._models.head import MULTI, REGRESSION, SINGLE, Head
from tokenproof._models.objects.objects import UsersObject, is_stock
from tokenproof._models.settings import ModelSettings


def _text_pipeline(pipeline: Any, settings: ModelSettings) -> UsersObject:
    def call(texts: list[Any], **options: Any) -> Any:
        if isinstance(texts[0], list):  # chats, which a pipeline does not lay out
            texts = pipeline.tokenizer.apply_chat_template(texts, tokenize=False)
            options["add_special_tokens"] = False
        inputs = [{"text": one[0], "text_pair": one[1]} if isinstance(one, tuple) else one for one in texts]
        return pipeline(inputs, **options)

    def top(texts: list[Any]) -> list[Any]:
        return [one[0] if isinstance(one, list) else one for one in call(texts)]

    # A pipeline keeps the arguments that it was built with only here.
    is_raw = getattr(pipeline._postprocess_params.get("function_to_apply"), "value", None) == "none"
    predict = None if is_stock(pipeline) else top
    return UsersObject(pipeline, partial(call, top_k=None), predict, kind=REGRESSION if is_raw else None)


def _zero_shot_pipeline(pipeline: Any, settings: ModelSettings) -> UsersObject:
    given = pipeline._preprocess_params | pipeline._postprocess_params
    labels = tuple(settings.classes or given.get("candidate_labels", ()))
    if not labels:
        raise InputError(
            "The zero-shot pipeline has no labels. Pass classes=[...], or build it with "
            "candidate_labels=[...]."
        )
    independent = len(labels) == 1 or given.get("multi_label", False) or settings.problem_type == MULTI
    call = partial(pipeline, candidate_labels=list(labels), multi_label=independent)
    return UsersObject(pipeline, call, names=labels, kind=MULTI if independent else SINGLE)


def _cross_encoder(model: Any, settings: ModelSettings) -> UsersObject:
    def call(texts: list[Any]) -> Any:
        if not all(isinstance(one, tuple) for one in texts):
            raise TypeError("it takes pairs, and was given one text")
        return model.predict(texts, show_progress_bar=False)

    labels = Head.of(core_of(model).config).labels
    head = (
        Head.with_labels(labels, None)
        if len(labels) == model.num_labels
        else Head.unnamed(model.num_labels, None)
    )
    if is_a(model.activation_fn, "Sigmoid"):
        return UsersObject(model, call, names=head.labels, kind=MULTI)
    gives_logits = not is_a(model.activation_fn, "Softmax")
    return UsersObject(
        model, call, names=head.labels, kind=settings.problem_type or head.kind, gives_logits=gives_logits
    )


KNOWN: dict[str, Callable[[Any, ModelSettings], UsersObject]] = {
    "TextClassificationPipeline": _text_pipeline,
    "ZeroShotClassificationPipeline": _zero_shot_pipeline,
    "CrossEncoder": _cross_encoder,
}
