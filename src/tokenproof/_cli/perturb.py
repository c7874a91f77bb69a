from typing import Annotated, Any

import typer

import tokenproof
from tokenproof._base.settings import PerturbSettings
from tokenproof._cli.command import AnyModelArgument, Data, OutFolder, Overwrite, Quiet, command, show
from tokenproof._models.imported import named_in_shell

_TRANSFER_HELP = "Another model on which to score the rewordings that were found."


@command(PerturbSettings)
def perturb(
    model: AnyModelArgument,
    data: Data,
    out: OutFolder,
    transfer_model: Annotated[str | None, typer.Option(metavar="MODEL", help=_TRANSFER_HELP)] = None,
    overwrite: Overwrite = False,
    quiet: Quiet = False,
    **options: Any,
) -> None:
    arguments = {
        "transfer_model": transfer_model and named_in_shell(transfer_model),
        "out": out,
        "overwrite": overwrite,
        **options,
    }
    show(tokenproof.perturb(named_in_shell(model), data, quiet=quiet, **arguments))
