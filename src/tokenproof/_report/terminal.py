"""Results in a terminal. Users' text goes in as `Text`, which Rich never reads as markup."""

from collections.abc import Iterable

from rich import box
from rich.color import Color
from rich.console import Console
from rich.style import Style
from rich.table import Table as Grid
from rich.text import Text

from tokenproof._report import perturb_wording
from tokenproof._report.heat import Piece, explanation_heat, perturbed_row_heat
from tokenproof._report.plain import visible
from tokenproof._report.wording import Table, caption, comparison_tables, with_interval
from tokenproof._results.explanation import Explanation
from tokenproof._results.runs import Comparison, PerturbResult, TrainedRun, TrainResult
from tokenproof._results.stored import MODEL, REPORT

_MOST_WORDS_SHOWN = 80


def print_explanations(rows: Iterable[Explanation], console: Console) -> None:
    for row in rows:
        console.print(Text(visible(caption(row)), "bold"))
        _print_heat(explanation_heat(row), console)
        console.print()
    if _has_colour(console):
        key = [Piece(" for ", 1, 1), Piece(" "), Piece(" against ", -1, -1), Piece(" the explained class")]
        _print_heat([key], console)


def print_run(result: TrainResult | Comparison | PerturbResult, console: Console) -> None:
    if isinstance(result, Comparison):
        _print_tables(comparison_tables(result), console)
        console.print(Text(result.summary + "\n", "bold"))
    elif isinstance(result, PerturbResult):
        _print_tables(perturb_wording.tables(result), console)
        for row in perturb_wording.worst(result, 1):
            console.print(Text(visible(f"The worst pair: {perturb_wording.caption(row)}")))
            if len(row.words) <= _MOST_WORDS_SHOWN:
                for segments in perturbed_row_heat(row).values():
                    _print_heat(segments, console)
            console.print()
        console.print(Text(result.summary + "\n", "bold"))
    elif result.accuracy is not None and result.accuracy_interval is not None:
        accuracy = with_interval(result.accuracy, result.accuracy_interval, ".3f")
        console.print(Text(f"Accuracy on {result.rows:,} rows: {accuracy}"))
    if result.out is not None:
        if isinstance(result, TrainedRun):
            console.print(Text(visible(f"Model: {result.out / MODEL}")), soft_wrap=True)
        console.print(Text(visible(f"Report: {result.out / REPORT}")), soft_wrap=True)


def _print_tables(tables: Iterable[Table], console: Console) -> None:
    for table in tables:
        grid = Grid(title=table.title, title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False)
        for name in table.header:
            grid.add_column(Text(name))
        for cells in table.rows:
            grid.add_row(*map(Text, cells))
        console.print(grid, Text(table.note + "\n", "dim"))


def _print_heat(segments: Iterable[list[Piece]], console: Console) -> None:
    for pieces in segments:
        console.print(Text.assemble(*(_coloured(piece, console) for piece in pieces)))


def _has_colour(console: Console) -> bool:
    return console.color_system is not None and not console.no_color


def _coloured(piece: Piece, console: Console) -> Text:
    if piece.score is None:
        return Text(piece.text, "dim" if piece.unread else "")
    if not _has_colour(console):
        return Text(f"{piece.text}[{piece.score:+.2g}]")
    black, heat = Color.from_rgb(0, 0, 0), Color.from_rgb(*piece.rgb)
    return Text(piece.text, Style(color=black, bgcolor=heat, underline=piece.target))
