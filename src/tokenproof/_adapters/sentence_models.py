"""SetFit and CrossEncoder. Each is run as a network only if that gives the object's own answers."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from tokenproof._adapters.black_box import BlackBox
from tokenproof._adapters.functions import head_of, name_of_object
from tokenproof._data.examples import Example
from tokenproof._errors import InputError, warn
from tokenproof._models.batching import predict
from tokenproof._models.classifier import DEFAULT_MOST_TOKENS, Classifier
from tokenproof._models.head import MULTI, Head
from tokenproof._models.network import core_of
from tokenproof._models.sources import classifier_of, open_classifier, placed
from tokenproof._models.views import View
from tokenproof._progress import Advance, unheard
from tokenproof._settings import ReadingSettings

_TOLERANCE, _TOLERANCE_IN_16_BITS = 1e-4, 0.02


class LinearOnEmbedding(View):
    def __init__(self, body: nn.Module, head: Head, linear: nn.Linear, normalises: bool) -> None:
        super().__init__(body, head)
        self.linear, self.normalises = linear, normalises

    def logits(self, inputs: dict[str, Tensor]) -> Tensor:
        # The body would call the encoder's `forward` itself, past the hooks that observe it.
        features = {**inputs, "token_embeddings": core_of(self.inner)(**inputs).last_hidden_state}
        for module in list(self.inner)[1:]:
            features = module(features)
        embedding = features["sentence_embedding"].to(self.linear.weight)
        return self.linear(nn.functional.normalize(embedding, dim=-1) if self.normalises else embedding)


def setfit_network(model: Any, settings: ReadingSettings, first_rows: Sequence[Example]) -> Classifier | None:
    """None if its head is not linear, or if it reads a text in a way of its own."""
    body, linear = model.model_body, _linear_head(model)
    if linear is None or core_of(body) is None or any(row.pair or row.chat for row in first_rows):
        return None
    settings = settings.with_defaults(
        problem_type=MULTI if model.multi_target_strategy else None, max_length=body.max_seq_length
    )
    head = head_of(model, settings, linear.out_features)
    view = LinearOnEmbedding(body, head, linear.to(body.device), model.normalize_embeddings)
    classifier = classifier_of(
        name_of_object(model), placed(view, settings), body.tokenizer, settings.updated(classes=[])
    )

    def as_it_answers(rows: Sequence[Example]) -> Tensor:
        return torch.as_tensor(model.predict_proba([row.text for row in rows], as_numpy=True))

    return classifier if _agrees(classifier, as_it_answers, first_rows, head.probabilities) else None


def _linear_head(model: Any) -> nn.Linear | None:
    head = model.model_head
    if isinstance(getattr(head, "linear", None), nn.Linear):
        weight, bias = (
            part.detach().cpu() / (head.temperature + head.eps)
            for part in (head.linear.weight, head.linear.bias)
        )
    elif hasattr(head, "coef_"):
        weight, bias = (torch.tensor(np.asarray(part)) for part in (head.coef_, head.intercept_))
        if len(weight) == 1:  # scikit-learn keeps one logit for two classes
            weight, bias = (torch.cat([-part, part]) / 2 for part in (weight, bias))
    else:
        return None
    linear = nn.utils.skip_init(nn.Linear, weight.shape[1], weight.shape[0])
    linear.load_state_dict({"weight": weight, "bias": bias})
    return linear


def cross_encoder_of(
    model: Any, settings: ReadingSettings, first_rows: Sequence[Example]
) -> Classifier | BlackBox:
    def as_it_answers(rows: Sequence[Example], advance: Advance = unheard) -> Tensor:
        if unpaired := [row for row in rows if row.pair is None]:
            raise InputError(f"A CrossEncoder takes pairs, and row {unpaired[0].row + 1} has one text.")
        pairs = [row.segments for row in rows]
        logits = model.predict(
            pairs, activation_fn=nn.Identity(), convert_to_tensor=True, show_progress_bar=False
        )
        advance(1)
        return logits.reshape(len(rows), -1).float().cpu()

    pairs = [row for row in first_rows if row.pair is not None]
    try:
        classifier = open_classifier(model, None, settings)
    except InputError:  # a reranker on a language model, or one with layers of its own
        if not pairs:
            raise
    else:
        if _agrees(classifier, as_it_answers, pairs, lambda logits: logits):
            return classifier
    kind = settings.problem_type or (MULTI if isinstance(model.activation_fn, nn.Sigmoid) else None)
    head = Head.unnamed(as_it_answers(pairs[:1]).shape[1], kind).named(settings.classes)
    return BlackBox(name_of_object(model), head, as_it_answers, settings.max_length or DEFAULT_MOST_TOKENS)


def _agrees(
    classifier: Classifier,
    as_it_answers: Callable[[Sequence[Example]], Tensor],
    examples: Sequence[Example],
    read: Callable[[Tensor], Tensor | None],
) -> bool:
    """On the rows that it reads whole. `read` puts our logits in the form of the object's answers."""
    rows = [row for row in classifier.encode(examples) if not row.truncated]
    if not rows:
        return True
    ours = read(predict(classifier.network.in_bf16(False), [row.inputs for row in rows]))
    theirs = as_it_answers([row.example for row in rows])
    is_rounded = any(weight.dtype.itemsize < 4 for weight in classifier.network.model.parameters())
    tolerance = (_TOLERANCE_IN_16_BITS if is_rounded else _TOLERANCE) * max(1, float(theirs.abs().max()))
    if ours is not None and ours.shape == theirs.shape and (ours - theirs).abs().max() <= tolerance:
        return True
    warn(f"The network inside {classifier.name} does not give its answers, so no gradients are taken.")
    return False
