"""What the user gave as MODEL, and telling what it is without importing the library that it comes from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tokenproof._base.errors import InputError
from tokenproof._data.examples import Example
from tokenproof._models.imported import Imported
from tokenproof._models.settings import ReadingSettings


@dataclass(frozen=True)
class Given:
    source: Any
    tokenizer: Any
    settings: ReadingSettings
    rows: Sequence[Example]
    """Those that the run will ask about."""
    memory: Any = None
    """Where answers that cost something are kept."""
    is_quiet: bool = False
    """Whether what the user's code prints goes to standard error."""

    @classmethod
    def of(
        cls,
        source: Any,
        tokenizer: Any,
        settings: ReadingSettings,
        rows: Sequence[Example],
        memory: Any = None,
    ) -> "Given":
        if isinstance(source, Imported):
            return cls(source.thing, tokenizer, settings, rows, memory, is_quiet=True)
        return cls(source, tokenizer, settings, rows, memory)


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
