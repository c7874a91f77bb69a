"""What the commands that a report advises have in common."""

from typing import Any

from tokenproof._base.options import Settings, carried_over
from tokenproof._results.run import Run


def carried(run: Run, source: type[Settings], target: type[Settings]) -> dict[str, Any]:
    """The model, and those of the user's own choices that mean the same to the next command."""
    options = carried_over(run.given_settings, source, target)
    chosen = {name: value for name, value in options.items() if value != source.model_fields[name].default}
    return {"model": run.settings["model"], **chosen}


def is_repairable(run: Run) -> bool:
    facts = run.environment
    return not (facts.get("repairable") == "no" or "calls" in facts or run.settings.get("prompt"))


def beside(run: Run, suffix: str) -> str:
    return f"{run.out or 'runs/' + run.kind}-{suffix}"
