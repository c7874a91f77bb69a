"""A faster route through the layers of a stock BERT-like classifier, with the same logits and gradients.

It calls the model's own linear layers, norms and activations, but on the real tokens of all rows laid end to
end, so that none of them sees padding. The head reads only the first position, so the last layer computes
only that one.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers.modeling_outputs import BaseModelOutputWithPastAndCrossAttentions

from tokenproof._models import attention_only
from tokenproof._models.layouts import Layer, Layout

_STOCK_CODE = ("torch.nn.modules.", "transformers.", "peft.", attention_only.__name__)


@dataclass(frozen=True)
class PackedStack:
    stack: nn.Module
    entry: nn.Module | None
    layers: tuple[Layer, ...]
    scale: float | None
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
        return cls(stack, entry, layers, layout.scale, config) if layers else None

    @property
    def drops_out(self) -> bool:
        modules = list(self.stack.modules())
        rates = [module.p for module in modules if isinstance(module, nn.Dropout)]
        return any(rates) and any(module.training for module in modules)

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
        if self.entry is not None:
            x = self.entry(x)
        for number, (attention, mlp) in enumerate(self.layers, 1):
            k, v = (packing.unpack(project(x)) for project in (attention.key, attention.value))
            if number == len(self.layers):
                x = x.index_select(0, packing.firsts)
                context = self._attend(attention.query(x)[:, None], k, v, packing.keys)[:, 0]
            else:
                context = packing.pack(self._attend(packing.unpack(attention.query(x)), k, v, packing.keys))
            x = attention.norm(attention.out(context) + x)
            if mlp is not None:
                x = mlp.norm(mlp.down(mlp.activation(mlp.up(x))) + x)
        return x

    def _attend(self, q: Tensor, k: Tensor, v: Tensor, keys: Tensor | None) -> Tensor:
        q, k, v = (x.unflatten(-1, (self.config.num_attention_heads, -1)).transpose(1, 2) for x in (q, k, v))
        # On a CPU, the fused kernel's backward pass in bf16 takes as long as all the linear layers' together.
        is_slow_fused = q.is_cpu and q.requires_grad and q.dtype == torch.bfloat16
        if self.config._attn_implementation == "eager" or is_slow_fused:
            scores = (q * (self.scale or q.shape[-1] ** -0.5)) @ k.mT
            if keys is not None:
                scores = scores + torch.where(keys, 0, scores.new_tensor(torch.finfo(scores.dtype).min))
            context = scores.softmax(-1) @ v
        else:
            context = F.scaled_dot_product_attention(q, k, v, keys, scale=self.scale)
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
