"""Which of a table's columns hold the texts, the labels and the marks."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import regex

from tokenproof._base.errors import InputError, flag, listing, warn
from tokenproof._data.settings import DataSettings, Wanted
from tokenproof._data.table import CHAT_NAMES, PAIR_NAMES, USUAL_NAMES, Table, column_key

_CELLS_SAMPLED, _CHARACTERS_SAMPLED = 200, 200
_SENTENCE, _PHRASE = 4, 2  # words. A name or a date is a phrase, but seldom a sentence.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
_WORD = regex.compile(rf"[{_UNSPACED}]|\p{{L}}[^\s{_UNSPACED}]*")
_HOLDS = {"text": "texts", "pair": "paired texts", "label": "labels", "rationale": "marks", "id": "IDs"}


@dataclass(frozen=True)
class Columns:
    table: Table
    """With the nested fields that were asked for."""
    indices: dict[str, int]
    """Into the table's names, for each role that a column has: text, pair, label, rationale or id."""

    @classmethod
    def of(cls, table: Table, settings: DataSettings, wanted: Wanted) -> "Columns":
        if not table.length:
            raise InputError(
                f"{table.source} has no rows. Add some, or pass {flag(header=False)} if it has no header."
            )
        named = {
            "text": settings.text_column,
            "pair": settings.pair_column,
            "label": settings.label_column,
            "rationale": wanted.rationale_column if wanted.rationales else None,
            "id": wanted.id_column,
        }
        for path in filter(None, named.values()):
            table = table.with_field(path)
        found = {role: table.find(name, role) for role, name in named.items() if name is not None}
        if "text" not in found:
            found |= _texts(table, found)
        for role, is_wanted in (("label", wanted.labels), ("rationale", wanted.rationales)):
            usual = list(filter(table.has, USUAL_NAMES[role]))
            if role not in found and is_wanted and (not wanted.optional or _is_clear(usual, role)):
                found[role] = _by_name(table, usual, role)
        return cls(table, found)

    def described(self) -> str:
        names = {role: listing([self.table.names[index]]) for role, index in self.indices.items()}
        return ", ".join(f"{what} from {names[role]}" for role, what in _HOLDS.items() if role in names)


def _texts(table: Table, named: dict[str, int]) -> dict[str, int]:
    """The column of the texts and, if the names show the rows to be pairs, that of the second texts."""
    pair = named.get("pair")
    if pair is None and (names := next((two for two in PAIR_NAMES if all(map(table.has, two))), None)):
        return _usual_pair(table, *names)
    taken = {named[role] for role in ("pair", "label") if role in named}
    if usual := [name for name in USUAL_NAMES["text"] if table.has(name) and table.find(name) != pair]:
        return {"text": _usual_text(table, usual, taken)}
    if chat := next(filter(table.has, CHAT_NAMES), None):
        return {"text": table.find(chat)}
    is_alone = len(table.names) == 1 and pair is None
    if is_alone and not table.has_header_row:
        return {"text": 0}
    prose = [0] if is_alone else _prose_columns(table, taken)
    if len(prose) != 1 or (table.has_header_row and _header_could_be_data(table)):
        raise _no_usual_name(table, "text")
    return {"text": _chosen_by_content(table, prose[0])}


def _usual_pair(table: Table, first: str, second: str) -> dict[str, int]:
    pair = table.find(second)
    if (cells := _filled(table, pair)) and _words_in(table, pair) < _PHRASE:
        warn(
            f"The rows of {table.source} are read as pairs of texts, though {table.names[pair]!r} holds "
            f"cells like {listing(cells[:1])}. If those are no texts, pass {flag(text_column=first)}."
        )
    return {"text": table.find(first), "pair": pair}


def _usual_text(table: Table, usual: Sequence[str], taken: set[int]) -> int:
    """The name decides, unless its column holds only numbers and another holds prose."""
    if usual[0] != "text":
        usual = [name for name in usual if _words_in(table, table.find(name))] or usual
    index = _by_name(table, usual, "text")
    words = _words_in(table, index)
    if words >= _PHRASE or not (cells := _filled(table, index)):
        return index
    prose = _prose_columns(table, {index, *taken})
    if not words and len(prose) == 1 and usual[0] != "text":
        return _chosen_by_content(table, prose[0])
    if prose or (not words and len(table.names) > 1):
        others = f", and prose stands in {listing(table.names[i] for i in prose)}" if prose else ""
        warn(
            f"The texts of {table.source} are taken from {table.names[index]!r}, though it holds cells like "
            f"{listing(cells[:1])}{others}. Pass {flag.text_column} to choose."
        )
    return index


def _chosen_by_content(table: Table, index: int) -> int:
    warn(
        f"The texts of {table.source} are taken from {listing([table.names[index]])}, the one column that "
        f"holds prose. Pass {flag.text_column} to confirm or change that."
    )
    return index


def _prose_columns(table: Table, taken: set[int]) -> list[int]:
    other_roles = {*USUAL_NAMES["label"], *USUAL_NAMES["rationale"]}
    words = {
        index: _words_in(table, index)
        for index, name in enumerate(table.names)
        if index not in taken | table.not_text and column_key(name) not in other_roles
    }
    sentences = [index for index, count in words.items() if count >= _SENTENCE]
    return sentences or [index for index, count in words.items() if count >= _PHRASE]


def _header_could_be_data(table: Table) -> bool:
    """Taking a row of data for the header would lose that row."""
    if any(map(table.has, USUAL_NAMES["label"])):
        return False
    return any(
        not 0 < len(_WORD.findall(name)) < _SENTENCE or name.endswith((".", "!")) or name in _filled(table, i)
        for i, name in enumerate(table.names)
        if name
    )


def _filled(table: Table, index: int) -> list[str]:
    """The starts of a column's first texts and numbers."""
    cells = (cell for cell in table.column(index) if isinstance(cell, str | int | float) and cell == cell)
    starts = (str(cell)[:_CHARACTERS_SAMPLED].strip() for cell in cells)
    return list(islice(filter(None, starts), _CELLS_SAMPLED))


def _words_in(table: Table, index: int) -> int:
    """In a typical cell. A number is no word."""
    return statistics.median_high([len(_WORD.findall(cell)) for cell in _filled(table, index)] or [0])


def _is_clear(usual: Sequence[str], role: str) -> bool:
    """Among the usual names that a table has, the conventional one ("text", "label") wins."""
    return len(usual) == 1 or USUAL_NAMES[role][0] in usual


def _by_name(table: Table, usual: Sequence[str], role: str) -> int:
    if not usual:
        raise _no_usual_name(table, role)
    if not _is_clear(usual, role):
        option = getattr(flag, f"{role}_column")
        raise InputError(f"In {table.source}, any of {listing(usual)} could be the {role}. Pass {option}.")
    return table.find(usual[0])


def _no_usual_name(table: Table, role: str) -> InputError:
    return InputError(
        f"{table.source} has no {role} column with a usual name. {table.how_to_choose(role)} "
        f"If the first row is data, pass {flag(header=False)} and number the columns from 1."
    )
