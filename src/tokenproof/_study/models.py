"""What a study knows of a model before any weight is read, and the model `tiny`, which needs no download."""

import os
from collections import Counter
from collections.abc import Iterable
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForSequenceClassification, BertConfig, BertTokenizer
from transformers.utils import find_adapter_config_file

from tokenproof._base.errors import InputError
from tokenproof._models.naming import Location
from tokenproof._models.networks import attention_only, word_networks
from tokenproof._models.networks.checkpoints import base_of_adapter
from tokenproof._models.networks.loading import loading
from tokenproof._models.networks.network import Network

TINY = "tiny"

_TINY_WORDS = 5000


def tiny(texts: Iterable[str]) -> tuple[Any, Any]:
    """A BERT of two narrow layers over the texts' commonest words, drawn from torch's global generator."""
    splitter = BertTokenizer().backend_tokenizer
    counts = Counter(
        word
        for text in texts
        for word, _ in splitter.pre_tokenizer.pre_tokenize_str(splitter.normalizer.normalize_str(text))
    )
    words = [
        "[PAD]",
        "[UNK]",
        "[CLS]",
        "[SEP]",
        "[MASK]",
        *(word for word, _ in counts.most_common(_TINY_WORDS)),
    ]
    tokenizer = BertTokenizer(vocab={word: i for i, word in enumerate(words)})
    return AutoModelForSequenceClassification.from_config(_tiny_config(len(words))), tokenizer


def outline(name: str, embeddings: str | None = None) -> Network | None:
    """The architecture with no weights. None for a name that the hub does not give now, which may pass."""
    if name == TINY:
        config = _tiny_config(_TINY_WORDS)
    elif name == attention_only.NAME:
        lender = outline(embeddings) if embeddings else None
        config = attention_only.config_over(lender.core.config if lender else BertConfig())
    elif name in word_networks.NETWORKS:
        config = AutoConfig.for_model(name, vocab_size=30_000)
    else:
        try:
            with loading(name) as (path, revision):
                if find_adapter_config_file(path, revision=revision):
                    path, revision = Location.of(base_of_adapter(name))
                config = AutoConfig.from_pretrained(path, revision=revision, trust_remote_code=False)
        except InputError:
            if os.path.isabs(name) or name.startswith((".", "~")) or name.count("/") > 1:
                raise
            return None
    with loading(name), torch.device("meta"):
        return Network.of(AutoModelForSequenceClassification.from_config(config, trust_remote_code=False))


def _tiny_config(words: int) -> Any:
    sizes = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 2, "num_attention_heads": 4}
    return BertConfig(vocab_size=words, **sizes)
