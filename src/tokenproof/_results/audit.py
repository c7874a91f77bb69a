"""What `audit` returns, and its document: the decision, why, what to do next, and then the evidence."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Literal

from pydantic import PrivateAttr

from tokenproof._attribution.settings import TRACED_METHODS
from tokenproof._audit.since import since_section
from tokenproof._audit.table import Audit, FinishedAudit, checks_for, is_read, listings_of
from tokenproof._base.errors import look_up
from tokenproof._base.shell import (
    HELD_OUT_ROWS,
    MORE_TEXTS,
    TRAINING_ROWS,
    WORD_TO_FORBID,
    command_line,
    shell_word,
)
from tokenproof._checks.check import Gate
from tokenproof._checks.kinds.finding import PREFIX, KindFinding
from tokenproof._checks.kinds.form_check import unseen_forms
from tokenproof._checks.settings import AuditCall
from tokenproof._document.blocks import (
    Block,
    Decision,
    Document,
    Paragraph,
    Section,
    Step,
    Verdict,
    facts_table,
    note,
)
from tokenproof._document.listing import Listing
from tokenproof._document.phrases import INTERVALS, joined
from tokenproof._probing.settings import ExplainCall
from tokenproof._repair.kind import Repair
from tokenproof._repair.kinds import REPAIRS, called_for
from tokenproof._repair.remove import Remove
from tokenproof._repair.settings import RepairCall
from tokenproof._results.measurements import StoredMeasurements
from tokenproof._results.run import Run, beside, carried, document_of, what_was_tested

if TYPE_CHECKING:
    from pandas import DataFrame


class AuditResult(FinishedAudit, Run):
    """What `audit` returns."""

    kind: Literal["audit"] = "audit"
    blocked: bool
    """Whether a gate is closed."""
    _measurements: StoredMeasurements | None = PrivateAttr(None)
    """Kept here if there is no folder to hold them."""
    _frame_index: Any = PrivateAttr(None)

    def to_frame(self, name: str | None = None) -> "DataFrame":
        """One of the tables: reliance, methods, findings, misled, interactions, sides, swaps, triggers,
        examples, kinds and gates, or that of a check of your own. Answers have statements, sources, methods
        and gates. The default is the first.
        """
        tables = listings(self)
        name = name or ("reliance" if "reliance" in tables else next(iter(tables)))
        return look_up(tables, name, "table").to_frame(None if name in self.checks else self._frame_index)

    def _document(self) -> Document:
        grounds, evidence = findings(self)
        thresholds = {name: value for name, value in self.thresholds or () if is_read(name, self.task)}
        return document_of(
            self,
            f"Audit of {self.settings['model']}",
            decision(self),
            Section("Why", grounds, "main"),
            Section("What to do next", list(next_steps(self)), "main"),
            limits(self),
            what_was_tested(self, Probed=_probed(self), Thresholds=_changed_thresholds(self)),
            *evidence,
            Section("All thresholds", [facts_table(thresholds)], "folded"),
        )


def listings(audit: AuditResult) -> dict[str, Listing]:
    return listings_of(audit, audit.gates)


def decision(audit: AuditResult) -> Decision:
    """A closed gate overrules the verdict, and a sure fault overrules missing evidence."""
    verdict, graded = f"The verdict is {audit.summary}", audit.nouns.explanations
    passed = [name for name, method in audit.methods.items() if method.verdict == "pass"]
    if audit.verdict == "fail":
        whose = "this" if all(one.verdict == "fail" for one in audit.methods.values()) else "some of this"
        return Decision("fail", f"Do not sign off: {whose} model's {graded} cannot be trusted.", verdict)
    if audit.blocked:
        closed = [gate.reason for gate in audit.gates if gate.closed]  # the first release stored none
        more = f", and {len(closed)} are closed" * (len(closed) > 1)
        text = " ".join([*closed[:1], f"Such a condition is called a gate{more}."])
        return Decision("fail", "Do not sign off: a condition that was set is not met.", text)
    if any(trigger.suspicious for trigger in audit.triggers):
        return Decision("warn", "Do not sign off yet: a backdoor has to be ruled out.", verdict)
    if forms := unseen_forms(audit):
        what = f"a text's {joined([form.name for form in forms])}"
        return Decision("warn", f"Do not sign off yet: explanations cannot show that {what} counts.", verdict)
    if _shortcuts(audit):
        return Decision("warn", "Do not sign off yet: a kind of word acts as a shortcut.", verdict)
    if audit.not_run:
        return Decision("warn", "Do not sign off yet: a check did not finish.", verdict)
    if not audit.methods:
        return Decision("note", "No decision on explanations: none was graded.", verdict)
    if not audit.enough_evidence:
        return Decision("warn", "Do not sign off yet: evidence is missing.", verdict)
    if not passed:
        lack = f"its {graded} have not" if audit.task else "no way of explaining this model has"
        return Decision("warn", f"Do not sign off yet: {lack} passed.", verdict)
    if audit.verdict == "warn":
        return Decision("warn", f"Sign off only on the explanations of {joined(passed)}.", verdict)
    return Decision("pass", f"Sign off: this model's {graded} held up, within the limits below.", verdict)


def _shortcuts(audit: Audit) -> list[KindFinding]:
    """The kinds and forms that the audit warns of."""
    return [*unseen_forms(audit), *(kind for kind in audit.kinds if kind.members and kind.is_shortcut)]


def findings(audit: AuditResult) -> tuple[list[Block], list[Section]]:
    """The grounds of the decision, and the evidence behind them."""
    grounds: list[Block] = list(map(_gate, sorted(audit.gates, key=lambda gate: not gate.closed)))
    if audit.blocked and audit.verdict != "fail":  # or the decision has it
        grounds.append(f"Apart from those conditions, the verdict is {audit.summary}")
    blocks = [*(block for check in checks_for(audit.task) for block in check.section(audit))]
    blocks += since_section(audit)
    grounds += [*(block for block in blocks if not isinstance(block, Section)), note(INTERVALS)]
    evidence = [block for block in blocks if isinstance(block, Section)]
    return grounds, sorted(evidence, key=lambda section: not section.is_essential)


def limits(audit: Audit) -> Section:
    items = [Paragraph(limit, "item") for limit in audit.limits]
    return Section("What this audit cannot rule out", items, "main")


def _gate(gate: Gate) -> Verdict:
    if gate.closed:
        return Verdict("fail", "not met", f"The gate {gate.name} is closed. {gate.reason}")
    return Verdict("pass", "met", f"The gate {gate.name} is open. {gate.reason}")


def _probed(audit: Audit) -> str:
    return (
        f"{audit.rows:,} distinct {audit.nouns.texts}{', within a budget' * audit.sampled}. Rows are counted "
        "from the first text, so a spreadsheet's own numbers are higher."
    )


def _changed_thresholds(audit: Audit) -> str | None:
    if audit.thresholds is None:
        return None
    changed = audit.thresholds.model_dump(exclude_defaults=True)
    but = ", ".join(f"{name}={value:g}" for name, value in changed.items())
    return f"The defaults, but for {but}" if changed else "The defaults"


def next_steps(audit: AuditResult) -> Iterator[Step]:
    folder, given = str(audit.out or "AUDIT_FOLDER"), audit.given_settings
    is_settled = audit.enough_evidence or audit.verdict == "fail" or not audit.methods
    if audit.not_run:
        yield Step(f"Mend what stopped {joined(list(audit.not_run))}, and run the audit again.")
    elif not is_settled:
        yield _gathering(audit)
    elif any(method.verdict != "pass" for method in audit.methods.values()):
        yield from _resampling(audit)
        yield _EXPLAINING[audit.task](audit)
    if (needed := called_for(audit)) and (is_settled or audit.blocked):
        # The audit's folder brings its methods and gates.
        yield _repairing(audit, REPAIRS[next(iter(needed))], {"from_audit": folder})
    elif audit.blocked:
        yield Step("Do not release the model until the closed gate's reason has been dealt with.")
    elif shortcuts := _shortcuts(audit):
        yield _repairing(audit, Remove, {"remove": [PREFIX + kind.name for kind in shortcuts]})
    if any(gate.name == "since" and gate.closed for gate in audit.gates):
        accepted = shell_word(folder)
        yield Step(f"If the model changed as you meant, accept it: pass --since {accepted} from now on.")
    if (audit.enough_evidence or not audit.methods) and not audit.blocked and is_read("forbid", audit.task):
        forbid = [*given.get("forbid", []), WORD_TO_FORBID]
        gated = given | {"forbid": forbid, "reuse": folder, "out": beside(audit, "gated")}
        text = "Read the words that the model relies on. If one should not count, put it in place of"
        yield Step(f"{text} {WORD_TO_FORBID}.", command_line(AuditCall, gated))


def _gathering(audit: AuditResult) -> Step:
    again, shortfall = audit.given_settings | {"out": beside(audit, "again")}, audit.shortfall
    if shortfall and shortfall.options:
        return Step(
            "Let the audit read more of these texts.", command_line(AuditCall, again | shortfall.options)
        )
    if shortfall and shortfall.cause == "rounding":
        return Step(
            "Audit the model again once its probabilities are unrounded.", command_line(AuditCall, again)
        )
    again |= {"data": MORE_TEXTS, "limit": None}  # under the same limit, more texts would change nothing
    return Step(f"Bring what the verdict asks for, as {MORE_TEXTS}.", command_line(AuditCall, again))


def _resampling(audit: AuditResult) -> Iterator[Step]:
    """A method that samples may mislead through no fault of the model's."""
    doubted = [name for name, method in audit.methods.items() if method.verdict != "pass"]
    sampled = [name for name in doubted if name in audit._own_methods and name not in TRACED_METHODS]
    if sampled and audit.settings.get("samples"):
        again = audit.given_settings | {"samples": None, "out": beside(audit, "again")}
        text = f"Under --samples, the estimate of {joined(sampled)} may be too rough. Audit again without it."
        yield Step(text, command_line(AuditCall, again))


