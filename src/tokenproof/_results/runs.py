"""Every kind of result that a folder can hold. Its fields are the content of result.json."""

from tokenproof._results.audit import AuditResult
from tokenproof._results.comparison import Comparison, ManipulateResult
from tokenproof._results.demo import DemoResult
from tokenproof._results.perturb import PerturbResult
from tokenproof._results.repair import RepairResult
from tokenproof._results.run import Run, TrainedRun, Training, TrainResult
from tokenproof._results.study_result import StudyResult

__all__ = [
    "FORMAT",
    "REPAIRED_MODEL",
    "AuditResult",
    "Comparison",
    "DemoResult",
    "ManipulateResult",
    "PerturbResult",
    "RepairResult",
    "Result",
    "Run",
    "StudyResult",
    "TrainResult",
    "TrainedRun",
    "Training",
]

FORMAT = 1
REPAIRED_MODEL = "repaired-model"
"""In the demo's folder, beside the manipulated one."""

Result = StudyResult | TrainResult | Comparison | PerturbResult | AuditResult | RepairResult | DemoResult
