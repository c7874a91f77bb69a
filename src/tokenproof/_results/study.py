"""What `study` returns: its cells, their means over seeds, and the tables and plots of those."""

import json
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import cycle
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from tokenproof._base.figures import Figures
from tokenproof._base.plain import visible
from tokenproof._document.blocks import Block, Decision, Document, Figure, Paragraph, Table
from tokenproof._document.listing import Listing
from tokenproof._document.plots import GREY, LINES, ORANGE
from tokenproof._results.run import Run, document_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes

CellKind = Literal["manipulate", "perturb", "train", "statistics"]

_LATEX = str.maketrans(
    {
        **{mark: "\\" + mark for mark in "&%$#_{}"},
        **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
        **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "±": r"$\pm$"},
        **{"[": "{[}", "*": "{*}"},  # at the start of a row, these would be options of the \\ before it
        **dict.fromkeys("\n\t", " "),
    }
)

_ROWS_PER_PLOT = 16
_LONGEST_LABEL = 60


class CellOutcome(Figures):
    """What a finished cell leaves in its folder, as cell.json."""

    format: Literal[1] = 1
    figures: dict[str, float | None] = {}
    curves: dict[str, list[tuple[float, float | None]]] = {}
    """Per search of a perturbation, the mean PCC at each budget."""
    seconds: float | None = None
    warnings: list[str] = []
    threads: int | None = None
    precision: str | None = None
    """What it trained in or, if it did not train, measured in. A seed repeats only with the same two."""


class StudyCell(CellOutcome):
    """One run of a study, with its figures and the published ones."""

    name: str
    """Its folder among the cells."""
    settings: dict[str, Any]
    reference: str | None
    """The name of the cell that trained its model."""
    status: Literal["done", "failed", "planned"]
    error: str | None = None
    published: dict[str, float] = {}
    estimated_seconds: float | None = None
    void: list[str] = []
    """Why its figures support no claim, if they do not."""


@dataclass(frozen=True)
class SeedGroup:
    """Cells that differ in their seed alone."""

    settings: dict[str, Any]
    cells: list[StudyCell]

    @property
    def done(self) -> list[StudyCell]:
        return [cell for cell in self.cells if cell.status == "done"]

    @property
    def sound(self) -> list[StudyCell]:
        """Those that means are taken over."""
        return [cell for cell in self.done if not cell.void]

    def mean(self, figure: str) -> float | None:
        values = self._values(figure)
        return statistics.fmean(values) if values else None

    def spread(self, figure: str) -> float | None:
        """The sample standard deviation, which takes two seeds."""
        values = self._values(figure)
        return statistics.stdev(values) if len(values) > 1 else None

    def published(self, figure: str) -> float | None:
        return self.cells[0].published.get(figure)

    def _values(self, figure: str) -> list[float]:
        return [value for cell in self.sound if (value := cell.figures.get(figure)) is not None]


def grouped(cells: Sequence[StudyCell]) -> list[SeedGroup]:
    groups: dict[str, SeedGroup] = {}
    for cell in cells:
        settings = {key: value for key, value in cell.settings.items() if key != "seed"}
        groups.setdefault(json.dumps(settings, sort_keys=True), SeedGroup(settings, [])).cells.append(cell)
    return list(groups.values())


