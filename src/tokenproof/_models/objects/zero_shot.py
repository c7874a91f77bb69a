"""A zero-shot pipeline's network, with its hypotheses."""

from typing import Any

from tokenproof._models.head import MULTI, Head
from tokenproof._models.networks.classifier import Classifier
from tokenproof._models.objects.black_box import BlackBox
from tokenproof._models.objects.entailment import Entailment, entailment_weights

_USUAL_TEMPLATE = "This example is {}."


def zero_shot_of(pipeline: Any, pairs: Classifier, head: Head) -> BlackBox:
    template = pipeline._preprocess_params.get("hypothesis_template", _USUAL_TEMPLATE)
    entailment = Entailment(
        pairs,
        hypotheses=tuple(map(template.format, head.labels)),
        weights=entailment_weights(len(pairs.head.labels), pipeline.entailment_id, head.kind == MULTI),
    )
    name = f"a zero-shot pipeline on {pairs.name}"
    return BlackBox(
        name, head, entailment.logits, pairs.max_length, entailment=entailment, read=entailment.read
    )
