"""A model answers, and a task says what is explained: it turns each row into targets.

A target is an `Example`. Its text can be edited, the model gives logits for each edit, and the model's head
names the class whose log-odds are explained. The usual task is to classify, and then a row is its one target.
"""

from collections.abc import Sequence
from dataclasses import replace
from pkgutil import resolve_name
from typing import Protocol, runtime_checkable

from tokenproof._base.errors import InputError
from tokenproof._data.examples import Example, Examples
from tokenproof._models.given import Given, OtherTaskError
from tokenproof._models.model import Model
from tokenproof._models.opening import open_model

TASKS = {"ForTokenClassification": "entities:open_tagger"}
"""By how the name of a network's class ends: what opens it as a model that is also a `Task`."""


@runtime_checkable
class Task(Protocol):
    """A model whose answers are about parts of a row."""

    noun: str
    """What its targets are called."""
    limits: Sequence[str]
    """What an audit of it leaves open."""

    def targets(self, rows: Sequence[Example], source: str) -> list[Example]:
        """In the rows' order. Each has its row's number, and a `span`."""


def open_for_its_task(given: Given) -> Model:
    try:
        return open_model(given)
    except OtherTaskError as error:
        openers = [TASKS[end] for end in TASKS for name in error.class_names if name.endswith(end)]
        if not openers:
            raise
    return resolve_name(f"{__name__}.{openers[0]}")(given)


def targets_in(model: Model, examples: Examples, rows: Sequence[Example]) -> Examples:
    """Finding targets takes the model, so it is done only in `rows`, which the run will read."""
    if not isinstance(model, Task):
        return examples
    return replace(examples, rows=model.targets(rows, examples.source))


def limits_of(model: Model) -> Sequence[str]:
    return model.limits if isinstance(model, Task) else ()


def require_whole_rows(model: Model, command: str) -> None:
    if isinstance(model, Task):
        raise InputError(
            f"{model.name} finds {model.noun}, and {command} needs one answer for each text. Use explain or "
            "audit, or pass a sequence classifier."
        )
