from typing import Annotated, Any

import typer

import tokenproof
from tokenproof._base.settings import StudySettings
from tokenproof._cli.command import OutFolder, Overwrite, Quiet, command, show

_STUDY_HELP = "A .toml file, or smoke, table-1 to table-6, sweeps, table-15 or robustness."


@command(StudySettings)
def study(
    study: Annotated[str, typer.Argument(metavar="NAME|FILE", help=_STUDY_HELP, show_default=False)],
    out: OutFolder,
    overwrite: Overwrite = False,
    quiet: Quiet = False,
    strict: Annotated[bool, typer.Option(help="Exit with 1 if a cell failed.")] = True,
    **options: Any,
) -> bool:
    result = tokenproof.study(study, out=out, overwrite=overwrite, quiet=quiet, **options)
    show(result)
    return strict and result.failed > 0
