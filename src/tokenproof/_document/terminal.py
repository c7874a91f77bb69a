"""A document without its details, in a terminal. Rich never reads a `Text` as markup."""

from collections.abc import Iterable
from dataclasses import replace

from rich import box
from rich.cells import cell_len
from rich.color import Color
from rich.console import Console
from rich.style import Style
from rich.table import Table as Grid
from rich.text import Text

from tokenproof._base.plain import visible
from tokenproof._document.blocks import (
    FACTS_HEADER,
    SIGNS,
    Block,
    ColourKey,
    Decision,
    Document,
    Paragraph,
    Piece,
    Quote,
    Section,
    Step,
    Table,
    Verdict,
    walk,
)

# Orange and blue stay apart under the common kinds of colour blindness, and both carry black text.
_FOR, _AGAINST = (245, 150, 40), (85, 160, 235)
_KEY = (Piece(" for ", 1, 1), Piece(" "), Piece(" against ", -1, -1), Piece(" the explained class"))
_STYLES = {"note": "dim", "strong": "bold", "warning": "bold", "item": ""}
_COLUMN_GAP = 3


def print_document(document: Document, console: Console) -> None:
    """The eye is on the last lines when a command ends, so the decision, what failed and the steps end it."""
    steps = [one for one in document.blocks if any(isinstance(block, Step) for block in walk([one]))]
    console.print(_text(document.title, "bold underline"))
    _print((one for one in document.blocks if one not in steps), console)
    if steps:
        main = (one for one in document.blocks if isinstance(one, Section) and one.level == "main")
        failures = [one for one in walk(main) if isinstance(one, Verdict) and one.tone == "fail"]
        for decision in (one for one in document.blocks if isinstance(one, Decision)):
            _print([replace(decision, text="") if failures else decision, *failures], console)
        _print(steps, console)


def _print(blocks: Iterable[Block], console: Console) -> None:
    for block in filter(None, blocks):
        match block:
            case str():
                console.print(_text(block))
            case Paragraph(text, style):
                console.print(_text("- " * (style == "item") + text, _STYLES[style]))
            case Decision(tone, headline, text):
                sign = "" if tone == "note" else f"{SIGNS[tone]} "
                console.print()
                _print([Paragraph(sign + headline, "strong"), text], console)
            case Verdict(tone, badge, text):
                line = Text.assemble(_text(f"{SIGNS[tone]} {badge}. ", "bold"), _text(text))
                console.print(line, soft_wrap=True)  # so that a log can be searched for it
            case Step(text, command):
                console.print(_text(f"- {text}"))
                if command:
                    console.print(_text(f"  {command}"), soft_wrap=True)  # so that it can be copied
            case Table():
                _print_table(block.shortened(), console)
            case Quote(passages, caption):
                if caption:
                    console.print(_text(f"\n{caption}", "italic"))
                for passage in passages:
                    lead = [Piece("    " * (not caption)), Piece(passage.title and f"{passage.title}: ")]
                    for pieces in passage.segments():
                        _print_pieces([*lead, *pieces], console)
            case ColourKey() if _has_colour(console):
                _print_pieces(_KEY, console)
            case Section() if block.is_essential:
                console.print(_text(f"\n{block.title}", "bold underline"))
                _print(block.blocks, console)


def _text(text: str, style: str | Style = "") -> Text:
    return Text(visible(text), style)


def _print_table(table: Table, console: Console) -> None:
    header, *rows = ([visible(cell) for cell in cells] for cells in (table.header, *table.rows))
    widths = [_longest_word(column) for column in zip(header, *rows, strict=True)]
    spare = console.width - sum(widths) - _COLUMN_GAP * len(widths)
    if spare >= 0:
        grid = Grid(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
        for name, width in zip(header, _widened(widths, header, rows, spare), strict=True):
            grid.add_column(Text(name), overflow="fold", width=width)
        for cells in rows:
            grid.add_row(*map(Text, cells))
        console.print(grid)
    else:  # columns would break words, so each row becomes a line
        for name, *cells in rows:
            figures = [f"{title} {cell}" for title, cell in zip(header[1:], cells, strict=True) if cell]
            if table.header == FACTS_HEADER:  # "Value" would say nothing
                figures = cells
            console.print(Text.assemble((f"{name}: ", "bold"), "; ".join(figures)))
    if table.note:
        console.print(_text(table.note, "dim"))


def _longest_word(cells: Iterable[str]) -> int:
    return max((cell_len(word) for cell in cells for word in cell.split()), default=0)


def _widened(widths: list[int], header: list[str], rows: list[list[str]], spare: int) -> list[int]:
    """Rich would narrow all the columns alike, and break words. Room goes to the cells, then the headers."""
    widths = list(widths)
    for lines in (rows, [header]):
        wanted = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
        for index in sorted(range(len(wanted)), key=lambda index: wanted[index] - widths[index]):
            added = max(0, min(spare, wanted[index] - widths[index]))
            widths[index], spare = widths[index] + added, spare - added
    return widths


def _print_pieces(pieces: Iterable[Piece], console: Console) -> None:
    console.print(Text.assemble(*(_coloured(piece, console) for piece in pieces)))


def _has_colour(console: Console) -> bool:
    return console.color_system is not None and not console.no_color


def _coloured(piece: Piece, console: Console) -> Text:
    if piece.score is None:
        return _text(piece.text, Style(dim=piece.unread, underline=piece.underlined))
    if not _has_colour(console):
        return _text(f"{piece.text}[{piece.score:+.2g}]")
    full = _FOR if piece.heat > 0 else _AGAINST
    heat = Color.from_rgb(*(round(255 + (channel - 255) * abs(piece.heat)) for channel in full))
    return _text(piece.text, Style(color=Color.from_rgb(0, 0, 0), bgcolor=heat, underline=piece.underlined))
