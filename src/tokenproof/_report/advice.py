"""What to do after an audit or a repair, with the command that does it."""

import shlex
from collections.abc import Iterator
from typing import Any, NamedTuple

from tokenproof._choices import MORE_TEXTS, TRAINING_ROWS, WORD_TO_FORBID
from tokenproof._data.words import folded
from tokenproof._probing.entries import parts_of
from tokenproof._repair.from_audit import repairs_called_for
from tokenproof._report.plain import visible
from tokenproof._results.runs import AuditResult, RepairResult, Run
from tokenproof._results.stored import MODEL

_READING = (
    *("text_column", "pair_column", "label_column", "header_line", "sheet", "encoding"),
    *("classes", "problem_type", "prompt", "label_words", "id_column"),
)
_UNKNOWN_TO_REPAIR = ("prompt", "label_words", "id_column")
_CHECKS = ("words", "forbid", "swap", "max_flips", "min_accuracy", "fail_on", "triggers", "threshold")
_REPAIRS = {
    "--remove": "to stop relying on the words that were found",
    "--swap": "to treat the terms alike",
    "--align": "so that its explanations agree with what it relies on",
}


class Step(NamedTuple):
    text: str
    command: str | None = None


AFTER_DEMO = [
    Step(
        "Audit a model of your own, on a few hundred texts.", "tokenproof audit MODEL TEXTS --out runs/audit"
    )
]


def after_audit(audit: AuditResult) -> list[Step]:
    return [Step(visible(text), command and visible(command)) for text, command in _after_audit(audit)]


def after_repair(repair: RepairResult) -> list[Step]:
    if not repair.held:
        return [Step("Do not ship this model. Repair the original again, with more rows or other --epochs.")]
    model = str(repair.out / MODEL) if repair.out else "REPAIRED_MODEL"
    checks = {"forbid": _to_forbid(repair.settings.get("remove") or []), "swap": repair.settings.get("swap")}
    command = _command(
        repair, "audit", model, _argument(repair, "eval"), **checks, out=_beside(repair, "audit")
    )
    return [Step("Audit the repaired model. Add any other gates that you set before.", visible(command))]


def _to_forbid(removed: list[str]) -> list[str]:
    """A forbidden word covers the pairs that it is in."""
    words = set(map(folded, removed))
    return [entry for entry in removed if len(parts := parts_of(folded(entry))) == 1 or not words & {*parts}]


def _after_audit(audit: AuditResult) -> Iterator[Step]:
    model, data = _argument(audit, "model"), _argument(audit, "data")
    folder = str(audit.out or "AUDIT_FOLDER")
    checks = {name: audit.settings.get(name) for name in _CHECKS}
    if not audit.enough_evidence:
        again = _command(audit, "audit", model, MORE_TEXTS, **checks, out=_beside(audit, "again"))
        yield Step(f"Do not sign off on this audit. Bring what its verdict asks for, as {MORE_TEXTS}.", again)
    elif any(method.verdict != "pass" for method in audit.methods.values()):
        best = audit.best_method
        trusted = best if best and audit.methods[best].verdict == "pass" else None
        if trusted or not (audit.edits and audit.edits.used == "replace"):
            method, page = trusted or "occlusion", _beside(audit, "explained") + ".html"
            why = "which passed" if trusted else "which is slower, but hides each word to measure it"
            explain = _command(audit, "explain", model, data, method=method, out=page)
            yield Step(f"Explain this model with {method}, {why}.", explain)
        else:
            yield Step("Do not rely on any explanation of this model.")
    repairs = repairs_called_for(audit, audit.gates)
    if repairs and (audit.enough_evidence or audit.blocked):
        aim = _REPAIRS[next(iter(repairs))]
        if "calls" in audit.environment or audit.settings.get("prompt"):
            yield Step(f"Retrain the model {aim}. tokenproof repairs only a Hugging Face classifier.")
        else:
            options = {"eval": data, "from_audit": folder, "out": _beside(audit, "repaired")}
            repair = _command(audit, "repair", model, TRAINING_ROWS, **options)
            rows = f"For {TRAINING_ROWS}, name a file of labelled rows that were not audited."
            yield Step(f"Retrain the model {aim}. {rows}", repair)
    elif audit.blocked:
        yield Step("Do not release the model until the closed gate's reason has been dealt with.")
    if any(gate.name == "since" and gate.closed for gate in audit.gates):
        yield Step(f"If what is new is as it should be, accept it: pass --since {folder} from now on.")
    if audit.enough_evidence and not audit.blocked:
        checks |= {"forbid": [*(checks["forbid"] or []), WORD_TO_FORBID], "reuse": folder}
        forbid = _command(audit, "audit", model, data, **checks, out=_beside(audit, "gated"))
        check = "Read the words that the model relies on."
        yield Step(f"{check} If one should not count, put it in place of {WORD_TO_FORBID}.", forbid)


def _argument(run: Run, name: str) -> str:
    """A placeholder stands for an object that was in memory."""
    value = str(run.settings.get(name))
    return name.upper() if value.endswith(" in memory>") else value


def _beside(run: Run, suffix: str) -> str:
    return f"{run.out or 'runs/' + run.kind}-{suffix}"


def _command(run: Run, *words: str, **options: Any) -> str:
    """It reads the files and the model as this run did."""
    reading = {name: run.settings.get(name) for name in _READING}
    if words[0] == "repair":
        reading = {name: value for name, value in reading.items() if name not in _UNKNOWN_TO_REPAIR}
    line = ["tokenproof", *words, *["--no-header"] * (run.settings.get("header") is False)]
    for name, value in (reading | options).items():
        flag = "--" + name.replace("_", "-")
        if value is True:
            line.append(flag)
        elif isinstance(value, list) and value:
            are_plain = not any("," in item for item in value)
            line += (
                [flag, ",".join(value)] if are_plain else [part for item in value for part in (flag, item)]
            )
        elif value is not None and value is not False and value != []:
            line += [flag, str(value)]
    return shlex.join(line)
