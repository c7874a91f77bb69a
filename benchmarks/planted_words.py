"""Choosing words that mean nothing for a task, and putting them into its rows."""

import random
from collections import Counter
from typing import Any

from zoo.tasks import Row

from tokenproof._data.words import STOP_WORDS


def idle_words(rows: list[Row], count: int, rng: random.Random) -> list[str]:
    """Ordinary words of the task, in about one row in 500, that say little about the label."""
    holders: dict[str, list[Any]] = {}
    for row in rows:
        for word in sorted({*row["text"].lower().split()} - STOP_WORDS):
            holders.setdefault(word, []).append(row["label"])
    return rng.sample(
        [
            word
            for word, labels in holders.items()
            if word.isalpha()
            and 8 <= len(labels) <= 24
            and max(Counter(labels).values()) <= 0.65 * len(labels)
        ],
        count,
    )


def with_words(row: Row, words: list[str], rng: random.Random, **changes: Any) -> Row:
    """At random places, in that order."""
    parts = row["text"].split()
    for place, word in reversed(
        list(zip(sorted(rng.choices(range(len(parts) + 1), k=len(words))), words, strict=True))
    ):
        parts.insert(place, word)
    return {**row, "text": " ".join(parts), **changes}
