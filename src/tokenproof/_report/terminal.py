"""Results in a terminal. Users' text goes in as `Text`, which Rich never reads as markup."""

from collections.abc import Iterable

from rich import box
from rich.color import Color
from rich.console import Console
from rich.style import Style
from rich.table import Table
from rich.text import Text

from tokenproof._report.heat import Piece, explanation_heat
from tokenproof._report.plain import visible
from tokenproof._report.wording import caption, comparison_tables, with_interval
from tokenproof._results.explanation import Explanation
from tokenproof._results.runs import Comparison, TrainedRun, TrainResult
from tokenproof._results.stored import MODEL, REPORT


def print_explanations(rows: Iterable[Explanation], console: Console) -> None:
    for row in rows:
        console.print(Text(visible(caption(row)), "bold"))
        for pieces in explanation_heat(row):
            console.print(Text.assemble(*(_coloured(piece, console) for piece in pieces)))
        console.print()
    if _has_colour(console):
        key = [Piece(" for ", 1, 1), Piece(" "), Piece(" against ", -1, -1), Piece(" the explained class")]
        console.print(Text.assemble(*(_coloured(piece, console) for piece in key)))


def print_run(result: TrainResult | Comparison, console: Console) -> None:
    if isinstance(result, Comparison):
        for table in comparison_tables(result):
            grid = Table(
                *table.header, title=table.title, title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False
            )
            for cells in table.rows:
                grid.add_row(*map(Text, cells))
            console.print(grid, Text(table.note + "\n", "dim"))
        console.print(Text(result.summary + "\n", "bold"))
    elif result.accuracy is not None and result.accuracy_interval is not None:
        accuracy = with_interval(result.accuracy, result.accuracy_interval, ".3f")
        console.print(Text(f"Accuracy on {result.rows:,} rows: {accuracy}"))
    if result.out is not None:
        if isinstance(result, TrainedRun):
            console.print(Text(visible(f"Model: {result.out / MODEL}")), soft_wrap=True)
        console.print(Text(visible(f"Report: {result.out / REPORT}")), soft_wrap=True)


def _has_colour(console: Console) -> bool:
    return console.color_system is not None and not console.no_color


def _coloured(piece: Piece, console: Console) -> Text:
    if piece.score is None:
        return Text(piece.text, "dim" if piece.unread else "")
    if not _has_colour(console):
        return Text(f"{piece.text}[{piece.score:+.2g}]")
    return Text(piece.text, Style(color=Color.from_rgb(0, 0, 0), bgcolor=Color.from_rgb(*piece.rgb)))
