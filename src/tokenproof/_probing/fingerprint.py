"""What makes two models the same one, for all work that is stored and used again.

Code is not covered, be it a function's or a hook's, so stored answers are also asked for again.
"""

from tokenproof._models.model import Model
from tokenproof._models.networks.classifier import network_content
from tokenproof._models.networks.network import Network
from tokenproof._store.identity import Identity


def fingerprint(model: Model | Network) -> Identity:
    if isinstance(model, Network):
        return Identity.of(network_content(model), {})
    options = {"max_length": model.max_length, "precision": model.precision, "problem_type": model.head.kind}
    return Identity.of(model.content(), options | model.reading())
