"""The network inside a user's object stands in for it, so that gradients can be taken, if they agree."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from torch import nn

from tokenproof._base.errors import InputError
from tokenproof._data.examples import Example
from tokenproof._models.encoded import DEFAULT_MOST_TOKENS
from tokenproof._models.given import core_of, holds_network, is_a
from tokenproof._models.head import MULTI, Head
from tokenproof._models.networks.classifier import Classifier
from tokenproof._models.networks.network import Network
from tokenproof._models.networks.sources import as_classifier, classifier_of, live_name, placed
from tokenproof._models.objects.agreement import Agreement
from tokenproof._models.objects.black_box import BlackBox
from tokenproof._models.objects.entailment import Entailment
from tokenproof._models.objects.interfaces import takes_ids
from tokenproof._models.objects.listening import (
    decides_by_top_logit,
    learn_outputs,
    tokens_read,
    within_positions,
)
from tokenproof._models.objects.objects import UsersObject, is_stock
from tokenproof._models.objects.setfit import setfit_network
from tokenproof._models.objects.witnesses import variations_of, witnesses_among
from tokenproof._models.settings import ModelSettings


class DisagreementError(Exception):
    """The network inside an object is not the object. The message says how that shows."""


def stand_in_for(
    own: UsersObject, settings: ModelSettings, rows: Sequence[Example], *, checked_first: Sequence[Example]
) -> Classifier | BlackBox | None:
    """None if it holds no network that classifies.

    A library's own code is checked on a few of the rows. The user's may have a rule for any one word, so it
    is checked on all of `checked_first`, and then on every other text as it comes.
    """
    if own.gives_labels or own.gives_margins or (found := _network_in(own.source)) is None:
        return None
    model, tokenizer = found
    inside, witnesses = Network.of(model), [*witnesses_among(rows), *variations_of(rows)]
    own.method = within_positions(own.method, inside, tokenizer)
    head = own.head(settings, learn_outputs(own, inside, witnesses, settings.problem_type))
    if not getattr(tokenizer, "is_fast", False):
        raise DisagreementError("its tokenizer gives no character offsets")

    most = settings.max_length or DEFAULT_MOST_TOKENS
    its_cut = tokens_read(own, inside, rows[0], most + 1)
    # As every tokenizer does unless it is told not to, it reads a typed "[SEP]" as that token.
    reading = settings.updated(
        max_length=min(most, its_cut), classes=[], problem_type=None, parse_special_tokens=True
    )
    name = own.name if is_a(own.source, "SetFitModel") else live_name(model)
    classifier = classifier_of(name, placed(model, settings), tokenizer, reading)
    if is_a(own.source, "ZeroShotClassificationPipeline"):
        stand_in: Classifier | BlackBox = _zero_shot_of(own.source, classifier, head)
    elif (count := len(classifier.head.labels)) != len(head.labels):
        raise DisagreementError(f"it has {len(head.labels)} classes, and the network {count}")
    else:
        stand_in = replace(classifier, network=replace(classifier.network, head=head))

    agreement = Agreement(own, inside, stand_in, is_cut_shorter=bool(settings.max_length) and most < its_cut)
    is_library = is_stock(own.source) and is_stock(getattr(own.source, "model_head", own.source))
    if difference := agreement.difference([*witnesses, *(() if is_library else checked_first)]):
        raise DisagreementError(difference)
    if is_library:
        return stand_in
    if not decides_by_top_logit(own, inside, head, rows[0]):
        raise DisagreementError("its answer is not always the likeliest class")
    return agreement.watched(rows)


def _zero_shot_of(pipeline: Any, pairs: Classifier, head: Head) -> BlackBox:
    """As the pipeline has it: the entailment logit, less that of contradiction for independent labels."""
    template = pipeline._preprocess_params.get("hypothesis_template", "This example is {}.")
    weights = np.zeros(len(pairs.head.labels), dtype=np.float32)
    weights[pipeline.entailment_id] = 1
    if head.kind == MULTI:
        weights[-1 if pipeline.entailment_id == 0 else 0] = -1
    entailment = Entailment(pairs, tuple(map(template.format, head.labels)), weights)
    name = f"a zero-shot pipeline on {pairs.name}"
    return BlackBox(
        name, head, entailment.logits, pairs.max_length, entailment=entailment, read=entailment.read
    )


def _network_in(source: Any) -> tuple[nn.Module, Any] | None:
    if is_a(source, "SetFitModel"):
        network = setfit_network(source)
        return None if network is None else (network, source.model_body.tokenizer)
    if not holds_network(source):
        return None
    if isinstance(source, nn.Module) and takes_ids(source):
        model = source
    else:
        model = source.model if core_of(getattr(source, "model", None)) else core_of(source)
    try:
        return as_classifier(model, source.tokenizer, None), source.tokenizer
    except InputError:  # it puts a head of its own on an encoder, or asks a language model
        return None
