"""What every kind of model does. Logits are NumPy arrays, with a row for each text."""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Protocol, Self

import numpy as np

from tokenproof._base.errors import warn
from tokenproof._base.progress import Advance, unheard
from tokenproof._data.examples import Example
from tokenproof._models.encoded import Encoded
from tokenproof._models.head import Head
from tokenproof._models.talk import FollowUp
from tokenproof._store import Identity, digest_of

if TYPE_CHECKING:
    from tokenproof._models.networks.classifier import Classifier, Vocabulary
    from tokenproof._models.objects.caller import Caller
    from tokenproof._models.objects.entailment import Entailment

_DECIMALS = 4  # so that another machine's rounding gives the same digest
_SET_BY_SAVING = ("_name_or_path", "architectures", "dtype", "transformers_version")


class Model(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def head(self) -> Head: ...

    @property
    def precision(self) -> str: ...

    @property
    def device(self) -> Any:
        """A torch device, or its name."""

    @property
    def max_length(self) -> int: ...

    @property
    def length_limit(self) -> int | None:
        """The --max-length under which a text is read in the same way."""

    @property
    def reach(self) -> str:
        """How much of a text it reads, in words for the user."""

    @property
    def takes_pairs(self) -> bool:
        """Whether a row must have two texts."""

    @property
    def inside(self) -> "Classifier | None":
        """What gradients are taken through. None if only its answers are known."""

    @property
    def by_tokens(self) -> "Classifier | None":
        """Itself, if it can be handed tokens in place of texts, so that they can be masked."""

    @property
    def entailment(self) -> "Entailment | None":
        """How its logits come from several passes of `inside`, if they do."""

    @property
    def follow_up(self) -> FollowUp | None:
        """How it is asked about its answers. None if it cannot talk."""

    @property
    def is_trainable(self) -> bool: ...

    @property
    def caller(self) -> "Caller | None":
        """Its budget of calls, and how sharp its answers are. None if asking it is free."""

    @property
    def vocabulary(self) -> "Vocabulary | None": ...

    def encode(self, examples: Sequence[Example]) -> list[Encoded]: ...

    def logits(self, examples: Sequence[Example], advance: Advance = unheard) -> np.ndarray: ...

    def for_log_odds(self) -> "Model":
        """Itself, or a cheaper form from whose logits no decision may be read."""

    def rough(self) -> "Model":
        """Itself, or a faster form whose logits are only near its own: fit to rank by, but not to report."""

    def shortened(self, tokens: int) -> Self:
        """Reading no more than that of a text."""

    def content(self) -> dict[str, Any]:
        """What its answers depend on, by the name that a message gives each part. Code is not covered."""

    def reading(self) -> dict[str, Any]:
        """The options that its answers depend on."""


def warn_of_truncation(model: Model, cut: int, total: int, source: str) -> None:
    if cut:
        warn(f"{cut} of {total} rows of {source} are longer than {model.reach}; the rest is unread.")


def fingerprint(model: Model) -> Identity:
    """What makes two models the same one. It reads every weight, so a run takes it once.

    Code is not covered, be it a function's or a hook's, so stored answers are also asked for again.
    """
    options = {"max_length": model.max_length, "precision": model.precision, "problem_type": model.head.kind}
    return Identity.of(model.content(), options | model.reading())


def attestation(model: Model, identity: Identity) -> dict[str, str]:
    """What a result records of the model with that fingerprint."""
    if model.caller:
        answers = (model.caller.first_answers.round(_DECIMALS) + 0.0).tolist()  # which turns -0.0 into 0.0
        first = f"{len(answers)} texts" if answers[1:] else "text"
        covered = f"its name, its classes and its answers to the first {first}, but not its code"
        digest = digest_of([identity.facts, answers])
        counts = {name: str(count) for name, count in model.caller.counts().items()}
        return counts | {"model_sha256": digest, "model_sha256_covers": covered}
    assert model.inside, "a model is either called or has a network"
    # So that a trained model has the same one in its training's report and when it is read from its folder.
    weights, config = identity.facts["the model"][0], model.inside.network.core.config
    as_saved = json.loads(config.to_json_string(use_diff=False))  # which sorts the keys
    lasting = {name: value for name, value in as_saved.items() if name not in _SET_BY_SAVING}
    return {
        "weights_sha256": weights,
        "model_sha256": digest_of({**identity.facts, "the model": [weights, lasting]}),
        "model_sha256_covers": "its weights, config and tokenizer, and how it reads a text, but no hook",
    }
