"""Showing a call's settings in its signature, for help() and notebooks."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from tokenproof._settings import Settings

F = TypeVar("F", bound=Callable[..., Any])


def takes(settings: type[Settings]) -> Callable[[F], F]:
    """Spell out a function's `**options` as the fields of a settings class."""

    def spell_out(function: F) -> F:
        signature = inspect.signature(function)
        own = [p for p in signature.parameters.values() if p.kind is not p.VAR_KEYWORD]
        fields = settings.model_fields
        options = [
            inspect.Parameter(
                name,
                inspect.Parameter.KEYWORD_ONLY,
                default=inspect.Parameter.empty if field.is_required() else field.default,
                annotation=field.annotation,
            )
            for name, field in fields.items()
        ]
        function.__signature__ = signature.replace(parameters=[*own, *options])  # type: ignore[attr-defined]
        lines = "".join(f"\n    {name}: {field.description}" for name, field in fields.items())
        function.__doc__ = f"{inspect.cleandoc(function.__doc__ or '')}\n\nOptions:{lines}"
        return function

    return spell_out
