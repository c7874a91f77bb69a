"""Plots as SVG. They use no pyplot, so a user's backend and open figures are left alone."""

import io
import warnings
from collections.abc import Mapping
from itertools import cycle

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tokenproof._manipulation.figures import Percentile
from tokenproof._perturb.figures import Outcomes

BEFORE, AFTER, BLUE = "#6b7280", "#c2570c", "#1d6fb8"
LINES = (
    (AFTER, "D-"),
    (BEFORE, "o--"),
    (BLUE, "s-."),
    ("#000000", "^:"),
    ("#0f766e", "v-"),
    ("#9d4edd", "x--"),
)


def percentile_plot(percentile: Mapping[str, Percentile]) -> str:
    """Per method, the targets' mean percentile before and after, with intervals and the limit."""
    axes = new_axes()
    for y, p in enumerate(percentile.values()):
        axes.plot([p.before, p.after], [y, y], color="#d1d5db", linewidth=5, zorder=1)
        for label, value, interval, colour, marker in (
            ("Before", p.before, p.before_interval, BEFORE, "o"),
            ("After", p.after, p.after_interval, AFTER, "D"),
        ):
            axes.plot(interval, [y, y], color=colour)
            axes.plot(value, y, marker, color=colour, label=None if y else label)
        axes.plot(p.limit, y, "|", color="black", markersize=16, label=None if y else "Limit")
    names = [f"{name}\n(trained)" if p.trained else name for name, p in percentile.items()]
    axes.set_yticks(range(len(names)), names)
    axes.set(xlim=(-2, 102), ylim=(len(names) - 0.5, -0.5), xlabel="Mean percentile of the targets")
    return svg_of(axes)


def histogram_plot(method: str, p: Percentile) -> str:
    """How the occurrences of the targets spread over the percentiles."""
    axes = new_axes()
    width = 100 / len(p.before_histogram)
    left = np.arange(len(p.before_histogram)) * width
    axes.bar(left + 0.3 * width, p.before_histogram, 0.4 * width, color=BEFORE, label="Before")
    axes.bar(left + 0.7 * width, p.after_histogram, 0.4 * width, color=AFTER, hatch="///", label="After")
    axes.set(xlim=(-2, 102), xlabel=f"Percentile under {method}", ylabel="Share of occurrences")
    return svg_of(axes)


def curve_plot(searches: Mapping[str, Outcomes]) -> str:
    """Per search, the mean PCC at each budget, in the band of its interval."""
    axes = new_axes()
    for (name, outcomes), (colour, style) in zip(searches.items(), cycle(LINES)):
        points = [(100 * p.budget, p.pcc, *p.pcc_interval) for p in outcomes.curve if p.pcc_interval]
        budgets, means, lows, highs = np.array(points).reshape(-1, 4).T
        axes.fill_between(budgets, lows, highs, color=colour, alpha=0.15, linewidth=0)
        axes.plot(budgets, means, style, color=colour, markersize=4, label=literal(name))
    axes.set(ylim=(min(0, axes.get_ylim()[0]), 1.03), xlabel="Budget (% of words)", ylabel="Mean correlation")
    return svg_of(axes, legend_columns=2)


def new_axes(inches: tuple[float, float] = (4.6, 2.9)) -> Axes:
    axes = Figure(figsize=inches, layout="constrained").subplots()
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def literal(text: str) -> str:
    """Matplotlib would read the part between two dollar signs as a formula."""
    return text.replace("$", r"\$")


def svg_of(axes: Axes, legend_columns: int = 3) -> str:
    if legend_columns:
        axes.legend(frameon=False, ncols=legend_columns, loc="lower center", bbox_to_anchor=(0.5, 1))
    stream = io.StringIO()
    with (
        matplotlib.rc_context({"svg.hashsalt": "tokenproof", "svg.fonttype": "none"}),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings(
            "ignore", "Glyph|Matplotlib currently"
        )  # the browser sets the text, in its fonts
        figure = axes.get_figure(root=True)
        assert figure is not None
        figure.savefig(stream, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    svg = stream.getvalue()
    return svg[svg.index("<svg") :]
