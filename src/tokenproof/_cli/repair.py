from typing import Annotated, Any

import typer

import tokenproof
from tokenproof._cli.command import Data, Model, OutFolder, Overwrite, Quiet, command, show
from tokenproof._settings import RepairSettings


@command(RepairSettings)
def repair(
    model: Model,
    data: Data,
    eval: Annotated[str, typer.Option(metavar="DATA", help="Held-out rows to prove the repair on.")],
    out: OutFolder,
    overwrite: Overwrite = False,
    quiet: Quiet = False,
    **options: Any,
) -> None:
    show(
        tokenproof.repair(model, data, eval=eval, out=out, overwrite=overwrite, progress=not quiet, **options)
    )
