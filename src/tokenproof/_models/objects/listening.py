"""Watching the network inside a user's object while the object answers. Each hook lasts for one call."""

import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from scipy.special import expit, log_softmax
from torch import Tensor, nn

from tokenproof._base.errors import InputError, listing
from tokenproof._data.examples import Example
from tokenproof._data.labels import class_index
from tokenproof._models.head import MULTI, REGRESSION, SINGLE, Head
from tokenproof._models.networks.classifier import reading_length
from tokenproof._models.networks.loading import quiet_transformers
from tokenproof._models.networks.network import Network, View
from tokenproof._models.objects import forms
from tokenproof._models.objects.caller import Function, raised
from tokenproof._models.objects.decisions import gives_likeliest
from tokenproof._models.objects.objects import UsersObject
from tokenproof._models.settings import ProblemType

_Answer = tuple[np.ndarray, np.ndarray | None]
"""The object's scores for one text, and the logits that its network gave meanwhile, if it ran once."""

_FILLER = "It was good, if long. "
_ROUNDING = 0.02
_NARROW_LEAD = 0.02  # in logits
_MOST_CLASSES_TRIED = 50


def within_positions(method: Function, network: Network, tokenizer: Any) -> Function:
    """It raises before a text runs off the table of positions, which would leave a GPU unusable."""
    body = network.core.base_model
    table = getattr(getattr(body, "embeddings", None), "position_embeddings", getattr(body, "wpe", None))
    if table is None:
        return method
    most = reading_length(network, tokenizer, sys.maxsize)

    def check(count: int) -> None:
        if count > most:
            raise IndexError(f"a text has {count} tokens, and its network takes {most}")

    def call(texts: list[Any]) -> Any:
        with _at_tokens(network, check):
            return method(texts)

    return call


def tokens_read(own: UsersObject, network: Network, row: Example, most: int) -> int:
    """How many tokens of a text with more than `most` it passes on. The pass itself is never made."""
    counts = []

    def stop(count: int) -> None:
        counts.append(count)
        raise InterruptedError

    text = _FILLER * (1 + most // len(_FILLER.split()))
    with network.borrowed(), quiet_transformers(), _at_tokens(network, stop), suppress(Exception):
        own.table([replace(row, text=text, pair=row.pair and text)])
    return counts[0] if counts else most


def learn_outputs(
    own: UsersObject, network: Network, rows: Sequence[Example], asked: ProblemType | None
) -> int:
    """Count its scores, and fill in their kind and, if they follow the logits, the names of the classes.

    What is not seen to come from the logits is left open, so that nothing is guessed.
    """
    own.orders.insert(0, network.head.labels)
    answers = _answers(own, network, rows)
    table = np.array([scores for scores, _ in answers])
    heard = [(scores, z) for scores, z in answers if z is not None and z.shape == scores.shape]

    def mostly(holds: Callable[[np.ndarray, np.ndarray], bool]) -> bool:
        return 2 * sum(holds(*pair) for pair in heard) > len(heard)

    def are(read: Callable[[np.ndarray], np.ndarray]) -> bool:
        """In any order."""
        return mostly(lambda scores, z: np.allclose(np.sort(scores), np.sort(read(z)), atol=1e-5))

    are_logits = are(lambda z: z) or (network.head.kind == SINGLE and are(log_softmax))
    follows = mostly(lambda scores, z: _follows(scores, z, middle=0 if are_logits else 0.5))
    has_other_words = own.word is not None and class_index(own.word, network.head.labels) is None
    if follows and len(own.names) != table.shape[1] and not has_other_words:
        own.names = network.head.labels
    elif follows and _are_reordered(own.names, network.head.labels):
        raise InputError(
            f"{own.name} calls its columns {listing(own.names)}, but they follow logits that its network "
            f"calls {listing(network.head.labels)}. Put the two lists in one order."
        )
    sums_to_one = table.shape[1] > 1 and np.allclose(table.sum(-1), 1, atol=_ROUNDING)
    if own.kind is None and are_logits:
        own.kind, own.gives_logits = asked or network.head.kind, True
    elif own.kind is None and (are(expit) or (follows and not sums_to_one)):
        own.kind = MULTI
    return table.shape[1]


def _answers(own: UsersObject, network: Network, rows: Sequence[Example]) -> list[_Answer]:
    """For those of the rows that it takes, since one may be too long for it."""
    answers, faults = [], []
    for row in rows:
        try:
            answers.append(_scores_and_logits(own, network, row))
        except Exception as error:  # the user's code may raise anything
            faults.append(error)
    if answers:
        return answers
    if isinstance(faults[0], InputError):
        raise faults[0]
    raise InputError(raised(own.name, faults[0])) from faults[0]


def _scores_and_logits(own: UsersObject, network: Network, row: Example) -> _Answer:
    outputs = []

    def keep(logits: Tensor) -> None:
        outputs.append(np.array(forms.plain(logits)).ravel())  # a copy, since it may be changed in place

    with network.borrowed(), quiet_transformers(), _at_logits(network, keep):
        return own.table([row])[0], outputs[0] if len(outputs) == 1 else None


def _are_reordered(names: Sequence[str], others: Sequence[str]) -> bool:
    first, second = ([name.casefold() for name in each] for each in (names, others))
    return first != second and sorted(first) == sorted(second)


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
                if not gives_likeliest(own, head, [trial], head.decide(narrow[None].numpy())):
                    return False
        except InputError:
            return False
    return True


def _at_tokens(network: Network, act: Callable[[int], None]) -> AbstractContextManager[Any]:
    """`act` is told the length of the batch's texts."""

    def hook(module: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        act(inputs[0].shape[0 if network.family.time_first else -1])

    return network.core.get_input_embeddings().register_forward_pre_hook(hook)


def _at_logits(network: Network, act: Callable[[Tensor], None]) -> AbstractContextManager[Any]:
    def hook(module: nn.Module, inputs: Any, output: Any) -> None:
        logits = output.get("logits") if isinstance(output, Mapping) else output
        if isinstance(logits := logits[0] if isinstance(logits, tuple) else logits, Tensor):
            act(logits)

    called = network.model.inner if isinstance(network.model, View) else network.model
    return called.register_forward_hook(hook)
