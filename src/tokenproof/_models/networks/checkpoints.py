"""Classifiers from checkpoints: as they were trained, under an adapter, or with a new head."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from transformers import AutoModelForSequenceClassification
from transformers.utils import cached_file, find_adapter_config_file

from tokenproof._base.errors import InputError, flag, listing
from tokenproof._base.shell import shell_word
from tokenproof._models.given import Location, OtherTaskError
from tokenproof._models.head import Head
from tokenproof._models.networks import attention_only, word_networks
from tokenproof._models.networks.loading import load_config, load_pretrained, load_tokenizer, loading
from tokenproof._models.networks.memory import copied, room_for
from tokenproof._models.networks.provenance import ADAPTER_CONFIG, BASE, base_folder, inherit_manipulations
from tokenproof._models.networks.word_networks import load_word_table

OWN_NETWORKS = (attention_only.NAME, *word_networks.NETWORKS)

ADAPTED_CONFIG = "classifier_config.json"
"""The model's config in an adapter's folder. As config.json, it would stop transformers finding the base."""


class NoTrainedHeadError(OtherTaskError):
    def __init__(self, name: str, missing: list[str], saved_as: Sequence[str] = ()) -> None:
        fault = "has no trained classification head"
        if missing:
            fault += f" (it lacks {listing(missing, 2)}), so its answers would be random"
        else:
            fault += " for whole texts. It tags tokens, and only explain and audit take such a model as it is"
        command = f"tokenproof train {shell_word(name)} DATA --out DIR"
        super().__init__(f"{name} {fault}. Fine-tune it first, with `{command}`.", saved_as)


def load_trained(name: str, tokenizer: Any = None, *, keep_bf16: bool = False) -> tuple[Any, Any]:
    """A classifier, with its LoRA adapter if it is one, and its tokenizer unless one is given."""
    if name in OWN_NETWORKS and not Path(name).is_dir():
        raise NoTrainedHeadError(name, ["all trained weights"])
    with loading(name):
        if base := base_of_adapter(name):
            return _load_adapter(name, base, tokenizer, keep_bf16=keep_bf16)
        # A tagger's last layer has the name and the shape of a classifier's.
        saved_as = load_config(name).architectures or []
        if any(saved_class.endswith("ForTokenClassification") for saved_class in saved_as):
            raise NoTrainedHeadError(name, [], saved_as)
        model, missing = load_pretrained(AutoModelForSequenceClassification, name, keep_bf16=keep_bf16)
        if missing:
            raise NoTrainedHeadError(name, missing, saved_as)
        return model, tokenizer or load_tokenizer(name)


def load_with_new_head(
    name: str, tokenizer: Any, head: Head, embeddings: str, torch_init: bool = False
) -> tuple[Any, Any]:
    """A checkpoint's body under a random head, drawn from torch's global generator."""
    if name in word_networks.NETWORKS:
        table, tokenizer = load_word_table(embeddings)
        network = word_networks.NETWORKS[name]
        words, width = table.shape
        config = network.config_class(
            vocab_size=words, hidden_size=width, pad_token_id=tokenizer.pad_token_id or 0
        )
        model = network(head.write_to(config))
        model.embeddings.load_state_dict({"weight": table})
        return model, tokenizer
    if name == attention_only.NAME:
        bert, tokenizer = load_with_new_head(embeddings, tokenizer, head, embeddings="")
        if bert.config.model_type != "bert":
            raise InputError(f"{embeddings} is not a BERT model. Pass {flag.embeddings} with one that is.")
        network_class = attention_only.AttentionOnlyForSequenceClassification
        return network_class.over_embeddings_of(bert, torch_init), tokenizer
    with loading(name):
        if base := base_of_adapter(name):
            pretrained, tokenizer = _load_adapter(name, base, tokenizer, needs_head=False)
        else:
            pretrained, _ = load_pretrained(AutoModelForSequenceClassification, name)
        return with_new_head(pretrained, head), tokenizer or load_tokenizer(name)


def merged(model: Any) -> Any:
    """The plain transformers model. If it has an adapter, a copy with the adapter's weights merged in."""
    if not hasattr(model, "merge_and_unload"):
        return model
    return copied(model, torch.device("cpu")).merge_and_unload()  # the device may have no room for two


