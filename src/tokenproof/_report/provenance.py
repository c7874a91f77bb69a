"""What a result was made from, so that a signature can be tied to one model and one set of texts."""

from tokenproof._base.plain import visible
from tokenproof._report.wording import TextTable
from tokenproof._results.runs import AuditResult, Run

_LIBRARIES = ("tokenproof", "torch", "transformers")


def provenance_table(result: Run) -> TextTable:
    settings, facts = result.settings, result.environment
    weights = "Its weights" if isinstance(result, AuditResult) else "The new weights"
    entries = {
        "Model": settings.get("model"),
        "Its revision": facts.get("model_revision"),
        f"{weights}, SHA-256": facts.get("weights_sha256"),
        "Texts": facts.get("data_read", settings.get("data")),
        "Their SHA-256": facts.get("data_sha256"),
        "Held-out texts": facts.get("eval_read"),
        "The held-out texts' SHA-256": facts.get("eval_sha256"),
        "Versions": ", ".join(f"{name} {facts[name]}" for name in _LIBRARIES if name in facts),
        "Thresholds": _thresholds(result) if isinstance(result, AuditResult) else None,
    }
    rows = [[name, visible(value)] for name, value in entries.items() if value]
    return TextTable("What was tested", ["Item", "Value"], rows, "")


def _thresholds(audit: AuditResult) -> str | None:
    if audit.thresholds is None:
        return None
    changed = audit.thresholds.model_dump(exclude_defaults=True)
    but = ", ".join(f"{name}={value:g}" for name, value in changed.items())
    return f"The defaults, but for {but}" if changed else "The defaults"
