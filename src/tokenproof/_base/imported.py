"""`module:name` on the command line. Only the shell makes one, so no file of settings can run code."""

import importlib
import inspect
import os
import re
import sys
from collections.abc import Callable, Mapping
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

from tokenproof._base.errors import InputError, first_line

_REFERENCE = re.compile(r"(.+\.py|\w+(\.\w+)*):\w+(\.\w+)*")


@dataclass(frozen=True)
class Imported(os.PathLike[str]):
    reference: str

    def __fspath__(self) -> str:
        return self.reference

    @cached_property
    def thing(self) -> Any:
        """The module is sought in the current folder first, as `python -m` would. It may be a .py file."""
        module, _, attributes = self.reference.rpartition(":")
        folder = ""
        if module.endswith(".py"):
            folder, module = os.path.split(os.path.expanduser(module).removesuffix(".py"))
        sys.path.insert(0, os.path.abspath(folder))
        try:
            with redirect_stdout(sys.stderr):  # standard output is for results
                return reduce(getattr, attributes.split("."), importlib.import_module(module))
        except Exception as error:  # the user's code may raise anything
            raise InputError(
                f"Cannot import {self.reference}: {type(error).__name__}: {first_line(error)}. Name a module "
                "in this folder and an object in it, as in my_models:predict."
            ) from error

    @property
    def function(self) -> Callable[..., Any]:
        """What it prints goes to standard error, unless it is a coroutine."""
        if not callable(self.thing):
            raise InputError(f"{self.reference} is not a function.")
        if any(map(inspect.iscoroutinefunction, (self.thing, type(self.thing).__call__))):
            return self.thing  # a search, which a plain wrapper would hide

        def call(*arguments: Any) -> Any:
            with redirect_stdout(sys.stderr):
                return self.thing(*arguments)

        call.__name__ = self.reference.rpartition(":")[2]
        return call


def named_in_shell(name: str) -> str | Imported:
    return Imported(name) if _REFERENCE.fullmatch(name) and not os.path.exists(name) else name


def functions_by_name(given: Any, what: str) -> dict[str, Callable[..., Any]]:
    """From a mapping, or from one or several functions under their own names."""

    def named(one: Any) -> tuple[str, Any]:
        if isinstance(one, Imported):
            return re.split("[:.]", one.reference)[-1], one.thing
        return getattr(one, "__name__", type(one).__name__), one

    several = [] if given is None else given if isinstance(given, list | tuple) else [given]
    pairs = list(given.items() if isinstance(given, Mapping) else map(named, several))
    if not all(callable(function) for _, function in pairs):
        raise InputError(f"Each {what} must be a function. Pass a list of them, or a mapping from names.")
    if len(dict(pairs)) < len(pairs):
        raise InputError(f"Two {what}s have the same name. Rename one.")
    return dict(pairs)
