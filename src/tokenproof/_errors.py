"""The errors and warnings that users are meant to see."""

import warnings
from collections.abc import Iterable, Mapping
from typing import TypeVar

T = TypeVar("T")


class InputError(ValueError):
    """A file, model or option cannot be used. The message names the cause and the fix."""


class UnsupportedMethodError(InputError):
    """An attribution method cannot be computed correctly for this model."""


class TokenproofWarning(UserWarning):
    """The work went on, but the result has a limit that its reader should know."""


def warn(message: str) -> None:
    warnings.warn(message, TokenproofWarning, stacklevel=2)


def listing(names: Iterable[object], most: int = 20) -> str:
    """Quote names for a message, cutting long names and long lists."""
    quoted = [repr(str(name)[:60]) for name in names]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def first_line(error: BaseException) -> str:
    """The gist of another library's error."""
    return (str(error).strip().splitlines() or [type(error).__name__])[0].rstrip(".")


def look_up(table: Mapping[str, T], name: str, what: str) -> T:
    if name not in table:
        raise InputError(f"Unknown {what} {name!r}. Choose one of: {', '.join(table)}.")
    return table[name]
