"""Running a command: plain messages for bad input, the result on standard output, and the exit status."""

import errno
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any

import typer

from tokenproof._base.errors import InputError, TokenproofWarning, called_from
from tokenproof._base.exits import BAD_INPUT, BLOCKED, accidents_told_apart, discard_output
from tokenproof._base.options import Call
from tokenproof._base.plain import visible
from tokenproof._cli.commands import Command, imported

if TYPE_CHECKING:
    from rich.console import Console


def run(command: Command, call: type[Call], arguments: dict[str, Any], *, strict: bool) -> int:
    say_once = cache(_say)
    with accidents_told_apart(), warnings.catch_warnings(), called_from("shell"):
        # --help has no need of these, and a failure to import them is an accident.
        from tokenproof._cli.preflight import checked, tune_process

        warnings.simplefilter("always", TokenproofWarning)
        warnings.showwarning = lambda message, *_, **__: say_once(f"Warning: {message}")
        try:
            arguments = checked(call, arguments)
            if "torch" not in sys.modules:  # or this process is someone else's
                tune_process(command, arguments)
            if (result := imported(command.work)(**arguments)) is not None:
                _show(result)
        except InputError as error:
            _say(f"Error: {error}")
            return BAD_INPUT
        return BLOCKED if strict and command.is_blocked(result) else 0


def _show(result: Any) -> None:
    from rich.console import Console

    from tokenproof._results.output import is_main_process

    if is_main_process():
        with printing():
            print_run(result, Console())


def print_run(result: Any, console: "Console") -> None:
    """Its document, and where its files are."""
    from tokenproof._document.terminal import print_document

    print_document(result._document(), console)
    if result.out:
        console.print()
        for title, name in result._shown_files().items():
            console.out(visible(f"{title}: {result.out / name}"), highlight=False)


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


def _say(message: str) -> None:
    typer.echo(visible(message), err=True)
