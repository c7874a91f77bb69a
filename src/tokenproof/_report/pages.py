"""Results as HTML: a view to put in a notebook, and a page that needs no other file and no network."""

import base64
import hashlib
from collections.abc import Sequence
from functools import cache
from typing import Any

import jinja2
from markupsafe import Markup

from tokenproof._report import (
    advice,
    audit_wording,
    glossary,
    heat,
    opening,
    perturb_wording,
    repair_wording,
    shortcut_wording,
    statistics_wording,
    study_wording,
    word_plot,
    wording,
)
from tokenproof._report.provenance import provenance_table
from tokenproof._results.explanation import Explanation
from tokenproof._results.runs import Run, StudyResult

_NOTEBOOK_ROWS = 50
_TEMPLATES = {
    "train": "training.html",
    "manipulate": "comparison.html",
    "compare": "comparison.html",
    "perturb": "perturbation.html",
    "audit": "audit.html",
    "repair": "repair.html",
    "demo": "demo.html",
    "study": "study.html",
}


def explanations_view(rows: Sequence[Explanation]) -> str:
    return _render("explanations.html", rows=rows[:_NOTEBOOK_ROWS], total=len(rows))


def explanations_page(rows: Sequence[Explanation]) -> str:
    return _page("Explanations", _render("explanations.html", rows=rows, total=len(rows)))


def run_view(result: Run) -> str:
    return _render(_TEMPLATES[result.kind], result=result)


def run_page(result: Run) -> str:
    script = _render("controls.js") if result.kind in ("audit", "demo") else ""
    return _page(f"tokenproof {result.kind}", run_view(result), script)


def study_plots(result: StudyResult) -> list[Markup]:
    from tokenproof._report import study_plots  # slow to import

    return list(map(Markup, study_plots.study_plots(result)))


def _page(title: str, view: str, script: str = "") -> str:
    """The page's policy lets no script run but this one."""
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return _render("page.html", title=title, view=Markup(view), script=Markup(script), digest=digest)


def _plot(name: str, *arguments: Any) -> Markup:
    from tokenproof._report import plots  # slow to import

    return Markup(getattr(plots, name)(*arguments))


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
    environment.globals.update(
        advice=advice,
        glossary=glossary,
        heat=heat,
        opening=opening,
        provenance_table=provenance_table,
        statistics_wording=statistics_wording,
        word_plot=word_plot,
        plot=_plot,
        wording=wording,
        audit_wording=audit_wording,
        perturb_wording=perturb_wording,
        repair_wording=repair_wording,
        shortcut_wording=shortcut_wording,
        study_wording=study_wording,
        study_plots=study_plots,
    )
    return environment
