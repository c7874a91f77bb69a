"""The errors and warnings that users are meant to see."""

import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Literal, TypeVar

T = TypeVar("T")

Origin = Literal["shell", "python"]

_caller: ContextVar[Origin | None] = ContextVar("caller", default=None)


class _Flags:
    """Names an option as the caller would type it.

    `flag.max_calls` is --max-calls or `max_calls`, and `flag(max_calls=9)` is --max-calls 9 or `max_calls=9`.
    """

    def __getattr__(self, name: str) -> str:
        return f"`{name}`" if _caller.get() == "python" else "--" + name.replace("_", "-")

    def __call__(self, **option: object) -> str:
        ((name, value),) = option.items()
        if _caller.get() == "python":
            return f'`{name}="{value}"`' if isinstance(value, str) else f"`{name}={value}`"
        if isinstance(value, bool):
            return getattr(self, name if value else f"no_{name}")
        return f"{getattr(self, name)} {value}"


flag = _Flags()


class InputError(ValueError):
    """A file, model or option cannot be used. The message names the cause and the fix."""


class UnsupportedMethodError(InputError):
    """An attribution method cannot be computed correctly for this model."""


class TokenproofWarning(UserWarning):
    """The work went on, but the result has a limit that its reader should know."""


def warn(message: str) -> None:
    warnings.warn(message, TokenproofWarning, stacklevel=2)


@contextmanager
def called_from(caller: Origin) -> Iterator[None]:
    """Tells `flag` how to name options. The outermost caller decides."""
    token = _caller.set(_caller.get() or caller)
    try:
        yield
    finally:
        _caller.reset(token)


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
