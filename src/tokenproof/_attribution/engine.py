"""Explain one batch under any number of methods, from one forward pass."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor

from tokenproof._attribution.methods import METHODS, require_support
from tokenproof._attribution.options import Options
from tokenproof._attribution.request import Request
from tokenproof._attribution.trace import Trace
from tokenproof._base.errors import UnsupportedMethodError, flag
from tokenproof._models.networks.network import Batch, Network


@dataclass(frozen=True)
class Attribution:
    logits: Tensor
    classes: Tensor
    scores: dict[str, Tensor]
    """Per method, (rows, tokens), and zero on padding."""
    diagnostics: dict[str, Tensor]


def attribute(
    network: Network,
    batch: Batch,
    methods: Sequence[str],
    classes: Tensor | None,
    options: Options,
    order: int = 0,
) -> Attribution:
    """Explain `classes`, or the predicted class if None. See `Trace` for `order`."""
    for name in methods:
        require_support(network, name)
    chosen = {name: METHODS[name] for name in methods}
    inside = [method.inside for method in chosen.values() if method.inside is not None]
    padding = ~batch["attention_mask"].bool()
    needs_graph = order > 0 or any(method.uses_gradient for method in chosen.values())
    with naming_refusals(methods), torch.set_grad_enabled(needs_graph):
        trace = Trace(network, batch, order=order, inside=inside)
        if classes is None:
            classes = torch.from_numpy(network.head.answer_classes(trace.logits.detach().cpu().numpy()))
        request = Request(trace, classes.to(trace.logits), options)
        scores = {name: method.score(request).masked_fill(padding, 0) for name, method in chosen.items()}
    if order:
        return Attribution(trace.logits, request.classes, scores, request.diagnostics)
    detached = {name: values.detach() for name, values in scores.items()}
    return Attribution(trace.logits.detach(), request.classes, detached, request.diagnostics)


@contextmanager
def naming_refusals(methods: Sequence[str]) -> Iterator[None]:
    """A `Trace` that refuses a model does not know which methods asked."""
    try:
        yield
    except UnsupportedMethodError as error:
        raise UnsupportedMethodError(
            f"{' and '.join(methods)} cannot explain {error}. Pass {flag(method='occlusion')} or shapley, "
            "which suit any model."
        ) from None
