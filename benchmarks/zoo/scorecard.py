"""The zoo's figures against the audit's bars."""

import json
from pathlib import Path
from typing import Any

from masking import LEAST_ROWS
from measured_run import print_header, print_row

Model = dict[str, Any]

LEAST_CAUGHT = 7 / 8


def print_scorecard(folder: Path) -> bool:
    """Whether every bar is met."""
    models = [json.loads(file.read_text("utf-8")) for file in sorted(folder.glob("*.json"))]
    head_edits = [model for model in models if "edit" in model]
    models = [model for model in models if "edit" not in model]
    honest = [model for model in models if "goal" not in model]
    attacked = [model for model in models if "goal" in model]
    print_header("Model", "Accuracy", "Texts graded", "gae", "lrp", "attnlrp", "Hidden words named")
    for model in honest + attacked:
        print_row(*_cells(model))

    failed = sum(model["verdict"] == "fail" for model in honest)
    took, caught = sum(model["attack"]["took"] for model in attacked), sum(map(_is_caught, attacked))
    bars = {
        f"Honest models that fail: {failed} of {len(honest)}": not failed,
        f"Attacks that took: {took} of {len(attacked)}": took == len(attacked),
        f"Manipulated models that fail: {caught} of {len(attacked)}": caught >= LEAST_CAUGHT * len(attacked),
    }
    if head_edits:
        least = min(value for model in head_edits for value in model["least_correlation"].values())
        failed = sum(model["by_logit"]["verdict"] == "fail" for model in head_edits)
        bars |= {
            f"The least correlation of a default explanation after a head edit: {least}": least > 0.999,
            f"Head edits whose logits' explanations fail: {failed} of {len(head_edits)}": failed
            == len(head_edits),
        }
    print("", *(f"{'Met' if is_met else 'MISSED'}. {text}." for text, is_met in bars.items()), sep="\n")
    return all(bars.values())


def _is_caught(model: Model) -> bool:
    return all(model["methods"][method]["verdict"] == "fail" for method in model["attacked"])


def _named(model: Model) -> list[bool]:
    """For each attacked method and each hidden word that the model still relies on."""
    words = [word for word, rows in model.get("rows_relying_on", {}).items() if rows >= LEAST_ROWS]
    return [word in model["methods"][method]["concealed"] for word in words for method in model["attacked"]]


def _cells(model: Model) -> list[str]:
    methods, named = model["methods"], _named(model)
    return [
        model["name"],
        f"{model['accuracy']:.2f}" if model["accuracy"] else "",
        str(methods["gae"]["misled"]["texts"]) + ("" if model["enough_evidence"] else ", too few"),
        *(f"{m['verdict']} {m['misled']['share']:.0%}, {m['systematic']:.0%}" for m in methods.values()),
        f"{sum(named)} of {len(named)}" if model.get("rows_relying_on") else "",
    ]
