"""What the rows of a perturbation depend on."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from typing import Any

from tokenproof._adapters.black_box import TextModel
from tokenproof._adapters.caller import FIRST_ROWS
from tokenproof._api.identity import IGNORED_OPTIONS, digest_of
from tokenproof._data.examples import Example
from tokenproof._identity import Identity
from tokenproof._models.classifier import Classifier
from tokenproof._perturb.measure import Measurer
from tokenproof._perturb.synonyms import SOURCES
from tokenproof._progress import unheard


def identity_of(measurer: Measurer, sample: Sequence[Example], synonyms: Any) -> Identity:
    inputs = {
        "the rows": digest_of([(example.row, example.content) for example in sample]),
        "the model": _model_digest(measurer.reader.model, sample),
        "the transfer model": [_model_digest(reader.model, sample) for reader in measurer.transfers.values()],
        "--synonyms": _synonyms_digest(synonyms, measurer.settings.synonyms),
        "--judges": list(measurer.judges),
    }
    return Identity.of(inputs, measurer.settings.model_dump(exclude=IGNORED_OPTIONS))


def _model_digest(model: TextModel, sample: Sequence[Example]) -> object:
    """With no weights to go by, a model is known by its answers to the first rows."""
    if isinstance(model, Classifier):
        return model.network.digest()
    logits = model.logits(sample[:FIRST_ROWS], unheard)
    return digest_of([model.name, model.head.labels, (logits.double().round(decimals=1) + 0).tolist()])


def _synonyms_digest(synonyms: Any, name: str) -> str:
    if isinstance(synonyms, Mapping):
        return digest_of(dict(synonyms))
    if callable(synonyms) or name in SOURCES:
        return name
    with open(os.path.expanduser(name), "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
