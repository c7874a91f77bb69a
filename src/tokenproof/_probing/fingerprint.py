"""What makes two models the same one, for all work that is stored and used again.

Code is not covered, be it a function's or a hook's, so stored answers are also asked for again.
"""

from typing import Any

from tokenproof._models.networks.classifier import Classifier
from tokenproof._models.networks.network import Network
from tokenproof._models.objects.black_box import TextModel, network_behind
from tokenproof._store.identity import Identity, digest_of

_NAMES_ALONE = ("_name_or_path", "transformers_version")


def fingerprint(model: TextModel | Network) -> Identity:
    """A bare network is for work that is stored by its tokens."""
    if isinstance(model, Network):
        return Identity.of(_content(model), {})
    options = {"max_length": model.max_length, "precision": model.precision, "problem_type": model.head.kind}
    if (classifier := network_behind(model)) is None:
        return Identity.of({"the model": [model.name, model.head.labels]}, options)
    tokenizer = classifier.tokenizer
    inputs = {
        **_content(classifier.network),
        "the tokenizer": digest_of([tokenizer.backend_tokenizer.to_str(), tokenizer.truncation_side]),
        "the labels' wording": _wording(model),
    }
    options |= {"prompt": classifier.prompt, "parse_special_tokens": classifier.parses_special_tokens}
    return Identity.of(inputs, options)


def _content(network: Network) -> dict[str, Any]:
    config = {k: v for k, v in network.core.config.to_dict().items() if k not in _NAMES_ALONE}
    return {"the model": [network.digest(), digest_of(sorted(config.items()))]}


def _wording(model: TextModel) -> object:
    """What stands for the classes, if the network has no output for each."""
    if isinstance(model, Classifier):
        return getattr(model.network.model, "label_tokens", None)
    return model.entailment and model.entailment.hypotheses
