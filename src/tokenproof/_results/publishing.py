"""The files of each kind of result."""

import json
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from tokenproof._base.figures import Figures
from tokenproof._document.html import as_page
from tokenproof._document.listing import Listing
from tokenproof._document.plots import as_svg
from tokenproof._perturb.figures import substitutions
from tokenproof._results import output
from tokenproof._results.audit import listings
from tokenproof._results.comparison import Comparison
from tokenproof._results.repair import RepairResult
from tokenproof._results.run import Run, TrainedRun
from tokenproof._results.saved_estimator import estimator_files
from tokenproof._results.saved_model import save_model
from tokenproof._results.study import StudyResult, as_latex, figures_of, listing

Content = str | bytes | Listing | Mapping[str, str | bytes | Listing] | TrainedRun | None
"""A file's text or table, a folder of such files, a result whose model is to be saved, or nothing."""


def json_lines(rows: Iterable[Any]) -> str:
    # ASCII, so that no reader's encoding and no terminal's control codes can alter a text.
    return "".join(json.dumps(row, allow_nan=False, default=_dumped) + "\n" for row in rows)


def _dumped(figures: Figures) -> dict[str, Any]:
    return figures.model_dump(mode="json")


def _json(content: Any) -> str:
    return json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False, default=_dumped) + "\n"


def _targets(result: Comparison) -> str:
    return _json(result.targets.model_dump(exclude_none=True))


def _plots(study: StudyResult) -> dict[str, str]:
    figures = figures_of(study.cells, study.show[0])
    return {f"{number:02}.svg": as_svg(figure) for number, figure in enumerate(figures, 1)}


def _counterfactuals(repair: RepairResult) -> Listing | None:
    """A chat or a list of labels is written as JSON."""
    rows = repair.counterfactuals
    columns = list(dict.fromkeys(name for row in rows for name in row))
    cells = [[json.dumps(c) if isinstance(c, list) else c for c in map(row.get, columns)] for row in rows]
    return Listing(columns, cells) if rows else None


def _repaired_model(repair: RepairResult) -> Content:
    if repair.how == "refitted":
        return estimator_files(repair)
    return repair if repair.how == "retrained" else None


_FILES: dict[str, dict[str, Callable[[Any], Content]]] = {
    "train": {output.MODEL: lambda training: training},
    "compare": {output.TARGETS: _targets},
    "manipulate": {output.TARGETS: _targets, output.MODEL: lambda manipulation: manipulation},
    "perturb": {
        output.EXAMPLES: lambda result: json_lines(result.examples),
        "substitutions.json": lambda result: _json(substitutions(result.examples)),
    },
    "audit": {
        output.MEASUREMENTS: lambda audit: audit._measurements.as_lines(),
        "tables": lambda audit: {
            f"{name}.csv": table for name, table in listings(audit).items() if table.rows
        },
        output.SUMMARY: lambda audit: audit.to_markdown(),
    },
    "repair": {
        output.COUNTERFACTUALS: lambda repair: json_lines(repair.counterfactuals) or None,
        "counterfactuals.csv": _counterfactuals,
        output.SUMMARY: lambda repair: repair.to_markdown(),
        output.MODEL: _repaired_model,
    },
    "study": {
        "table.csv": listing,
        "table.tex": as_latex,
        "plots": _plots,
    },
    "demo": {
        output.TARGETS: lambda demo: _targets(demo.manipulation),
        output.MODEL: lambda demo: demo.manipulation,
        output.REPAIRED_MODEL: lambda demo: demo.repair,
    },
    "demo_llm": {},
}


def files_of(kind: str) -> dict[str, Callable[[Any], Content]]:
    """How each is made from the result, in the order in which they arrive: result.json marks a whole run."""
    return _FILES[kind] | {
        output.REPORT: lambda result: as_page(result._document()),
        output.RESULT: _json,
    }


def write_files(result: Run, folder: Path) -> None:
    for name, content_of in files_of(result.kind).items():
        _write(folder / name, content_of(result))


def _write(path: Path, content: Content) -> None:
    if isinstance(content, str | bytes):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    elif isinstance(content, Listing):
        content.write_csv(path)
    elif isinstance(content, Mapping):
        path.mkdir()
        for name, inner in content.items():
            _write(path / name, inner)
    elif content is not None:
        save_model(content, path)
