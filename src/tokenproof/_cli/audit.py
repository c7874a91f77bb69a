from pathlib import Path
from typing import Annotated, Any

import typer

import tokenproof
from tokenproof._base.settings import AuditSettings
from tokenproof._cli.command import (
    AnyModelArgument,
    Data,
    OutFolder,
    Overwrite,
    Quiet,
    command,
    show,
)
from tokenproof._models.imported import named_in_shell

_EXPLANATIONS_HELP = "Scores made elsewhere, in the form of explain's lines, to grade beside ours."
_REFERENCE_HELP = "A trusted model for the same task, to show beside each finding."
_REUSE_HELP = "The folder of an earlier audit of this model, few of whose probes are repeated."
_SINCE_HELP = "The folder of an earlier audit. Its gates apply, and one more closes if the model is worse."


@command(AuditSettings)
def audit(
    model: AnyModelArgument,
    data: Data,
    out: OutFolder,
    explanations: Annotated[Path | None, typer.Option(metavar="FILE", help=_EXPLANATIONS_HELP)] = None,
    reference: Annotated[str | None, typer.Option(metavar="MODEL", help=_REFERENCE_HELP)] = None,
    reuse: Annotated[Path | None, typer.Option(metavar="DIR", help=_REUSE_HELP)] = None,
    since: Annotated[Path | None, typer.Option(metavar="DIR", help=_SINCE_HELP)] = None,
    overwrite: Overwrite = False,
    quiet: Quiet = False,
    **options: Any,
) -> bool:
    arguments = {
        "reference": reference and named_in_shell(reference),
        "reuse": reuse,
        "since": since,
        "out": out,
        "overwrite": overwrite,
        **options,
    }
    result = tokenproof.audit(
        named_in_shell(model), data, explanations=explanations, quiet=quiet, **arguments
    )
    show(result)
    return result.blocked
