"""Where the BERT-like architectures keep the parts of their layers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, NamedTuple

from torch import nn


class Attention(NamedTuple):
    query: nn.Module
    key: nn.Module
    value: nn.Module
    out: nn.Module
    norm: nn.Module
    dropout: nn.Module | None = None
    """Applied to A and to the output of `out`, where that is all the dropout that a layer has."""


class FeedForward(NamedTuple):
    up: nn.Module
    activation: nn.Module
    down: nn.Module
    norm: nn.Module


class Layer(NamedTuple):
    attention: Attention
    feed_forward: FeedForward | None


@dataclass(frozen=True)
class Layout:
    stack: str
    """The submodule of the base model that runs the layers."""
    attention: tuple[str, ...]
    feed_forward: tuple[str, ...]
    """Both name a layer's submodules, in the order of the fields above."""
    calls: Callable[[Any], Sequence[nn.Module]] = attrgetter("layer")
    """The layers that the stack calls, in order."""
    entry: str | None = None
    """A linear layer that the stack applies before the first of them."""
    scale: float | None = None
    """The factor on Q·Kᵀ. None is 1/√d."""
    is_lean: bool = False
    """Whether attention is most of a layer's work, so that economies there repay their bookkeeping."""

    def layers_of(self, stack: nn.Module) -> tuple[Layer, ...]:
        return tuple(
            Layer(
                Attention(*map(layer.get_submodule, self.attention)),
                FeedForward(*map(layer.get_submodule, self.feed_forward)) if self.feed_forward else None,
            )
            for layer in self.calls(stack)
        )


def _shared_layers(stack: Any) -> list[nn.Module]:
    """ALBERT calls each group of layers several times in a row."""
    calls, groups = stack.config.num_hidden_layers, stack.albert_layer_groups
    # In ALBERT's own floating-point form, which may round otherwise than integers would.
    return [layer for i in range(calls) for layer in groups[int(i / (calls / len(groups)))].albert_layers]


BERT = Layout(
    "encoder",
    (
        *("attention.self.query", "attention.self.key", "attention.self.value"),
        *("attention.output.dense", "attention.output.LayerNorm"),
    ),
    ("intermediate.dense", "intermediate.intermediate_act_fn", "output.dense", "output.LayerNorm"),
)
DISTILBERT = Layout(
    "transformer",
    ("attention.q_lin", "attention.k_lin", "attention.v_lin", "attention.out_lin", "sa_layer_norm"),
    ("ffn.lin1", "ffn.activation", "ffn.lin2", "output_layer_norm"),
)
ALBERT = Layout(
    "encoder",
    ("attention.query", "attention.key", "attention.value", "attention.dense", "attention.LayerNorm"),
    ("ffn", "activation", "ffn_output", "full_layer_layer_norm"),
    calls=_shared_layers,
    entry="embedding_hidden_mapping_in",
)
ATTENTION_ONLY = Layout(
    "blocks", ("query", "key", "value", "output", "norm", "dropout"), (), calls=list, scale=1.0, is_lean=True
)
