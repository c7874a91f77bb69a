"""LRP's backward rules, as identity functions whose backward pass can be switched.

With the switch off, every gradient is the true one. So one forward pass serves the task, each
method's own backward pass, and the optimiser's backward pass through all of them.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor


@dataclass(frozen=True)
class Rules:
    """How a backward pass departs from the true gradient. The defaults do not."""

    attention: float = 1.0
    """The factor on the gradient that enters A. At 0, A is a constant."""
    product: float = 1.0
    """The factor on the gradient that enters a product of two signals: A·V, and a gated MLP."""
    norm_denominator: float = 1.0
    """At 0, each norm's denominator is a constant."""
    activation_ratio: bool = False
    """Whether act(x)/x replaces the derivative of each activation."""


TRUE_GRADIENT = Rules()
LRP = Rules(attention=0, norm_denominator=0)
# Halving at A·V gives values 1/2. Halving again at A gives queries and keys 1/4.
ATTNLRP = Rules(attention=1 / 2, product=1 / 2, norm_denominator=0, activation_ratio=True)

Detour = Callable[[Tensor, Tensor, Tensor], Tensor]
"""(gradient at y, x, y) → gradient at x."""


class Switch:
    """Which rules the backward pass now follows. It belongs to one forward pass of one model."""

    def __init__(self) -> None:
        self.rules = TRUE_GRADIENT

    @contextmanager
    def following(self, rules: Rules) -> Iterator[None]:
        self.rules = rules
        try:
            yield
        finally:
            self.rules = TRUE_GRADIENT

    def scale(self, x: Tensor, factor: Callable[[Rules], float]) -> Tensor:
        return _Scale.apply(x, lambda: factor(self.rules))

    def activation(self, x: Tensor, y: Tensor) -> Tensor:
        return _Detour.apply(x, y, lambda: _activation_ratio if self.rules.activation_ratio else None)

    def layer_norm(self, x: Tensor, y: Tensor, weight: Tensor | None, eps: float) -> Tensor:
        def constant_denominator(gradient: Tensor, x: Tensor, y: Tensor) -> Tensor:
            gradient = gradient * _inverse_deviation(x, eps)
            if weight is not None:
                gradient = gradient * weight
            return gradient - gradient.mean(-1, keepdim=True)

        return _Detour.apply(x, y, lambda: None if self.rules.norm_denominator else constant_denominator)


def _inverse_deviation(x: Tensor, eps: float) -> Tensor:
    if not torch.is_grad_enabled() and x.element_size() >= 4:  # in one sweep, but with no derivative
        return torch.native_layer_norm(x, x.shape[-1:], None, None, eps)[2]
    centred = x - x.mean(-1, keepdim=True)
    return (centred.square().mean(-1, keepdim=True) + eps).rsqrt()


def _activation_ratio(gradient: Tensor, x: Tensor, y: Tensor) -> Tensor:
    if not torch.is_grad_enabled():  # these are the widest tensors, so each copy shows in the time
        return (y / x).nan_to_num_(0.0, 0.0, 0.0).mul_(gradient)
    # Next to zero the ratio is right, but rounding swamps its derivative, so it is held constant there.
    tiny = x.abs() < torch.finfo(x.dtype).eps
    held = (y / x).detach().nan_to_num(0.0, 0.0, 0.0)
    return gradient * torch.where(tiny, held, y / x.masked_fill(tiny, 1.0))


class _Scale(torch.autograd.Function):
    """Returns x, and multiplies its gradient by whatever `factor()` is by then."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, factor: Callable[[], float]) -> Tensor:
        ctx.factor = factor
        ctx.set_materialize_grads(False)
        return x.view_as(x)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor | None) -> tuple[Tensor | None, None]:
        factor = ctx.factor()
        if gradient is None or factor == 0:
            return None, None  # autograd then skips the work behind x
        return (gradient if factor == 1 else gradient * factor), None


class _Detour(torch.autograd.Function):
    """Returns y = f(x). If `detour()` gives a rule, the gradient goes by it straight to x, around f."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, y: Tensor, detour: Callable[[], Detour | None]) -> Tensor:
        ctx.detour = detour
        ctx.save_for_backward(x, y)
        ctx.set_materialize_grads(False)
        return y.view_as(y)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor | None) -> tuple[Tensor | None, Tensor | None, None]:
        rule = ctx.detour()
        if gradient is None or rule is None:
            return None, gradient, None
        return rule(gradient, *ctx.saved_tensors), None, None
