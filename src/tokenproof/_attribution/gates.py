"""Which tokens of a context a statement draws on, from passes over the question and the answer alone.

Each token of the context gets a gate b ≤ 0, which is added to every attention logit that points at it from
those later tokens. The context's own keys and values stay as they are, so a pass costs little however long
the context is, and holds only the last rows of each map of attention.
"""

from collections.abc import Collection

import numpy as np
import torch

from tokenproof._models.encoded import Encoded
from tokenproof._models.networks.likelihood import log_odds_of_all, log_odds_of_each
from tokenproof._models.networks.memory import is_lack_of_memory
from tokenproof._models.networks.network import READ_AT, Network
from tokenproof._models.networks.prefixes import logits_at

_GATE = -1.0
_MOST_BEFORE = 64  # tokens before the statement whose attention is gated
_MOST_READ = 96  # of the statement's own, which bounds the memory


@torch.inference_mode(False)
@torch.enable_grad()
def gate_scores(network: Network, row: Encoded, shut: Collection[int] = ()) -> np.ndarray | None:
    """For each token, ∂f/∂b, where f is the statement's log-odds.

    The gates are partly closed, since a source that the model has more than enough of has little gradient.
    Tokens that are `shut` get no attention at all. None if the model cannot be run in this way.
    """
    if not (network := network.sharing(row.ids)).shared or network.family.gradient_obstacle:
        return None
    first = row.inputs[READ_AT].index(1)
    in_context = np.flatnonzero(~np.array(row.special))
    start, end = max(in_context[-1] + 1, first - _MOST_BEFORE), min(len(row.ids) - 1, first + _MOST_READ)
    device, prefix = network.device, network.prefix_of(row.ids[: min(start, first)])
    ids = torch.tensor([row.ids[len(prefix) : end]], device=device)
    places = torch.arange(end, device=device)
    queries, following = places[len(prefix) :], torch.tensor(row.ids[first + 1 : end + 1], device=device)
    is_hidden = places > queries[:, None]
    is_hidden[:, [*shut]] = True

    b = torch.zeros(end, dtype=network.core.dtype, device=device)
    b[in_context] = _GATE
    mask = (
        b.requires_grad_().expand_as(is_hidden).masked_fill(is_hidden, torch.finfo(b.dtype).min)[None, None]
    )
    try:
        with network.borrowed(), network.products():
            logits = logits_at(network.model.inner, ids, mask, queries[None] >= first, prefix.cache())
            f = log_odds_of_all(log_odds_of_each(logits, following.to(logits.device)))
            (gradient,) = torch.autograd.grad(f, b)
    except Exception as error:  # a model raises whatever it likes at a mask that it did not make
        if is_lack_of_memory(error):
            raise
        return None
    scores = np.pad(gradient.double().cpu().numpy(), (0, len(row.ids) - end))
    return scores if np.isfinite(scores).all() else None
