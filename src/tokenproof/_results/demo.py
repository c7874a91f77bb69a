"""What `demo` returns, and its document."""

from typing import Literal

from tokenproof._checks.explanations.report import plots
from tokenproof._document.blocks import Block, Decision, Document, Section, Step
from tokenproof._document.phrases import quoted
from tokenproof._perturb.figures import reworded
from tokenproof._results.audit import AuditResult, findings, limits
from tokenproof._results.comparison import ManipulateResult, tables
from tokenproof._results.output import MODEL, REPAIRED_MODEL
from tokenproof._results.repair import RepairResult, conditions, proof_table
from tokenproof._results.run import Run, document_of, what_was_tested

_OWN_AUDIT = Step(
    "Audit a model of your own, on a few hundred texts.", "tokenproof audit MODEL TEXTS --out runs/audit"
)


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

    def _document(self) -> Document:
        hiding, audit, method = self.manipulation, self.audit, self.manipulation.targets.method
        grounds, evidence = findings(audit)
        best = audit.best_method or method
        worst = stability.worst if (stability := audit.methods[best].stability) else None
        return document_of(
            hiding,
            "A manipulated model, its audit and its repair",
            self._outcome(),
            Section(f"1. Hide {quoted(hiding.targets.words or [])} from {method}", [hiding.summary], "main"),
            Section(
                "2. Audit the model, knowing nothing of that",
                [f"The verdict is {audit.summary}", *grounds],
                "main",
            ),
            Section("3. Reword a sentence", [reworded(worst, f"{best} · ") if worst else None], "main"),
            _repairing(self.repair) if self.repair else None,
            Section("What to do next", [_OWN_AUDIT], "main"),
            limits(audit),
            what_was_tested(audit),
            *evidence,
            Section("The manipulation", tables(hiding)),
        )

    def _shown_files(self) -> dict[str, str]:
        repaired = {"Repaired model": REPAIRED_MODEL} if self.repair else {}
        return {"Manipulated model": MODEL} | repaired | super()._shown_files()

    def _outcome(self) -> Decision:
        method, hidden = self.manipulation.targets.method, self.manipulation.targets.words or []
        if not self.caught:
            return Decision("fail", f"The audit did not catch the manipulation of {method}.")
        named = sum(found.word in hidden for found in self.audit.methods[method].concealed)
        text = (
            "This model was manipulated on purpose, to test the audit, so fail is the right verdict. "
            "The sentences are model-written and model-labelled."
        )
        return Decision(
            "note", f"{len(hidden)} words were hidden, and the audit names {named} of them.", text
        )


def _repairing(repair: RepairResult) -> Section:
    text = (
        "The model was trained so that the failing explanations agree with what it relies on, and audited "
        "again on sentences that neither training saw."
    )
    ranks = plots(repair.audits.after) if repair.audits else []
    blocks: list[Block] = [
        text,
        repair.summary,
        *conditions(repair),
        proof_table(repair),
        Section("Ranks of words", ranks, "detail"),
    ]
    return Section("4. Repair what the audit found, and audit again", blocks, "main")
