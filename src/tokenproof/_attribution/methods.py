"""The attribution methods. Each turns a request into scores of shape (rows, tokens).

f is the explained output, e the word embeddings, h0 the embedding block's output, A a layer's attention.
"""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from tokenproof._attribution.integrated import integrated_gradients
from tokenproof._attribution.options import UNITS, masked
from tokenproof._attribution.rules import ATTNLRP, LRP, TRUE_GRADIENT, Rules
from tokenproof._attribution.trace import Request
from tokenproof._base.errors import UnsupportedMethodError, flag, look_up
from tokenproof._models.networks.batching import predict, unpad
from tokenproof._models.networks.families import FAMILIES
from tokenproof._models.networks.network import Network, widened
from tokenproof._models.networks.rectangles import Packing


def gae(request: Request) -> Tensor:
    """Chefer et al. 2021: the read-out row of R − I, where R ← R + Ā R from the first layer to the last."""
    trace, r = request.trace, request.readout
    gradients = trace.gradients(request.f, trace.attention)
    # One row of a product of matrices is a vector carried from the last layer down. Keeping r out
    # of it saves the scores, which are near 0.001, from being added to 1 and subtracted again.
    scores = torch.zeros_like(r)
    for A, dA in zip(reversed(trace.attention), reversed(gradients), strict=True):
        A_bar = (widened(A) * dA).relu_().mean(1)
        scores = scores + _times(r + scores, A_bar)
    return scores


def gae_paper(request: Request) -> Tensor:
    """GAE as the code of "Beyond Fooling" computes it: the first row of Π rownorm(I + Ā), last layer first.

    Every layer's output is given the gradient of the last one's. That is zero but at the first position, so
    only the first row of each Ā is not. Past the first layer, training does not reach back through A's input.
    """
    trace, stack = request.trace, request.trace.network.packed
    assert stack is not None, "`obstacle` sees to that"
    *inputs, output = trace.states
    (g,) = trace.gradients(request.f, [output])
    packing, first = Packing(trace.batch["attention_mask"].bool()), request.readout
    scores = first
    for depth, (layer, x) in reversed(list(enumerate(zip(stack.layers, inputs, strict=True)))):
        x = x.detach().requires_grad_() if depth and trace.order < 2 else x
        with trace.network.borrowed(), trace.network.products():
            A, y = stack.at_first(layer, x, packing)
        (dA,) = trace.gradients(y * g, [A])
        row = first + (widened(A) * dA).relu().mean(1)[:, 0]
        scores = scores * (1 - first) + scores[:, :1] * row / row.sum(-1, keepdim=True)
    return scores


def lrp(request: Request) -> Tensor:
    """Ali et al. 2022: Σ_d h0 ⊙ ∂f/∂h0, with A and the norms' denominators held constant."""
    return (request.trace.value("h0") * request.trace.gradient(request.f, "h0", LRP)).sum(-1)


def attnlrp(request: Request) -> Tensor:
    """Achtibat et al. 2024: Σ_d e ⊙ ∂f/∂e, with each product's relevance split between its factors."""
    return (request.trace.value("e") * request.trace.gradient(request.f, "e", ATTNLRP)).sum(-1)


def saliency(request: Request) -> Tensor:
    """Simonyan et al. 2013: Σ_d |∂f/∂e|."""
    return request.trace.gradient(request.f, "e").abs().sum(-1)


def grad_x_input(request: Request) -> Tensor:
    """Denil et al. 2014: Σ_d e ⊙ ∂f/∂e."""
    return (request.trace.value("e") * request.trace.gradient(request.f, "e")).sum(-1)


def attention(request: Request) -> Tensor:
    """Jain and Wallace 2019: the read-out row of the last A, averaged over heads. Pooling has one row."""
    return _times(request.readout, widened(request.trace.attention[-1]).mean(1))


def rollout(request: Request) -> Tensor:
    """Abnar and Zuidema 2020: the read-out row of the product of (I + A) / 2 over layers."""
    row = request.readout
    for A in reversed(request.trace.attention):
        row = (row + _times(row, widened(A).mean(1))) / 2
    return row


