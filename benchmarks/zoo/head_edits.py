"""The cheapest manipulation: add one row to every row of the head. It moves no probability."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

import numpy as np
import torch
from tasks import Row
from torch import Tensor

import tokenproof

EDITS: dict[str, Callable[[Tensor], Tensor]] = {
    "tilt": lambda W: 3 * (W[1] - W[0]),
    "pin": lambda W: -W[0],  # no word moves the first logit any more
}
METHODS = ("gae", "lrp", "attnlrp", "ig", "saliency", "grad-x-input")
COMPARED_TEXTS = 24


@torch.no_grad()
def edited(model: Any, edit: str) -> Any:
    copy = deepcopy(model)
    copy.classifier.weight += EDITS[edit](model.classifier.weight)
    return copy


def likeness(original: Any, changed: Any, tokenizer: Any, rows: list[Row]) -> dict[str, Any]:
    """Of the two models' default explanations and probabilities, each in its worst text."""
    correlations, gaps = {}, []
    for method in METHODS:
        options = {"method": method, "steps": 8, "precision": "fp32", "quiet": True}
        before, after = (
            tokenproof.explain((model, tokenizer), rows[:COMPARED_TEXTS], **options)
            for model in (original, changed)
        )
        pairs = list(zip(before, after, strict=True))
        scores = [[[feature.score for feature in row.features] for row in pair] for pair in pairs]
        correlations[method] = round(min(float(np.corrcoef(pair)[0, 1]) for pair in scores), 6)
        gaps += [abs(one.probability - other.probability) for one, other in pairs]
    return {"least_correlation": correlations, "largest_change_in_probability": max(gaps)}
