"""What a user names: a word, a phrase, or a pair, which is written "a + b" and may stand apart in a text."""

from collections.abc import Sequence

import numpy as np

from tokenproof._probing.edits import Probe
from tokenproof._probing.placing import inserting_all, random_gap
from tokenproof._probing.texts import Text


def parts_of(entry: str) -> list[str]:
    return [part.strip() for part in entry.split(" + ")]


def places_of(entries: Sequence[str], text: Text) -> list[int]:
    """A pair counts only in a text that holds both of its words."""
    found = ([text.find([part]) for part in parts_of(entry)] for entry in entries)
    return sorted({n for places in found if all(places) for word_places in places for n in word_places})


def inserting_at_random(entry: str, index: int, text: Text, rng: np.random.Generator) -> Probe:
    """Each part goes to a gap drawn for it."""
    return inserting_all(index, [(random_gap(text, rng), part) for part in parts_of(entry)])
