"""A model answers, and a task says what is explained: it turns each row into targets.

A target is an `Example`. Its text can be edited, the model gives logits for each edit, and the model's head
names the class whose log-odds are explained. The usual task is to classify, and then a row is its one target.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pkgutil import resolve_name
from typing import Protocol, runtime_checkable

from tokenproof._base.errors import InputError
from tokenproof._data.examples import Example, Examples
from tokenproof._models.given import Given, OtherTaskError
from tokenproof._models.model import Model
from tokenproof._models.opening import as_second, open_model

TASKS: dict[str, Callable[[Given, Sequence[str]], bool]] = {
    "answers:open_answerer": lambda given, _: given.settings.task == "answer",
    "entities:open_tagger": lambda _, classes: any(one.endswith("ForTokenClassification") for one in classes),
}
"""Where each is opened, as a model that is also a `Task`, and how it is recognised.

That is by what the user gave or, once a network has turned out to be no classifier, by its classes' names.
"""


@runtime_checkable
class Task(Protocol):
    """A model whose answers are about parts of a row."""

    task: str
    """Its own name."""
    noun: str
    """What its targets are called."""
    limits: Sequence[str]
    """What an audit of it leaves open."""

    def targets(self, rows: Sequence[Example], source: str) -> list[Example]:
        """In the rows' order. Each has its row's number, and a `span` or a statement."""


def open_for_its_task(given: Given) -> Model:
    def opener_for(classes: Sequence[str]) -> str | None:
        return next((place for place, fits in TASKS.items() if fits(given, classes)), None)

    if not (opener := opener_for(())):
        try:
            return open_model(given)
        except OtherTaskError as error:
            if not (opener := opener_for(error.class_names)):
                raise
    return resolve_name(f"{__name__}.{opener}")(given)


def open_beside(first: Model, given: Given) -> Model:
    """To be compared with the first, whose targets it will be asked about."""
    second = open_for_its_task(as_second(given))
    ours, theirs = (one.noun if isinstance(one, Task) else "whole texts" for one in (first, second))
    if ours != theirs:
        raise InputError(
            f"{first.name} answers about {ours}, and {second.name} about {theirs}, so they cannot be "
            "compared. Pass two models for the same task."
        )
    return second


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
