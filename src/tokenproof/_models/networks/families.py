"""The few facts about an architecture that the methods need. An altered model is observed instead."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import torch

from tokenproof._models.networks import layouts

Readout = Literal["first", "last", "last-unpadded", "mean"]
"""`last-unpadded` is the last id other than `config.pad_token_id`."""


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
    layout: layouts.Layout | None = None
    """Where its layers keep their parts, if they can run on packed tokens."""
    is_listed: bool = True
    gradient_obstacle: str | None = None
    """Why no gradient reaches its word embeddings, if none does."""


_LIKE_BERT = Family()
_BERT = Family(layout=layouts.BERT)
_LIKE_LLAMA = Family("embed_tokens", "last-unpadded", gated_mlp="mlp")

FAMILIES = {
    "albert": Family(layout=layouts.ALBERT),
    "attention-only": Family(layout=layouts.ATTENTION_ONLY),
    "bert": _BERT,
    "cnn": Family(attention=None),
    "deberta-v2": _LIKE_BERT,
    "distilbert": Family(layout=layouts.DISTILBERT),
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
