"""What a model's name stands for: a folder, or a hub repository at some revision. It needs no torch."""

import os
from pathlib import Path
from typing import NamedTuple

from tokenproof._base.errors import InputError

_CONFIGS = ("config.json", "adapter_config.json")
_PICKLES, _SETFIT_HEAD = (".pkl", ".pickle", ".joblib"), "model_head.pkl"


class Location(NamedTuple):
    path: str
    """A folder, or a repository's id."""
    revision: str | None = None

    @classmethod
    def of(cls, name: str) -> "Location":
        """A hub name may end in @revision, which no repository's id can."""
        if os.path.exists(name):
            return cls(name)
        repository, _, revision = name.partition("@")
        return cls(repository, revision or None)


def name_of(source: object) -> str | None:
    """The hub name or folder; None for a live model."""
    if isinstance(source, str | os.PathLike):
        return os.path.expanduser(source)  # a Path would rewrite a hub name
    return None


def require_loadable(name: str) -> None:
    """As far as the files on this machine tell."""
    if (os.path.isfile(name) and name.lower().endswith(_PICKLES)) or os.path.isfile(f"{name}/{_SETFIT_HEAD}"):
        raise InputError(
            f"{name} holds a pickle, which could run code, so it is not loaded. Load it yourself and pass "
            "the object, or from the shell name a module that does, as in my_models:classifier."
        )
    if os.path.isfile(name):  # Path.is_file raises on a name that no file could have
        raise InputError(f"{name} is a file. Name the folder that holds the model's config.json.")
    if os.path.isdir(name):
        if not any((Path(name) / file).exists() for file in _CONFIGS):
            inner = [config.parent for file in _CONFIGS for config in Path(name).glob(f"*/{file}")]
            last = max(
                inner, key=lambda folder: (len(folder.name), folder.name), default=None
            )  # checkpoint-N
            fix = f"Use {last}" if last else "Name a folder written by save_pretrained()"
            raise InputError(f"The folder {name} holds no model: it has no config.json. {fix}.")
    elif name.startswith((".", "/")) or Location.of(name).path.count("/") > 1:
        raise InputError(f"The model folder {name} does not exist. Check the path.")


def commit_of(name: str) -> str | None:
    """The commit that a hub model was just loaded from, as the cache records it."""
    from huggingface_hub import HfApi
    from huggingface_hub.errors import RevisionResolutionError

    if os.path.exists(name):
        return None
    repository, revision = Location.of(name)
    try:
        return HfApi().resolve_revision(repository, revision=revision, local_files_only=True).resolved
    except (RevisionResolutionError, ValueError):  # not the hub's, such as "cnn" or a live model
        return None
