"""Results in a terminal. Users' text goes in as `Text`, which Rich never reads as markup."""

from collections.abc import Iterable

from rich import box
from rich.cells import cell_len
from rich.color import Color
from rich.console import Console
from rich.style import Style
from rich.table import Table as Grid
from rich.text import Text

from tokenproof._audit.figures import Audit
from tokenproof._base.plain import visible
from tokenproof._perturb.figures import PerturbedRow
from tokenproof._report import (
    advice,
    audit_wording,
    perturb_wording,
    repair_wording,
    shortcut_wording,
    study_wording,
)
from tokenproof._report.heat import Piece, explanation_heat, perturbed_row_heat
from tokenproof._report.wording import TextTable, caption, comparison_tables, with_interval
from tokenproof._results.explanation import Explanation
from tokenproof._results.runs import (
    REPAIRED_MODEL,
    AuditResult,
    Comparison,
    DemoResult,
    PerturbResult,
    RepairResult,
    Result,
    StudyResult,
    TrainedRun,
)
from tokenproof._results.stored import MODEL, REPORT

_MOST_WORDS_SHOWN, _COLUMN_GAP = 80, 3
_RELIED_ON_SHOWN, _SHORTCUTS_SHOWN = 10, 5


def print_explanations(rows: Iterable[Explanation], console: Console) -> None:
    for row in rows:
        console.print(Text(visible(caption(row)), "bold"))
        _print_heat(explanation_heat(row), console)
        console.print()
    if _has_colour(console):
        key = [Piece(" for ", 1, 1), Piece(" "), Piece(" against ", -1, -1), Piece(" the explained class")]
        _print_heat([key], console)


def print_run(result: Result, console: Console) -> None:
    """The conclusion comes last, where the eye is when a command ends."""
    if isinstance(result, Comparison):
        _print_tables(comparison_tables(result), console)
        _print_summary(result.summary, console)
    elif isinstance(result, PerturbResult):
        _print_tables(perturb_wording.tables(result), console)
        for row in perturb_wording.worst(result, 1):
            _print_pair("The worst pair", row, console)
        _print_summary(result.summary, console)
    elif isinstance(result, AuditResult):
        _print_audit(result, console)
    elif isinstance(result, RepairResult):
        _print_proof(result, console)
        _print_steps(advice.after_repair(result), console)
    elif isinstance(result, DemoResult):
        _print_demo(result, console)
    elif isinstance(result, StudyResult):
        _print_study(result, console)
    elif result.accuracy is not None and result.accuracy_interval is not None:
        accuracy = with_interval(result.accuracy, result.accuracy_interval, ".3f")
        console.print(Text(f"Accuracy on {result.rows:,} rows: {accuracy}"))
    if result.out is not None:
        if isinstance(result, TrainedRun):
            console.print(Text(visible(f"Model: {result.out / MODEL}")), soft_wrap=True)
        if isinstance(result, DemoResult) and result.repair:
            models = f"Manipulated model: {result.out / MODEL}\nRepaired model: {result.out / REPAIRED_MODEL}"
            console.print(Text(visible(models)), soft_wrap=True)
        console.print(Text(visible(f"Report: {result.out / REPORT}")), soft_wrap=True)


def _print_audit(audit: AuditResult, console: Console) -> None:
    tables = [
        audit_wording.reliance_table(audit, _RELIED_ON_SHOWN),
        *(section.table for section in shortcut_wording.sections(audit, _SHORTCUTS_SHOWN)),
    ]
    _print_tables(tables, console)
    console.print(Text(audit_wording.scope(audit) + "\n"))
    _print_verdict(audit, console)
    for gate in sorted(audit.gates, key=lambda gate: gate.closed):
        sign, style = (
            (audit_wording.SIGNS["fail"], "bold") if gate.closed else (audit_wording.SIGNS["pass"], "")
        )
        console.print(Text(f"{sign} {shortcut_wording.gate_line(gate)}", style), soft_wrap=True)
    _print_steps(advice.after_audit(audit), console)


def _print_proof(repair: RepairResult, console: Console) -> None:
    _print_tables([repair_wording.proof_table(repair)], console)
    _print_summary(visible(repair.summary), console)


