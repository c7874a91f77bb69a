"""Options that list words. A comma parts two of them, unless the texts hold the item as it was typed."""

import os
from collections.abc import Sequence
from typing import TypeVar

import regex

from tokenproof._base.errors import InputError
from tokenproof._base.options import FREE_TEXT, Settings
from tokenproof._base.shell import WORD_TO_FORBID
from tokenproof._data.examples import Example
from tokenproof._data.words import folded

S = TypeVar("S", bound=Settings)


def with_phrases_in(examples: Sequence[Example], settings: S) -> S:
    fields = type(settings).model_fields
    options = {name: items for name, items in settings if FREE_TEXT in fields[name].metadata}
    return settings.updated(
        **{name: phrases_in(examples, items) for name, items in options.items() if not _is_file(items)}
    )


def _is_file(items: Sequence[str]) -> bool:
    """Its name may hold a comma too."""
    return len(items) == 1 and os.path.isfile(os.path.expanduser(items[0]))


def phrases_in(examples: Sequence[Example], items: Sequence[str]) -> list[str]:
    phrases: list[str] = []
    for item in items:
        parts = [part.strip() for part in item.split(",") if part.strip()]
        phrases += [item] if len(parts) > 1 and _occurs(item, examples) else parts
    if WORD_TO_FORBID in phrases:
        raise InputError(f"{WORD_TO_FORBID} stands for a word of your choice. Put that word in its place.")
    return list(dict.fromkeys(phrases))


def _occurs(item: str, examples: Sequence[Example]) -> bool:
    pattern = regex.compile(rf"(?<![\p{{Latin}}\d]){regex.escape(folded(item))}(?![\p{{Latin}}\d])")
    return any(pattern.search(folded(text)) for example in examples for text in example.segments)
