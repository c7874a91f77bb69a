"""What `study` returns: its document, and its table for spreadsheets and for LaTeX."""

from typing import Literal

from tokenproof._base.plain import visible
from tokenproof._document.blocks import Block, Decision, Document, Paragraph, Table
from tokenproof._document.listing import Listing
from tokenproof._results.run import Run, document_of
from tokenproof._results.study import SeedGroup, StudyCell, axes_of, grouped
from tokenproof._results.study_figures import figures_of, label, setting

_LATEX = str.maketrans(
    {
        **{mark: "\\" + mark for mark in "&%$#_{}"},
        **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
        **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "±": r"$\pm$"},
        **{"[": "{[}", "*": "{*}"},  # at the start of a row, these would be options of the \\ before it
        **dict.fromkeys("\n\t", " "),
    }
)


class StudyResult(Run):
    """What `study` returns."""

    kind: Literal["study"] = "study"
    title: str
    about: str
    show: list[str]
    """The figures of its table."""
    cells: list[StudyCell]
    references: list[StudyCell]
    """The plain trainings that the cells share."""
    failed: int

    def _document(self) -> Document:
        blocks: list[Block] = [Decision("note", _summary(self)), self.about]
        blocks.append(_plan(self) if self.settings["dry_run"] else _table(self))
        blocks += [Paragraph(remark, "warning") for remark in _remarks(self)]
        return document_of(self, self.title, *blocks, *figures_of(self.cells, self.show[0]))


def _table(result: StudyResult) -> Table:
    groups = grouped(result.cells)
    axes = axes_of(groups)
    return Table(
        [*axes, "seeds", *(name.replace("_", " ") for name in result.show)],
        [
            [
                *(setting(g.settings.get(key)) for key in axes),
                _seeds(g),
                *(_figure(g, name) for name in result.show),
            ]
            for g in groups
        ],
        f"At the {result.settings['size']} size. Each figure is a mean ± its standard deviation "
        "over the seeds, and brackets hold the published one.",
    )


def _plan(result: StudyResult) -> Table:
    cells = [*result.references, *result.cells]
    axes = [*axes_of(grouped(cells)), "seed"]
    return Table(
        [*axes, "status", "time"],
        [
            [
                *(setting(c.settings.get(key)) for key in axes),
                c.status,
                _duration(c.seconds or c.estimated_seconds),
            ]
            for c in cells
        ],
        "The times of planned cells are rough, and for one process on this machine.",
    )


def _summary(result: StudyResult) -> str:
    if not result.settings["dry_run"]:
        done = f"{len(result.cells) - result.failed} of {len(result.cells)} cells are done."
        void = sum(bool(cell.void) for cell in result.cells)
        return f"{done} Void, and left out of the means: {void}." if void else done
    left = [
        cell.estimated_seconds for cell in (*result.references, *result.cells) if cell.status == "planned"
    ]
    unknown = (
        f" That leaves out {left.count(None)} whose models could not be looked up." if None in left else ""
    )
    return f"{len(left)} runs are left, and would take about {_duration(sum(filter(None, left)))}.{unknown}"


def _remarks(result: StudyResult) -> list[str]:
    """Each failure, reason for being void and warning once, with the cells that it concerns."""
    axes = axes_of(grouped(result.cells))
    concerned: dict[str, list[StudyCell]] = {}
    for cell in result.cells:
        for text in (
            [f"Failed: {cell.error}"]
            if cell.error
            else [*(f"Void: {why}" for why in cell.void), *cell.warnings]
        ):
            concerned.setdefault(text, []).append(cell)
    return [
        f"{label(cells[0].settings, axes)}{f' and {len(cells) - 1} more' if cells[1:] else ''}. {text}"
        for text, cells in concerned.items()
    ]


def listing(result: StudyResult) -> Listing:
    """Every setting and every figure, unrounded."""
    groups, rows = grouped(result.cells), []
    keys = list(dict.fromkeys(key for group in groups for key in group.settings))
    figures = dict.fromkeys(
        [*result.show, *(name for c in result.cells for name in (*c.figures, *c.published))]
    )
    for group in groups:
        values = [of(name) for name in figures for of in (group.mean, group.spread, group.published)]
        counts = [len(group.sound), len(group.cells) - len(group.done)]
        settings = [
            one if type(one) in (int, float) else setting(one) for one in map(group.settings.get, keys)
        ]
        rows.append([*settings, *counts, *values, len(group.done) - len(group.sound)])
    columns = (name + end for name in figures for end in ("", "_sd", "_published"))
    return Listing([*keys, "seeds", "failed", *columns, "void"], rows)


def as_latex(result: StudyResult) -> str:
    """A tabular that needs no package."""
    figures = _table(result)
    header, *rows = (
        " & ".join(visible(cell).translate(_LATEX) for cell in cells) + r" \\"
        for cells in (figures.header, *figures.rows)
    )
    columns = "l" * (len(figures.header) - len(result.show)) + "r" * len(result.show)
    lines = [
        rf"\begin{{tabular}}{{{columns}}}",
        r"\hline",
        header,
        r"\hline",
        *rows,
        r"\hline",
        r"\end{tabular}",
    ]
    return "\n".join([f"% {figures.note}", *lines, ""])


def _seeds(group: SeedGroup) -> str:
    return str(len(group.sound)) + (f" of {len(group.cells)}" if len(group.sound) < len(group.cells) else "")


def _figure(group: SeedGroup, name: str) -> str:
    mean, spread, published = group.mean(name), group.spread(name), group.published(name)
    values = [value for cell in group.done if (value := cell.figures.get(name)) is not None]
    size = abs(mean) if mean is not None else max(map(abs, values), default=0)
    form = ",.0f" if name.endswith(("rows", "min", "max")) else "z.3f" if size < 2 else "z.1f"
    if mean is None:  # a trial on a few rows still shows what each cell gave
        parts = ["void: " + ", ".join(format(value, form) for value in values) if values else "–"]
    else:
        parts = [format(mean, form)]
    parts += [] if spread is None else [f"± {spread:{form}}"]
    return " ".join(parts + ([] if published is None else [f"({published:,g})"]))


def _duration(seconds: float | None) -> str:
    if seconds is None:
        return "unknown"
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:,.0f} h"