def with_new_head(model: Any, head: Head) -> Any:
    model = merged(model)
    config = head.write_to(type(model.config).from_dict(model.config.to_dict() | {"dtype": "float32"}))
    # Its own class: for one with custom code, an auto class would ask on the terminal, or take the stock one.
    with room_for("A copy of the model", torch.device("cpu")):
        fresh = type(model)(config).float()
    body = model.base_model.state_dict()
    # In a network that is its own base model, the head is among these weights.
    fresh.base_model.load_state_dict(
        {name: weight for name, weight in body.items() if not name.startswith("classifier.")}, strict=False
    )
    return fresh


def base_of_adapter(adapter: str) -> str | None:
    """Its name, at the revision that the adapter was trained on. None if that is no adapter."""
    with loading(adapter) as (path, revision):
        if not (file := find_adapter_config_file(path, revision=revision)):
            return None
        config = json.loads(Path(file).read_bytes())
    if not (base := config.get(BASE)):
        raise InputError(f"{adapter} does not name its base. Set {BASE} in its {ADAPTER_CONFIG}.")
    if folder := base_folder(base, adapter):  # which has no revisions
        return folder
    if base.startswith((".", "/", "~")):
        raise InputError(f"The base of {adapter} is not at {base}. Correct {BASE} in its {ADAPTER_CONFIG}.")
    return f"{base}@{revision}" if (revision := config.get("revision")) else base


def _load_adapter(
    name: str, base: str, tokenizer: Any, needs_head: bool = True, keep_bf16: bool = False
) -> tuple[Any, Any]:
    try:
        import peft
    except ImportError:
        raise InputError(f"{name} is a LoRA adapter. Install peft to load it: pip install peft") from None

    path, revision = Location.of(name)
    if needs_head and peft.PeftConfig.from_pretrained(path, revision=revision).task_type == "TOKEN_CLS":
        raise InputError(
            f"{name} is an adapter for tagging tokens. Load it with PEFT and pass (model, tokenizer), or "
            "merge it into its base with merge_and_unload(), and save that."
        )
    weights = peft.load_peft_weights(path, device="cpu", revision=revision)
    saved = _saved_config(name)
    model, missing = load_pretrained(
        AutoModelForSequenceClassification, base, keep_bf16=keep_bf16, **_adapter_labels(saved, weights)
    )
    inherit_manipulations(model.config, saved)
    # The adapter must bring every weight that its base lacks. PEFT prefixes their names.
    untrained = [key for key in missing if f"base_model.model.{key}" not in weights]
    if untrained and needs_head:
        raise NoTrainedHeadError(name, untrained)
    has_tokenizer = _file_of(name, "tokenizer_config.json")
    adapted = peft.PeftModel.from_pretrained(
        model, path, revision=revision, is_trainable=True, torch_device="cpu"
    )
    return adapted, tokenizer or load_tokenizer(name if has_tokenizer else base)


def _saved_config(adapter: str) -> dict[str, Any]:
    file = _file_of(adapter, ADAPTED_CONFIG) or _file_of(adapter, "config.json")
    return json.loads(Path(file).read_bytes()) if file else {}


def _file_of(adapter: str, name: str) -> str | None:
    """Its path, in the adapter's folder or in the hub's cache."""
    path, revision = Location.of(adapter)
    try:
        return cached_file(path, name, revision=revision)
    except OSError:
        return None


def _adapter_labels(saved: dict[str, Any], weights: dict[str, torch.Tensor]) -> dict[str, Any]:
    """An adapter does not record its labels: take a config saved beside it, or the size of its head."""
    if "id2label" in saved:
        kept: dict[str, Any] = {
            key: saved[key] for key in ("label2id", "problem_type", "pad_token_id") if key in saved
        }
        return {**kept, "id2label": {int(i): label for i, label in saved["id2label"].items()}}
    last_layers = (".classifier.weight", ".score.weight", ".out_proj.weight", ".logits_proj.weight")
    sizes = [len(weight) for key, weight in weights.items() if key.endswith(last_layers)]
    return {"num_labels": sizes[0]} if sizes else {}
