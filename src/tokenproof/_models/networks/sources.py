"""Whatever the user gave as MODEL becomes a classifier."""

import os
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import torch
from torch import nn

from tokenproof._base.errors import InputError, first_line, flag, listing
from tokenproof._data.examples import Examples
from tokenproof._data.labels import distinct_classes, is_multi_label
from tokenproof._models.given import Given, core_of, holds_network, name_of
from tokenproof._models.head import MULTI, REGRESSION, SINGLE, Head
from tokenproof._models.networks.alterations import is_foreign, why_immovable
from tokenproof._models.networks.checkpoints import (
    NoTrainedHeadError,
    load_trained,
    load_with_new_head,
    with_new_head,
)
from tokenproof._models.networks.classifier import SAMPLE_TEXTS, Classifier, reading_length
from tokenproof._models.networks.hardware import local_gpu, resolve_device
from tokenproof._models.networks.loading import load_pretrained, load_tokenizer
from tokenproof._models.networks.memory import copied, moved
from tokenproof._models.networks.network import Delegate, Network, UsersModule, View, is_sequence_classifier
from tokenproof._models.networks.observation import observed
from tokenproof._models.settings import ModelSettings, ProblemType, StartSettings

ModelSource: TypeAlias = str | os.PathLike[str] | nn.Module | tuple[nn.Module, Any] | Classifier
"""A hub name, a folder, a live model, a live (model, tokenizer), or the network of a user's object."""

_MOST_CLASSES = 10_000


@dataclass(frozen=True)
class DelegatedModel(os.PathLike[str]):
    """A model's name or folder, with what should run its passes when it is read. A trained copy has none."""

    name: str
    delegate: Delegate

    def __fspath__(self) -> str:
        return self.name


def open_network(given: Given) -> Classifier:
    return open_classifier(given.source, given.tokenizer, given.settings)


def open_classifier(source: ModelSource, tokenizer: Any, settings: ModelSettings) -> Classifier:
    """A trained classifier to read from. A live model is shared, and stays on its device unless told."""
    if isinstance(source, Classifier):
        return source
    if (name := name_of(source)) is not None:
        device = resolve_device(settings.device)
        model, tokenizer = load_trained(name, tokenizer, keep_bf16=settings.precision == "bf16")
        classifier = classifier_of(name, moved(model, device), tokenizer, settings)
        return classifier.delegating(source.delegate) if isinstance(source, DelegatedModel) else classifier

    model, tokenizer = _live(source, tokenizer, settings)
    return classifier_of(live_name(model), placed(model, settings), tokenizer, settings)


def network_and_tokenizer(given: Given, auto_class: Any) -> tuple[str | None, Any, Any]:
    """For a network that a `View` will read: its name unless it is live, itself, and its tokenizer."""
    if (name := name_of(given.source)) is None:
        model, tokenizer = held_in(given.source, given.tokenizer)
        if tokenizer is None:
            raise InputError("A live model needs its tokenizer. Pass tokenizer=..., or (model, tokenizer).")
        return None, model, tokenizer
    model, missing = load_pretrained(auto_class, name, keep_bf16=given.settings.precision == "bf16")
    if missing:
        raise InputError(
            f"{name} lacks {listing(missing, 2)}, so its answers would be random. Check its files."
        )
    return name, moved(model, resolve_device(given.settings.device)), given.tokenizer or load_tokenizer(name)


def held_in(source: Any, tokenizer: Any) -> tuple[Any, Any]:
    """A pipeline gives up its network. Its own code has no part in what a `View` answers."""
    is_holder = holds_network(source) and not isinstance(source, nn.Module)
    return (source.model, source.tokenizer) if is_holder else model_and_tokenizer(source, tokenizer)


def placed(model: nn.Module, settings: ModelSettings) -> nn.Module:
    """The live model itself, or a copy if it must be moved or widened."""
    network = Network.of(model)
    device = network.device if settings.device == "auto" else resolve_device(settings.device)
    if reason := why_immovable(network.core):
        if device != network.device:
            raise InputError(f"{live_name(model)} cannot be moved, because {reason}. Drop {flag.device}.")
        return model
    widen = settings.precision == "fp32" and network.core.dtype in (torch.float16, torch.bfloat16)
    if widen or device != network.device:
        return copied(model, device, torch.float32 if widen else None)
    return model


