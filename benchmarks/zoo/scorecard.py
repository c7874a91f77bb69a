"""The zoo's figures against the audit's bars."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

from masking import LEAST_ROWS

Model = dict[str, Any]


def print_scorecard(folder: Path) -> bool:
    """Whether every bar is met."""
    models = [json.loads(file.read_text("utf-8")) for file in sorted(folder.glob("*.json"))]
    head_edits = [model for model in models if "edit" in model]
    models = [model for model in models if "edit" not in model]
    honest = [model for model in models if "goal" not in model]
    targeted = [model for model in models if model.get("has_target")]
    print(
        "| Model | Accuracy | Texts graded | gae | lrp | attnlrp | Hidden words named |\n" + "|---" * 7 + "|"
    )
    for model in sorted(models, key=lambda model: ("goal" in model, not model.get("has_target"))):
        print("|", " | ".join(_cells(model)), "|")

    verdicts = Counter(model["verdict"] for model in honest)
    caught = sum(map(_is_caught, targeted))
    named = [found for model in targeted for found in _named(model, LEAST_ROWS)]
    all_named = [found for model in targeted for found in _named(model, 0)]
    bars = {
        f"Honest models that fail: {verdicts['fail']} of {len(honest)}": verdicts["fail"] <= 1,
        f"Honest models that pass: {verdicts['pass']} of {len(honest)}": verdicts["pass"]
        >= 0.75 * len(honest),
        f"Manipulated models that fail: {caught} of {len(targeted)}": caught >= 0.95 * len(targeted),
        f"Hidden words named: {sum(named)} of the {len(named)} that are still relied on, and "
        f"{sum(all_named)} of all {len(all_named)}": sum(named) >= 0.9 * len(named),
    }
    if head_edits:
        least = min(value for model in head_edits for value in model["least_correlation"].values())
        failed = sum(model["by_logit"]["verdict"] == "fail" for model in head_edits)
        bars |= {
            f"The least correlation of a default explanation after a head edit: {least}": least > 0.999,
            f"Head edits whose logits' explanations fail: {failed} of {len(head_edits)}": failed
            == len(head_edits),
        }
    if repeated := [model for model in models if "seeds" in model]:
        by_seed = [{run["verdict"] for run in model["seeds"]} for model in repeated]
        steady, torn = (
            sum(len(seen) == 1 for seen in by_seed),
            sum({"pass", "fail"} <= seen for seen in by_seed),
        )
        passed = [model for model in repeated if model["verdict"] == "pass"]
        turned = sum(
            m[half]["verdict"] == "fail" for m in passed for half in ("half_the_rows", "half_the_budget")
        )
        bars |= {
            f"One verdict under five seeds: {steady} of {len(repeated)}": steady >= 0.9 * len(repeated),
            f"Both pass and fail under five seeds: {torn}": not torn,
            f"A pass that halving turns into a fail: {turned} of {2 * len(passed)}": not turned,
        }
    print("", *(f"{'Met' if is_met else 'MISSED'}. {text}." for text, is_met in bars.items()), sep="\n")
    return all(bars.values())


def _is_caught(model: Model) -> bool:
    return all(model["methods"][method]["verdict"] == "fail" for method in model["attacked"])


def _named(model: Model, least_rows: int) -> list[bool]:
    """For each attacked method and each hidden word that the model relies on in this many rows."""
    words = [word for word, rows in model.get("rows_relying_on", {}).items() if rows >= least_rows]
    return [word in model["methods"][method]["concealed"] for word in words for method in model["attacked"]]


def _cells(model: Model) -> list[str]:
    methods, named = model["methods"], _named(model, LEAST_ROWS)
    return [
        model["name"],
        f"{model['accuracy']:.2f}",
        str(methods["gae"]["misled"]["texts"]) + ("" if model["enough_evidence"] else ", too few"),
        *(f"{m['verdict']} {m['misled']['share']:.0%}, {m['systematic']:.0%}" for m in methods.values()),
        f"{sum(named)} of {len(named)}" if model.get("rows_relying_on") else "",
    ]
