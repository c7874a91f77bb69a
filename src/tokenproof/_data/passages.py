"""A context's list of passages, in the forms in which retrievers and tables hold one."""

import ast
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from tokenproof._base.errors import InputError, listing
from tokenproof._data.examples import is_missing

_TEXT_FIELDS = ("text", "page_content", "content")
_OPENS_A_LIST = re.compile(r"""\s*\[\s*(?:\]\s*$|["'{]|(?:null|None|nan)\s*[,\]])""")
_STRING = re.compile(r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'""")


def passages_in(cell: Any, where: str) -> list[Any] | None:
    """None if the cell is one text. A missing passage keeps its place, since citations count them."""
    if isinstance(cell, str) and _OPENS_A_LIST.match(cell):
        cell = _parsed(cell, where)
    if isinstance(cell, Mapping):
        cell = [cell]
    if not isinstance(cell, list | tuple | np.ndarray):
        return None
    return [_text_of(passage, where) for passage in cell]


def _parsed(cell: str, where: str) -> Any:
    """JSON, or a list as Python prints it, or an array as NumPy does. pandas saves those in a CSV file."""
    with suppress(ValueError, RecursionError):
        return json.loads(cell, strict=False)
    with suppress(SyntaxError, TypeError, ValueError, RecursionError, MemoryError):
        # NumPy puts no commas between strings, and Python would then join them.
        if re.fullmatch(r"\s*\[\s*\]\s*", _STRING.sub("", cell)):
            return list(map(ast.literal_eval, _STRING.findall(cell)))
        if isinstance(found := ast.literal_eval(cell.strip()), list) and ... not in found:
            return found
    raise InputError(
        f"{where} has a context that begins as a list of passages, and cannot be read as one. It may have "
        'been cut short. Write it as JSON, like ["One passage.", "Another."].'
    )


def _text_of(passage: Any, where: str) -> Any:
    if is_missing(passage) or isinstance(passage, str | int | float):
        return passage
    fields = passage if isinstance(passage, Mapping) else {f: getattr(passage, f, None) for f in _TEXT_FIELDS}
    if texts := [fields[name] for name in _TEXT_FIELDS if isinstance(fields.get(name), str)]:
        return texts[0]
    raise InputError(
        f"{where} has a {type(passage).__name__} among its passages. Give each as a text, or as an object "
        f"with one of {listing(_TEXT_FIELDS)}."
    )
