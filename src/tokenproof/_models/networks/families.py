"""The few facts about an architecture that the methods need. An altered model is observed instead."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any, Literal, NamedTuple

import torch
from torch import nn

Readout = Literal["first", "last", "last-unpadded", "mean"]
"""`last-unpadded` is the last id other than `config.pad_token_id`."""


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


@dataclass(frozen=True)
class Family:
    embedding_block: str = "embeddings"
    """The submodule of the base model whose output is h0."""
    readout: Readout | None = "first"
    """What the head classifies from. None if it weighs the positions in a way of its own."""
    padding: Literal["right", "left"] | None = "right"
    """The side on which padding changes nothing. None: only rows of one length may share a batch."""
    time_first: bool = False
    """Whether hidden states are laid out as (tokens, rows, width)."""
    gated_mlp: str | None = None
    """The name of the feed-forward modules, if they multiply two branches."""
    attention: Literal["layers", "pooling"] | None = "layers"
    """Where it attends: between tokens in every layer, once to pool its states, or nowhere."""
    layout: Layout | None = None
    """Where its layers keep their parts, if they can run on packed tokens."""
    is_listed: bool = True
    gradient_obstacle: str | None = None
    """Why no gradient reaches its word embeddings, if none does."""


_LIKE_BERT = Family()
_BERT = Family(layout=BERT)
_LIKE_LLAMA = Family("embed_tokens", "last-unpadded", gated_mlp="mlp")

FAMILIES = {
    "albert": Family(layout=ALBERT),
    "attention-only": Family(layout=ATTENTION_ONLY),
    "bert": _BERT,
    "cnn": Family(attention=None),
    "deberta-v2": _LIKE_BERT,
    "distilbert": Family(layout=DISTILBERT),
    "electra": _BERT,
    "gemma": _LIKE_LLAMA,
    "gemma2": _LIKE_LLAMA,
    "gemma3_text": _LIKE_LLAMA,
    "gpt2": Family("drop", "last-unpadded"),
    "llama": _LIKE_LLAMA,
    "lstm": Family(attention=None),
    "lstm-attention": Family(attention="pooling"),
    "mistral": _LIKE_LLAMA,
    "modernbert": Family(gated_mlp="mlp"),
    "mpnet": _LIKE_BERT,
    "qwen2": _LIKE_LLAMA,
    "qwen3": _LIKE_LLAMA,
    "roberta": _BERT,
    "xlm-roberta": _BERT,
    "xlnet": Family("word_embedding", "last", padding="left", time_first=True),
}

UNKNOWN = Family(padding=None, is_listed=False)
"""Stands for any other architecture, where only the methods that never look inside are allowed."""


def family_of(model: Any) -> Family:
    config = model.config
    family = FAMILIES.get(config.model_type, UNKNOWN)
    has_window = config.model_type == "modernbert" or getattr(config, "sliding_window", None)
    if has_window and model.dtype == torch.float64:
        # Its softmax rounds the mask to −∞, so padding that sees no token in its window would give NaN.
        family = replace(family, padding=None)
    if config.model_type == "modernbert" and config.classifier_pooling == "mean":
        return replace(family, readout="mean")
    if config.model_type == "xlnet" and config.summary_type == "first":
        return replace(family, readout="first", padding="right")
    if config.model_type == "xlnet" and config.summary_type == "mean":
        return replace(family, readout="mean", padding=None)  # its mean would take in the padding
    return family
