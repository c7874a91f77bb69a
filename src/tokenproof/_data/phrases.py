"""Options that list words. A comma parts two of them, unless the texts hold the item as it was typed."""

import os
from collections.abc import Sequence
from typing import TypeVar

import regex

from tokenproof._base.errors import InputError
from tokenproof._base.options import Settings
from tokenproof._base.shell import WORD_TO_FORBID
from tokenproof._data.examples import Example
from tokenproof._data.words import folded

S = TypeVar("S", bound=Settings)

_OPTIONS = ("words", "forbid", "remove", "swap")


def with_phrases_in(examples: Sequence[Example], settings: S) -> S:
    options = {name: getattr(settings, name) for name in _OPTIONS if hasattr(settings, name)}
    # A file's name may hold a comma too.
    if len(swap := options.get("swap", ())) == 1 and os.path.isfile(os.path.expanduser(swap[0])):
        del options["swap"]
    return settings.updated(**{name: phrases_in(examples, items) for name, items in options.items()})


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
