from pathlib import Path
from typing import Annotated, Any

import typer

import tokenproof
from tokenproof._base.settings import MachineSettings
from tokenproof._cli.command import Overwrite, Quiet, command, show

_OUT_HELP = "The folder for the results. Default: runs/demo, or the next free runs/demo-N."


@command(MachineSettings)
def demo(
    out: Annotated[Path | None, typer.Option(metavar="DIR", help=_OUT_HELP)] = None,
    overwrite: Overwrite = False,
    quiet: Quiet = False,
    **options: Any,
) -> bool:
    result = tokenproof.demo(out=out, overwrite=overwrite, quiet=quiet, **options)
    show(result)
    return not (result.caught and result.repair and result.repair.held)
