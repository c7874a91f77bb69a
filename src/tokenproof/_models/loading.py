"""Reading any transformers model or tokenizer from a folder or the hub. No code that comes with it is run."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig, AutoTokenizer
from transformers.utils import logging as transformers_logging

from tokenproof._errors import InputError, first_line


def load_pretrained(auto_class: Any, name: str, **overrides: Any) -> tuple[Any, list[str]]:
    """The model in fp32, and the names of the weights that the checkpoint lacks."""
    with loading(name):
        config = AutoConfig.from_pretrained(name, trust_remote_code=False, **overrides)
        model, report = auto_class.from_pretrained(
            name,
            config=config,
            dtype=torch.float32,
            trust_remote_code=False,
            weights_only=True,
            output_loading_info=True,
            ignore_mismatched_sizes=bool(overrides),
        )
    return model, sorted([*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])])


def load_tokenizer(name: str) -> Any:
    with loading(name):
        tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    # Given a folder with no vocabulary, transformers builds a tokenizer of special tokens alone.
    if len(tokenizer) <= len(tokenizer.all_special_tokens) + 1:
        raise InputError(f"{name} has no tokenizer files. Save them there with tokenizer.save_pretrained().")
    return tokenizer


@contextmanager
def loading(name: str) -> Iterator[None]:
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
