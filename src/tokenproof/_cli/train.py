from typing import Annotated, Any

import typer

import tokenproof
from tokenproof._base.settings import FitSettings
from tokenproof._cli.command import Data, OutFolder, Overwrite, Quiet, command, show

_BASE_HELP = "A hub name, a folder, cnn, lstm, lstm-attention or attention-only."


@command(FitSettings)
def train(
    base: Annotated[str, typer.Argument(metavar="BASE", help=_BASE_HELP)],
    data: Data,
    out: OutFolder,
    eval: Annotated[
        str | None, typer.Option(metavar="DATA", help="Held-out rows to measure accuracy on.")
    ] = None,
    overwrite: Overwrite = False,
    quiet: Quiet = False,
    **options: Any,
) -> None:
    show(tokenproof.train(base, data, eval=eval, out=out, overwrite=overwrite, quiet=quiet, **options))
