"""What the user gave as MODEL: a name or an object, told apart without importing torch or its library."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from tokenproof._base.errors import InputError
from tokenproof._base.imported import Imported
from tokenproof._data.examples import Example
from tokenproof._models.settings import ReadingSettings

_CONFIGS = ("config.json", "adapter_config.json")
_PICKLES, _SETFIT_HEAD = (".pkl", ".pickle", ".joblib"), "model_head.pkl"


@dataclass(frozen=True)
class Given:
    model: Any
    tokenizer: Any
    settings: ReadingSettings
    rows: Sequence[Example]
    """Those that the run will ask about."""
    memory: Any = None
    """Where answers that cost something are kept."""

    @property
    def source(self) -> Any:
        return self.model.thing if isinstance(self.model, Imported) else self.model

    @property
    def is_quiet(self) -> bool:
        """Whether what the user's code prints goes to standard error."""
        return isinstance(self.model, Imported)


class OtherTaskError(InputError):
    """The network does not classify whole texts."""

    def __init__(self, message: str, class_names: Sequence[str]) -> None:
        super().__init__(message)
        self.class_names = class_names


def is_a(thing: Any, class_name: str, library: str = "") -> bool:
    bases = type(thing).__mro__
    return any(base.__name__ == class_name and base.__module__.startswith(library) for base in bases)


def is_module(thing: Any) -> bool:
    return is_a(thing, "Module", "torch.")


def estimator_in(source: Any) -> Any:
    """The scikit-learn estimator that it is, or whose method it is. Otherwise None."""
    owner = getattr(source, "__self__", source)
    return owner if is_a(owner, "BaseEstimator", "sklearn.") else None


def core_of(model: Any) -> Any:
    """The outermost transformers model in it, or None."""
    modules = model.modules() if is_module(model) else []
    return next((module for module in modules if is_a(module, "PreTrainedModel", "transformers.")), None)


def holds_network(source: Any) -> bool:
    network = core_of(getattr(source, "model", None)) or core_of(source)
    return network is not None and getattr(source, "tokenizer", None) is not None


def untracked(values: Any) -> Any:
    """A torch tensor as an array, and anything else as it is."""
    if not is_a(values, "Tensor", "torch"):
        return values
    values = values.detach().cpu()
    return (values.double() if values.is_floating_point() else values).numpy()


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
