"""SetFit with a linear head, as one network."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from tokenproof._models.given import core_of
from tokenproof._models.head import Head
from tokenproof._models.networks.network import View


class LinearOnEmbedding(View):
    def __init__(self, body: nn.Module, linear: nn.Linear, normalises: bool) -> None:
        super().__init__(body, Head.unnamed(linear.out_features, None))
        self.linear, self.normalises = linear, normalises

    def logits(self, inputs: dict[str, Tensor]) -> Tensor:
        # The body would call the encoder's `forward` itself, past the hooks that observe it.
        features = {**inputs, "token_embeddings": core_of(self.inner)(**inputs).last_hidden_state}
        for module in list(self.inner)[1:]:
            features = module(features)
        embedding = features["sentence_embedding"].to(self.linear.weight)
        return self.linear(nn.functional.normalize(embedding, dim=-1) if self.normalises else embedding)


def setfit_network(model: Any) -> LinearOnEmbedding | None:
    """None if its head is not linear."""
    body, parts = model.model_body, _weight_and_bias(model.model_head)
    if parts is None or core_of(body) is None:
        return None
    weight, bias = parts
    linear = nn.utils.skip_init(nn.Linear, weight.shape[1], weight.shape[0])
    linear.load_state_dict({"weight": weight, "bias": bias})
    return LinearOnEmbedding(body, linear.to(body.device), model.normalize_embeddings)


def _weight_and_bias(head: Any) -> tuple[Tensor, Tensor] | None:
    if isinstance(getattr(head, "linear", None), nn.Linear):
        temperature = head.temperature + head.eps
        return head.linear.weight.detach().cpu() / temperature, head.linear.bias.detach().cpu() / temperature
    fitted = getattr(head, "estimators_", [head])  # one for each label, if they are independent
    if not all(hasattr(one, "coef_") for one in fitted) or len({np.shape(one.coef_) for one in fitted}) > 1:
        return None
    weight = torch.tensor(np.vstack([one.coef_ for one in fitted]))
    bias = torch.tensor(np.hstack([one.intercept_ for one in fitted]))
    if len(weight) == 1:  # scikit-learn keeps one logit for two classes
        return torch.cat([-weight, weight]) / 2, torch.cat([-bias, bias]) / 2
    return weight, bias