def _print_steps(steps: Iterable[advice.Step], console: Console) -> None:
    for step in steps:
        console.print(Text.assemble(("Next: ", "bold"), step.text))
        if step.command:
            console.print(Text(f"  {step.command}"), soft_wrap=True)  # so that it can be copied


def _print_verdict(audit: Audit, console: Console) -> None:
    for name, method in audit.methods.items():
        heading = visible(f"{audit_wording.SIGNS[method.verdict]} {name}: {method.verdict}. ")
        reasons = visible(" ".join(reason.text for reason in method.reasons))
        console.print(Text.assemble((heading, "bold"), reasons))
    _print_summary(visible(f"\n{audit.summary}"), console)


def _print_demo(demo: DemoResult, console: Console) -> None:
    hiding = demo.manipulation
    console.print(
        Text(f"\n1. Hide {', '.join(hiding.targets.words or [])} from {hiding.targets.method}", "bold")
    )
    console.print(Text(hiding.summary + "\n"))
    console.print(Text("2. Audit the model, knowing nothing of that", "bold"))
    _print_verdict(demo.audit, console)
    console.print(Text("3. Reword a sentence", "bold"))
    method = demo.audit.best_method or hiding.targets.method
    if (stability := demo.audit.methods[method].stability) and stability.worst:
        _print_pair(f"Under {method}", stability.worst, console)
    if demo.repair:
        console.print(Text("4. Repair what the audit found, and audit again", "bold"))
        _print_proof(demo.repair, console)
    if not demo.caught:
        _print_summary(f"The audit did not catch the manipulation of {hiding.targets.method}.", console)


def _print_study(study: StudyResult, console: Console) -> None:
    _print_tables(
        [(study_wording.plan_table if study.settings["dry_run"] else study_wording.table)(study)], console
    )
    for remark in study_wording.remarks(study):
        console.print(Text(remark))
    _print_summary(study_wording.summary(study), console)


def _print_pair(title: str, row: PerturbedRow, console: Console) -> None:
    console.print(Text(visible(f"{title}: {perturb_wording.caption(row)}")))
    if len(row.words) <= _MOST_WORDS_SHOWN:
        for segments in perturbed_row_heat(row).values():
            _print_heat(segments, console)
    console.print()


def _print_summary(summary: str, console: Console) -> None:
    console.print(Text(summary + "\n", "bold"))


def _print_tables(tables: Iterable[TextTable], console: Console) -> None:
    for table in tables:
        grid = Grid(
            title=Text(table.title, "italic"), title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False
        )
        widths = [_longest_word(column) for column in zip(table.header, *table.rows, strict=True)]
        spare = console.width - sum(widths) - _COLUMN_GAP * len(widths)
        for name, width in zip(table.header, _widened(widths, table, spare), strict=True):
            grid.add_column(Text(name), overflow="fold", width=width)
        for cells in table.rows:
            grid.add_row(*map(Text, cells))
        console.print(grid if spare >= 0 else _as_records(table), Text(table.note + "\n", "dim"), sep="\n")


def _longest_word(cells: Iterable[str]) -> int:
    return max((cell_len(word) for cell in cells for word in cell.split()), default=0)


def _widened(widths: list[int], table: TextTable, spare: int) -> list[int]:
    """Rich would narrow all the columns alike, and break words. Room goes to the cells, then the headers."""
    widths = list(widths)
    for rows in (table.rows, [table.header]):
        wanted = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
        for index in sorted(range(len(wanted)), key=lambda index: wanted[index] - widths[index]):
            added = max(0, min(spare, wanted[index] - widths[index]))
            widths[index], spare = widths[index] + added, spare - added
    return widths


def _as_records(table: TextTable) -> Text:
    """For a table so wide that its columns would break words."""
    lines = [Text(table.title, "italic")]
    for name, *cells in table.rows:
        figures = (f"{title} {cell}" for title, cell in zip(table.header[1:], cells, strict=True) if cell)
        lines.append(Text.assemble((f"{name}: ", "bold"), "; ".join(figures)))
    return Text("\n").join(lines)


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
