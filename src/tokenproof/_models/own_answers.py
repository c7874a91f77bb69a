"""What a user's object answered, where its logits do not tell: a tuned threshold, or a probability of 1."""

from dataclasses import dataclass, field

import torch
from torch import Tensor


@dataclass
class OwnAnswers:
    """They are looked up by their logits, so no rule has to be guessed, and every answer is exact."""

    decisions: dict[bytes, int | list[float]] = field(default_factory=dict)
    probabilities: dict[bytes, list[float]] = field(default_factory=dict)
    overrules: bool = False
    """Whether a decision has been other than the likeliest."""

    def decided(self, logits: Tensor, likeliest: Tensor) -> Tensor:
        if not self.overrules:
            return likeliest
        defaults = (
            [likeliest.tolist()] if logits.ndim == 1 else likeliest.flatten(0, logits.ndim - 2).tolist()
        )
        found = list(map(self.decisions.get, keys_of(logits), defaults))
        return torch.tensor(found).to(likeliest).reshape(likeliest.shape)


def keys_of(logits: Tensor) -> list[bytes]:
    """One for each row. In float32, since logits are kept in either width."""
    return [row.tobytes() for row in logits.detach().cpu().float().reshape(-1, logits.shape[-1]).numpy()]
