"""What a method is given: the traced batch, the explained quantity, and the user's options."""

from dataclasses import dataclass, field

import torch
from torch import Tensor

from tokenproof._attribution.trace import Trace


@dataclass(frozen=True)
class Options:
    log_odds: bool = True
    steps: int = 64
    tolerance: float | None = None
    """The completeness error, as a share of the change, at which ig stops. None: it takes `steps` points."""
    baseline_id: int | None = None
    """The token from whose embedding ig starts. None: it starts from zero."""
    mask_id: int | None = None
    """The token that occlusion puts in. None: it deletes."""
    filler_id: int = 0
    """What is left when deletion leaves nothing."""
    most_rows: int | None = None
    samples: int | None = None
    """The readings of a text that a sampled method takes. None: until its top words are settled."""
    effort: float = 1.0
    """If `samples` is None, where its limit lies: from 0 for the fewest readings to 1 for the usual most."""


@dataclass
class Request:
    trace: Trace
    classes: Tensor
    """(rows, logits): the weight of each logit in the explained quantity."""
    options: Options
    diagnostics: dict[str, Tensor] = field(default_factory=dict)
    """Figures per row that a method reports beside its scores."""

    @property
    def f(self) -> Tensor:
        return self.explained(self.trace.logits, self.classes)

    @property
    def readout(self) -> Tensor:
        return self.trace.network.readout(self.trace.batch).to(self.trace.logits.dtype)

    @property
    def special(self) -> Tensor:
        batch = self.trace.batch
        return batch.get("special_tokens_mask", torch.zeros_like(batch["input_ids"])).bool()

    def explained(self, logits: Tensor, classes: Tensor) -> Tensor:
        head = self.trace.network.head
        return head.log_odds(logits, classes) if self.options.log_odds else head.logit(logits, classes)
