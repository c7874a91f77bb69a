"""The one command that prints as it goes."""

import sys
from typing import Any

from tokenproof._api.explain import json_line, stream
from tokenproof._base.progress import progress_display
from tokenproof._cli.run import printing
from tokenproof._probing.settings import ExplainCall


def explain(**arguments: Any) -> None:
    settings = ExplainCall.parse(arguments)
    rows = stream(settings)
    if settings.out is None and sys.stdout.isatty():
        from rich.console import Console

        from tokenproof._document.terminal import print_document
        from tokenproof._results.explanation import Explanations

        with progress_display(settings.quiet):
            explained = Explanations(tuple(rows))
        print_document(explained._document(), Console())
        return
    with progress_display(settings.quiet):
        for row in rows:
            with printing():
                sys.stdout.write(json_line(row))