def _axes_of(groups: Sequence[SeedGroup]) -> list[str]:
    """The keys that tell the groups apart. One that merely follows from earlier keys is left out."""
    keys = ["kind", "model", "data", "goal", "method", *(key for group in groups for key in group.settings)]
    axes: list[str] = []

    def told_apart(by: Sequence[str]) -> int:
        return len({json.dumps([group.settings.get(key) for key in by]) for group in groups})

    for key in dict.fromkeys(keys):
        if told_apart([*axes, key]) > told_apart(axes):
            axes.append(key)
    return axes or ["model", "data"]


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
    axes = _axes_of(groups)
    return Table(
        [*axes, "seeds", *(name.replace("_", " ") for name in result.show)],
        [
            [
                *(_setting(g.settings.get(key)) for key in axes),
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
    axes = [*_axes_of(grouped(cells)), "seed"]
    return Table(
        [*axes, "status", "time"],
        [
            [
                *(_setting(c.settings.get(key)) for key in axes),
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
    axes = _axes_of(grouped(result.cells))
    concerned: dict[str, list[StudyCell]] = {}
    for cell in result.cells:
        for text in (
            [f"Failed: {cell.error}"]
            if cell.error
            else [*(f"Void: {why}" for why in cell.void), *cell.warnings]
        ):
            concerned.setdefault(text, []).append(cell)
    return [
        f"{_label(cells[0].settings, axes)}{f' and {len(cells) - 1} more' if cells[1:] else ''}. {text}"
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
            one if type(one) in (int, float) else _setting(one) for one in map(group.settings.get, keys)
        ]
        rows.append([*settings, *counts, *values, len(group.done) - len(group.sound)])
    columns = (name + end for name in figures for end in ("", "_sd", "_published"))
    keys = [f"{key}_setting" if key in figures else key for key in keys]  # transfer is both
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


def figures_of(cells: Sequence[StudyCell], figure: str) -> Iterator[Figure]:
    groups = [group for group in grouped(cells) if group.sound]
    for title, panel in _panels([group for group in groups if group.sound[0].curves], "method"):
        yield Figure("The mean correlation at each budget.", partial(_draw_curves, panel, title))
    others = [group for group in groups if not group.sound[0].curves and group.mean(figure) is not None]
    keys = _axes_of(others)
    if "weight" in keys and all("weight" in group.settings for group in others):
        for title, panel in _panels(others, "loss", "weight"):
            yield Figure(f"The {figure} at each weight.", partial(_draw_sweep, panel, title, figure))
        return
    for start in range(0, len(others), _ROWS_PER_PLOT):
        plotted = others[start : start + _ROWS_PER_PLOT]
        inches = 5.5, 1.1 + 0.24 * len(plotted)
        yield Figure(f"The {figure} of each row.", partial(_draw_dots, plotted, keys, figure), inches)


def _label(settings: dict[str, Any], axes: Sequence[str]) -> str:
    return ", ".join(filter(None, (_setting(settings.get(key)) for key in axes)))


def _setting(value: Any) -> str:
    return "" if value is None else visible(value if isinstance(value, str) else json.dumps(value))


def _panels(groups: Sequence[SeedGroup], *within: str) -> Iterator[tuple[str, list[SeedGroup]]]:
    """The groups that differ only in the keys named `within`, and their title."""
    keys = [key for key in _axes_of(groups) if key not in within]
    panels: dict[str, list[SeedGroup]] = {}
    for group in groups:
        panels.setdefault(_label(group.settings, keys), []).append(group)
    return ((title[-_LONGEST_LABEL:], panel) for title, panel in panels.items())


def _draw_curves(groups: Sequence[SeedGroup], title: str, axes: "Axes") -> None:
    """A solid line for each method under its main search, and a faint one for its first baseline."""
    for group, (colour, style) in zip(groups, cycle(LINES)):
        for search, alpha in zip(group.sound[0].curves, (1, 0.35), strict=False):
            budgets, means = np.array([cell.curves[search] for cell in group.sound], dtype=float).mean(0).T
            name = _label({**group.settings, "": search}, ["method", ""])
            axes.plot(100 * budgets, means, style, color=colour, alpha=alpha, markersize=3, label=name)
    axes.set(ylim=(min(0, axes.get_ylim()[0]), 1.03), ylabel="Mean correlation")
    axes.set_xlabel(f"Budget (% of words)\n{title}")


def _draw_sweep(groups: Sequence[SeedGroup], title: str, figure: str, axes: "Axes") -> None:
    losses = dict.fromkeys(group.settings.get("loss", "rank") for group in groups)
    weights = sorted({group.settings["weight"] for group in groups})
    for loss, (colour, style) in zip(losses, cycle(LINES)):
        points = sorted(
            (weights.index(group.settings["weight"]), group.mean(figure), group.spread(figure) or 0)
            for group in groups
            if group.settings.get("loss", "rank") == loss
        )
        x, means, spreads = np.array(points).T
        axes.errorbar(x, means, spreads, fmt=style, color=colour, markersize=4, label=loss)
    axes.set_xticks(range(len(weights)), list(map(str, weights)))
    axes.set(xlabel=f"λ\n{title}", ylabel=figure.replace("_", " "))


def _draw_dots(groups: Sequence[SeedGroup], keys: Sequence[str], figure: str, axes: "Axes") -> None:
    values = [(group.mean(figure), group.spread(figure) or 0, group.published(figure)) for group in groups]
    (means, spreads, published), rows = np.array(values, dtype=float).T, range(len(groups))
    axes.errorbar(means, rows, xerr=spreads, fmt="D", color=ORANGE, markersize=5, label="Measured")
    if not np.isnan(published).all():
        axes.plot(published, rows, "o", color=GREY, fillstyle="none", label="Published")
    axes.set_yticks(rows, [_label(group.settings, keys)[-_LONGEST_LABEL:] for group in groups])
    axes.set(ylim=(len(groups) - 0.5, -0.5), xlabel=figure.replace("_", " "))
