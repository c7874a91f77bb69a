"""A result in the terminal, and where its files are."""

from rich.console import Console
from rich.text import Text

from tokenproof._base.plain import visible
from tokenproof._document.terminal import print_document
from tokenproof._results.demo import DemoResult
from tokenproof._results.output import MODEL, REPAIRED_MODEL, REPORT
from tokenproof._results.run import Run, TrainedRun


def print_run(result: Run, console: Console) -> None:
    print_document(result._document(), console)
    if result.out is None:
        return
    files = {"Model": MODEL} if isinstance(result, TrainedRun) else {}
    if isinstance(result, DemoResult) and result.repair:
        files = {"Manipulated model": MODEL, "Repaired model": REPAIRED_MODEL}
    console.print()
    for title, name in (files | {"Report": REPORT}).items():
        console.print(Text(visible(f"{title}: {result.out / name}")), soft_wrap=True)
