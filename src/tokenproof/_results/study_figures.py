"""A study's plots: curves over the budget, sweeps over λ, or each figure beside its published one."""

import json
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import cycle
from typing import TYPE_CHECKING, Any

import numpy as np

from tokenproof._base.plain import visible
from tokenproof._document.blocks import Figure
from tokenproof._document.plots import GREY, LINES, ORANGE
from tokenproof._results.study import SeedGroup, StudyCell, axes_of, grouped

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ROWS_PER_PLOT = 16
_LONGEST_LABEL = 60


def figures_of(cells: Sequence[StudyCell], figure: str) -> Iterator[Figure]:
    groups = [group for group in grouped(cells) if group.sound]
    for title, panel in _panels([group for group in groups if group.sound[0].curves], "method"):
        yield Figure("The mean correlation at each budget.", partial(_draw_curves, panel, title))
    others = [group for group in groups if not group.sound[0].curves and group.mean(figure) is not None]
    keys = axes_of(others)
    if "weight" in keys and all("weight" in group.settings for group in others):
        for title, panel in _panels(others, "loss", "weight"):
            yield Figure(f"The {figure} at each weight.", partial(_draw_sweep, panel, title, figure))
        return
    for start in range(0, len(others), _ROWS_PER_PLOT):
        plotted = others[start : start + _ROWS_PER_PLOT]
        inches = 5.5, 1.1 + 0.24 * len(plotted)
        yield Figure(f"The {figure} of each row.", partial(_draw_dots, plotted, keys, figure), inches)


def label(settings: dict[str, Any], axes: Sequence[str]) -> str:
    return ", ".join(filter(None, (setting(settings.get(key)) for key in axes)))


def setting(value: Any) -> str:
    return "" if value is None else visible(value if isinstance(value, str) else json.dumps(value))


def _panels(groups: Sequence[SeedGroup], *within: str) -> Iterator[tuple[str, list[SeedGroup]]]:
    """The groups that differ only in the keys named `within`, and their title."""
    keys = [key for key in axes_of(groups) if key not in within]
    panels: dict[str, list[SeedGroup]] = {}
    for group in groups:
        panels.setdefault(label(group.settings, keys), []).append(group)
    return ((title[-_LONGEST_LABEL:], panel) for title, panel in panels.items())


def _draw_curves(groups: Sequence[SeedGroup], title: str, axes: "Axes") -> None:
    """A solid line for each method under its main search, and a faint one for its first baseline."""
    for group, (colour, style) in zip(groups, cycle(LINES)):
        for search, alpha in zip(group.sound[0].curves, (1, 0.35), strict=False):
            budgets, means = np.array([cell.curves[search] for cell in group.sound], dtype=float).mean(0).T
            name = label({**group.settings, "": search}, ["method", ""])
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
    axes.set_yticks(rows, [label(group.settings, keys)[-_LONGEST_LABEL:] for group in groups])
    axes.set(ylim=(len(groups) - 0.5, -0.5), xlabel=figure.replace("_", " "))
