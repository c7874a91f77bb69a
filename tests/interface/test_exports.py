"""What an editor can see of the public interface."""

import ast
import dataclasses
import inspect
import runpy
import typing
from pathlib import Path

import pydantic
import pytest

import tokenproof
from tokenproof._api import keywords

CALLS = ("audit", "compare", "demo", "explain", "manipulate", "perturb", "repair", "study", "train")
FIRST_RELEASE = """
Attempt AuditResult Comparison DemoResult Edit Explanation ExplanationLoss ExplanationTrainer Explanations
Feature InputError LossOutput ManipulateResult PerturbResult PerturbedRow RepairResult Rewording
StudyResult Targets TokenproofWarning TrainResult UnsupportedMethodError Word load_model load_result
"""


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
def test_every_returned_type_is_exported_with_a_docstring_and_every_keyword_is_typed(name):
    call = getattr(tokenproof, name)
    hints = typing.get_type_hints(call)
    for kind in set(types_within(hints["return"])):
        assert getattr(tokenproof, kind.__name__) is kind
        assert not kind.__doc__.startswith(f"{kind.__name__}("), kind
    (options,) = typing.get_args(hints.pop("options"))
    assert {*hints, *typing.get_type_hints(options)} - {"return"} == {*inspect.signature(call).parameters}


def test_the_keywords_are_those_that_the_settings_give():
    script = runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "keywords.py"))
    written = inspect.getsource(keywords)
    assert ast.dump(ast.parse(written)) == ast.dump(ast.parse(script["source"]())), "Run scripts/keywords.py"


def test_every_exported_name_loads():
    assert {*FIRST_RELEASE.split(), *CALLS} <= {*tokenproof.__all__}
    assert all(getattr(tokenproof, name).__name__ == name for name in tokenproof.__all__)