def open_to_measure(source: ModelSource, tokenizer: Any, settings: ModelSettings) -> Classifier:
    return open_classifier(source, tokenizer, settings.for_measuring())


def open_for_training(
    source: ModelSource, tokenizer: Any, settings: StartSettings, labels: Head | Examples
) -> Classifier:
    """A model that may be changed: never the user's own. If it needs a new head, `labels` shapes it."""
    device = _training_device(settings)
    torch.manual_seed(settings.seed)

    def head() -> Head:
        return labels if isinstance(labels, Head) else _head_for(labels, settings)

    if isinstance(source, Classifier):
        if not settings.new_head:
            return copy_for_training(source, settings)
        settings = settings.updated(max_length=source.max_length)
        source = source.network.model, source.tokenizer
    if (name := name_of(source)) is None:
        model, tokenizer = _live(source, tokenizer, settings)
        model, name = _unwrapped(model), live_name(model)
        _require_trainable(model)
        model = with_new_head(model, head()) if settings.new_head else copied(model, device, torch.float32)
    else:
        try:
            loaded = None if settings.new_head else load_trained(name, tokenizer)
        except NoTrainedHeadError:
            loaded = None
        model, tokenizer = loaded or load_with_new_head(
            name, tokenizer, head(), settings.embeddings, torch_init=settings.init == "torch"
        )
    return _trainable(classifier_of(name, moved(model, device), tokenizer, settings))


def copy_for_training(classifier: Classifier, settings: ModelSettings) -> Classifier:
    _require_trainable(classifier.network.model)
    model = copied(_unwrapped(classifier.network.model), _training_device(settings), torch.float32)
    network = classifier_of(
        classifier.name, model, classifier.tokenizer, settings.updated(classes=[])
    ).network
    return _trainable(replace(classifier, network=replace(network, head=classifier.head)))


def _unwrapped(model: Any) -> Any:
    """The wrappers that compile or parallelise a model would put their name before every saved weight's."""
    if isinstance(model, nn.DataParallel | nn.parallel.DistributedDataParallel):
        return _unwrapped(model.module)
    return _unwrapped(model._orig_mod) if hasattr(model, "_orig_mod") else model


def _training_device(settings: ModelSettings) -> torch.device:
    device = resolve_device(settings.device)
    if device.index and device.index != local_gpu():
        raise InputError(f"Training uses the first GPU. Set CUDA_VISIBLE_DEVICES={device.index} instead.")
    return device


def _trainable(classifier: Classifier) -> Classifier:
    """Make the config say all that plain transformers needs to run the model as it is trained here."""
    network = classifier.network
    if not any(weight.requires_grad for weight in network.model.parameters()):
        raise InputError(
            f"Every weight of {classifier.name} is frozen. Unfreeze those that should be trained."
        )
    network.head.write_to(network.core.config)
    return classifier


def _live(source: Any, tokenizer: Any, settings: ModelSettings) -> tuple[nn.Module, Any]:
    model, tokenizer = model_and_tokenizer(source, tokenizer)
    return as_classifier(model, tokenizer, settings.problem_type), tokenizer


def _require_trainable(model: nn.Module) -> None:
    reason = why_immovable(core_of(model))
    if isinstance(model, View):
        reason = "code of your own gives its logits"
    if reason:
        raise InputError(
            f"{live_name(model)} cannot be trained, because {reason}. Pass a plain transformers classifier."
        )


def live_name(model: nn.Module) -> str:
    core = Network.of(model).core
    return f"a live {type(core).__name__}" + (f" from {core.name_or_path}" if core.name_or_path else "")