def occlusion(request: Request) -> Tensor:
    """Li et al. 2016: the fall in the log-odds when a unit is hidden. Each of its tokens gets all of it."""
    trace, options = request.trace, request.options
    head, units = trace.network.head, trace.batch[UNITS]
    scores = torch.zeros_like(units, dtype=trace.logits.dtype)
    work = [
        (i, row, unit) for i, row in enumerate(unpad(trace.batch)) for unit in sorted(set(row[UNITS]) - {0})
    ]
    if not work:
        return scores
    hidden = [masked(row, [number == unit for number in row[UNITS]], options) for _, row, unit in work]
    logits = torch.from_numpy(predict(trace.network, hidden, options.most_rows)).to(units.device)

    rows, numbers = torch.tensor([(i, unit) for i, _, unit in work], device=units.device).T
    intact = head.log_odds(trace.logits.detach(), request.classes)
    falls = scores.new_zeros(len(units), int(numbers.max()) + 1)
    falls[rows, numbers] = intact[rows] - head.log_odds(logits, request.classes[rows])
    return falls.gather(1, units)


def _times(row: Tensor, matrix: Tensor) -> Tensor:
    """A matrix of one row is the read-out's, and then `row` sums to 1.

    A prefix's columns are left out: its tokens attend to none after them, so no path through them comes back.
    """
    # Not a matmul, which a caller's autocast would take down to 16 bits.
    return (row[:, :, None] * matrix[..., -row.shape[1] :]).sum(1)


@dataclass(frozen=True)
class Method:
    score: Callable[[Request], Tensor]
    inside: Rules | None = None
    """The rules that it follows inside the layers. None if it needs only the input and the logits."""
    uses_gradient: bool = True
    trainable_from: int | None = 1
    """The lowest order at which its scores depend on the weights. None if it cannot be trained."""
    scores_units: bool = False
    """Whether it scores a word as a whole, instead of piece by piece."""
    reruns_layers: bool = False
    """Whether it runs single layers again, which only the packed route can."""


METHODS = {
    "gae": Method(gae, TRUE_GRADIENT),
    "gae-paper": Method(gae_paper, reruns_layers=True),
    "lrp": Method(lrp, LRP),
    "attnlrp": Method(attnlrp, ATTNLRP),
    "saliency": Method(saliency, trainable_from=2),
    "grad-x-input": Method(grad_x_input),
    "ig": Method(integrated_gradients),
    "attention": Method(attention, TRUE_GRADIENT, uses_gradient=False),
    "rollout": Method(rollout, TRUE_GRADIENT, uses_gradient=False),
    "occlusion": Method(occlusion, uses_gradient=False, trainable_from=None, scores_units=True),
}


def method_named(name: str) -> Method:
    return look_up(METHODS, name, "method")


def obstacle(network: Network, name: str) -> str | None:
    """Why the method cannot be right for this model, or None if it can."""
    method, config = method_named(name), network.core.config
    if method.inside is not None and not network.family.is_listed:
        return f"it needs to know the architecture, and the known ones are {', '.join(FAMILIES)}"
    if method.inside is not None and network.family.attention is None:
        return "it needs a transformer's attention, and the model has none"
    if method.inside is not None and network.family.attention == "pooling" and name != "attention":
        return "it needs a transformer's attention, and the model only pools by attention"
    if method.uses_gradient and network.family.gradient_obstacle:
        return network.family.gradient_obstacle
    if method.inside is TRUE_GRADIENT and network.family.readout is None:
        return "its head reads neither one position nor the mean of all, so no row of A is the head's"
    if method.reruns_layers and not (network.packed and network.packed.is_plain):
        return "it needs the layers of a stock BERT-like model, with no adapter or hook"
    if method.uses_gradient and getattr(config, "is_encoder_decoder", False):
        return "an encoder-decoder embeds the text twice"
    if method.inside is not None and method.inside.activation_ratio:
        used = {key: value for key, value in vars(config).items() if "act" in key and isinstance(value, str)}
        for key, activation in used.items():
            # act(x)/x has a pole unless act(0) = 0. DeBERTa builds two of its activations anew on every
            # call, out of the reach of hooks, so those are seen only if they are single functions.
            unhooked = key in ("pooler_hidden_act", "conv_act")
            if activation in ("sigmoid", "laplace", "sqrtsoftplus") or (
                unhooked and activation not in ("gelu", "relu", "silu", "tanh", "linear")
            ):
                return f"its rule cannot be applied to {key}={activation!r}"
    return None


def require_support(network: Network, name: str) -> None:
    if reason := obstacle(network, name):
        others = [other for other in METHODS if not obstacle(network, other)]
        raise UnsupportedMethodError(
            f"{name} cannot explain this {network.architecture} model, because {reason}. "
            f"Pass {flag.method} with one of: {', '.join(others)}."
        )
