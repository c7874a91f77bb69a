"""Results as HTML: a view to put in a notebook, and a page that needs no other file and no network."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import jinja2
from markupsafe import Markup

from tokenproof._report import heat, perturb_wording, wording
from tokenproof._results.explanation import Explanation
from tokenproof._results.runs import Comparison, PerturbResult, Run

_NOTEBOOK_ROWS = 50


def explanations_view(rows: Sequence[Explanation]) -> str:
    return _render("explanations.html", rows=rows[:_NOTEBOOK_ROWS], total=len(rows))


def explanations_page(rows: Sequence[Explanation]) -> str:
    return _page("Explanations", _render("explanations.html", rows=rows, total=len(rows)))


def run_view(result: Run) -> str:
    if not isinstance(result, Comparison | PerturbResult):
        return _render("training.html", result=result)
    from tokenproof._report.plots import curve_plot, histogram_plot, percentile_plot  # slow to import

    if isinstance(result, PerturbResult):
        plot = None if result.pcc is None else Markup(curve_plot(perturb_wording.searches(result)))
        return _render("perturbation.html", result=result, plot=plot)
    method = result.targets.method
    plots = [percentile_plot(result.percentile), histogram_plot(method, result.percentile[method])]
    return _render("comparison.html", result=result, plots=map(Markup, plots))


def run_page(result: Run) -> str:
    return _page(f"tokenproof {result.kind}", run_view(result))


def _page(title: str, view: str) -> str:
    return _render("page.html", title=title, view=Markup(view))


def _render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(**values)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("tokenproof._report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(heat=heat, perturb_wording=perturb_wording, wording=wording)
    return environment
