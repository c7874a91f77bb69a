"""The command line: one thin file per command. Each imports its work only when it runs."""

import io
import os
import sys

import typer

import tokenproof
from tokenproof._cli import audit, compare, demo, explain, manipulate, perturb, repair, study, train

app = typer.Typer(
    help="Can this text classifier's token-level explanations be trusted?",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    audit.audit,
    repair.repair,
    explain.explain,
    train.train,
    manipulate.manipulate,
    compare.compare,
    perturb.perturb,
    study.study,
    demo.demo,
):
    app.command()(command)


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
    # On a CPU, torch keeps a compiled bf16 kernel and its buffers for each of the last 1,024 shapes.
    # Texts come in many shapes, so that costs up to a gigabyte and saves no time.
    for cache_size in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(cache_size, "64")
    if isinstance(sys.stdout, io.TextIOWrapper):  # a terminal that lacks a character must not lose the result
        sys.stdout.reconfigure(errors="backslashreplace")
    app(prog_name="tokenproof")
