"""A whole document as HTML: a view for a notebook, or a page that needs no other file and no network."""

import base64
import hashlib
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

from tokenproof._base.plain import visible
from tokenproof._document.blocks import SIGNS, Document, Point, Section, Table, WordPlot, walk
from tokenproof._document.plots import as_svg

if TYPE_CHECKING:
    from jinja2 import Environment

_LINE = 8
"""The height of a name beside a plot of words, on the plot's scale."""


def as_view(document: Document) -> str:
    """In a notebook no script runs."""
    later = [
        one for one in document.blocks if isinstance(one, Section) and one.level in ("finding", "detail")
    ]
    return _render("view.html", document=document, appendix=list(filter(None, later)))


def as_page(document: Document) -> str:
    """The page's policy lets no script run but its own."""
    has_words = any(
        isinstance(block, WordPlot) or (isinstance(block, Table) and block.of_words)
        for block in walk(document.blocks)
    )
    script = _render("controls.js") if has_words else ""
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return _render("page.html", title=document.title, view=as_view(document), script=script, digest=digest)


def _name_heights(points: Sequence[Point]) -> list[tuple[Point, float]]:
    """Names stand beside the plot, each as near to the height of its point as the others allow."""
    named = sorted((point for point in points if point.is_named), key=lambda point: -point.y)
    heights, height = [], 100.0 + _LINE
    for place, point in enumerate(named):
        height = max(min(height - _LINE, point.y), _LINE * (len(named) - 1 - place))
        heights.append((point, height))
    return heights


def _render(template: str, **values: Any) -> str:
    return visible(_environment().get_template(template).render(**values))


@cache
def _environment() -> "Environment":
    import jinja2  # slow to import

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("tokenproof._document"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["SIGNS"] = SIGNS
    environment.filters.update(
        svg=as_svg, name_heights=_name_heights, kind=lambda block: type(block).__name__
    )
    return environment
