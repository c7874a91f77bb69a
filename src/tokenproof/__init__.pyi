"""The public interface. Editors read this file, and so does the package, to load each name on first use."""

from ._api.audit import audit as audit
from ._api.compare import compare as compare
from ._api.demo import demo as demo
from ._api.demo_llm import demo_llm as demo_llm
from ._api.explain import explain as explain
from ._api.manipulate import manipulate as manipulate
from ._api.models import load_model as load_model
from ._api.perturb import perturb as perturb
from ._api.repair import repair as repair
from ._api.train import train as train
from ._audit.table import Audit as Audit
from ._base.errors import (
    InputError as InputError,
    TokenproofWarning as TokenproofWarning,
    UnsupportedMethodError as UnsupportedMethodError,
)
from ._base.figures import Change as Change, Estimate as Estimate, Share as Share
from ._checks.check import Gate as Gate
from ._checks.citations.figures import (
    AuditedStatement as AuditedStatement,
    StatementSource as StatementSource,
)
from ._checks.comparison import AnswerChanges as AnswerChanges, KeptAnswers as KeptAnswers, Since as Since
from ._checks.custom import AuditedModel as AuditedModel, Finding as Finding
from ._checks.evidence import EditCheck as EditCheck
from ._checks.explanations.figures import (
    AgainstRandom as AgainstRandom,
    Excerpt as Excerpt,
    Faithfulness as Faithfulness,
    GradedRows as GradedRows,
    GradedScores as GradedScores,
    MethodAudit as MethodAudit,
    MisledText as MisledText,
    NaturalEdit as NaturalEdit,
    PositionDiscrepancy as PositionDiscrepancy,
    Reason as Reason,
    Shortfall as Shortfall,
    ShownWord as ShownWord,
    StatedReasons as StatedReasons,
    WordDiscrepancy as WordDiscrepancy,
    WordRanks as WordRanks,
)
from ._checks.interactions import Interaction as Interaction
from ._checks.kinds.finding import KindFinding as KindFinding
from ._checks.removal import (
    AccuracyByLabel as AccuracyByLabel,
    Insertion as Insertion,
    Reliance as Reliance,
    RemovalExample as RemovalExample,
)
from ._checks.shifts import EditedText as EditedText
from ._checks.sides import Cue as Cue, Side as Side
from ._checks.swaps import Swap as Swap
from ._checks.thresholds import Thresholds as Thresholds
from ._checks.triggers.judging import Trigger as Trigger, TriggerSearch as TriggerSearch
from ._explainers.libraries import from_captum as from_captum, from_lime as from_lime, from_shap as from_shap
from ._manipulation.figures import (
    Masking as Masking,
    MaskingFigures as MaskingFigures,
    Percentile as Percentile,
    ShownRow as ShownRow,
    ShownUnit as ShownUnit,
    Targets as Targets,
)
from ._perturb.attempt import Attempt as Attempt
from ._perturb.figures import (
    Baseline as Baseline,
    CurvePoint as CurvePoint,
    Edit as Edit,
    Effect as Effect,
    Effects as Effects,
    Outcome as Outcome,
    PerturbedRow as PerturbedRow,
    Stability as Stability,
    WordScores as WordScores,
)
from ._perturb.rewording import Rewording as Rewording, Word as Word
from ._proofs.figures import (
    Answered as Answered,
    Exhibit as Exhibit,
    Fingerprint as Fingerprint,
    Proof as Proof,
)
from ._repair.harden import FreshAttack as FreshAttack
from ._repair.proof import (
    Audits as Audits,
    Check as Check,
    Group as Group,
    RetestedGate as RetestedGate,
    WorstGroup as WorstGroup,
)
from ._repair.remove import EditTest as EditTest, KindTest as KindTest, Removal as Removal
from ._repair.swap import Swapping as Swapping, WorstTerm as WorstTerm
from ._results.audit import AuditResult as AuditResult
from ._results.comparison import Comparison as Comparison, ManipulateResult as ManipulateResult
from ._results.demo import DemoResult as DemoResult
from ._results.demo_llm import LLMDemoResult as LLMDemoResult
from ._results.explanation import (
    Explanation as Explanation,
    Explanations as Explanations,
    Span as Span,
)
from ._results.features import Feature as Feature
from ._results.perturb import PerturbResult as PerturbResult
from ._results.repair import RepairResult as RepairResult
from ._results.run import Training as Training, TrainResult as TrainResult
from ._results.stored import load_result as load_result
from ._results.study import StudyCell as StudyCell, StudyResult as StudyResult
from ._study.study import study as study
from ._training.objective import ExplanationLoss as ExplanationLoss, LossOutput as LossOutput
from ._training.trainer import ExplanationTrainer as ExplanationTrainer

__version__: str
