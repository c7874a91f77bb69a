"""A study's plots: curves over the budget, sweeps over λ, or each figure beside its published one."""

from collections.abc import Iterator, Sequence
from itertools import cycle

import numpy as np

from tokenproof._report.plots import AFTER, BEFORE, LINES, literal, new_axes, svg_of
from tokenproof._report.study_wording import label
from tokenproof._results.runs import StudyResult
from tokenproof._results.study import SeedGroup, axes_of, grouped

_ROWS_PER_PLOT = 16
_LONGEST_LABEL = 60


def study_plots(result: StudyResult) -> list[str]:
    groups = [group for group in grouped(result.cells) if group.sound]
    curved = [group for group in groups if group.sound[0].curves]
    figure = result.show[0]
    others = [group for group in groups if not group.sound[0].curves and group.mean(figure) is not None]
    is_sweep = "weight" in axes_of(others) and all("weight" in group.settings for group in others)
    return [*_curves(curved), *(_sweeps if is_sweep else _dots)(others, figure)]


def _curves(groups: Sequence[SeedGroup]) -> Iterator[str]:
    """A solid line for each method under its main search, and a faint one for its first baseline."""
    for title, panel in _panels(groups, within="method"):
        axes = new_axes()
        for group, (colour, style) in zip(panel, cycle(LINES)):
            for search, alpha in zip(group.sound[0].curves, (1, 0.35), strict=False):
                points = np.array([cell.curves[search] for cell in group.sound], dtype=float)
                budgets, means = points.mean(0).T
                name = _text(label({**group.settings, "": search}, ["method", ""]))
                axes.plot(100 * budgets, means, style, color=colour, alpha=alpha, markersize=3, label=name)
        axes.set(ylim=(min(0, axes.get_ylim()[0]), 1.03), ylabel="Mean correlation")
        axes.set_xlabel(f"Budget (% of words)\n{title}")
        yield svg_of(axes)


def _sweeps(groups: Sequence[SeedGroup], figure: str) -> Iterator[str]:
    for title, panel in _panels(groups, within="loss weight"):
        axes, losses = new_axes(), dict.fromkeys(group.settings.get("loss", "rank") for group in panel)
        weights = sorted({group.settings["weight"] for group in panel})
        for loss, (colour, style) in zip(losses, cycle(LINES)):
            with_loss = [group for group in panel if group.settings.get("loss", "rank") == loss]
            points = sorted(
                (weights.index(g.settings["weight"]), g.mean(figure), g.spread(figure) or 0)
                for g in with_loss
            )
            x, means, spreads = np.array(points).T
            axes.errorbar(x, means, spreads, fmt=style, color=colour, markersize=4, label=loss)
        axes.set_xticks(range(len(weights)), list(map(str, weights)))
        axes.set(xlabel=f"λ\n{title}", ylabel=figure.replace("_", " "))
        yield svg_of(axes)


def _dots(groups: Sequence[SeedGroup], figure: str) -> Iterator[str]:
    keys = axes_of(groups)
    for start in range(0, len(groups), _ROWS_PER_PLOT):
        plotted = groups[start : start + _ROWS_PER_PLOT]
        axes, rows = new_axes((5.5, 1.1 + 0.24 * len(plotted))), range(len(plotted))
        means, spreads, published = np.array(
            [(group.mean(figure), group.spread(figure) or 0, group.published(figure)) for group in plotted],
            dtype=float,
        ).T
        axes.errorbar(means, rows, xerr=spreads, fmt="D", color=AFTER, markersize=5, label="Measured")
        if not np.isnan(published).all():
            axes.plot(published, rows, "o", color=BEFORE, fillstyle="none", label="Published")
        axes.set_yticks(rows, [_text(label(group.settings, keys)) for group in plotted])
        axes.set(ylim=(len(plotted) - 0.5, -0.5), xlabel=figure.replace("_", " "))
        yield svg_of(axes)


def _panels(groups: Sequence[SeedGroup], within: str) -> Iterator[tuple[str, list[SeedGroup]]]:
    """The groups that differ only in the keys named `within`, and their title."""
    keys = [key for key in axes_of(groups) if key not in within.split()]
    panels: dict[str, list[SeedGroup]] = {}
    for group in groups:
        panels.setdefault(label(group.settings, keys), []).append(group)
    return ((_text(title), panel) for title, panel in panels.items())


def _text(text: str) -> str:
    return literal(text[-_LONGEST_LABEL:])
