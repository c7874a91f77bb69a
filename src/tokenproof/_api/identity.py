"""What a perturbation's rows and an audit's measurements depend on."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from typing import Any

from tokenproof._data.examples import Example
from tokenproof._identity import Identity
from tokenproof._models.classifier import Classifier
from tokenproof._perturb.measure import Measurer
from tokenproof._perturb.synonyms import SOURCES
from tokenproof._settings import ClusterSettings, DataSettings

# The first two change scores by rounding at most. The rest are covered by what they lead to.
_IGNORED = {"batch_size", "device", "synonyms", "judges", *DataSettings.model_fields} - {"seed"}
_IGNORED |= ClusterSettings.model_fields.keys()
_NAMES_ALONE = ("_name_or_path", "transformers_version")


def identity_of(measurer: Measurer, sample: Sequence[Example], synonyms: Any) -> Identity:
    inputs = {
        "the rows": _digest([(example.row, example.segments) for example in sample]),
        "the model": measurer.reader.classifier.network.digest(),
        "the transfer model": [reader.classifier.network.digest() for reader in measurer.transfers.values()],
        "--synonyms": _synonyms_digest(synonyms, measurer.settings.synonyms),
        "--judges": list(measurer.judges),
    }
    return Identity.of(inputs, measurer.settings.model_dump(exclude=_IGNORED))


def identity_of_model(classifier: Classifier) -> Identity:
    """Measurements are kept by their text and edit, so the rows and the other options may differ."""
    network, tokenizer = classifier.network, classifier.tokenizer
    config = {k: v for k, v in network.core.config.to_dict().items() if k not in _NAMES_ALONE}
    inputs = {
        "the model": [network.digest(), _digest(sorted(config.items()))],
        "the tokenizer": _digest([tokenizer.backend_tokenizer.to_str(), tokenizer.truncation_side]),
    }
    options = {
        "max_length": classifier.max_length,
        "precision": network.precision,
        "problem_type": network.head.kind,
    }
    return Identity.of(inputs, options)


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()


def _synonyms_digest(synonyms: Any, name: str) -> str:
    if isinstance(synonyms, Mapping):
        return _digest(dict(synonyms))
    if callable(synonyms) or name in SOURCES:
        return name
    with open(os.path.expanduser(name), "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
