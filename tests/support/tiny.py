"""Small random models of every supported architecture, each with a tokenizer of its family's kind."""

import copy
from functools import cache

import torch
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers
from transformers import AutoConfig, AutoModelForSequenceClassification, PreTrainedTokenizerFast

from tokenproof._models.networks.attention_only import NAME as ATTENTION_ONLY
from tokenproof._models.networks.word_networks import NETWORKS

WORDS = "a the film plot cast was is very not and but good great fine bad dull awful it ending long music"
TEXTS = ["the film was not very good.", "awful", "a great cast, but the overlong plot is dull and bad!"]

_LETTERS = "abcdefghijklmnopqrstuvwxyz0123456789.,!?'-[]<>/"
_SPECIAL = {"cls": "[CLS]", "pad": "[PAD]", "sep": "[SEP]", "unk": "[UNK]", "mask": "[MASK]"}
_ENCODER_TEMPLATE = ("[CLS] $A [SEP]", "[CLS] $A [SEP] $B:1 [SEP]:1")
_XLNET_TEMPLATE = ("$A [SEP] [CLS]:2", "$A [SEP] $B:1 [SEP]:1 [CLS]:2")


def _wordpiece():
    pieces = [*_SPECIAL.values(), *WORDS.split(), "over", "##long", *_LETTERS, *(f"##{c}" for c in _LETTERS)]
    backend = Tokenizer(
        models.WordPiece({p: i for i, p in enumerate(dict.fromkeys(pieces))}, unk_token="[UNK]")
    )
    backend.normalizer = normalizers.BertNormalizer()
    backend.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    return backend


def _byte_level():
    backend = Tokenizer(models.BPE())
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=400,
        special_tokens=list(_SPECIAL.values()),
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    backend.train_from_iterator([WORDS, f" {WORDS}"], trainer)
    return backend


def _unigram():
    pieces = [*_SPECIAL.values(), *(f"▁{word}" for word in WORDS.split()), "▁", *_LETTERS]
    backend = Tokenizer(models.Unigram([(piece, -1.0) for piece in pieces], unk_id=3))
    backend.normalizer = normalizers.NFKC()
    backend.pre_tokenizer = pre_tokenizers.Metaspace()
    return backend


def _tokenizer(backend, template, roles, token_types=False, **settings):
    if template:
        backend.post_processor = processors.TemplateProcessing(*template, [("[CLS]", 0), ("[SEP]", 2)])
    return PreTrainedTokenizerFast(
        tokenizer_object=backend,
        model_input_names=["input_ids", *["token_type_ids"] * token_types, "attention_mask"],
        **{f"{role}_token": token for role, token in roles.items()},
        **settings,
    )


TOKENIZERS = {
    "wordpiece": lambda: _tokenizer(_wordpiece(), _ENCODER_TEMPLATE, _SPECIAL, token_types=True),
    "byte-level": lambda: _tokenizer(_byte_level(), _ENCODER_TEMPLATE, _SPECIAL),
    "unigram": lambda: _tokenizer(_unigram(), _ENCODER_TEMPLATE, _SPECIAL),
    "xlnet": lambda: _tokenizer(_unigram(), _XLNET_TEMPLATE, _SPECIAL, token_types=True, padding_side="left"),
    # No template, padding or mask, like GPT-2's: occlusion puts in the unknown token.
    "gpt2": lambda: _tokenizer(_byte_level(), None, {"unk": "[UNK]", "bos": "[UNK]"}),
    # Not even an unknown token, like Llama 3's: occlusion deletes.
    "llama": lambda: _tokenizer(_byte_level(), ("[CLS] $A", "[CLS] $A [CLS] $B"), {"bos": "[CLS]"}),
}

_BERT = {
    "hidden_size": 16,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "intermediate_size": 24,
    "max_position_embeddings": 64,
}
_DECODER = {**_BERT, "num_key_value_heads": 1}
# Where e goes straight into a norm, only a large epsilon leaves grad-x-input more than rounding noise.
_MODERN = {
    **_BERT,
    "norm_eps": 0.05,
    "local_attention": 4,
    "global_attn_every_n_layers": 2,
    "cls_token_id": 0,
    "sep_token_id": 2,
}
_XLNET = {"d_model": 16, "n_layer": 2, "n_head": 2, "d_inner": 24, "d_head": 8}
_DEBERTA = {
    **_BERT,
    "pooler_hidden_size": 16,
    "layer_norm_eps": 0.05,
    "relative_attention": True,
    "pos_att_type": ["p2c", "c2p"],
    "position_buckets": 8,
    "norm_rel_ebd": "layer_norm",
    "share_att_key": True,
    "position_biased_input": False,
    "conv_kernel_size": 3,
    "conv_act": "gelu",
}

