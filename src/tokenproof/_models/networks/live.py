"""A live network that takes token ids: a transformers model, or the user's own module around one."""

from typing import Any

import torch
from torch import nn

from tokenproof._base.errors import InputError, first_line
from tokenproof._models.given import core_of
from tokenproof._models.head import Head
from tokenproof._models.networks.alterations import is_foreign
from tokenproof._models.networks.classifier import SAMPLE_TEXTS
from tokenproof._models.networks.network import Network, is_sequence_classifier
from tokenproof._models.networks.views import UsersModule
from tokenproof._models.settings import ProblemType


def model_and_tokenizer(source: Any, tokenizer: Any) -> tuple[Any, Any]:
    if isinstance(source, tuple):
        return source
    return source, getattr(source, "tokenizer", None) if tokenizer is None else tokenizer


def as_classifier(model: Any, tokenizer: Any, problem_type: ProblemType | None) -> nn.Module:
    """As `Network` can call it."""
    core = core_of(model)
    is_wrapped = core is not None and core is not model and is_foreign(model)
    if not is_wrapped:
        Network.of(model)
    if tokenizer is None:
        raise InputError("A live model needs its tokenizer. Pass tokenizer=..., or (model, tokenizer).")
    if not is_wrapped or (is_sequence_classifier(core) and _answers_as_transformers_do(model, tokenizer)):
        return model
    return _view_of(model, tokenizer, problem_type)


def _answers_as_transformers_do(model: nn.Module, tokenizer: Any) -> bool:
    try:
        _sample_outputs(Network.of(model), tokenizer)
    except (AttributeError, TypeError):
        return False
    return True


def _view_of(model: nn.Module, tokenizer: Any, problem_type: ProblemType | None) -> UsersModule:
    core, name = core_of(model), type(model).__name__
    view = UsersModule(model, Head.of(core.config))
    try:
        outputs = _sample_outputs(Network.of(view), tokenizer)
    except Exception as error:  # the user's code may raise anything
        raise InputError(
            f"A {name} cannot be called with input_ids and attention_mask: {first_line(error)}. Pass the "
            "transformers model inside it, or a function from texts to probabilities."
        ) from error
    is_softmax = outputs.shape[-1] > 1 and outputs.min() >= 0 and (outputs.sum(-1) - 1).abs().max() < 0.01
    if outputs.ndim != 2 or is_softmax:
        raise InputError(
            f"A {name} does not return a row of logits for each text. Make it do so, or pass a function "
            "from texts to probabilities."
        )
    count = outputs.shape[1]
    if is_sequence_classifier(core) and count == core.config.num_labels:
        view.head = Head.of(core.config, problem_type)
    else:
        view.head = Head.unnamed(count, problem_type)
    return view


def _sample_outputs(network: Network, tokenizer: Any) -> torch.Tensor:
    batches = [tokenizer(text, return_tensors="pt").to(network.device) for text in SAMPLE_TEXTS]
    with torch.no_grad(), network.borrowed():
        return torch.cat([network.logits(batch) for batch in batches])
