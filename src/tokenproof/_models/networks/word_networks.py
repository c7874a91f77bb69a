"""The small networks of the TEF paper, as ordinary transformers models: a CNN and two LSTMs.

The paper's appendix gives no sizes, so these are conventional ones.
"""

import os
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import torch
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers, processors
from torch import Tensor, nn
from transformers import (
    AutoConfig,
    AutoModel,
    AutoModelForSequenceClassification,
    PreTrainedConfig,
    PreTrainedModel,
    PreTrainedTokenizerFast,
)
from transformers.modeling_outputs import SequenceClassifierOutput

from tokenproof._data import vectors
from tokenproof._data.files import format_suffix
from tokenproof._models.head import Head
from tokenproof._models.networks.hardware import without_cudnn
from tokenproof._models.networks.loading import load_pretrained, load_tokenizer

_MARKERS = {"pad_token": "[PAD]", "unk_token": "[UNK]", "sep_token": "[SEP]"}
# "n't" and "'s" stand alone, as in the text that GloVe was trained on.
_TOKEN = r"\w+(?=n't\b)|n't\b|'(?:s|re|ve|ll|d|m)\b|\w+|\S"
_EMBEDDING_RMS = 0.4


class WordNetworkConfig(PreTrainedConfig):
    vocab_size: int = 2
    hidden_size: int = 300
    """The width of the word vectors."""
    features: int = 128
    """The width of one bank of filters, or of one direction."""
    dropout: float = 0.5
    pad_token_id: int = 0
    # For estimates of memory.
    num_hidden_layers: int = 1
    num_attention_heads: int = 1


class CnnConfig(WordNetworkConfig):
    model_type = "cnn"


class LstmConfig(WordNetworkConfig):
    model_type = "lstm"


class LstmAttentionConfig(WordNetworkConfig):
    model_type = "lstm-attention"


class WordNetwork(PreTrainedModel):
    """Word vectors, a summary of them that ignores padding, and a linear head."""

    def __init__(self, config: WordNetworkConfig, summary_width: int) -> None:
        super().__init__(config)
        self.embeddings = nn.Embedding(config.vocab_size, config.hidden_size)
        self.dropout = nn.Dropout(config.dropout)
        self.classifier = nn.Linear(summary_width, config.num_labels)

    def _init_weights(self, module: nn.Module) -> None:
        """Each layer keeps the start that torch gave it."""

    def get_input_embeddings(self) -> nn.Module:
        return self.embeddings

    def summarize(self, e: Tensor, real: Tensor) -> Tensor:
        raise NotImplementedError

    def forward(
        self, input_ids: Tensor, attention_mask: Tensor | None = None, labels: Tensor | None = None, **_: Any
    ) -> SequenceClassifierOutput:
        real = (torch.ones_like(input_ids) if attention_mask is None else attention_mask).bool()
        e = self.dropout(self.embeddings(input_ids))
        logits = self.classifier(self.dropout(self.summarize(e, real)))
        loss = None if labels is None else Head.of(self.config).task_loss(logits, labels).mean()
        return SequenceClassifierOutput(loss=loss, logits=logits)