# name → model type, tokenizer, config
ARCHITECTURES = {
    "bert": ("bert", "wordpiece", _BERT),
    "distilbert": ("distilbert", "wordpiece", {"dim": 16, "n_layers": 2, "n_heads": 2, "hidden_dim": 24}),
    "albert": ("albert", "unigram", {**_BERT, "embedding_size": 8, "num_hidden_layers": 3}),
    "roberta": ("roberta", "byte-level", _BERT),
    "xlm-roberta": ("xlm-roberta", "unigram", _BERT),
    "electra": ("electra", "wordpiece", {**_BERT, "embedding_size": 8}),
    "modernbert": ("modernbert", "byte-level", _MODERN),
    "modernbert-mean": ("modernbert", "byte-level", {**_MODERN, "classifier_pooling": "mean"}),
    "deberta-v2": ("deberta-v2", "unigram", _DEBERTA),
    "mpnet": ("mpnet", "wordpiece", _BERT),
    "xlnet": ("xlnet", "xlnet", _XLNET),
    "xlnet-first": ("xlnet", "xlnet", {**_XLNET, "summary_type": "first"}),
    "xlnet-mean": ("xlnet", "xlnet", {**_XLNET, "summary_type": "mean"}),
    "gpt2": (
        "gpt2",
        "gpt2",
        {"n_embd": 16, "n_layer": 2, "n_head": 2, "n_positions": 64, "pad_token_id": None},
    ),
    "llama": ("llama", "llama", _DECODER),
    ATTENTION_ONLY: (ATTENTION_ONLY, "wordpiece", _BERT),
}
UNLISTED = {
    "camembert": ("camembert", "unigram", _BERT),
    "megatron-bert": ("megatron-bert", "wordpiece", _BERT),
    "phi": ("phi", "llama", _DECODER),
}
# They compute as Llama does, but for their norms and windows, so only the formulas' tests take them all.
LIKE_LLAMA = {
    "mistral": ("mistral", "llama", {**_DECODER, "sliding_window": 4}),
    "qwen2": ("qwen2", "llama", _DECODER),
    "qwen3": ("qwen3", "llama", {**_DECODER, "head_dim": 8}),
    "gemma": ("gemma", "llama", {**_DECODER, "head_dim": 8}),
    "gemma2": ("gemma2", "llama", {**_DECODER, "head_dim": 8, "sliding_window": 4}),
    "gemma3": ("gemma3_text", "llama", {**_DECODER, "head_dim": 8, "sliding_window": 4}),
}
SELF_PADDING = {
    "longformer": ("longformer", "byte-level", {**_BERT, "attention_window": 8, "sep_token_id": 2}),
    "big-bird": (
        "big_bird",
        "unigram",
        {**_BERT, "block_size": 2, "num_random_blocks": 1, "sep_token_id": 2},
    ),
}
WORD_NETWORKS = {name: (name, "wordpiece", {"hidden_size": 8, "features": 6}) for name in NETWORKS}


@cache
def _shared_tokenizer(kind):
    return TOKENIZERS[kind]()


def tokenizer_of(kind):
    return copy.deepcopy(_shared_tokenizer(kind))


def build(name, dtype=torch.float32, *, trainable=False, **overrides):
    """A model in eval mode and its tokenizer.

    Unless it is to be trained, every weight is drawn large, so that attention is far from uniform
    and no bias or norm is left at a value that would hide a mistake.
    """
    model_type, kind, fields = (ARCHITECTURES | UNLISTED | LIKE_LLAMA | SELF_PADDING | WORD_NETWORKS)[name]
    tokenizer = tokenizer_of(kind)
    ids = {"vocab_size": len(tokenizer), "pad_token_id": 1, "bos_token_id": 0, "eos_token_id": 2}
    config = AutoConfig.for_model(model_type, **{**ids, "num_labels": 3, **fields, **overrides})
    torch.manual_seed(0)
    model = AutoModelForSequenceClassification.from_config(config)
    if not trainable:
        with torch.no_grad():
            for key, weight in model.named_parameters():
                is_norm_scale = weight.ndim == 1 and key.endswith("weight")
                weight.normal_(1.0 if is_norm_scale else 0.0, 0.3)
    return model.to(dtype).eval(), tokenizer


def with_lora(model):
    """The model under an adapter that changes its answers."""
    import peft

    config = peft.LoraConfig(task_type="SEQ_CLS", r=2, target_modules="all-linear", init_lora_weights=False)
    return peft.get_peft_model(model, config).eval()
