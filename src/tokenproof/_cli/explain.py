import sys
from collections import deque
from pathlib import Path
from typing import Annotated, Any

import typer

from tokenproof._base.settings import ExplainSettings
from tokenproof._cli.command import DATA_HELP, AnyModelArgument, Overwrite, Quiet, command, printing
from tokenproof._models.imported import named_in_shell


@command(ExplainSettings)
def explain(
    model: AnyModelArgument,
    data: Annotated[str | None, typer.Argument(metavar="[DATA]", help=DATA_HELP)] = None,
    text: Annotated[list[str] | None, typer.Option(help="A text to explain. Repeat it for several.")] = None,
    pair: Annotated[list[str] | None, typer.Option(help="The second text of a pair, one per --text.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="A .jsonl, .csv or .html file.")] = None,
    overwrite: Overwrite = False,
    quiet: Quiet = False,
    **options: Any,
) -> None:
    settings = ExplainSettings.parse(options)

    from tokenproof._api.explain import json_line, stream
    from tokenproof._base.progress import progress_display

    rows = stream(
        named_in_shell(model),
        data,
        text=text or None,
        pair=pair or None,
        tokenizer=None,
        settings=settings,
        out=out and out.expanduser(),
        overwrite=overwrite,
    )
    if out is None and sys.stdout.isatty():
        from rich.console import Console

        from tokenproof._report.terminal import print_explanations

        with progress_display(quiet):
            explained = list(rows)
        print_explanations(explained, Console())
        return
    with progress_display(quiet):
        if out is not None:
            deque(rows, maxlen=0)
        else:
            for row in rows:
                with printing():
                    sys.stdout.write(json_line(row))
