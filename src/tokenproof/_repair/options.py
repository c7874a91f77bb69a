"""Handing one command's options on to the next: from an audit to its repair, and on to the next audit."""

from collections.abc import Mapping
from typing import Any

from pydantic.fields import FieldInfo

from tokenproof._base.settings import Settings


def carried_over(values: Mapping[str, Any], source: type[Settings], target: type[Settings]) -> dict[str, Any]:
    """The values of `source` that mean the same to `target`."""
    theirs = target.model_fields
    return {
        name: values[name]
        for name, field in source.model_fields.items()
        if name in values and name in theirs and _meaning(field) == _meaning(theirs[name])
    }


def _meaning(option: FieldInfo) -> str:
    """Its help, which may go on to give a default."""
    return (option.description or "").partition(" Default:")[0]


def is_in_memory(value: Any) -> bool:
    """Whether a result's settings hold only a description of the object that was passed."""
    return isinstance(value, str) and value.endswith(" in memory>")
