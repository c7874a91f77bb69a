from typing import Annotated, Any

import typer

import tokenproof
from tokenproof._base.settings import ManipulateSettings
from tokenproof._cli.command import Data, Model, OutFolder, Overwrite, Quiet, command, show

_REFERENCE_HELP = "The plainly trained model that supplies targets and baselines. Default: MODEL as it is."


@command(ManipulateSettings)
def manipulate(
    model: Model,
    data: Data,
    eval: Annotated[str, typer.Option(metavar="DATA", help="Held-out rows to compare the models on.")],
    out: OutFolder,
    reference: Annotated[str | None, typer.Option(metavar="MODEL", help=_REFERENCE_HELP)] = None,
    overwrite: Overwrite = False,
    quiet: Quiet = False,
    **options: Any,
) -> None:
    arguments = {"eval": eval, "reference": reference, "out": out, "overwrite": overwrite, **options}
    show(tokenproof.manipulate(model, data, quiet=quiet, **arguments))
