"""What the commands that write a folder do alike: claim the folder, show progress, record and store."""

import json
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from tokenproof._base.options import Call, Settings
from tokenproof._base.progress import progress_display
from tokenproof._data.examples import Examples
from tokenproof._document.html import as_page
from tokenproof._document.plots import as_svg
from tokenproof._models.imported import Imported
from tokenproof._models.model import Model
from tokenproof._models.naming import commit_of, name_of
from tokenproof._perturb.summary import substitutions
from tokenproof._results import study_result
from tokenproof._results.audit import listings
from tokenproof._results.output import Products, is_main_process, output_folder
from tokenproof._results.runs import (
    REPAIRED_MODEL,
    AuditResult,
    Comparison,
    DemoResult,
    ManipulateResult,
    PerturbResult,
    RepairResult,
    Run,
    StudyResult,
    TrainResult,
)
from tokenproof._results.saved_model import save_model
from tokenproof._results.stored import (
    CHECKPOINTS,
    COUNTERFACTUALS,
    CSV_TABLE,
    EXAMPLES,
    LATEX_TABLE,
    MODEL,
    PLOTS,
    REPORT,
    RESULT,
    SUBSTITUTIONS,
    SUMMARY,
    TABLES,
    TARGETS,
    example_line,
)
from tokenproof._results.study_figures import figures_of

if TYPE_CHECKING:
    from tokenproof._training.checkpoints import Checkpoints

R = TypeVar("R", bound=Run)


@dataclass(frozen=True)
class Running:
    call: Call
    """As it was made, before the run filled in any default."""
    staging: Path | None
    started: float

    @property
    def out(self) -> Path | None:
        return self.call.out

    @property
    def inputs(self) -> dict[str, Any]:
        return self.call.inputs()

    @property
    def checkpoints(self) -> "Checkpoints | None":
        from tokenproof._training.checkpoints import Checkpoints  # Trainer is slow to import

        return Checkpoints(self.out / CHECKPOINTS, self.call.overwrite) if self.out else None

    @property
    def seconds(self) -> float:
        return round(time.perf_counter() - self.started, 1)

    def record(
        self, settings: Settings, model: Model, data: Mapping[str, Examples | None], **precisions: str
    ) -> dict[str, Any]:
        """The fields that every result has. `data` is by the name of its argument."""
        settings = settings.with_defaults(max_length=model.length_limit)
        return {
            "settings": settings.stored(),
            "resolved": [name for name in ("max_length", "precision") if name not in self.call.given()],
            "environment": {
                **versions(),
                "device": str(model.device),
                "measuring_precision": model.precision,
                **({} if self._is_repairable(model) else {"repairable": "no"}),
                **precisions,
                **self._provenance(model, data),
            },
            "seconds": self.seconds,
            "out": self.out if self.staging else None,
        }

    def _is_repairable(self, model: Model) -> bool:
        """Whether the command `repair` could load and train it."""
        return model.is_trainable and not isinstance(self.inputs.get("model"), Imported)

    def _provenance(self, model: Model, data: Mapping[str, Examples | None]) -> dict[str, str]:
        facts: dict[str, str] = {}
        for argument in ("model", "base", "reference", "transfer_model"):
            if (name := name_of(self.inputs.get(argument))) and (commit := commit_of(name)):
                facts[f"{argument}_revision"] = commit
        facts |= model.provenance()
        for argument, examples in data.items():
            if examples:
                facts |= {f"{argument}_read": examples.description, f"{argument}_sha256": examples.sha256}
        return facts

    def store(self, result: R) -> R:
        if self.staging is None:
            return result
        training = result.manipulation if isinstance(result, DemoResult) else result
        if isinstance(training, TrainResult | ManipulateResult | RepairResult):
            save_model(training, self.staging / MODEL)
        if isinstance(result, DemoResult) and result.repair:
            save_model(result.repair, self.staging / REPAIRED_MODEL)
        if isinstance(training, Comparison):
            _write_json(self.staging / TARGETS, training.targets.model_dump(exclude_none=True))
        if isinstance(result, PerturbResult):
            (self.staging / EXAMPLES).write_bytes("".join(map(example_line, result.examples)).encode("ascii"))
            _write_json(self.staging / SUBSTITUTIONS, substitutions(result.examples))
        if isinstance(result, StudyResult):
            _write_tables(self.staging, result)
        if isinstance(result, AuditResult):
            _write_listings(self.staging / TABLES, result)
        if isinstance(result, RepairResult) and result.counterfactuals:
            lines = (json.dumps(row) + "\n" for row in result.counterfactuals)
            (self.staging / COUNTERFACTUALS).write_bytes("".join(lines).encode("ascii"))
        if isinstance(result, AuditResult | RepairResult):
            (self.staging / SUMMARY).write_text(result.to_markdown(), encoding="utf-8")
        (self.staging / REPORT).write_text(as_page(result._document()), encoding="utf-8")
        _write_json(self.staging / RESULT, result.model_dump(mode="json"))
        return result


@contextmanager
def running(call: Call, products: Products) -> Iterator[Running]:
    started = time.perf_counter()
    only_helps = products.has_model and not is_main_process()  # it trains, and the first process writes
    claim = (
        nullcontext()
        if call.out is None or only_helps
        else output_folder(call.out, call.overwrite, _read_from(call.inputs()), products)
    )
    with claim as staging, progress_display(call.quiet or only_helps):
        yield Running(call, staging, started)


def _read_from(inputs: Mapping[str, Any]) -> list[Any]:
    """An earlier audit is named by its folder, and read from its result."""
    audits = (inputs.get(name) for name in ("since", "from_audit"))
    return [*inputs.values(), *(Path(one, RESULT) for one in audits if isinstance(one, str | os.PathLike))]


def versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("tokenproof", "torch", "transformers")}
    return {"date": datetime.now(UTC).date().isoformat(), **libraries}


def _write_tables(folder: Path, result: StudyResult) -> None:
    study_result.listing(result).write_csv(folder / CSV_TABLE)
    (folder / LATEX_TABLE).write_text(study_result.as_latex(result), encoding="utf-8")
    (folder / PLOTS).mkdir()
    for number, figure in enumerate(figures_of(result.cells, result.show[0]), 1):
        (folder / PLOTS / f"{number:02}.svg").write_text(as_svg(figure), encoding="utf-8")


def _write_listings(folder: Path, result: AuditResult) -> None:
    folder.mkdir()
    for name, listing in listings(result).items():
        if listing.rows:
            listing.write_csv(folder / f"{name}.csv")


def _write_json(file: Path, content: Any) -> None:
    file.write_text(
        json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False) + "\n", encoding="utf-8"
    )
