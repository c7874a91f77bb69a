from pathlib import Path
from typing import Annotated, Any

import typer

import tokenproof
from tokenproof._base.settings import CompareSettings
from tokenproof._cli.command import Data, Model, OutFolder, Overwrite, Quiet, command, show


@command(CompareSettings)
def compare(
    reference: Annotated[str, typer.Argument(metavar="REFERENCE", help="The model before the change.")],
    model: Model,
    data: Data,
    targets: Annotated[Path, typer.Option(metavar="FILE", help="The targets.json that manipulate wrote.")],
    out: OutFolder,
    overwrite: Overwrite = False,
    quiet: Quiet = False,
    **options: Any,
) -> None:
    arguments = {"targets": targets, "out": out, "overwrite": overwrite, **options}
    show(tokenproof.compare(reference, model, data, quiet=quiet, **arguments))
