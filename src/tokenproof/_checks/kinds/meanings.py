"""Kinds that are known by what a word means: the packaged lists, and neighbours in a table of vectors."""

import tomllib
from collections.abc import Iterable, Sequence
from functools import cache
from importlib.resources import files

import numpy as np

from tokenproof._checks.kinds.kind import Kind, of_terms
from tokenproof._checks.terms import packaged_list
from tokenproof._data.words import STOP_WORDS
from tokenproof._document.phrases import quoted

_LISTS = files("tokenproof._checks") / "lists"
_LIKE = "like"
_NEAR, _MOST_NEIGHBOURS = 0.35, 150
"""A cosine. Two words that are drawn at random have one of 0 ± 0.1."""


@cache
def _table() -> tuple[dict[str, int], np.ndarray]:
    with (_LISTS / "meanings.npz").open("rb") as file, np.load(file) as stored:
        words, vectors = stored["words"].tobytes().decode().split(), stored["vectors"].astype(np.float32)
    return {word: n for n, word in enumerate(words)}, vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


@cache
def vocabulary() -> list[str]:
    """About 21,000 English words and names, the commonest first."""
    return list(_table()[0])


def has_meaning(word: str) -> bool:
    return word in _table()[0] and word not in STOP_WORDS


def vectors_of(words: Iterable[str]) -> np.ndarray:
    """Of unit length. The words must be in the table."""
    rows, vectors = _table()
    return vectors[[rows[word] for word in words]]


def centre_of(words: Iterable[str]) -> np.ndarray:
    """Of unit length, or zero if the table has none of them."""
    total = vectors_of(filter(has_meaning, map(str.lower, words))).sum(0)
    return total / (np.linalg.norm(total) or 1)


def nearest_to(word: str, count: int) -> list[str]:
    """Nothing if the table lacks the word."""
    if not has_meaning(word):
        return []
    nearest = np.argpartition(_table()[1] @ -centre_of([word]), range(count + 1))[1 : count + 1]
    return [vocabulary()[n] for n in nearest]


def words_like(seeds: Sequence[str]) -> Kind:
    """Its name holds all that it takes to make it again."""
    nearness, words = _table()[1] @ centre_of(seeds), vocabulary()
    near = np.flatnonzero(nearness >= _NEAR)
    nearest = (words[n] for n in near[np.argsort(-nearness[near], kind="stable")][:_MOST_NEIGHBOURS])
    members = list(dict.fromkeys([*seeds, *filter(has_meaning, nearest)]))
    return of_terms("-".join([_LIKE, *seeds]), f"words like {quoted(seeds)}", "meaning", members)


def meaning_kind(name: str) -> Kind | None:
    """From a name such as like-red-blue-green."""
    like, *seeds = name.split("-")
    return words_like(seeds) if like == _LIKE and seeds and all(map(has_meaning, seeds)) else None


def _plural(word: str) -> str:
    if word.endswith("y") and word[-2:-1] not in "aeiou":
        return word[:-1] + "ies"
    return word + ("es" if word.endswith(("s", "x", "ch", "sh", "to", "go")) else "s")


@cache
def listed_kinds() -> list[Kind]:
    kinds, common = [], frozenset(word for word in packaged_list("english") if word.islower())
    for name, entry in tomllib.loads((_LISTS / "kinds.toml").read_text("utf-8")).items():
        terms = [term for file in entry.get("files", ()) for term in packaged_list(file)]
        terms += (term.replace("_", " ") for term in entry.get("members", "").split())
        nouns = (term.lower() for term in terms if len(term) > 2 and term.lower() not in STOP_WORDS)
        plurals = () if "files" in entry else map(_plural, nouns)
        ambiguous = common & {term.lower() for term in terms if term.istitle()}
        kinds.append(
            of_terms(name, entry["description"], "list", list(dict.fromkeys(terms)), plurals, ambiguous)
        )
    return kinds
