"""What the commands that write a folder return. Their fields are the content of result.json."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field, PrivateAttr

from tokenproof._audit.figures import Audit, Gate
from tokenproof._base.errors import look_up
from tokenproof._base.figures import Figures
from tokenproof._manipulation.figures import Findings
from tokenproof._manipulation.targets import Targets
from tokenproof._perturb.figures import Fragility, PerturbedRow
from tokenproof._probing.record import Record
from tokenproof._repair.figures import Proof
from tokenproof._results.audit_tables import listings
from tokenproof._results.study import StudyCell
from tokenproof._results.tables import frame_of
from tokenproof._results.views import drawn
from tokenproof._statistics.figures import Interval

if TYPE_CHECKING:
    from pandas import DataFrame

FORMAT = 1
REPAIRED_MODEL = "repaired-model"
"""In the demo's folder, beside the manipulated one."""


class Run(Figures):
    format: Literal[1] = 1
    kind: str
    settings: dict[str, Any]
    """The arguments that repeat the run when they are passed to the call named by `kind`."""
    environment: dict[str, str]
    """Library versions, the device, and the precisions that were used."""
    seconds: float
    out: Path | None = Field(None, exclude=True)
    """The folder that holds this result, if any."""
    retired: dict[str, Any] = Field(default={}, exclude_if=lambda values: not values, repr=False)
    """What an earlier release stored and this one has no field for, by its path in result.json."""

    def __str__(self) -> str:
        return getattr(self, "summary", None) or super().__str__()

    def _repr_html_(self) -> str:
        return drawn("run_view", self)


class Training(Figures):
    """How much training there was."""

    rows: int
    steps: int
    coverage: float | None = None
    """The share of the training rows that hold a target."""


class TrainedRun(Run):
    labels: list[str]
    training: Training
    model: Any = Field(None, exclude=True, repr=False)
    """The trained model. None in a result that was loaded from its folder."""
    tokenizer: Any = Field(None, exclude=True, repr=False)


class TrainResult(TrainedRun):
    """What `train` returns."""

    kind: Literal["train"] = "train"
    accuracy: float | None
    """On the evaluation rows. None if there were none."""
    accuracy_interval: Interval | None
    rows: int
    """The number of evaluation rows."""


class Comparison(Findings, Run):
    """What `compare` returns."""

    kind: Literal["compare", "manipulate"] = "compare"
    targets: Targets


class ManipulateResult(Comparison, TrainedRun):
    """What `manipulate` returns: a comparison, and the trained model."""

    kind: Literal["manipulate"] = "manipulate"


class AuditResult(Audit, Run):
    """What `audit` returns."""

    kind: Literal["audit"] = "audit"
    blocked: bool
    """Whether a gate is closed."""
    gates: list[Gate] = Field([])
    _record: Record | None = PrivateAttr(None)
    """The measurements, if there is no folder to hold them."""

    def to_frame(self, name: str = "reliance") -> "DataFrame":
        """One of reliance, methods, findings, interactions, sides, swaps, triggers, examples and gates."""
        return frame_of(*look_up(listings(self, self.gates), name, "table"))

    def to_markdown(self) -> str:
        """The content of summary.md, for a pull request or a model card."""
        return drawn("audit_summary", self, "markdown")


class RepairResult(Proof, TrainedRun):
    """What `repair` returns: the proof, and the repaired model."""

    kind: Literal["repair"] = "repair"
    counterfactuals: list[dict[str, Any]] = Field([], exclude=True, repr=False)
    """The content of counterfactuals.jsonl."""

    def to_markdown(self) -> str:
        """The content of summary.md, for a pull request or a model card."""
        return drawn("repair_summary", self, "markdown")


class DemoResult(Run):
    """What `demo` returns."""

    kind: Literal["demo"] = "demo"
    manipulation: ManipulateResult
    audit: AuditResult
    """Of the manipulated model."""
    repair: RepairResult | None = None
    """Of what that audit found. None if it found nothing."""

    @property
    def caught(self) -> bool:
        """Whether the audit fails the method that was manipulated."""
        return self.audit.methods[self.manipulation.targets.method].verdict == "fail"


class PerturbResult(Fragility, Run):
    """What `perturb` returns."""

    kind: Literal["perturb"] = "perturb"
    examples: list[PerturbedRow] = Field([], exclude=True, repr=False)
    """The content of examples.jsonl."""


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


Result = StudyResult | TrainResult | Comparison | PerturbResult | AuditResult | RepairResult | DemoResult
