"""Reading models and tokenizers from folders and the hub. No code that comes with them is ever run."""

import copy
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForSequenceClassification, AutoTokenizer
from transformers.utils import find_adapter_config_file
from transformers.utils import logging as transformers_logging

from tokenproof._errors import InputError, first_line, listing
from tokenproof._models import attention_only
from tokenproof._models.head import Head
from tokenproof._models.provenance import inherit_manipulations

ADAPTED_CONFIG = "classifier_config.json"
"""The model's config in an adapter's folder. As config.json, it would stop transformers finding the base."""


class NoTrainedHeadError(InputError):
    def __init__(self, name: str, missing: list[str]) -> None:
        super().__init__(
            f"{name} has no trained classification head (it lacks {listing(missing, 2)}), so its answers "
            f"would be random. Fine-tune it first, with `tokenproof train {name} DATA --out DIR`."
        )


def load_trained(name: str, tokenizer: Any = None) -> tuple[Any, Any]:
    """A classifier, with its LoRA adapter if it is one, and its tokenizer unless one is given."""
    if name == attention_only.NAME and not Path(name).is_dir():
        raise NoTrainedHeadError(name, ["all trained weights"])
    with _loading(name):
        if find_adapter_config_file(name):
            return _load_adapter(name, tokenizer)
        model, missing = _load_model(name)
        # A tagger's last layer has the name and the shape of a classifier's.
        saved_as = model.config.architectures or []
        if missing or any(own.endswith("ForTokenClassification") for own in saved_as):
            raise NoTrainedHeadError(name, missing or ["a head for whole texts"])
        return model, tokenizer or _load_tokenizer(name)


def load_with_new_head(name: str, tokenizer: Any, head: Head, embeddings: str) -> tuple[Any, Any]:
    """A checkpoint's body under a random head, drawn from torch's global generator."""
    if name == attention_only.NAME:
        bert, tokenizer = load_with_new_head(embeddings, tokenizer, head, embeddings="")
        if bert.config.model_type != "bert":
            raise InputError(f"{embeddings} is not a BERT model. Pass --embeddings with one that is.")
        return attention_only.AttentionOnlyForSequenceClassification.over_embeddings_of(bert), tokenizer
    with _loading(name):
        if find_adapter_config_file(name):
            pretrained, tokenizer = _load_adapter(name, tokenizer, needs_head=False)
        else:
            pretrained, _ = _load_model(name)
        return with_new_head(pretrained, head), tokenizer or _load_tokenizer(name)


def merged(model: Any) -> Any:
    """The plain transformers model. If it has an adapter, a copy with the adapter's weights merged in."""
    return copy.deepcopy(model).merge_and_unload() if hasattr(model, "merge_and_unload") else model


def with_new_head(model: Any, head: Head) -> Any:
    model = merged(model)
    config = type(model.config).from_dict(model.config.to_dict())
    config.id2label = dict(enumerate(head.labels))
    config.label2id = {label: i for i, label in enumerate(head.labels)}
    config.problem_type = head.kind
    fresh = AutoModelForSequenceClassification.from_config(config, dtype=torch.float32)
    body = model.base_model.state_dict()
    # In a network that is its own base model, the head is among these weights.
    fresh.base_model.load_state_dict(
        {name: weight for name, weight in body.items() if not name.startswith("classifier.")}, strict=False
    )
    return fresh


def _load_model(name: str, **overrides: Any) -> tuple[Any, list[str]]:
    config = AutoConfig.from_pretrained(name, trust_remote_code=False, **overrides)
    model, report = AutoModelForSequenceClassification.from_pretrained(
        name,
        config=config,
        dtype=torch.float32,
        trust_remote_code=False,
        weights_only=True,
        output_loading_info=True,
        ignore_mismatched_sizes=bool(overrides),
    )
    return model, sorted([*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])])


def _load_tokenizer(name: str) -> Any:
    tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    # Given a folder with no vocabulary, transformers builds a tokenizer of special tokens alone.
    if len(tokenizer) <= len(tokenizer.all_special_tokens) + 1:
        raise InputError(f"{name} has no tokenizer files. Save them there with tokenizer.save_pretrained().")
    return tokenizer


def _load_adapter(name: str, tokenizer: Any, needs_head: bool = True) -> tuple[Any, Any]:
    try:
        import peft
    except ImportError:
        raise InputError(f"{name} is a LoRA adapter. Install peft to load it: pip install peft") from None

    base = peft.PeftConfig.from_pretrained(name).base_model_name_or_path
    weights = peft.load_peft_weights(name, device="cpu")
    saved = _saved_config(name)
    model, missing = _load_model(base, **_adapter_labels(saved, weights))
    inherit_manipulations(model.config, saved)
    # The adapter must bring every weight that its base lacks. PEFT prefixes their names.
    untrained = [key for key in missing if f"base_model.model.{key}" not in weights]
    if untrained and needs_head:
        raise NoTrainedHeadError(name, untrained)
    has_tokenizer = (Path(name) / "tokenizer_config.json").exists()
    adapted = peft.PeftModel.from_pretrained(model, name, is_trainable=True, torch_device="cpu")
    return adapted, tokenizer or _load_tokenizer(name if has_tokenizer else base)


def _saved_config(adapter: str) -> dict[str, Any]:
    files = [Path(adapter) / name for name in (ADAPTED_CONFIG, "config.json")]
    return next((json.loads(file.read_bytes()) for file in files if file.exists()), {})


def _adapter_labels(saved: dict[str, Any], weights: dict[str, torch.Tensor]) -> dict[str, Any]:
    """An adapter does not record its labels: take a config saved beside it, or the size of its head."""
    if "id2label" in saved:
        kept = {key: saved[key] for key in ("label2id", "problem_type", "pad_token_id") if key in saved}
        return {**kept, "id2label": {int(i): label for i, label in saved["id2label"].items()}}
    last_layers = (".classifier.weight", ".score.weight", ".out_proj.weight", ".logits_proj.weight")
    sizes = [len(weight) for key, weight in weights.items() if key.endswith(last_layers)]
    return {"num_labels": sizes[0]} if sizes else {}


@contextmanager
def _loading(name: str) -> Iterator[None]:
    if os.path.isfile(name):  # Path.is_file raises on a name that no file could have
        raise InputError(f"{name} is a file. Name the folder that holds the model's config.json.")
    if os.path.isdir(name):
        if not any((Path(name) / file).exists() for file in ("config.json", "adapter_config.json")):
            inner = Path(name) / "model"
            fix = f"Use {inner}" if inner.is_dir() else "Name a folder written by save_pretrained()"
            raise InputError(f"The folder {name} holds no model: it has no config.json. {fix}.")
    elif name.startswith((".", "/")) or name.count("/") > 1:
        raise InputError(f"The model folder {name} does not exist. Check the path.")
    try:
        with quiet_transformers():
            yield
    except InputError:
        raise
    except Exception as error:  # the hub, safetensors, tokenizers and pickle share no base class of errors
        raise InputError(
            f"Cannot load the model {name!r}: {first_line(error)}. Check the folder or the hub name; "
            "a model that is not cached also needs the network."
        ) from error


@contextmanager
def quiet_transformers() -> Iterator[None]:
    """Its load reports advise training a head that we either refuse or are about to train."""
    verbosity, bars = transformers_logging.get_verbosity(), transformers_logging.is_progress_bar_enabled()
    transformers_logging.set_verbosity_error()
    transformers_logging.disable_progress_bar()
    try:
        yield
    finally:
        transformers_logging.set_verbosity(verbosity)
        if bars:
            transformers_logging.enable_progress_bar()
