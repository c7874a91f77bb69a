"""What `repair` returns, and its document."""

from collections.abc import Iterator
from typing import Any, Literal

from pydantic import Field

from tokenproof._base.shell import command_line
from tokenproof._checks.explanations.report import plots, verdicts
from tokenproof._checks.settings import AuditCall
from tokenproof._document.blocks import Decision, Document, Section, Step, Table, Verdict
from tokenproof._document.phrases import before_and_after, estimated, share_text
from tokenproof._repair.kinds import REPAIRS, Proof
from tokenproof._results.output import COUNTERFACTUALS, LOADER, MODEL
from tokenproof._results.run import TrainedRun, beside, document_of, what_was_tested


class RepairResult(Proof, TrainedRun):
    """What `repair` returns: the proof, and the repaired model."""

    kind: Literal["repair"] = "repair"
    counterfactuals: list[dict[str, Any]] = Field([], exclude=True, repr=False)
    """The content of counterfactuals.jsonl: a training set in which the fault tells nothing of the label."""

    def _document(self) -> Document:
        if self.held:
            decision = Decision("pass", "Sign off on this repair, and audit the new model.", self.summary)
        else:
            decision = Decision("fail", "Do not sign off on this repair.", self.summary)
        audits = (
            Section(
                f"The audit {when}",
                [
                    f"The verdict is {audit.summary}",
                    *verdicts(audit),
                    Section("Ranks of words", plots(audit), "detail"),
                ],
            )
            for when, audit in self.audits or ()
        )
        return document_of(
            self,
            f"Repair ({self.repair}) of {self.settings['model']}",
            decision,
            Section("Why", list(conditions(self)), "main"),
            Section("What to do next", [next_step(self)], "main"),
            Section("The evidence", [proof_table(self)] if self.accuracy else [], "main"),
            what_was_tested(self, Removed=", ".join(self.settings["remove"])),
            *audits,
        )

    def _shown_files(self) -> dict[str, str]:
        files = {"Training rows": COUNTERFACTUALS} | super()._shown_files()
        return {title: name for title, name in files.items() if self.out and (self.out / name).exists()}

    def _for_the_card(self) -> tuple[float | None, list[str | dict[str, Any]]]:
        methods = " and ".join(self.settings["method"])
        with_it = f", and its {methods} explanations with it" if methods else ""
        trained = f"`--{self.repair}` trained it{with_it}. {self.summary}"
        return self.accuracy.after if self.accuracy else None, [
            "## Repaired",
            trained,
            "\n".join(f"- {one.text}" for one in self.checks),
        ]


def next_step(repair: RepairResult) -> Step:
    if repair.accuracy and not repair.held:
        return Step("Do not ship this model in the original's place.")
    if not repair.accuracy:
        rows = repair.out / COUNTERFACTUALS if repair.out else "the result's counterfactuals"
        text = (
            f"Train your model afresh on {rows}, put it in the old one's place, and prove it with an audit."
        )
        model = repair.settings["model"]
    else:
        text, model = "Audit the repaired model, for a report to sign it off with.", "REPAIRED_MODEL"
        if repair.out:
            model = f"{repair.out / MODEL / LOADER}:model" if repair.how == "refitted" else repair.out / MODEL
    left_open = {*repair.resolved} - {"method"}  # an audit's default methods are not a repair's
    if repair.how == "refitted" and not repair.settings.get("from_audit"):
        left_open.add("method")  # the proof graded none, and a sign-off needs them
    options = {name: value for name, value in repair.audit_settings.items() if name not in left_open}
    options |= {"model": str(model), "data": repair.settings["eval"], "out": beside(repair, "audit")}
    return Step(text, command_line(AuditCall, options))


def conditions(proof: Proof) -> Iterator[Verdict]:
    for check in sorted(proof.checks, key=lambda check: check.held):
        if not check.held:
            yield Verdict("fail", "not held", check.text)
        else:  # a bar that the original model met too proves nothing
            yield Verdict("pass", "kept" if check.missed_before is False else "held", check.text)


def proof_table(proof: Proof) -> Table:
    assert proof.accuracy, "no model was trained"
    kind = REPAIRS[proof.repair]
    own_rows, own_note = kind.report(getattr(proof, kind.figures))
    rows = [["Accuracy", *before_and_after(proof.accuracy, ".3f")], *own_rows]
    if worst := proof.worst_group:
        groups = worst.before, worst.after
        rows += [
            ["Worst group", *(f"{group.label}, {group.condition}" for group in groups)],
            ["Its accuracy", *(share_text(group.accuracy) for group in groups)],
        ]
    for gate in proof.gates:
        states = ("closed" if one.closed else "open" for one in (gate.before, gate.after))
        rows.append([f"The gate {gate.after.name}", *states])
    for name in proof.audits.after.methods if proof.audits else ():
        both = [audit.methods[name] for audit in dict(proof.audits or {}).values()]
        rows.append([f"{name}: verdict", *(method.verdict for method in both)])
        if shares := [share_text(method.misled) for method in both if method.misled]:
            rows.append([f"{name}: texts that mislead", *shares])
        rows += [
            [
                f"{name}: agreement with occlusion",
                *(estimated(o.faithfulness.agreement.method, ".2f") for o in both if o.faithfulness),
            ],
            [
                f"{name}: concealed words, decoys",
                *(f"{len(method.concealed)}, {len(method.decoys)}" for method in both),
            ],
        ]
    return Table(
        ["Figure", "Before", "After"],
        rows,
        f"On {proof.rows:,} held-out rows, with 95% intervals. {own_note}".strip(),
    )
