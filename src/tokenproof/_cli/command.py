"""What every command shares: flags made from its settings class, and plain messages for bad input."""

import errno
import inspect
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, wraps
from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic.fields import FieldInfo

from tokenproof._base.errors import InputError, TokenproofWarning, called_from
from tokenproof._base.exits import BAD_INPUT, BLOCKED, accidents_told_apart, discard_output
from tokenproof._base.plain import visible
from tokenproof._base.settings import ClusterSettings, DataSettings, ReadingSettings, Settings
from tokenproof._cli.process import tune_process

_MODEL_HELP = "A folder, or a hub name, which may end in @revision."
Model = Annotated[str, typer.Argument(metavar="MODEL", help=_MODEL_HELP, show_default=False)]
_ANY_MODEL_HELP = f"{_MODEL_HELP} Or module:name, for a function or other object of your own."
AnyModelArgument = Annotated[str, typer.Argument(metavar="MODEL", help=_ANY_MODEL_HELP, show_default=False)]
DATA_HELP = "A CSV, TSV, JSON, JSON Lines, Parquet, xlsx or text file, or a hub data set such as sst2:train."
Data = Annotated[str, typer.Argument(metavar="DATA", help=DATA_HELP, show_default=False)]
OutFolder = Annotated[
    Path, typer.Option(metavar="DIR", help="The folder for the results.", show_default=False)
]
_OVERWRITE_HELP = "Start afresh: replace the results at --out, and go on from no stopped run."
Overwrite = Annotated[bool, typer.Option("--overwrite", help=_OVERWRITE_HELP)]
Quiet = Annotated[bool, typer.Option("--quiet", help="Show no progress.")]

Command = Callable[..., bool | None]
"""It returns whether it is blocked: by a closed gate, an unproved repair or a failed cell."""

_PANELS: dict[str, type[Settings]] = {"Data": DataSettings, "Model": ReadingSettings, "Ray": ClusterSettings}


def command(settings: type[Settings]) -> Callable[[Command], Command]:
    """Give a function's `**options` one flag per field of `settings`."""

    def decorate(function: Command) -> Command:
        @wraps(function)
        def run(**arguments: Any) -> None:
            with accidents_told_apart():
                status = _status_of(function, settings, arguments)
            raise typer.Exit(status)

        named = [p for p in inspect.signature(function).parameters.values() if p.kind is not p.VAR_KEYWORD]
        parameters = [*named, *(_flag(name, field) for name, field in settings.model_fields.items())]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {p.name: p.annotation for p in parameters}
        return run

    return decorate


def _status_of(function: Command, settings: type[Settings], arguments: dict[str, Any]) -> int:
    from tokenproof._cli.preflight import checked

    say_once = cache(_say)
    with warnings.catch_warnings(), called_from("shell"):
        warnings.simplefilter("always", TokenproofWarning)
        warnings.showwarning = lambda message, *_, **__: say_once(f"Warning: {message}")
        try:
            arguments = checked(function.__name__, settings, arguments)
            if "torch" not in sys.modules:  # or this process is someone else's
                tune_process(function.__name__)
            return BLOCKED if function(**arguments) else 0
        except InputError as error:
            _say(f"Error: {error}")
            return BAD_INPUT


def show(result: Any) -> None:
    from rich.console import Console

    from tokenproof._report.terminal import print_run
    from tokenproof._results.output import is_main_process

    if is_main_process():
        with printing():
            print_run(result, Console())


@contextmanager
def printing() -> Iterator[None]:
    """Standard output may be a file on a full disk."""
    try:
        yield
        sys.stdout.flush()
    except OSError as error:
        # The pipe's reader has seen enough. Windows calls that an invalid argument.
        if error.errno in (errno.EPIPE, errno.EINVAL):
            raise BrokenPipeError(errno.EPIPE, error.strerror) from None
        discard_output()
        raise InputError(f"Cannot write to standard output: {error.strerror}. It is cut short.") from None


def _flag(name: str, field: FieldInfo) -> inspect.Parameter:
    panel = next((title for title, group in _PANELS.items() if name in group.model_fields), None)
    option = typer.Option(help=field.description, rich_help_panel=panel)
    default = (
        inspect.Parameter.empty if field.is_required() else None if field.default == [] else field.default
    )
    annotation = Annotated[field.annotation, option]  # type: ignore[name-defined]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def _say(message: str) -> None:
    typer.echo(visible(message), err=True)
