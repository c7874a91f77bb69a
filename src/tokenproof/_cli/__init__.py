"""The command line: one thin file per command. Each imports its work only when it runs."""

import io
import sys
from collections import defaultdict
from importlib import import_module
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup

import tokenproof

SUMMARIES = {
    "audit": "Tell whether a model's explanations can be believed, from the model and 100 texts or more.",
    "repair": "Remove a model's reliance on words, or align or harden its explanations, and prove that "
    "it held.",
    "explain": "Score each word of each text. A terminal gets coloured text, and a pipe gets JSON Lines.",
    "train": "Fine-tune a plain classifier, such as the reference for a manipulation.",
    "manipulate": "Train a model's explanations towards a goal, and measure what changed.",
    "compare": "Compare two models: accuracy, where the targets rank, and how much each relies on them.",
    "perturb": "Swap words for synonyms so that the explanation changes and the prediction stays. The "
    "same command resumes it.",
    "study": "Run a grid of trainings and attacks, such as a paper's table. The same command resumes it.",
    "demo": "Hide six words from a real model's explanations, catch that and repair it, in minutes, with "
    "no data of yours.",
}
_FLAG_COLUMNS = 24


class _WithSections(TyperCommand):
    """Plain help, in sections. Typer's boxed help cuts long flags short in a terminal of 80 columns."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = defaultdict(list, Arguments=[], Options=[])
        for parameter in self.get_params(ctx):
            if row := parameter.get_help_record(ctx):
                usual = "Arguments" if parameter.param_type_name == "argument" else "Options"
                sections[getattr(parameter, "rich_help_panel", None) or usual].append(row)
        for title, rows in sections.items():
            if rows:
                with formatter.section(title):
                    formatter.write_dl(rows, col_max=_FLAG_COLUMNS)


class _LoadedWhenNamed(TyperGroup):
    """Building every command's flags takes as long as all the rest of `tokenproof --help`."""

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        name, listed, rest = super().resolve_command(ctx, args)
        if name is None or listed is None:
            return name, listed, rest
        function = getattr(import_module(f"{__name__}.{name}"), name)
        alone = typer.Typer(add_completion=False, rich_markup_mode=None)
        alone.command(name, cls=_WithSections, help=SUMMARIES[name])(function)
        return name, typer.main.get_command(alone), rest


app = typer.Typer(
    cls=_LoadedWhenNamed,
    help="Can this text classifier's token-level explanations be trusted?",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _name, _summary in SUMMARIES.items():
    app.command(_name, help=_summary)(lambda: None)


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"tokenproof {tokenproof.__version__}")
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
