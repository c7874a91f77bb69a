"""A faster route through the layers of a stock BERT-like classifier, with the same logits and gradients.

It calls the model's own linear layers, norms and activations, but on the real tokens of all rows laid end to
end, so that none of them sees padding. The head reads only the first position, so the last layer computes
only that one. For attention alone, the tokens are arranged in rectangles again.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers.modeling_outputs import BaseModelOutputWithPastAndCrossAttentions

from tokenproof._models.networks import attention_only, hardware
from tokenproof._models.networks.alterations import is_hub_kernel
from tokenproof._models.networks.families import Attention, FeedForward, Layer, Layout
from tokenproof._models.networks.rectangles import Packing, Runs, SharedRows

_STOCK_CODE = ("torch.nn.modules.", "transformers.", "peft.", attention_only.__name__)


@dataclass(frozen=True)
class Watch:
    """What a caller wants to see of one pass."""

    maps_by_row: bool = False
    """Whether it reads A, so that each text needs a row of its own."""
    on_state: Callable[[Tensor], None] = lambda state: None
    """Is given each layer's input, as (real tokens, width), and then the last one's output."""


@dataclass(frozen=True)
class PackedStack:
    stack: nn.Module
    entry: nn.Module | None
    layers: tuple[Layer, ...]
    layout: Layout
    config: Any

    @classmethod
    def of(cls, model: Any, layout: Layout | None) -> "PackedStack | None":
        """None unless the model is known to compute what `_through` does. A hook could change anything."""
        config = model.config
        needs_more = ("is_decoder", "output_attentions", "output_hidden_states")
        if layout is None or any(getattr(config, name, False) for name in needs_more):
            return None
        if not all(map(_is_stock, model.modules())):
            return None
        try:
            stack = model.base_model.get_submodule(layout.stack)
            entry = stack.get_submodule(layout.entry) if layout.entry else None
            layers = layout.layers_of(stack)
        except AttributeError:
            return None
        return cls(stack, entry, layers, layout, config) if layers else None

    @property
    def drops_out(self) -> bool:
        """Whether dropout is on in layers whose layout does not say where it goes."""
        modules = list(self.stack.modules())
        rates = [module.p for module in modules if isinstance(module, nn.Dropout)]
        is_on = any(rates) and any(module.training for module in modules)
        return is_on and self.layers[0].attention.dropout is None

    def with_linears(self, stand_in: Callable[[nn.Linear], Callable[[Tensor], Tensor]]) -> "PackedStack":
        """With stand-ins for the plain linear layers, but in the last layer, which has little to compute."""

        def swapped(part: Any) -> Any:
            return part and part._make(stand_in(one) if _is_plain(one) else one for one in part)

        *earlier, last = self.layers
        return replace(self, layers=(*(Layer(*map(swapped, layer)) for layer in earlier), last))

    def frozen(self) -> "PackedStack":
        """Autograd then keeps no linear layer's input, which only a weight's gradient would need."""
        return self.with_linears(lambda one: lambda x: F.linear(x, one.weight.detach(), one.bias.detach()))

    @contextmanager
    def standing_in(self, attention_mask: Tensor, watch: Watch | None) -> Iterator[None]:
        """For one call of the model. The override is on this one object, and no class is touched."""
        real = attention_mask.bool()

        def forward(hidden_states: Tensor, *_: Any, **__: Any) -> Any:
            def through(rows: slice) -> Tensor:
                return self._through(hidden_states[rows], Packing(real[rows]), watch or Watch())[:, None]

            # A watcher sees only this thread, and dropout must draw its numbers in a set order.
            if watch or self.stack.training:
                first: Any = through(slice(None))
            else:
                first = hardware.in_halves(through, hidden_states, real.sum(-1))
            return BaseModelOutputWithPastAndCrossAttentions(last_hidden_state=first)

        vars(self.stack)["forward"] = forward
        try:
            yield
        finally:
            del vars(self.stack)["forward"]

    def _through(self, h0: Tensor, packing: Packing, watch: Watch) -> Tensor:
        """The last layer's output at each row's first position."""
        x = packing.pack(h0)
        if self.entry is not None:
            x = self.entry(x)
        rows = packing if watch.maps_by_row else self._arranged(packing, x)
        for attention, mlp in self.layers[:-1]:
            watch.on_state(x)
            k, v, q = attention.key(x), attention.value(x), attention.query(x)
            x = _finished(attention, mlp, x, rows.context(partial(self._attend, attention), q, k, v))
        watch.on_state(x)
        attention, mlp = self.layers[-1]
        if _is_plain(attention.key, attention.value):
            first = self.at_first(self.layers[-1], x, packing)[1]
        else:
            k, v = (packing.unpack(project(x)) for project in (attention.key, attention.value))
            x = x.index_select(0, packing.firsts)
            context = self._attend(attention, attention.query(x)[:, None], k, v, packing.keys)[:, 0]
            first = _finished(attention, mlp, x, context)
        watch.on_state(first)
        return first

    def _arranged(self, packing: Packing, x: Tensor) -> Packing | Runs | SharedRows:
        if self.layout.is_lean:
            return SharedRows.if_fewer(packing)
        return Runs.if_few(packing, x, self.config.num_attention_heads)

    def at_first(self, layer: Layer, x: Tensor, packing: Packing) -> tuple[Tensor, Tensor]:
        """A layer's A from each row's first position, as (rows, heads, 1, tokens), and its output there.

        With one query, no token needs a key or a value: q·(W x) is (Wᵀq)·x, and Σ A W x is W Σ A x.
        The softmax takes the keys' bias out again, but DDP needs a gradient for every weight.
        """
        attention, mlp = layer
        first, tokens = x.index_select(0, packing.firsts), packing.unpack(x)
        q = self._by_head(attention.query(first))
        q = q * self._scale(q)
        W_k, W_v = (self._by_head(project.weight.T) for project in (attention.key, attention.value))
        scores = torch.einsum("rhd,whd->rhw", q, W_k) @ tokens.mT
        scores = scores + (q * self._by_head(attention.key.bias)).sum(-1, keepdim=True)
        A = _masked(scores[:, :, None], packing.keys).softmax(-1)
        kept = _dropped(attention, A)[:, :, 0]
        context = torch.einsum("rhw,whd->rhd", kept @ tokens, W_v)
        context = context + kept.sum(-1, keepdim=True) * self._by_head(attention.value.bias)
        return A, _finished(attention, mlp, first, context.flatten(1))

    @property
    def is_plain(self) -> bool:
        """Whether `at_first` suits every layer."""
        return all(_is_plain(attention.key, attention.value) for attention, _ in self.layers)

    def _attend(self, attention: Attention, q: Tensor, k: Tensor, v: Tensor, keys: Tensor | None) -> Tensor:
        q, k, v = (self._by_head(x).transpose(1, 2) for x in (q, k, v))
        # On a CPU, the fused kernel's backward pass in bf16 takes as long as all the linear layers' together.
        is_slow_fused = q.is_cpu and q.requires_grad and q.dtype == torch.bfloat16
        if self.config._attn_implementation == "eager" or is_slow_fused or attention.dropout is not None:
            context = _dropped(attention, _masked((q * self._scale(q)) @ k.mT, keys).softmax(-1)) @ v
        else:
            context = F.scaled_dot_product_attention(q, k, v, keys, scale=self.layout.scale)
        return context.transpose(1, 2).flatten(2)

    def _by_head(self, x: Any) -> Tensor:
        return x.unflatten(-1, (self.config.num_attention_heads, -1))

    def _scale(self, q: Tensor) -> float:
        return self.layout.scale or q.shape[-1] ** -0.5


def _finished(attention: Attention, mlp: FeedForward | None, x: Tensor, context: Tensor) -> Tensor:
    """The rest of a layer, once attention has gathered the context."""
    x = attention.norm(_dropped(attention, attention.out(context)) + x)
    return x if mlp is None else mlp.norm(mlp.down(mlp.activation(mlp.up(x))) + x)


def _masked(scores: Tensor, keys: Tensor | None) -> Tensor:
    if keys is None:
        return scores
    return scores + torch.where(keys, 0, scores.new_tensor(torch.finfo(scores.dtype).min))


def _dropped(attention: Attention, x: Tensor) -> Tensor:
    return x if attention.dropout is None else attention.dropout(x)


def _is_plain(*layers: Any) -> bool:
    """Whether each is W x + b. An adapter's layer or a quantised weight does more than the numbers say."""
    return all(
        type(layer) is nn.Linear and type(layer.weight) is type(layer.bias) is nn.Parameter
        for layer in layers
    )


def _is_stock(module: nn.Module) -> bool:
    hooks = (
        module._forward_hooks,
        module._forward_pre_hooks,
        module._backward_hooks,
        module._backward_pre_hooks,
    )
    written_in = getattr(type(module).forward, "__module__", "")
    is_replaced = "forward" in vars(module) and not is_hub_kernel(module)  # a kernel is set aside for a pass
    return written_in.startswith(_STOCK_CODE) and not is_replaced and not any(hooks)
