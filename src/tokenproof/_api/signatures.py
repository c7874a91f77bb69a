"""What every public call shares: its settings in its signature, and messages that name its keywords."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

from tokenproof._errors import called_from
from tokenproof._settings import Settings

F = TypeVar("F", bound=Callable[..., Any])


def takes(settings: type[Settings]) -> Callable[[F], F]:
    """Spell out a function's `**options` as the fields of a settings class, for help() and notebooks."""

    def spell_out(function: F) -> F:
        @wraps(function)
        def call(*arguments: Any, quiet: bool = False, **keywords: Any) -> Any:
            with called_from("python"):
                return function(*arguments, **(keywords | {"progress": False} if quiet else keywords))

        signature, fields = inspect.signature(function), settings.model_fields
        named = [p for p in signature.parameters.values() if p.kind is not p.VAR_KEYWORD]
        quiet = inspect.Parameter("quiet", inspect.Parameter.KEYWORD_ONLY, default=False, annotation=bool)
        options = [
            inspect.Parameter(
                name,
                inspect.Parameter.KEYWORD_ONLY,
                default=inspect.Parameter.empty if field.is_required() else field.default,
                annotation=field.annotation,
            )
            for name, field in fields.items()
        ]
        call.__signature__ = signature.replace(parameters=[*named, quiet, *options])  # type: ignore[attr-defined]
        lines = "".join(f"\n    {name}: {field.description}" for name, field in fields.items())
        call.__doc__ = f"{inspect.cleandoc(function.__doc__ or '')}\n\nOptions:{lines}"
        return cast(F, call)

    return spell_out
