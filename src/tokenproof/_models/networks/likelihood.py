"""How likely a language model is to write tokens, as log-odds, which stay exact where p is near 1."""

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from tokenproof._models.networks.network import widened


def log_odds_of_each(logits: Tensor, tokens: Tensor) -> Tensor:
    """`logits` has a row for each of the tokens."""
    z, chosen = widened(logits), tokens[:, None]
    return z.gather(1, chosen)[:, 0] - z.scatter(1, chosen, -torch.inf).logsumexp(1)


def log_odds_of_all(each: Tensor) -> Tensor:
    """1 − p is summed over the places where the model could first write another token, so nothing cancels."""
    log_p = logsigmoid(each)
    return log_p.sum() - (log_p.cumsum(0) - log_p + logsigmoid(-each)).logsumexp(0)
