"""The embedding table that a small network starts from, with the tokenizer that indexes it."""

import os
from pathlib import Path
from typing import Any

import torch
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers, processors
from torch import Tensor
from transformers import AutoModel, PreTrainedTokenizerFast

from tokenproof._data import vectors
from tokenproof._data.files import format_suffix
from tokenproof._models.networks.loading import load_pretrained, load_tokenizer

_MARKERS = {"pad_token": "[PAD]", "unk_token": "[UNK]", "sep_token": "[SEP]"}
# "n't" and "'s" stand alone, as in the text that GloVe was trained on.
_TOKEN = r"\w+(?=n't\b)|n't\b|'(?:s|re|ve|ll|d|m)\b|\w+|\S"
_RMS = 0.4


def load_word_table(source: str) -> tuple[Tensor, Any]:
    """From a file of word vectors, or from a checkpoint."""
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
    return _RMS * centred / centred.square().mean().sqrt().clamp(min=1e-12)
