"""A figure as SVG. No pyplot is used, so a user's backend and open figures are left alone."""

import io
import warnings
from typing import Any

from tokenproof._base.plain import visible
from tokenproof._document.blocks import Figure

GREY, ORANGE, BLUE = "#6b7280", "#c2570c", "#1d6fb8"
LINES = (
    (ORANGE, "D-"),
    (GREY, "o--"),
    (BLUE, "s-."),
    ("#000000", "^:"),
    ("#0f766e", "v-"),
    ("#9d4edd", "x--"),
)
"""Colours, each with a marker and a line that tell it apart in grey."""

_STYLE: dict[Any, Any] = {
    "svg.hashsalt": "tokenproof",
    "svg.fonttype": "none",
    "text.parse_math": False,  # or a user's text between two dollar signs would be a formula
    "axes.spines.top": False,
    "axes.spines.right": False,
}
_LONGEST_LEGEND_LINE = 48


def as_svg(figure: Figure) -> str:
    import matplotlib.figure  # slow to import

    stream = io.StringIO()
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently")  # the browser sets the text
        canvas = matplotlib.figure.Figure(figsize=figure.inches, layout="constrained")
        axes = canvas.subplots()
        figure.draw(axes)
        if labels := axes.get_legend_handles_labels()[1]:
            columns = 3 if 3 * max(map(len, labels)) <= _LONGEST_LEGEND_LINE else 2
            axes.legend(frameon=False, ncols=columns, loc="lower center", bbox_to_anchor=(0.5, 1))
        canvas.savefig(stream, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    svg = stream.getvalue()
    return visible(svg[svg.index("<svg") :])
