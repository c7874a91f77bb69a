"""The command line."""

import io
import sys
from typing import Any

import typer
from typer.core import TyperGroup

from tokenproof._cli.commands import COMMANDS


class _LoadedWhenNamed(TyperGroup):
    """Building every command's flags takes as long as all the rest of `tokenproof --help`."""

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        name, listed, rest = super().resolve_command(ctx, args)
        if name is None or listed is None:
            return name, listed, rest
        from tokenproof._cli.flags import built

        return name, built(name), rest


app = typer.Typer(
    cls=_LoadedWhenNamed,
    help="Can this text model's explanation be believed?",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _name, _command in COMMANDS.items():
    app.command(_name, help=_command.summary)(lambda: None)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"tokenproof {version('tokenproof')}")
        raise typer.Exit


@app.callback()
def _options(
    version: bool = typer.Option(
        False, "--version", help="Show the version.", callback=_print_version, is_eager=True
    ),
) -> None:
    pass


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a terminal that lacks a character must not lose the result
        sys.stdout.reconfigure(errors="backslashreplace")
    # On Windows, Typer would expand * and $NAME even in a quoted text.
    app(prog_name="tokenproof", windows_expand_args=False)
