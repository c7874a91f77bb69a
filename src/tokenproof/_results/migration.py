"""All that is known of what earlier releases stored. It is brought up to date here, as it is read.

A value that no field takes any more needs no line in this file: `retired_values` keeps it.
"""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from tokenproof._base.options import carried_over
from tokenproof._checks.settings import AuditSettings
from tokenproof._data.phrases import phrases_in
from tokenproof._repair.settings import RepairSettings

Content = dict[str, Any]


def migrated(result: Content) -> Content:
    """The content of a result.json, in the shape of this release."""
    match result["kind"]:
        case "audit":
            return _repairable(result) | _audit(result, result["settings"])
        case "perturb":
            return _repairable(result) | result
        case "repair":
            return _repair(result)
        case "manipulate" | "compare":
            return result | {"targets": migrated_targets(result["targets"])}
        case "demo":
            parts = ("manipulation", "audit", "repair")
            return result | {name: migrated(result[name]) for name in parts if result.get(name)}
    return result


def migrated_targets(targets: Content) -> Content:
    """With one method, `methods` was null."""
    return {name: value for name, value in targets.items() if (name, value) != ("methods", None)}


def retired_values(stored: Any, kept: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Each stored value that has no place among the kept ones, with its path."""
    if isinstance(stored, list) and isinstance(kept, list):
        stored, kept = dict(enumerate(stored)), dict(enumerate(kept))
    if isinstance(stored, dict) and isinstance(kept, dict):
        for key, value in stored.items():
            if key in kept:
                yield from retired_values(value, kept[key], f"{path}/{key}")
            else:
                yield f"{path}/{key}", value
    elif stored != kept:
        yield path, stored


def _repairable(result: Content) -> Content:
    facts, prompt = result["environment"], result["settings"].get("prompt")
    return {"repairable": not (facts.get("repairable") == "no" or "calls" in facts or prompt)}


def _audit(audit: Content, settings: Mapping[str, Any]) -> Content:
    implied = {
        "enough_evidence": "not enough evidence" not in audit["summary"],
        "graded_scores": {"output": "log-odds" if settings.get("log_odds") else "logit"},
    }
    if thresholds := audit.get("thresholds"):  # at first a reader had no limit
        audit = audit | {"thresholds": {"most_top_words": None} | thresholds}
    if triggers := audit.get("triggers"):  # at first they were ranked by a lead over the texts' words
        audit = audit | {"triggers": [{"suspicion": one.get("lead")} | one for one in triggers]}
    return implied | audit


def _repair(repair: Content) -> Content:
    settings = repair["settings"]
    if audits := repair.get("audits"):
        repair = repair | {"audits": {when: _audit(audit, settings) for when, audit in audits.items()}}
    if "audit_settings" in repair:
        return repair
    aims = {"forbid": settings["remove"], "swap": settings.get("swap"), "method": settings["method"]}
    shared = carried_over(settings, RepairSettings, AuditSettings)
    return repair | {"audit_settings": shared | aims | {"limit": settings["eval_limit"]}}


def as_in_cell_names(options: Content, log_odds: bool) -> Content:
    """A cell's options that are not at their defaults, spelt so that stored cells keep their names.

    Those were named when methods explained the logit by default, and when words were split at commas.
    """
    spelt = {name: value for name, value in options.items() if name != "log_odds"}
    if "words" in spelt:
        spelt["words"] = phrases_in([], spelt["words"])
    return spelt | {"log_odds": True} if log_odds else spelt


def commit_behind(cell: Path) -> str | None:
    """For a study's cell that has no inputs.json: the commit on the hub that its model came from."""
    try:
        environment = json.loads((cell / "result.json").read_bytes())["environment"]
    except (OSError, KeyError, TypeError, ValueError):
        return None
    return environment.get("base_revision") or environment.get("model_revision")


def model_facts(header: Content) -> Content:
    """From the first line of measurements.jsonl. The release once counted as a part of the model."""
    return {name: fact for name, fact in header["measured"].items() if name != "tokenproof's version"}


def unfinished_work(out: Path, folder: Path) -> list[Path]:
    """What stopped runs left in formats that are not read any more. `folder` is `out`, or a hidden one."""
    in_out, hidden = (".resume.json", ".measurements.jsonl", ".passes"), ("windows.jsonl", "identity.json")
    names = in_out if folder == out else hidden
    paths = [*(folder / name for name in names), Path(f"{out.resolve()}.answers.jsonl")]
    return [path for path in paths if path.exists()]
