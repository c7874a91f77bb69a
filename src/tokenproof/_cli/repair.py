from pathlib import Path
from typing import Annotated, Any

import typer

import tokenproof
from tokenproof._base.settings import RepairSettings
from tokenproof._cli.command import Data, Model, OutFolder, Overwrite, Quiet, command, show


@command(RepairSettings)
def repair(
    model: Model,
    data: Data,
    eval: Annotated[str, typer.Option(metavar="DATA", help="Held-out rows to prove the repair on.")],
    out: OutFolder,
    from_audit: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Make the repair that this audit's findings call for.")
    ] = None,
    overwrite: Overwrite = False,
    quiet: Quiet = False,
    strict: Annotated[bool, typer.Option(help="Exit with 1 if the repair is not proved.")] = True,
    **options: Any,
) -> bool:
    arguments = {"eval": eval, "from_audit": from_audit, "out": out, "overwrite": overwrite, **options}
    result = tokenproof.repair(model, data, quiet=quiet, **arguments)
    show(result)
    return strict and not result.held
