"""Where e goes straight into a norm, the methods that scale it follow their formula and say nothing."""

import torch

from tokenproof._attribution.methods import obstacle
from tokenproof._attribution.options import Options
from tokenproof._attribution.settings import PathStart
from tokenproof._attribution.trace import Trace
from tokenproof._base.errors import UnsupportedMethodError, flag, warn
from tokenproof._models.networks.batching import on_device, pad
from tokenproof._models.networks.classifier import Classifier

# Of the size of their terms, scores keep about 1/√width. Where e goes straight into a norm, the terms cancel.
_LEAST_KEPT = 2e-3


def default_baseline(classifier: Classifier) -> PathStart:
    """Zero, unless the model cannot tell one point on the way from zero from another."""
    if not _ignores_scale(classifier):
        return "zero"
    if classifier.tokenizer.mask_token_id is not None:
        return "mask"
    return "zero" if classifier.tokenizer.pad_token_id is None else "pad"


def is_degenerate(classifier: Classifier, method: str, options: Options) -> bool:
    scales_e = method == "grad-x-input" or (method == "ig" and options.baseline_id is None)
    return scales_e and _ignores_scale(classifier)


def warn_if_degenerate(classifier: Classifier, method: str, options: Options) -> None:
    """For a method that the user named. No default is degenerate."""
    if is_degenerate(classifier, method, options):
        warn(
            f"{method} asks what scaling a word's embedding does, but this {classifier.network.architecture} "
            f"model normalises the scale away, so the scores say little. Try {flag(method='occlusion')} or "
            "shapley."
        )


@torch.inference_mode(False)
@torch.enable_grad()
def _ignores_scale(classifier: Classifier) -> bool:
    network = classifier.network.in_bf16(False)
    # A block laid out as BERT's adds positions before its norm, and the word networks have no norm.
    if network.family.layout or network.family.attention != "layers" or obstacle(network, "grad-x-input"):
        return False
    try:
        trace = Trace(network, on_device(network, pad(network, classifier.sample_rows()[-1:])))
        terms = trace.value("e").detach() * trace.gradient(trace.logits[:, 0], "e")
    except UnsupportedMethodError:
        return False
    return bool(terms.sum(-1).abs().sum() < _LEAST_KEPT * terms.abs().sum())
