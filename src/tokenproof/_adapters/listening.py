"""Watching the network inside a user's object while the object answers. Each hook lasts for one call."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor, nn

from tokenproof._adapters import forms
from tokenproof._adapters.decisions import decisions_of
from tokenproof._adapters.objects import UsersObject
from tokenproof._data.examples import Example
from tokenproof._errors import InputError
from tokenproof._models.head import MULTI, REGRESSION, SINGLE, Head
from tokenproof._models.loading import quiet_transformers
from tokenproof._models.network import Network
from tokenproof._models.views import View
from tokenproof._settings import ProblemType

_FILLER = "It was good, if long. "
_ROUNDING = 0.02
_NARROW_LEAD = 0.02  # in logits
_MOST_CLASSES_TRIED = 50


class _HeardEnough(BaseException):
    """Not an Exception, which the user's code might catch."""


def tokens_read(own: UsersObject, network: Network, row: Example, most: int) -> int:
    """How many tokens of a text with more than `most` it passes on. The pass itself is never made."""
    counts = [most]

    def count(module: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        counts.append(max(inputs[0].shape))
        raise _HeardEnough

    text = _FILLER * (1 + most // len(_FILLER.split()))
    with (
        network.borrowed(),
        quiet_transformers(),
        network.core.get_input_embeddings().register_forward_pre_hook(count),
        suppress(Exception, _HeardEnough),
    ):
        own.table([replace(row, text=text, pair=row.pair and text)])
    return counts[-1]


def learn_outputs(
    own: UsersObject, network: Network, rows: Sequence[Example], asked: ProblemType | None
) -> int:
    """Count its scores, and fill in their kind and, if they follow the logits, the names of the classes."""
    own.orders.insert(0, network.head.labels)
    tables, heard, fault = [], list[tuple[np.ndarray, np.ndarray]](), None
    for row in rows:
        try:
            scores, logits = _scores_and_logits(own, network, row)
        except Exception as error:  # the user's code may raise anything, as it does on too long a text
            fault = fault or error
            continue
        tables.append(scores)
        heard += [(scores, logits)] if logits is not None and logits.shape == scores.shape else []
    if not tables:
        raise (
            fault if isinstance(fault, InputError) else InputError(f"{own.name} raised {fault!r}.")
        ) from fault
    table = np.array(tables)

    def mostly(holds: Callable[[np.ndarray, np.ndarray], bool]) -> bool:
        return 2 * sum(holds(*pair) for pair in heard) > len(heard)

    def are(read: Callable[[np.ndarray], np.ndarray]) -> bool:
        return mostly(lambda scores, logits: np.allclose(np.sort(scores), np.sort(read(logits)), atol=1e-5))

    are_probabilities = bool((np.abs(table - 0.5) <= 0.5 + _ROUNDING).all()) and not are(lambda z: z)
    follows = mostly(lambda scores, logits: _follows(scores, logits, 0.5 * are_probabilities))
    if follows and len(own.names) != table.shape[1]:
        own.names = network.head.labels
    if own.kind is None and are_probabilities:
        sums_to_one = table.shape[1] > 1 and np.allclose(table.sum(-1), 1, atol=_ROUNDING)
        own.kind = SINGLE if sums_to_one and not are(expit) else MULTI
    elif own.kind is None and (follows or are(lambda z: z)):
        own.kind, own.gives_logits = asked or network.head.kind, True
    return table.shape[1]


def _scores_and_logits(
    own: UsersObject, network: Network, row: Example
) -> tuple[np.ndarray, np.ndarray | None]:
    outputs = []

    def keep(logits: Tensor) -> None:
        outputs.append(np.array(forms.plain(logits)).ravel())  # a copy, since it may be changed in place

    with network.borrowed(), quiet_transformers(), _at_logits(network, keep):
        return own.table([row])[0], outputs[0] if len(outputs) == 1 else None


def _follows(scores: np.ndarray, logits: np.ndarray, middle: float) -> bool:
    if len(scores) == 1:
        return bool((scores[0] > middle) == (logits[0] > 0))
    return bool((np.diff(scores[logits.argsort()]) >= 0).all())


def decides_by_top_logit(own: UsersObject, network: Network, head: Head, row: Example) -> bool:
    """No text may fall between its threshold and a half, so it is handed logits that do."""
    if own.predict is None or head.kind == REGRESSION:
        return True
    count = len(head.labels)
    leads = torch.eye(count)[:_MOST_CLASSES_TRIED] if head.kind == SINGLE else torch.tensor([[1.0], [-1.0]])
    for number, narrow in enumerate(_NARROW_LEAD * leads.expand(-1, count)):

        def overwrite(logits: Tensor, narrow: Tensor = narrow) -> None:
            logits.data.copy_(narrow.reshape(logits.shape[1:]))

        # A text of no one's, in case the object keeps its answers.
        trial = replace(row, text=f"tokenproof trial {number}")
        try:
            with network.borrowed(), _at_logits(network, overwrite):
                if not torch.equal(decisions_of(own, head, [trial]), head.decide(narrow[None])):
                    return False
        except InputError:
            return False
    return True


def _at_logits(network: Network, act: Callable[[Tensor], None]) -> AbstractContextManager[Any]:
    def hook(module: nn.Module, inputs: Any, output: Any) -> None:
        logits = output.get("logits") if isinstance(output, Mapping) else output
        if isinstance(logits := logits[0] if isinstance(logits, tuple) else logits, Tensor):
            act(logits)

    called = network.model.inner if isinstance(network.model, View) else network.model
    return called.register_forward_hook(hook)
