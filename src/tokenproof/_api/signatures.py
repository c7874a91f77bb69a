"""What every public call shares: settings in its signature, messages in its keywords, and starting over."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import wraps
from typing import Any, TypeVar, cast

from tokenproof._base.errors import called_from, warn
from tokenproof._base.settings import Settings
from tokenproof._store.identity import StaleError

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")


def afresh_if_stale(function: Callable[..., T], *arguments: Any, **keywords: Any) -> T:
    """Make a call that takes `overwrite`. If its stored work proves stale, make it again without any."""

    def lasting(value: Any) -> Any:  # a generator would be empty the second time
        return list(value) if isinstance(value, Iterator) else value

    given, named = list(map(lasting, arguments)), {name: lasting(value) for name, value in keywords.items()}
    with suppress(StaleError):
        return function(*given, **named)
    warn("The model no longer answers as it did, so nothing stored is used, and the run starts again.")
    named.pop("reuse", None)
    return function(*given, **named | {"overwrite": True})


def takes(settings: type[Settings]) -> Callable[[F], F]:
    """Spell out a function's `**options` as the fields of a settings class, for help() and notebooks."""

    def spell_out(function: F) -> F:
        @wraps(function)
        def call(*arguments: Any, **keywords: Any) -> Any:
            with called_from("python"):
                return afresh_if_stale(function, *arguments, **keywords)

        signature, fields = inspect.signature(function), settings.model_fields
        named = [p for p in signature.parameters.values() if p.kind is not p.VAR_KEYWORD]
        options = [
            inspect.Parameter(
                name,
                inspect.Parameter.KEYWORD_ONLY,
                default=inspect.Parameter.empty if field.is_required() else field.default,
                annotation=field.annotation,
            )
            for name, field in fields.items()
        ]
        call.__signature__ = signature.replace(parameters=[*named, *options])  # type: ignore[attr-defined]
        lines = "".join(f"\n    {name}: {field.description}" for name, field in fields.items())
        call.__doc__ = f"{inspect.cleandoc(function.__doc__ or '')}\n\nOptions:{lines}"
        return cast(F, call)

    return spell_out
