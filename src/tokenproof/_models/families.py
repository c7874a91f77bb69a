"""The few facts about an architecture that cannot be observed while it runs."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import torch

from tokenproof._models import layouts


@dataclass(frozen=True)
class Family:
    embedding_block: str = "embeddings"
    """The submodule of the base model whose output is h0."""
    readout: Literal["first", "last", "last-unpadded", "mean"] = "first"
    """What the head classifies from. `last-unpadded` is the last id other than `config.pad_token_id`."""
    padding: Literal["right", "left"] | None = "right"
    """The side on which padding changes nothing. None: only rows of one length may share a batch."""
    time_first: bool = False
    """Whether hidden states are laid out as (tokens, rows, width)."""
    gated_mlp: str | None = None
    """The name of the feed-forward modules, if they multiply two branches."""
    norms_words_alone: bool = False
    """Whether e goes into a norm with nothing added, so that its length has next to no effect."""
    attention: Literal["layers", "pooling"] | None = "layers"
    """Where it attends: between tokens in every layer, once to pool its states, or nowhere."""
    layout: layouts.Layout | None = None
    """Where its layers keep their parts, if they can run on packed tokens."""


_LIKE_BERT = Family()
_BERT = Family(layout=layouts.BERT)

FAMILIES = {
    "albert": Family(layout=layouts.ALBERT),
    "attention-only": Family(layout=layouts.ATTENTION_ONLY),
    "bert": _BERT,
    "cnn": Family(attention=None),
    "deberta-v2": _LIKE_BERT,
    "distilbert": Family(layout=layouts.DISTILBERT),
    "electra": _BERT,
    "gpt2": Family("drop", "last-unpadded"),
    "llama": Family("embed_tokens", "last-unpadded", gated_mlp="mlp"),
    "lstm": Family(attention=None),
    "lstm-attention": Family(attention="pooling"),
    "modernbert": Family(gated_mlp="mlp", norms_words_alone=True),
    "mpnet": _LIKE_BERT,
    "roberta": _BERT,
    "xlm-roberta": _BERT,
    "xlnet": Family("word_embedding", "last", padding="left", time_first=True),
}

UNKNOWN = Family(padding=None)
"""Stands for any other architecture, where only the methods that never look inside are allowed."""


def family_of(model: Any) -> Family:
    config = model.config
    family = FAMILIES.get(config.model_type, UNKNOWN)
    if config.model_type == "modernbert" and model.dtype == torch.float64:
        # Its softmax rounds the mask to −∞, so padding that sees no token in its window would give NaN.
        family = replace(family, padding=None)
    if config.model_type == "modernbert" and config.classifier_pooling == "mean":
        return replace(family, readout="mean")
    if config.model_type == "deberta-v2" and not (config.position_biased_input or config.type_vocab_size):
        return replace(family, norms_words_alone=True)
    if config.model_type == "xlnet" and config.summary_type == "first":
        return replace(family, readout="first", padding="right")
    if config.model_type == "xlnet" and config.summary_type == "mean":
        return replace(family, readout="mean", padding=None)  # its mean would take in the padding
    return family
