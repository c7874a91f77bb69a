"""What to do after an audit or a repair, with the command that does it."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from tokenproof._audit.settings import AuditSettings
from tokenproof._base.options import Settings, carried_over, is_in_memory
from tokenproof._base.plain import visible
from tokenproof._base.shell import HELD_OUT_ROWS, MORE_TEXTS, TRAINING_ROWS, WORD_TO_FORBID, shell_word
from tokenproof._probing.settings import ExplainSettings
from tokenproof._repair.from_audit import EarlierAudit
from tokenproof._repair.settings import RepairSettings
from tokenproof._results.runs import AuditResult, RepairResult, Run
from tokenproof._results.stored import MODEL

_COMMANDS: dict[str, type[Settings]] = {
    "audit": AuditSettings,
    "explain": ExplainSettings,
    "repair": RepairSettings,
}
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
        return [Step("Do not ship this model in the original's place.")]
    model = str(repair.out / MODEL) if repair.out else "REPAIRED_MODEL"
    options = repair.audit_settings or _audit_implied_by(repair.settings)
    command = _command("audit", model, _argument(repair, "eval"), **options, out=_beside(repair, "audit"))
    return [Step("Audit the repaired model, for a report to sign it off with.", visible(command))]


def _audit_implied_by(settings: Mapping[str, Any]) -> dict[str, Any]:
    """For a stored repair that does not say how it was audited."""
    aims = {"forbid": settings["remove"], "swap": settings.get("swap"), "method": settings["method"]}
    return carried_over(settings, RepairSettings, AuditSettings) | aims | {"limit": settings["eval_limit"]}


def _after_audit(audit: AuditResult) -> Iterator[Step]:
    model, data = _argument(audit, "model"), _argument(audit, "data")
    folder = str(audit.out or "AUDIT_FOLDER")
    options = {name: value for name, value in audit.settings.items() if name not in ("model", "data")}
    earlier = EarlierAudit(audit, audit.gates, audit.settings)
    is_settled = audit.enough_evidence or audit.verdict == "fail"
    if not is_settled:
        unlimited = options | {"limit": None}  # or more texts would change nothing
        again = _command("audit", model, MORE_TEXTS, **unlimited, out=_beside(audit, "again"))
        yield Step(f"Do not sign off on this audit. Bring what its verdict asks for, as {MORE_TEXTS}.", again)
    elif any(method.verdict != "pass" for method in audit.methods.values()):
        yield _explaining(audit, earlier.own_methods)
    if earlier.repairs and (is_settled or audit.blocked):
        yield _repairing(audit, _REPAIRS[next(iter(earlier.repairs))], folder)
    elif audit.blocked:
        yield Step("Do not release the model until the closed gate's reason has been dealt with.")
    if any(gate.name == "since" and gate.closed for gate in audit.gates):
        accepted = shell_word(folder)
        yield Step(f"If what is new is as it should be, accept it: pass --since {accepted} from now on.")
    if audit.enough_evidence and not audit.blocked:
        options |= {"forbid": [*options.get("forbid", []), WORD_TO_FORBID], "reuse": folder}
        forbid = _command("audit", model, data, **options, out=_beside(audit, "gated"))
        check = "Read the words that the model relies on."
        yield Step(f"{check} If one should not count, put it in place of {WORD_TO_FORBID}.", forbid)


def _explaining(audit: AuditResult, own_methods: list[str]) -> Step:
    best = audit.best_method
    trusted = best if best and audit.methods[best].verdict == "pass" else None
    if trusted and trusted not in own_methods:
        return Step(f"Explain this model with {trusted}, which passed.")
    if not trusted and audit.edits and audit.edits.used == "replace":
        return Step("Do not rely on any explanation of this model.")
    method = trusted or "occlusion"
    why = "which passed" if trusted else "which is slower, but hides each word to measure it"
    options = carried_over(audit.settings, AuditSettings, ExplainSettings)
    options |= {"method": method, "out": _beside(audit, "explained") + ".html"}
    command = _command("explain", _argument(audit, "model"), _argument(audit, "data"), **options)
    return Step(f"Explain this model with {method}, {why}.", command)


def _repairing(audit: AuditResult, aim: str, folder: str) -> Step:
    """The audit's folder brings its methods and gates. The rows that it read become the held-out ones."""
    facts = audit.environment
    if facts.get("repairable") == "no" or "calls" in facts or audit.settings.get("prompt"):
        return Step(f"Retrain the model {aim}. tokenproof repairs only a plain Hugging Face classifier.")
    options = carried_over(audit.settings, AuditSettings, RepairSettings)
    limit = options.pop("limit")
    rows, held_out = (
        f"For {TRAINING_ROWS}, name a file of labelled rows that were not audited.",
        HELD_OUT_ROWS,
    )
    if audit.accuracy and audit.enough_evidence:
        held_out, options["eval_limit"] = _argument(audit, "data"), limit
    else:
        rows += f" For {HELD_OUT_ROWS}, name a few hundred others, the audited texts among them."
    options = {"eval": held_out, "from_audit": folder, **options, "out": _beside(audit, "repaired")}
    command = _command("repair", _argument(audit, "model"), TRAINING_ROWS, **options)
    return Step(f"Retrain the model {aim}. {rows}", command)


def _argument(run: Run, name: str) -> str:
    return _typed(name, run.settings.get(name))


def _typed(name: str, value: Any) -> str:
    """A placeholder stands for an object that was in memory."""
    return name.upper() if is_in_memory(value) else str(value)


def _beside(run: Run, suffix: str) -> str:
    return f"{run.out or 'runs/' + run.kind}-{suffix}"


def _command(command: str, /, *arguments: str, **options: Any) -> str:
    """With a flag for each option that is not at its default."""
    defaults = _COMMANDS[command]().model_dump()
    words = ["tokenproof", command, *arguments]
    for name, value in options.items():
        if value is not None and value != defaults.get(name):
            words += _flags(name, value)
    return " ".join(map(shell_word, words))


def _flags(name: str, value: Any) -> list[str]:
    flag = name.replace("_", "-")
    if isinstance(value, bool):
        return [f"--{flag}" if value else f"--no-{flag}"]
    if not isinstance(value, list):
        return [f"--{flag}", _typed(name, value)]
    items = value if any("," in item for item in value) else [",".join(value)]
    return [word for item in items for word in (f"--{flag}", item)]
