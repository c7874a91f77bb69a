"""What an editor can see of the public interface."""

import dataclasses
import inspect
import typing

import pydantic
import pytest

import tokenproof

CALLS = (
    "audit",
    "compare",
    "demo",
    "demo_llm",
    "explain",
    "manipulate",
    "perturb",
    "repair",
    "study",
    "train",
)


def types_within(annotation):
    for argument in typing.get_args(annotation):
        yield from types_within(argument)
    if isinstance(annotation, type) and annotation.__module__.startswith("tokenproof"):
        yield annotation
        if issubclass(annotation, pydantic.BaseModel):
            for field in annotation.model_fields.values():
                if annotation not in typing.get_args(field.annotation):  # a word's spellings are like it
                    yield from types_within(field.annotation)
        elif dataclasses.is_dataclass(annotation):
            for hint in typing.get_type_hints(annotation).values():
                yield from types_within(hint)


@pytest.mark.parametrize("name", CALLS)
def test_every_returned_type_is_exported_with_a_docstring(name):
    for kind in set(types_within(inspect.signature(getattr(tokenproof, name)).return_annotation)):
        assert getattr(tokenproof, kind.__name__) is kind
        assert not kind.__doc__.startswith(f"{kind.__name__}("), kind
