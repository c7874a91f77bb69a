"""A faster route through the layers of a stock BERT-like classifier, with the same logits and gradients.

It calls the model's own linear layers, norms and activations, but on the real tokens of all rows laid end to
end, so that none of them sees padding. The head reads only the first position, so the last layer computes
only that one.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers.modeling_outputs import BaseModelOutputWithPastAndCrossAttentions


class _Layer(NamedTuple):
    query: nn.Module
    key: nn.Module
    value: nn.Module
    out: nn.Module
    attention_norm: nn.Module
    up: nn.Module
    activation: nn.Module
    down: nn.Module
    output_norm: nn.Module


@dataclass(frozen=True)
class Layout:
    stack: str
    """The submodule of the base model that runs the layers."""
    parts: tuple[str, ...]
    """Where a layer keeps its parts, in the order of `_Layer`."""


BERT_LAYOUT = Layout(
    "encoder",
    (
        *("attention.self.query", "attention.self.key", "attention.self.value"),
        *("attention.output.dense", "attention.output.LayerNorm"),
        *("intermediate.dense", "intermediate.intermediate_act_fn", "output.dense", "output.LayerNorm"),
    ),
)
DISTILBERT_LAYOUT = Layout(
    "transformer",
    (
        *("attention.q_lin", "attention.k_lin", "attention.v_lin", "attention.out_lin", "sa_layer_norm"),
        *("ffn.lin1", "ffn.activation", "ffn.lin2", "output_layer_norm"),
    ),
)

_STOCK_CODE = ("torch.nn.modules.", "transformers.", "peft.")


@dataclass(frozen=True)
class PackedStack:
    stack: nn.Module
    layers: tuple[_Layer, ...]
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
            layers = tuple(_Layer(*map(layer.get_submodule, layout.parts)) for layer in stack.layer)
        except AttributeError:
            return None
        return cls(stack, layers, config) if layers else None

    @property
    def drops_out(self) -> bool:
        return any(module.training for module in self.stack.modules())

    @contextmanager
    def standing_in(self, attention_mask: Tensor) -> Iterator[None]:
        """For one call of the model. The override is on this one object, and no class is touched."""

        def forward(hidden_states: Tensor, *_: Any, **__: Any) -> Any:
            first: Any = self._through(hidden_states, _Packing(attention_mask.bool()))[:, None]
            return BaseModelOutputWithPastAndCrossAttentions(last_hidden_state=first)

        vars(self.stack)["forward"] = forward
        try:
            yield
        finally:
            del vars(self.stack)["forward"]

    def _through(self, h0: Tensor, packing: "_Packing") -> Tensor:
        """The last layer's output at each row's first position."""
        x = packing.pack(h0)
        for layer in self.layers:
            k, v = (packing.unpack(project(x)) for project in (layer.key, layer.value))
            if layer is self.layers[-1]:
                x = x.index_select(0, packing.firsts)
                context = self._attend(layer.query(x)[:, None], k, v, packing.keys)[:, 0]
            else:
                context = packing.pack(self._attend(packing.unpack(layer.query(x)), k, v, packing.keys))
            x = layer.attention_norm(layer.out(context) + x)
            x = layer.output_norm(layer.down(layer.activation(layer.up(x))) + x)
        return x

    def _attend(self, q: Tensor, k: Tensor, v: Tensor, keys: Tensor | None) -> Tensor:
        q, k, v = (x.unflatten(-1, (self.config.num_attention_heads, -1)).transpose(1, 2) for x in (q, k, v))
        # On a CPU, the fused kernel's backward pass in bf16 takes as long as all the linear layers' together.
        is_slow_fused = q.is_cpu and q.requires_grad and q.dtype == torch.bfloat16
        if self.config._attn_implementation == "eager" or is_slow_fused:
            scores = (q * q.shape[-1] ** -0.5) @ k.mT
            if keys is not None:
                scores = scores + torch.where(keys, 0, scores.new_tensor(torch.finfo(scores.dtype).min))
            context = scores.softmax(-1) @ v
        else:
            context = F.scaled_dot_product_attention(q, k, v, keys)
        return context.transpose(1, 2).flatten(2)


class _Packing:
    """Between (rows, tokens, width) and (real tokens, width)."""

    def __init__(self, real: Tensor) -> None:
        kept = real.clone()
        kept[:, 0] = True  # the head reads it even if a caller padded on the left
        self._shape, self._kept = real.shape, kept.flatten().nonzero()[:, 0]
        # Padding borrows a neighbour's vector. As a key it is masked, and as a query it is dropped.
        self._places = kept.flatten().cumsum(0) - 1
        self._is_full = len(self._kept) == real.numel()
        self.firsts = self._places[:: real.shape[1]]
        self.keys = None if self._is_full and real.all() else real[:, None, None]

    def pack(self, x: Tensor) -> Tensor:
        x = x.flatten(0, 1)
        return x if self._is_full else x.index_select(0, self._kept)

    def unpack(self, x: Tensor) -> Tensor:
        return (x if self._is_full else x.index_select(0, self._places)).unflatten(0, self._shape)


def _is_stock(module: nn.Module) -> bool:
    hooks = (
        module._forward_hooks,
        module._forward_pre_hooks,
        module._backward_hooks,
        module._backward_pre_hooks,
    )
    written_in = getattr(type(module).forward, "__module__", "")
    return written_in.startswith(_STOCK_CODE) and "forward" not in vars(module) and not any(hooks)
