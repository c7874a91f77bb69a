"""The command line: one thin file per command. Each imports its work only when it runs."""

import io
import sys
from importlib import import_module
from typing import Any

import typer
from typer.core import TyperGroup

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
    "demo": "Hide six words from a real model's explanations and catch that, in minutes, with no data "
    "of yours.",
}


class _LoadedWhenNamed(TyperGroup):
    """Building every command's flags takes as long as all the rest of `tokenproof --help`."""

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        name, listed, rest = super().resolve_command(ctx, args)
        if name is None or listed is None:
            return name, listed, rest
        alone = typer.Typer(add_completion=False)
        alone.command(name, help=SUMMARIES[name])(getattr(import_module(f"{__name__}.{name}"), name))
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
    app(prog_name="tokenproof")