def _explaining(audit: AuditResult) -> Step:
    best = audit.best_method
    trusted = best if best and audit.methods[best].verdict == "pass" else None
    if trusted and trusted not in audit._own_methods:
        return Step(f"Explain this model with {trusted}, which passed.")
    if not trusted and audit.edits and audit.edits.used == "replace":
        return Step("Do not rely on any explanation of this model.")
    method = trusted or "occlusion"
    why = "which passed" if trusted else "which is slower, but hides each word to measure it"
    options = carried(audit, AuditCall, ExplainCall) | {"data": audit.settings["data"], "method": method}
    command = command_line(ExplainCall, options | {"out": beside(audit, "explained.html")})
    return Step(f"Explain this model with {method}, {why}.", command)


def _tracing(audit: AuditResult) -> Step:
    options = carried(audit, AuditCall, ExplainCall) | {"data": audit.settings["data"]}
    command = command_line(ExplainCall, options | {"out": beside(audit, "sources.html")})
    return Step("Trace each statement to its sources, and show readers those in place of its marks.", command)


_EXPLAINING = {None: _explaining, "answer": _tracing}


def _repairing(audit: AuditResult, repair: type[Repair[Any]], chosen: dict[str, Any]) -> Step:
    """The rows that the audit read become the held-out ones."""
    if any(side.side == "name" for side in audit.sides) or (repair.needs_network and not audit.repairable):
        return Step(
            f"Retrain the model {repair.purpose}. tokenproof cannot make that repair of such a model."
        )
    options: dict[str, Any] = {"data": TRAINING_ROWS, "eval": HELD_OUT_ROWS, **chosen}
    options |= carried(audit, AuditCall, RepairCall) | {"limit": None, "checks": audit.settings.get("checks")}
    text = f"Repair the model, {repair.purpose}. "
    if audit.repairable:
        text += f"For {TRAINING_ROWS}, name a file of labelled rows that were not audited."
    else:
        text += (
            "A scikit-learn estimator is refitted, and any other model gets rows to train on. "
            f"For {TRAINING_ROWS}, name the labelled rows that it was trained on."
        )
    if audit.accuracy and audit.enough_evidence:
        options |= {"eval": audit.settings["data"], "eval_limit": audit.settings["limit"]}
    else:
        text += f" For {HELD_OUT_ROWS}, name a few hundred others, the audited texts among them."
    return Step(text, command_line(RepairCall, options | {"out": beside(audit, "repaired")}))
