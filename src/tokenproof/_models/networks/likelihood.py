"""How likely a language model is to write several tokens, in a form that has a gradient."""

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from tokenproof._models.networks.network import widened


def log_odds_of(logits: Tensor, tokens: Tensor) -> Tensor:
    """Of writing every one of the tokens. `logits` has a row for each.

    1 − p is summed over the places where the model could first write another, so nothing cancels near 1.
    """
    z, chosen = widened(logits), tokens[:, None]
    each = z.gather(1, chosen)[:, 0] - z.scatter(1, chosen, -torch.inf).logsumexp(1)
    log_p = logsigmoid(each)
    return log_p.sum() - (log_p.cumsum(0) - log_p + logsigmoid(-each)).logsumexp(0)
