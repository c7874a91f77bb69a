"""What people said of the rows: labels, matched to a model's classes, and the words that they marked."""

import ast
import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import regex

from tokenproof._base.errors import InputError, flag, listing, warn
from tokenproof._data.examples import LEFT_OUT, Example, Examples, and_others, is_missing
from tokenproof._data.table import FASTTEXT_PREFIX
from tokenproof._data.words import Span, occurrences

_DECIMAL = re.compile(r"[-+]?\d{1,15}(\.\d*)?([eE][-+]?\d{1,2})?")
_ITEM = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[-+.\d][-+.\deE]*|[Tt]rue|[Ff]alse"""
_LIST = re.compile(rf"\[(?>{_ITEM}|[\s,])*\]")

_MAJORITY = 0.5
_WITHOUT_OUTER_PUNCTUATION = regex.compile(r"\w(?:.*\w)?")


def label_text(value: Any) -> str:
    """One spelling for 1, 1.0, " 1 ", "1.0" and "1E+00", for both forms of é, and for fastText's names."""
    text = unicodedata.normalize("NFC", str(value)).strip().removeprefix(FASTTEXT_PREFIX)
    if _DECIMAL.fullmatch(text) and not text.isdecimal() and float(text).is_integer():
        return str(int(float(text)))
    return text


def class_index(value: Any, classes: Sequence[str]) -> int | None:
    """Match one label by name, ignoring case, or else by index."""
    return {**_by_index(classes), **_by_name(classes)}.get(label_text(value).casefold())


def is_multi_label(examples: Examples) -> bool:
    return any(as_list(example.label) is not None for example in examples.rows)


def distinct_classes(examples: Examples) -> list[str]:
    """The classes for a new head, in an order that does not depend on the order of the rows."""
    if examples.class_names:
        return examples.class_names
    examples = examples.labelled()
    if (flags := _flags(examples)) is not None:
        return [str(i) for i in range(len(flags[0]))]
    names = sorted({label_text(value) for row in examples.rows for value in _values(row)})
    spellings = {name.casefold(): name for name in names}
    if all(name.removeprefix("-").isdecimal() for name in spellings):
        return sorted(spellings, key=int)
    return [spellings[name] for name in sorted(spellings)]


def labelled_for(examples: Examples, classes: Sequence[str]) -> Examples:
    """The rows that have a label. −1 is none if it names no class, and every class has a label besides."""
    examples = examples.labelled()
    marked = [example for example in examples.rows if label_text(example.label) == "-1"]
    if not marked or "-1" in _by_name(classes):
        return examples
    rest = [example for example in examples.rows if label_text(example.label) != "-1"]
    labels = {label_text(example.label) for example in rest}
    if {class_index(label, classes) for label in labels} != {*range(len(classes))}:
        return examples
    warn(f"{examples.where(marked[0])} has the label -1, which is no class{and_others(marked)} {LEFT_OUT}.")
    return replace(examples, rows=rest)


def class_sets(examples: Examples, classes: Sequence[str]) -> list[list[int]]:
    """Each row's classes, as indices into `classes`."""
    if (flags := _flags(examples)) is not None and len(flags[0]) == len(classes):
        return [[i for i, is_set in enumerate(row) if is_set] for row in flags]

    values = [[label_text(value) for value in _values(row)] for row in examples.rows]
    if examples.class_names and has_real_names(classes) and has_real_names(examples.class_names):
        spellings = {_spelled_out(name): name for name in classes}
        names = {
            str(i): spellings.get(_spelled_out(name), name) for i, name in enumerate(examples.class_names)
        }
        values = [[names.get(value, value) for value in row] for row in values]

    # Classes may be *named* 1 to 5. So the whole column is read one way: as names, or as indices.
    seen = {value.casefold() for row in values for value in row}
    by_name, by_index = _by_name(classes), _by_index(classes)
    if seen <= by_name.keys() or not by_name.keys() & by_index.keys():
        known = {**by_index, **by_name}
    else:
        known = by_index if seen <= by_index.keys() else by_name

    for example, row in zip(examples.rows, values, strict=True):
        if unknown := [value for value in row if value.casefold() not in known]:
            naming = "" if has_real_names(classes) else f" Or name them, in order, with {flag.classes}."
            raise InputError(
                f"{examples.where(example)} has the label {listing(unknown[:1])}, but the model's labels are "
                f"{listing(classes)}. Use those names, or their indices from 0 to {len(classes) - 1}.{naming}"
            )
    return [[known[value.casefold()] for value in row] for row in values]