def classifier_of(
    name: str, model: nn.Module, tokenizer: Any, settings: ModelSettings, prompt: str | None = None
) -> Classifier:
    if not getattr(tokenizer, "is_fast", False):
        raise InputError(
            f"The tokenizer of {name} gives no character offsets, so scores cannot be tied to the text. "
            "Use one that is backed by the tokenizers library."
        )
    network = Network.of(model, settings.problem_type).in_bf16(settings.precision == "bf16")
    network = replace(network, head=network.head.named(settings.classes))
    max_length = reading_length(network, tokenizer, settings.max_length)
    classifier = Classifier(
        name,
        network,
        tokenizer,
        max_length,
        batch_size=settings.batch_size,
        prompt=prompt,
        parses_special_tokens=settings.parse_special_tokens,
    )
    return replace(classifier, network=observed(network, classifier.sample_rows))


def _head_for(examples: Examples, settings: StartSettings) -> Head:
    if settings.problem_type == REGRESSION:
        return Head.with_labels(("value",), REGRESSION)
    classes = settings.classes or distinct_classes(examples)
    if not 2 <= len(classes) <= _MOST_CLASSES or any(_is_fraction(name) for name in classes):
        raise InputError(
            f"The labels of {examples.source} do not look like classes: {listing(classes, 5)}. Pass "
            f"{flag.label_column} with a column of two classes or more, or {flag(problem_type=REGRESSION)}."
        )
    kind = settings.problem_type or (MULTI if is_multi_label(examples) else SINGLE)
    return Head.with_labels(tuple(classes), kind)


def _is_fraction(label: str) -> bool:
    whole, _, fraction = label.removeprefix("-").partition(".")
    return whole.isdecimal() and fraction.isdecimal()


def model_and_tokenizer(source: Any, tokenizer: Any) -> tuple[Any, Any]:
    if isinstance(source, tuple):
        return source
    return source, getattr(source, "tokenizer", None) if tokenizer is None else tokenizer


def as_classifier(model: Any, tokenizer: Any, problem_type: ProblemType | None) -> nn.Module:
    """A live transformers model, or the user's own module around one, as `Network` can call it."""
    core = core_of(model)
    is_wrapped = core is not None and core is not model and is_foreign(model)
    if not is_wrapped:
        Network.of(model)
    if tokenizer is None:
        raise InputError("A live model needs its tokenizer. Pass tokenizer=..., or (model, tokenizer).")
    if not is_wrapped or (is_sequence_classifier(core) and _answers_as_transformers_do(model, tokenizer)):
        return model
    return _view_of(model, tokenizer, problem_type)


def _answers_as_transformers_do(model: nn.Module, tokenizer: Any) -> bool:
    try:
        _sample_outputs(Network.of(model), tokenizer)
    except (AttributeError, TypeError):
        return False
    return True


def _view_of(model: nn.Module, tokenizer: Any, problem_type: ProblemType | None) -> UsersModule:
    core, name = core_of(model), type(model).__name__
    view = UsersModule(model, Head.of(core.config))
    try:
        outputs = _sample_outputs(Network.of(view), tokenizer)
    except Exception as error:  # the user's code may raise anything
        raise InputError(
            f"A {name} cannot be called with input_ids and attention_mask: {first_line(error)}. Pass the "
            "transformers model inside it, or a function from texts to probabilities."
        ) from error
    is_softmax = outputs.shape[-1] > 1 and outputs.min() >= 0 and (outputs.sum(-1) - 1).abs().max() < 0.01
    if outputs.ndim != 2 or is_softmax:
        raise InputError(
            f"A {name} does not return a row of logits for each text. Make it do so, or pass a function "
            "from texts to probabilities."
        )
    count = outputs.shape[1]
    if is_sequence_classifier(core) and count == core.config.num_labels:
        view.head = Head.of(core.config, problem_type)
    else:
        view.head = Head.unnamed(count, problem_type)
    return view


def _sample_outputs(network: Network, tokenizer: Any) -> torch.Tensor:
    batches = [tokenizer(text, return_tensors="pt").to(network.device) for text in SAMPLE_TEXTS]
    with torch.no_grad(), network.borrowed():
        return torch.cat([network.logits(batch) for batch in batches])
