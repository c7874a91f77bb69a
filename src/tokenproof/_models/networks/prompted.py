"""A language model that is asked for the class. The logits are those of its labels' first tokens."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AutoConfig, AutoModelForCausalLM
from transformers.models.auto.modeling_auto import (
    MODEL_FOR_CAUSAL_LM_MAPPING_NAMES,
    MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES,
)

from tokenproof._base.errors import InputError, flag, listing, warn
from tokenproof._data.examples import Example
from tokenproof._models.encoded import Encoded
from tokenproof._models.given import Given, core_of, name_of
from tokenproof._models.head import SINGLE, Head
from tokenproof._models.networks import templates
from tokenproof._models.networks.batching import predict
from tokenproof._models.networks.causal import LanguageModel
from tokenproof._models.networks.classifier import Classifier
from tokenproof._models.networks.follow_up import replies
from tokenproof._models.networks.loading import loading
from tokenproof._models.networks.sources import (
    classifier_of,
    held_in,
    live_name,
    network_and_tokenizer,
    placed,
)
from tokenproof._models.talk import label_words_of

_LEAST_MASS = 0.2
_WRITERS = {
    classes[kind]
    for classes in (MODEL_FOR_CAUSAL_LM_MAPPING_NAMES, MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES)
    for kind in classes.keys() & MODEL_FOR_CAUSAL_LM_MAPPING_NAMES.keys()
}
"""The classes of every kind of model that loads as a causal one, though it may also take images."""


class NextToken(LanguageModel):
    def __init__(self, inner: nn.Module, head: Head, label_tokens: list[int]) -> None:
        super().__init__(inner, head)
        self.label_tokens = label_tokens

    def logits(self, inputs: dict[str, Any]) -> Tensor:
        return super().logits(inputs)[:, self.label_tokens]


def open_prompted(given: Given) -> Classifier:
    source, settings = given.source, given.settings
    prompt, words = str(settings.prompt), label_words_of(settings)
    if not is_language_model(source):
        raise InputError(
            f"{flag.prompt} needs a causal language model. Drop it, or pass a function that asks the model "
            "and returns probabilities."
        )
    name, model, tokenizer = network_and_tokenizer(given, AutoModelForCausalLM)
    head = Head.with_labels(tuple(settings.classes), SINGLE)
    view = NextToken(model, head, _label_tokens(tokenizer, prompt, words, given.rows[0]))
    classifier = classifier_of(name or live_name(view), placed(view, settings), tokenizer, settings, prompt)
    (first,) = classifier.encode(given.rows[:1])
    instruction = first.ids[: [*first.special, False].index(False)]
    classifier = replace(classifier, network=classifier.network.sharing(instruction))
    _warn_of_other_answers(classifier, first, words)
    if not tokenizer.chat_template:  # it was never taught to take turns
        return classifier
    return replace(classifier, follow_up=partial(replies, classifier, words))


def is_language_model(source: Any) -> bool:
    """Whether it is a causal one. A checkpoint that names no class is taken at its word."""
    if (name := name_of(source)) is not None:
        with loading(name) as (path, revision):
            saved_as = AutoConfig.from_pretrained(
                path, revision=revision, trust_remote_code=False
            ).architectures
        return not saved_as or any(map(_writes, saved_as))
    return any(_writes(base.__name__) for base in type(core_of(held_in(source, None)[0])).__mro__)


def _writes(class_name: str) -> bool:
    """The ending covers a class that comes with its checkpoint."""
    return class_name in _WRITERS or class_name.endswith(("CausalLM", "LMHeadModel"))


def _label_tokens(tokenizer: Any, prompt: str, words: Sequence[str], example: Example) -> list[int]:
    """A word is tokenized where it will stand: after a space, unless it begins a line or a turn."""
    asked = templates.rendered(tokenizer, prompt, example, example.segments)
    is_new_turn = bool(tokenizer.chat_template)
    gap = "" if is_new_turn or asked[-1:].isspace() else " "
    before = tokenizer.encode(asked, add_special_tokens=False, verbose=False)
    tokens = []
    for word in words:
        whole = tokenizer.encode(asked + gap + word, add_special_tokens=False, verbose=False)
        if whole[: len(before)] != before or len(whole) == len(before):
            raise InputError(
                f"The label {word!r} does not start a token of its own after the prompt. End {flag.prompt} "
                "with a colon or a new line, and no space."
            )
        tokens.append(whole[len(before)])
    if len(set(tokens)) < len(tokens) or tokenizer.unk_token_id in tokens:
        raise InputError(
            f"The model cannot tell {listing(words)} apart by their first tokens. Pass other "
            f"{flag.label_words}."
        )
    return tokens


def _warn_of_other_answers(classifier: Classifier, row: Encoded, words: Sequence[str]) -> None:
    network = classifier.network
    over_vocabulary = replace(network, model=LanguageModel(network.model.inner, network.head))
    p = torch.from_numpy(predict(over_vocabulary, [row.inputs]))[0].softmax(-1)
    if (mass := float(p[network.model.label_tokens].sum())) < _LEAST_MASS:
        warn(
            f"The model gives {listing(words)} only {mass:.0%} of its next token's probability, and would "
            f"rather write {listing([classifier.tokenizer.decode(p.argmax())])}. Their odds against each "
            f"other are explained. Another {flag.prompt} or {flag.label_words} may suit it better."
        )
