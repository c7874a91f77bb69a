"""What every public call shares: its options as its signature, messages in keywords, and starting over."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from typing import Any, ParamSpec, TypeVar, cast

from tokenproof._base.errors import called_from, warn
from tokenproof._base.options import Call
from tokenproof._store import AgainError, StaleError

P = ParamSpec("P")
C = TypeVar("C", bound=Call)
R = TypeVar("R")


def public(declared: Callable[P, C]) -> Callable[[Callable[[C], R]], Callable[P, R]]:
    """Make a function of a `Call` take that class's fields as its arguments, for users and editors alike."""
    kind = cast(type[C], declared)
    fields, positional = kind.model_fields, kind.arguments()

    def parameter(name: str) -> inspect.Parameter:
        field, is_positional = fields[name], name in positional
        how = inspect.Parameter.POSITIONAL_OR_KEYWORD if is_positional else inspect.Parameter.KEYWORD_ONLY
        default = inspect.Parameter.empty if field.is_required() else field.default
        return inspect.Parameter(name, how, default=default, annotation=field.annotation)

    def publish(function: Callable[[C], R]) -> Callable[P, R]:
        @wraps(function)
        def call(*arguments: Any, **keywords: Any) -> R:
            # An unknown keyword is left for `parse`, which lists the known ones.
            known = signature.bind_partial(*arguments, **{k: v for k, v in keywords.items() if k in fields})
            with called_from("python"):
                return afresh_if_stale(function, kind.parse(keywords | known.arguments))

        names = list(dict.fromkeys([*positional, *fields]))
        signature = inspect.signature(function).replace(parameters=list(map(parameter, names)))
        call.__signature__ = signature  # type: ignore[attr-defined]
        lines = "".join(f"\n    {name}: {fields[name].description}" for name in names)
        call.__doc__ = f"{inspect.cleandoc(function.__doc__ or '')}\n\nOptions:{lines}"
        return call

    return publish


def afresh_if_stale(function: Callable[[C], R], settings: C) -> R:
    """If the call's stored work proves stale, make it again without any."""
    with suppress(StaleError):
        try:
            return function(settings)
        except AgainError:
            return function(settings.updated(overwrite=False))
    warn("The model no longer answers as it did, so nothing stored is used, and the run starts again.")
    return function(settings.afresh())
