"""Reaching inside an unmodified model for the length of one forward pass.

Every supported architecture computes eager attention as a softmax followed by one product, and its
norms and activations with a handful of torch functions. Watching for those functions reaches all
of them alike, where module names and attention interfaces differ.
"""

from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from operator import attrgetter
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from transformers.activations import ACT2CLS

from tokenproof._attribution.rules import Rules, Switch
from tokenproof._models.networks.alterations import is_foreign
from tokenproof._models.networks.network import Network

_SOFTMAXES = {F.softmax, torch.softmax, Tensor.softmax}
_PRODUCTS = {torch.matmul, torch.bmm, torch.einsum, Tensor.matmul, Tensor.__matmul__}
_ACTIVATIONS = {F.gelu, F.relu, F.silu, torch.tanh}
_ACTIVATION_MODULES = tuple(entry[0] if isinstance(entry, tuple) else entry for entry in ACT2CLS.values())
_ROUNDING = 0.05  # wide enough for 16 bits, and for a norm's epsilon


class Interceptor(TorchFunctionMode):
    """Collects A from each call of a layer, and puts in the switches that the given rules need."""

    def __init__(self, rules: Collection[Rules]) -> None:
        super().__init__()
        self.switch = Switch()
        self.attention: list[Tensor] = []
        self.contexts = self.norms = self._activations = 0
        self.unreached: list[str] = []
        """The classes of the layers that needed a rule, and used no function that has one."""
        self._scales_attention = any(rule.attention != 1 for rule in rules)
        self._scales_products = any(rule.product != 1 for rule in rules)
        self._holds_norms = any(rule.norm_denominator != 1 for rule in rules)
        self._detours_activations = any(rule.activation_ratio for rule in rules)

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        output = func(*args, **kwargs)
        if func in _SOFTMAXES:
            if self._scales_attention:
                output = self.switch.scale(output, attrgetter("attention"))
            self.attention.append(output)
        elif func in _PRODUCTS and self.contexts < len(self.attention):  # A·V
            self.contexts += 1
            if self._scales_products:
                output = self.switch.scale(output, attrgetter("product"))
        elif func is F.layer_norm:
            self.norms += 1
            if self._holds_norms:  # F.layer_norm hands these two on by keyword, however it was called
                output = self.switch.layer_norm(args[0], output, kwargs["weight"], kwargs["eps"])
        elif func is torch.rsqrt:  # the denominator of an RMS norm
            self.norms += 1
            if self._holds_norms:
                output = self.switch.scale(output, attrgetter("norm_denominator"))
        elif func in _ACTIVATIONS and self._detours_activations:
            self._activations += 1
            output = self.switch.activation(args[0], output)
        return output

    @contextmanager
    def watching(self, network: Network) -> Iterator[None]:
        with ExitStack() as undo:
            if self._detours_activations or self._scales_products:
                for name, module in network.core.named_modules():
                    # Some activations are built from several functions, so their modules are hooked whole.
                    if isinstance(module, _ACTIVATION_MODULES):
                        undo.enter_context(module.register_forward_hook(self._after_activation))
                    elif name.rpartition(".")[2] == network.family.gated_mlp:
                        undo.enter_context(module.register_forward_hook(self._after_gated_mlp))
            if self._holds_norms:
                for module in filter(_is_unknown_layer, network.model.modules()):
                    self._check_reach(module, undo)
            with self:
                yield

    def _check_reach(self, module: nn.Module, undo: ExitStack) -> None:
        """A norm ignores its input's scale, and an activation is not linear in it."""
        counts = list[int]()

        def after(module: nn.Module, inputs: tuple[Any, ...], y: Any) -> None:
            is_reached = counts.pop() != self.norms + self._activations + len(self.attention)
            if is_reached or len(inputs) != 1 or not all(map(_is_signal, (inputs[0], y))):
                return
            with torch.no_grad():
                at_zero, at_double = (module.forward(inputs[0] * factor) for factor in (0, 2))
                margin = _ROUNDING * (y - at_zero.nan_to_num()).abs().max()
                is_norm = (at_double - y).abs().max() < margin
                is_linear = (at_double - 2 * y + at_zero).abs().max() <= margin
            if is_norm or (self._detours_activations and not is_linear):
                self.unreached.append(type(module).__name__)

        def before(*_: Any) -> None:
            counts.append(self.norms + self._activations + len(self.attention))

        undo.enter_context(module.register_forward_pre_hook(before))
        undo.enter_context(module.register_forward_hook(after))

    def _after_activation(self, module: Any, inputs: tuple[Tensor, ...], output: Tensor) -> Tensor:
        return self.switch.activation(inputs[0], output)

    def _after_gated_mlp(self, module: Any, inputs: Any, output: Tensor) -> Tensor:
        # Only a linear map lies between the gate's product and this output, so the factor may go here.
        return self.switch.scale(output, attrgetter("product"))


def _is_unknown_layer(module: nn.Module) -> bool:
    is_leaf = next(module.children(), None) is None
    return is_leaf and (is_foreign(module) or isinstance(module, nn.RMSNorm | nn.GroupNorm))


def _is_signal(x: Any) -> bool:
    return isinstance(x, Tensor) and x.is_floating_point()
