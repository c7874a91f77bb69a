"""How the calls open a model of any kind, and hold it for the length of a run."""

import os
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TYPE_CHECKING, Any, TypeAlias

from tokenproof._base.errors import InputError, called_from, flag, warn
from tokenproof._data.examples import Example
from tokenproof._models.given import Given
from tokenproof._models.model import Model
from tokenproof._store import Scratch
from tokenproof._tasks import open_beside, open_for_its_task

if TYPE_CHECKING:
    from tokenproof._checks.settings import AuditCall
    from tokenproof._perturb.settings import PerturbCall
    from tokenproof._probing.settings import ExplainCall
    from tokenproof._repair.settings import RepairCall

ReadingCall: TypeAlias = "AuditCall | PerturbCall | ExplainCall"


@contextmanager
def opened(
    call: "ReadingCall | RepairCall", rows: Sequence[Example], data: str, scratch: Scratch
) -> Iterator[Model]:
    """`data` names where the rows come from."""
    with scratch.answers_of(call.model) as answers:
        model = open_for_its_task(Given(call.model, call.tokenizer, call, rows, answers))
        if model.by_tokens:
            model.by_tokens.warn_of_typed_markers(rows, data)
        yield model
        if model.caller:
            model.caller.require_steady()
            for remark in model.caller.remarks():
                warn(remark)


def open_second(source: Any, first: Model, call: ReadingCall, rows: Sequence[Example]) -> Model | None:
    """To compare with, if one was given."""
    if source is None:
        return None
    return open_beside(first, Given(source, call.tokenizer, call.for_measuring(), rows))


def on_workers(model: Model, call: ReadingCall) -> AbstractContextManager[Model]:
    if model.by_tokens:
        from tokenproof._cluster.shards import shared_out  # it needs torch

        return shared_out(model.by_tokens, call, call.device)
    if call.ray or call.ray_address:
        raise InputError(f"Ray runs a network's passes, and cannot share out {model.name}. Drop {flag.ray}.")
    return nullcontext(model)


def load_model(name: str | os.PathLike[str]) -> tuple[Any, Any]:
    """A trained classifier and its tokenizer: a stock checkpoint, a LoRA adapter or our own networks."""
    from tokenproof._models.networks.checkpoints import load_trained  # it needs torch

    with called_from("python"):
        model, tokenizer = load_trained(os.path.expanduser(name))
    return model.eval(), tokenizer