def label_numbers(examples: Examples, width: int) -> list[list[float]]:
    """Each row's label as `width` numbers, for a head that gives raw outputs."""
    numbers = []
    for example in examples.rows:
        values = _values(example)
        try:
            row = [float({"true": 1, "false": 0}.get(str(value).casefold(), value)) for value in values]
        except (TypeError, ValueError):
            row = []
        if len(row) != width or not all(map(math.isfinite, row)):
            raise InputError(
                f"{examples.where(example)} has the label {listing([example.label])}, but the model's "
                f"head needs {width} number(s) per row. Correct the label, or pass {flag.label_column}."
            )
        numbers.append(row)
    return numbers


def _by_name(classes: Sequence[str]) -> dict[str, int]:
    return {label_text(name).casefold(): i for i, name in enumerate(classes)}


def _by_index(classes: Sequence[str]) -> dict[str, int]:
    truths = {"false": 0, "true": 1} if len(classes) == 2 and not has_real_names(classes) else {}
    return {**truths, **{str(i): i for i in range(len(classes))}}


def _spelled_out(name: str) -> str:
    """The hub's sentiment data sets, and models trained on them, differ in this alone."""
    return {"neg": "negative", "pos": "positive"}.get(name.casefold(), name.casefold())


def has_real_names(classes: Sequence[str]) -> bool:
    return any(name not in (str(i), f"LABEL_{i}") for i, name in enumerate(classes))


def as_list(cell: Any) -> list[Any] | None:
    """A cell as a list, if it is one or spells one as JSON, pandas or NumPy would write it."""
    if isinstance(cell, list | tuple | np.ndarray):
        return list(cell)
    if isinstance(cell, str) and _LIST.fullmatch(cell.strip()):
        try:
            return [
                ast.literal_eval({"true": "True", "false": "False"}.get(i, i))
                for i in re.findall(_ITEM, cell)
            ]
        except (SyntaxError, ValueError):
            return None
    return None


def _values(example: Example) -> list[Any]:
    several = as_list(example.label)
    return [example.label] if several is None else several


def _flags(examples: Examples) -> list[list[bool]] | None:
    """The rows' labels, if each is a list of the same number of 0s and 1s: one flag per class."""
    spellings = {"0": False, "1": True, "False": False, "True": True}
    rows = [[label_text(value) for value in as_list(example.label) or []] for example in examples.rows]
    if len({len(row) for row in rows}) > 1 or len(rows[0]) < 2 or examples.class_names:
        return None
    if any(value not in spellings for row in rows for value in row):
        return None
    return [[spellings[value] for value in row] for row in rows]


def marked_spans(example: Example) -> list[Span]:
    """Read a list of the marked words, or one share from 0 to 1 per space-separated word."""
    if is_missing(example.rationale) or not str(example.rationale).strip():
        return []
    marks = as_list(example.rationale)
    if marks is not None and all(isinstance(mark, str) for mark in marks):
        return occurrences(example.text, marks)

    chunks = list(regex.finditer(r"\S+", example.text))
    try:
        marked = [chunk for chunk, share in zip(chunks, marks or [], strict=True) if share >= _MAJORITY]
    except (TypeError, ValueError):
        raise InputError(
            f"The marks of row {example.row + 1} do not fit its text. Give a list of the marked words, "
            f"or one number for each of its {len(chunks)} space-separated words."
        ) from None
    # Whoever marks "great." means the word, not the full stop.
    return [
        (_WITHOUT_OUTER_PUNCTUATION.search(example.text, *chunk.span()) or chunk).span() for chunk in marked
    ]
