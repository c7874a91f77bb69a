"""What the shell does before torch loads, which takes seconds: find the mistakes, and ready the process.

The Python calls check all of this again. A data file that is read here is handed on, and not read twice.
"""

import gc
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from tokenproof._base.errors import InputError, flag
from tokenproof._base.hub import CHECK_THE_NAME, lacks_model
from tokenproof._base.imported import Imported, named_in_shell
from tokenproof._base.options import OR_OBJECT, Call, InMemory
from tokenproof._cli.commands import Command, imported
from tokenproof._data.files import read_file
from tokenproof._data.reading import Columns
from tokenproof._data.settings import DataSettings
from tokenproof._data.sources import ReadFile, file_named
from tokenproof._models.given import Location, require_loadable
from tokenproof._models.settings import NETWORKS


def checked(call: type[Call], arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments as the Python call takes them. Data is read last, since that can take a while."""
    arguments = {name: _own_function(call, name, value) for name, value in arguments.items()}
    settings = call.parse(arguments)
    # A server's name for its model may look like anything: llama3:8b is no module, and no hub has it.
    unchecked = {"model"} if arguments.get("endpoint") is not None else set()
    given = {
        name: value if name in unchecked else _checked(call, name, value)
        for name, value in arguments.items()
        if value is not None
    }
    if (file := settings.finished) and os.path.isfile(file) and not settings.overwrite:
        raise InputError(
            f"{file} already exists. Pass a different {flag.out}, or {flag(overwrite=True)} to replace it."
        )
    if isinstance(settings, DataSettings):
        given |= {name: _read(given[name], settings) for name in given if call.option(name).kind == "data"}
    return given


def _own_function(call: type[Call], name: str, value: Any) -> Any:
    """An option that takes a function from Python takes module:name from the shell."""
    takes_one = isinstance(value, str) and OR_OBJECT in call.model_fields[name].metadata
    own = named_in_shell(value) if takes_one else value
    return InMemory.of(own.function, value) if isinstance(own, Imported) else value


def _checked(call: type[Call], name: str, value: Any) -> Any:
    declared = call.option(name)
    match declared.kind:
        case "code":
            return list(map(Imported, value))
        case "any model" if isinstance(own := named_in_shell(value), Imported):
            return own
        case "model" | "any model":
            _check_model(os.path.expanduser(value))
        case "file" | "folder" if not isinstance(value, InMemory) and value not in declared.builtin:
            if not os.path.exists(os.path.expanduser(value)):
                others = f", which also takes {', '.join(declared.builtin)}" if declared.builtin else ""
                raise InputError(f"{value} does not exist. Check {getattr(flag, name)}{others}.")
        case "study":
            from tokenproof._study.definition import locate, read_definition

            read_definition(locate(value))
    return value


def _check_model(name: str) -> None:
    require_loadable(name)
    if not os.path.exists(name) and name not in NETWORKS and lacks_model(Location.of(name).path):
        raise InputError(f"There is no folder {name!r}, and the hub has no such model. {CHECK_THE_NAME}")


def _read(name: str, settings: DataSettings) -> str | ReadFile:
    if (file := file_named(name)) is None:
        return name
    table = read_file(file, settings)
    Columns.of(table, settings, settings.wanted)
    return ReadFile(name, table)


def tune_process(command: Command, arguments: Mapping[str, Any]) -> None:
    """A command may do this and a library may not, since the process is its own.

    Torch is imported only if the model needs it, which for the user's own object its module shows.
    """
    with _without_collecting():
        imported(command.work)
    model = arguments.get("model")
    is_loaded = isinstance(model, Imported) and model.thing is not None
    if (is_loaded or "endpoint" in arguments) and "torch" not in sys.modules:
        return
    with _without_collecting():
        import tokenproof._models.networks.sources  # noqa: F401
        from tokenproof._models.networks.hardware import keep_few_kernels, keep_freed_memory
    keep_few_kernels()
    keep_freed_memory()


@contextmanager
def _without_collecting() -> Iterator[None]:
    """The libraries make millions of lasting objects, which the collector would walk again and again."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
