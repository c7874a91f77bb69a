"""What a model's stated reasons quote, in the forms that models write and logs keep."""

import ast
import json
import warnings
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from numbers import Real
from typing import Any, Literal, NamedTuple

import numpy as np
import regex
from pydantic_core import from_json

from tokenproof._data.examples import is_missing
from tokenproof._data.labels import as_list

_MOST_CHARACTERS, _MOST_QUOTATIONS, _MOST_BRACKETS, _DEEPEST = 20_000, 200, 20, 8

_THINKING = regex.compile(r"\A(?:.*</think>|\s*<think>.*)", regex.DOTALL)
_FENCE = regex.compile(r"```\w*")
_BRACKET = regex.compile(r"[\[{]")
_BULLET = regex.compile(r"^[ \t]*(?:[-*•]\s|\d+(?:[.)]\s|、))[ \t]*(\S.*)", regex.MULTILINE)
_OPENING = ('"', "“", "「", "**")  # of a quotation that was cut before its end
_COMMENT = regex.compile(r"[:：]| [-–—] | \(|（")
_SEPARATOR = regex.compile(r"[,;|\n，、；]")
# An apostrophe or an inch mark touches a letter or a digit where a quotation mark does not.
_BEFORE, _AFTER = r"(?<![\p{Cased}\d])", r"(?![\p{Cased}\d])"
_QUOTED = regex.compile(
    rf"""(?|{_BEFORE}"([^"]+)" | [“„”]([^“”„]+)[”“] | «([^«»]+)» | 「([^「」]+)」 | 『([^『』]+)』
    | `([^`]+)` | \*\*([^*"“]+)\*\*
    | {_BEFORE}['‘](?=\S)((?:(?!\s['‘]\w)[^\n"“]){{1,1000}}?)(?<=\S)['’]{_AFTER})""",
    regex.VERBOSE,
)
_QUOTING_KEY = regex.compile(r"word|quot|phrase|token|span|term|evidence|词|引", regex.IGNORECASE)
_TELLING_KEY = regex.compile(r"text|reason|explanation|rationale|content|理由|原因", regex.IGNORECASE)


class Quotations(NamedTuple):
    items: list[str]
    form: Literal["list", "prose", "bare"]
    """Prose ranks nothing. Nothing marks bare items as quotations, so they may be a refusal's clauses."""


def quotations_in(reasons: Any) -> Quotations:
    """From a reply, or from a cell that holds one or what was parsed from it."""
    if isinstance(reasons, Mapping | list | tuple | np.ndarray):
        found = _structured(reasons)
    else:
        text = "" if is_missing(reasons) else without_thinking(str(reasons))
        found = _written(_FENCE.sub("", text[:_MOST_CHARACTERS]).strip())
    items = filter(None, map(str.strip, found.items))
    return found._replace(items=list(dict.fromkeys(items))[:_MOST_QUOTATIONS])


def without_thinking(reply: str) -> str:
    """A chat template may have opened the block, and a reply that was cut does not close it."""
    return _THINKING.sub("", reply)


def _written(text: str) -> Quotations:
    for bracket in islice(_BRACKET.finditer(text), _MOST_BRACKETS):
        value = _decoded(text[bracket.start() :])
        # In prose, [1] is a footnote.
        if value is not None and (found := _structured(value)).items and not _are_numbers(value, text):
            return found
    return _in_words(text)


def _in_words(text: str) -> Quotations:
    if bullets := _BULLET.findall(text):
        items = ((_QUOTED.findall(line) or _COMMENT.split(line))[0] for line in bullets)
        return Quotations([item for item in items if not item.startswith(_OPENING)], "list")
    if quoted := _QUOTED.findall(text):
        return Quotations(quoted, "list" if text.startswith("[") else "prose")
    if listed := regex.search(r"\[([^\[\]]*)\]", text):
        return Quotations(_SEPARATOR.split(listed[1]), "bare")
    return Quotations(_SEPARATOR.split(regex.split(r":\s|：", text)[-1]), "bare")


def _decoded(text: str) -> Any:
    """The JSON or Python value that the text starts with. Of JSON that was cut, the items that are whole."""
    with suppress(ValueError, RecursionError):
        return json.JSONDecoder(strict=False).raw_decode(text)[0]
    closed = text[: text.rfind("]" if text[0] == "[" else "}") + 1]
    with suppress(ValueError, SyntaxError, TypeError, RecursionError), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of escapes that Python does not know
        return as_list(closed) or ast.literal_eval(closed)
    with suppress(ValueError):
        if len(value := from_json(text.encode(errors="replace"), allow_partial=True)) and _is_open(text):
            return value
    return None


def _is_open(text: str) -> bool:
    """A list that is closed and yet no JSON is faulty, and its first items are not all of it."""
    return text.count("[") + text.count("{") > text.count("]") + text.count("}")


def _are_numbers(value: Any, text: str) -> bool:
    return isinstance(value, list) and all(isinstance(one, Real) for one in value) and text[0] != "["


def _structured(value: Any, depth: int = 0) -> Quotations:
    if not isinstance(value, Mapping):
        return Quotations(list(_items(value, depth)), "list")
    fields = {str(key): one for key, one in value.items() if not is_missing(one)}
    if fields and all(isinstance(one, Real) for one in fields.values()):  # words, with their weights
        return Quotations(sorted(fields, key=lambda word: -abs(fields[word])), "list")
    nested = [key for key, one in fields.items() if not isinstance(one, str | Real)]
    for key in [*filter(_QUOTING_KEY.search, fields), *nested, *filter(_TELLING_KEY.search, fields)]:
        if isinstance(one := fields[key], str):
            return _in_words(one[:_MOST_CHARACTERS])
        if key in nested and depth < _DEEPEST:
            return _structured(one, depth + 1)
    return Quotations(list(fields), "bare")  # words, with a remark on each


def _items(values: Any, depth: int) -> Iterator[str]:
    """An item is a quotation, or one with its weight or a remark, as an object or a list."""
    for item in values if isinstance(values, list | tuple | np.ndarray) and depth < _DEEPEST else ():
        if isinstance(item, Mapping):
            strings = {str(key): one for key, one in item.items() if isinstance(one, str)}
            keys = [*filter(_QUOTING_KEY.search, strings), *({"text"} & strings.keys()), *strings]
            yield from [strings[keys[0]]] if keys else map(str, item)
        elif isinstance(item, str | Real):
            yield "" if is_missing(item) else str(item)
        elif item is not None and (inner := list(_items(item, depth + 1))):
            yield from inner if all(isinstance(one, str) for one in item) else inner[:1]
