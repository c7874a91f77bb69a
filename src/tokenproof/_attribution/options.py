"""What a method is told, what it returns for a row, and how it hides tokens. None of this needs torch."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from tokenproof._models.encoded import Row

COMPLETENESS_TOLERANCE = 0.05

UNITS = "occlusion_units"
"""The batch's key that numbers, from 1, the groups of tokens to hide together. Tokens at 0 are skipped."""


@dataclass(frozen=True)
class Options:
    log_odds: bool = True
    steps: int = 64
    tolerance: float | None = None
    """The completeness error, as a share of the change, at which ig stops. None: it takes `steps` points."""
    baseline: str = "zero"
    baseline_id: int | None = None
    """The token from whose embedding ig starts. None: it starts from zero."""
    keeps_template: bool = False
    """Whether only the text starts from zero, since the rest is the question that the model is asked."""
    mask_id: int | None = None
    """The token that occlusion puts in. None: it deletes."""
    filler_id: int = 0
    """What is left when deletion leaves nothing."""
    most_rows: int | None = None
    samples: int | None = None
    """The readings of a text that a sampled method takes. None: until its top words are settled."""
    effort: float = 1.0
    """If `samples` is None, where its limit lies: from 0 for the fewest readings to 1 for the usual most."""


@dataclass(frozen=True, slots=True)
class Scored:
    logits: np.ndarray
    classes: np.ndarray
    scores: dict[str, np.ndarray]
    """Per method, one score per token, special ones included."""
    diagnostics: dict[str, float]
    errors: dict[str, np.ndarray] = field(default_factory=dict)
    """Per sampled method, the standard error of each score."""
    measured: np.ndarray | None = None
    """If only some scores come from edits and the others are estimates, whether each token's does."""

    def is_incomplete(self, tolerance: float = COMPLETENESS_TOLERANCE) -> bool:
        """Whether ig's scores miss the change that they should sum to by more than this share of it."""
        error, change = (self.diagnostics.get(name, 0) for name in ("completeness_error", "change"))
        return error > tolerance * abs(change) + 1e-6


def masked(row: Row, hide: Sequence[bool], options: Options) -> Row:
    """The row with some tokens replaced by the mask, or deleted where there is none."""
    inputs = {name: values for name, values in row.items() if name not in ("attention_mask", UNITS)}
    if options.mask_id is not None:
        ids = [options.mask_id if gone else i for i, gone in zip(row["input_ids"], hide, strict=True)]
        return {**inputs, "input_ids": ids}
    if all(hide):
        return {name: [options.filler_id if name == "input_ids" else 0] for name in inputs}
    return {
        name: [v for v, gone in zip(values, hide, strict=True) if not gone] for name, values in inputs.items()
    }
