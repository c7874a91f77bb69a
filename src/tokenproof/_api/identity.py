"""What a model's answers, and the rows of a long `explain`, depend on."""

import hashlib
from collections.abc import Sequence

from tokenproof._adapters.black_box import TextModel, network_behind
from tokenproof._data.examples import Example
from tokenproof._identity import Identity
from tokenproof._models.classifier import Classifier
from tokenproof._settings import ClusterSettings, DataSettings, ExplainSettings

# The first two change scores by rounding at most. The rest are covered by what they lead to.
IGNORED_OPTIONS = {"batch_size", "device", "synonyms", "judges", "max_calls", *DataSettings.model_fields} - {
    "seed"
}
IGNORED_OPTIONS |= ClusterSettings.model_fields.keys()
_NAMES_ALONE = ("_name_or_path", "transformers_version")


def identity_of_explaining(
    model: TextModel, sample: Sequence[Example], settings: ExplainSettings
) -> Identity:
    rows = digest_of([(example.row, example.content, example.label, example.id) for example in sample])
    inputs = {**identity_of_model(model).facts, "the rows": rows}
    return Identity.of(inputs, settings.model_dump(exclude=IGNORED_OPTIONS))


def identity_of_model(model: TextModel) -> Identity:
    """Measurements are kept by their text and edit, so the rows and the other options may differ."""
    options = {"max_length": model.max_length, "precision": model.precision, "problem_type": model.head.kind}
    if (classifier := network_behind(model)) is None:
        return Identity.of({"the model": [model.name, model.head.labels]}, options)
    network, tokenizer = classifier.network, classifier.tokenizer
    config = {k: v for k, v in network.core.config.to_dict().items() if k not in _NAMES_ALONE}
    inputs = {
        "the model": [network.digest(), digest_of(sorted(config.items()))],
        "the tokenizer": digest_of([tokenizer.backend_tokenizer.to_str(), tokenizer.truncation_side]),
    }
    options |= {"prompt": classifier.prompt, "parse_special_tokens": classifier.parses_special_tokens}
    return Identity.of(inputs | {"the labels' wording": _wording(model)}, options)


def _wording(model: TextModel) -> object:
    """What stands for the classes, if the network has no output for each."""
    if isinstance(model, Classifier):
        return getattr(model.network.model, "label_tokens", None)
    return model.entailment and model.entailment.hypotheses


def digest_of(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()