class CnnForSequenceClassification(WordNetwork):
    """Kim 2014: filters over three, four and five tokens, each keeping its maximum."""

    config_class = CnnConfig
    WIDTHS = (3, 4, 5)

    def __init__(self, config: CnnConfig) -> None:
        super().__init__(config, len(self.WIDTHS) * config.features)
        self.filters = nn.ModuleList(nn.Conv1d(config.hidden_size, config.features, w) for w in self.WIDTHS)
        self.post_init()

    def summarize(self, e: Tensor, real: Tensor) -> Tensor:
        e = (e * real[..., None]).mT  # padding then looks like the space beyond the text's ends
        maps = (
            convolve(nn.functional.pad(e, ((width - 1) // 2, width // 2))).relu() * real[:, None]
            for convolve, width in zip(self.filters, self.WIDTHS, strict=True)
        )
        return torch.cat([feature_map.amax(-1) for feature_map in maps], -1)


class BothWays(nn.Module):
    """An LSTM in each direction. Packed sequences would do the same, several times more slowly on a CPU."""

    def __init__(self, config: WordNetworkConfig) -> None:
        super().__init__()
        self.rightward, self.leftward = (
            nn.LSTM(config.hidden_size, config.features, batch_first=True) for _ in range(2)
        )

    def forward(self, e: Tensor, real: Tensor) -> Tensor:
        positions = torch.arange(real.shape[1], device=real.device)
        states = []
        for lstm, time in ((self.rightward, positions), (self.leftward, -positions)):
            order = torch.where(real, time, len(positions)).argsort(-1)[..., None]  # padding is read last
            with (
                # cuDNN has no backward pass in eval mode, and no second derivative.
                nullcontext() if self.training else without_cudnn(),
                torch.autocast(e.device.type, enabled=False),  # many CPUs have no LSTM in bf16
            ):
                read, _ = lstm(e.take_along_dim(order, 1))
            states.append(read.take_along_dim(order.argsort(1), 1))
        return torch.cat(states, -1)


class LstmForSequenceClassification(WordNetwork):
    """The maximum of each state over the text."""

    config_class = LstmConfig

    def __init__(self, config: LstmConfig) -> None:
        super().__init__(config, 2 * config.features)
        self.lstm = BothWays(config)
        self.post_init()

    def summarize(self, e: Tensor, real: Tensor) -> Tensor:
        return self.lstm(e, real).masked_fill(~real[..., None], -torch.inf).amax(1)


class LstmAttentionForSequenceClassification(WordNetwork):
    """The states, weighted by additive attention."""

    config_class = LstmAttentionConfig

    def __init__(self, config: LstmAttentionConfig) -> None:
        super().__init__(config, 2 * config.features)
        self.lstm = BothWays(config)
        self.key = nn.Linear(2 * config.features, config.features)
        self.query = nn.Linear(config.features, 1, bias=False)
        self.post_init()

    def summarize(self, e: Tensor, real: Tensor) -> Tensor:
        h = self.lstm(e, real)
        scores = self.query(self.key(h).tanh()).squeeze(-1).masked_fill(~real, -torch.inf)
        A = nn.functional.softmax(scores[:, None, None], dim=-1)  # one head with one query
        return torch.matmul(A, h[:, None]).flatten(1)


NETWORKS: dict[str, Any] = {
    "cnn": CnnForSequenceClassification,
    "lstm": LstmForSequenceClassification,
    "lstm-attention": LstmAttentionForSequenceClassification,
}

for _name, _network in NETWORKS.items():
    AutoConfig.register(_name, _network.config_class)
    AutoModelForSequenceClassification.register(_network.config_class, _network)


def load_word_table(source: str) -> tuple[Tensor, Any]:
    """The embeddings to start from, and their tokenizer: from a file of word vectors, or a checkpoint."""
    path = Path(os.path.expanduser(source))
    if os.path.isfile(path) or (format_suffix(path) in vectors.SUFFIXES and not os.path.isdir(path)):
        return _from_file(path)
    name = os.path.expanduser(source)
    table = load_pretrained(AutoModel, name)[0].get_input_embeddings().weight.detach()
    return _standardized(table), load_tokenizer(name)


def _from_file(path: Path) -> tuple[Tensor, Any]:
    found = vectors.read_vectors(path)
    kept = [i for i, word in enumerate(found.words) if word not in _MARKERS.values()]
    words = [found.words[i] for i in kept]
    table = _standardized(torch.from_numpy(found.vectors[kept]))
    return torch.cat([table.new_zeros(len(_MARKERS), table.shape[1]), table]), _word_tokenizer(words)


def _word_tokenizer(words: list[str]) -> Any:
    vocabulary = {word: i for i, word in enumerate([*_MARKERS.values(), *words])}
    backend = Tokenizer(models.WordLevel(vocabulary, unk_token=_MARKERS["unk_token"]))
    steps = [normalizers.NFC(), normalizers.Replace("’", "'")]
    is_uncased = sum(word != word.lower() for word in words) <= len(words) / 100
    backend.normalizer = normalizers.Sequence([*steps, *[normalizers.Lowercase()] * is_uncased])
    backend.pre_tokenizer = pre_tokenizers.Split(Regex(_TOKEN), "removed", invert=True)
    separator = _MARKERS["sep_token"]
    backend.post_processor = processors.TemplateProcessing(
        "$A", f"$A {separator} $B", [(separator, vocabulary[separator])]
    )
    return PreTrainedTokenizerFast(tokenizer_object=backend, **_MARKERS)


def _standardized(table: Tensor) -> Tensor:
    """Centred and at one scale, so that one learning rate suits vectors from anywhere."""
    centred = table - table.mean(0)
    return _EMBEDDING_RMS * centred / centred.square().mean().sqrt().clamp(min=1e-12)
