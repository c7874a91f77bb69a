"""What a method is given: the traced batch, the explained quantity, and the user's options."""

from dataclasses import dataclass, field

import torch
from torch import Tensor

from tokenproof._attribution.options import Options
from tokenproof._attribution.trace import Trace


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
