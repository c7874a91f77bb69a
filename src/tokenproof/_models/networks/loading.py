"""Reading any transformers model or tokenizer from a folder or the hub. No code that comes with it is run."""

import os
import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import torch
from transformers import AutoConfig, AutoTokenizer
from transformers.utils import logging as transformers_logging
from transformers.utils.hub import resolve_revision

from tokenproof._base.errors import InputError, first_line, warn
from tokenproof._base.hub import CHECK_THE_NAME, advice_on, cache_if_unreachable
from tokenproof._models.given import Location, require_loadable
from tokenproof._models.networks.memory import room_for

_ASK_FOR_CODE = (
    "If you trust that code, load the model with transformers and trust_remote_code=True, and pass "
    "(model, tokenizer) to tokenproof's Python call."
)

_being_loaded: ContextVar[dict[str, Location] | None] = ContextVar("models_being_loaded", default=None)


def load_config(name: str, **overrides: Any) -> Any:
    with loading(name) as (path, revision):
        return AutoConfig.from_pretrained(path, revision=revision, trust_remote_code=False, **overrides)


def load_pretrained(
    auto_class: Any, name: str, *, keep_bf16: bool = False, **overrides: Any
) -> tuple[Any, list[str]]:
    """The model, and the names of the weights that the checkpoint lacks.

    It is in fp32, unless it is stored in bf16 and may be kept so. No weight is ever rounded.
    """
    with loading(name) as (path, revision), room_for(name, torch.device("cpu")):
        config = load_config(name, **overrides)
        model, report = auto_class.from_pretrained(
            path,
            revision=revision,
            config=config,
            dtype=torch.bfloat16 if keep_bf16 and config.dtype == torch.bfloat16 else torch.float32,
            use_kernels=False,
            trust_remote_code=False,
            weights_only=True,
            output_loading_info=True,
            ignore_mismatched_sizes=bool(overrides),
        )
    if auto_class.__name__ in (getattr(config, "auto_map", None) or {}):
        warn(
            f"{name} comes with custom code, which is not run, so it is read as a stock {config.model_type} "
            f"and may answer differently. {_ASK_FOR_CODE}"
        )
    return model, sorted([*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])])


def load_tokenizer(name: str) -> Any:
    with loading(name) as (path, revision):
        tokenizer = AutoTokenizer.from_pretrained(path, revision=revision, trust_remote_code=False)
    # Given a folder with no vocabulary, transformers builds a tokenizer of special tokens alone.
    if len(tokenizer) <= len(tokenizer.all_special_tokens) + 1:
        raise InputError(f"{name} has no tokenizer files. Save them there with tokenizer.save_pretrained().")
    return tokenizer


@contextmanager
def loading(name: str) -> Iterator[Location]:
    if location := (_being_loaded.get() or {}).get(name):  # the outer block explains an error
        yield location
        return
    require_loadable(name)
    try:
        with quiet_transformers(), _located(name) as location:
            yield location
    except InputError:
        raise
    except pickle.UnpicklingError as error:
        raise InputError(
            f"The pickled weights of {name} are damaged, or hold more than tensors and could run code. "
            "Save them again with save_pretrained(), from a source that you trust."
        ) from error
    except Exception as error:  # the hub, safetensors and tokenizers share no base class of errors
        if "trust_remote_code" in str(error):
            raise InputError(f"{name} needs custom code, which is not run. {_ASK_FOR_CODE}") from error
        if os.path.isdir(name):
            raise InputError(
                f"Cannot load the model {name!r}: {first_line(error)}. Check its files."
            ) from error
        advice = advice_on(error) or CHECK_THE_NAME
        raise InputError(
            f"There is no folder {name!r}, and loading it from the hub failed: {first_line(error)}. {advice}"
        ) from error


@contextmanager
def _located(name: str) -> Iterator[Location]:
    """The hub is asked once for all of a model's files, so that they come from one commit."""
    known = _being_loaded.get() or {}
    if os.path.isdir(name):
        yield Location(name)
        return
    repository, revision = Location.of(name)
    with cache_if_unreachable(repository):
        location = Location(repository, resolve_revision(repository, revision))
        token = _being_loaded.set(known | {name: location})
        try:
            yield location
        finally:
            _being_loaded.reset(token)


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
