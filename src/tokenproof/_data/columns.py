"""Which of a table's columns hold the texts, the labels and the marks."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import regex

from tokenproof._base.errors import InputError, listing, warn
from tokenproof._base.settings import AuditSettings, DataSettings, ExplainSettings
from tokenproof._data.table import (
    CHAT_NAMES,
    LABEL_NAMES,
    PAIR_NAMES,
    RATIONALE_NAMES,
    TEXT_NAMES,
    Table,
    column_key,
)

_CELLS_SAMPLED, _CHARACTERS_SAMPLED = 200, 200
_SENTENCE, _PHRASE = 4, 2  # words. A name or a date is a phrase, but seldom a sentence.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
_WORD = regex.compile(rf"[{_UNSPACED}]|\p{{L}}[^\s{_UNSPACED}]*")
_IF_NO_HEADER = "If the first row is data, pass --no-header and number the columns from 1."


@dataclass(frozen=True)
class Wanted:
    """What a command reads besides the texts."""

    labels: bool = False
    rationales: bool = False
    optional: bool = False
    """Whether those are read only if a column has a usual name for them, or is named."""
    rationale_column: str | None = None
    id_column: str | None = None


def wanted_by_audit(settings: AuditSettings) -> Wanted:
    return Wanted(
        labels=True,
        rationales=True,
        optional=True,
        rationale_column=settings.rationale_column,
        id_column=settings.id_column,
    )


def wanted_by_explain(settings: ExplainSettings) -> Wanted:
    return Wanted(labels=settings.target == "label", id_column=settings.id_column)


@dataclass(frozen=True)
class Columns:
    """Each is an index into the table's names."""

    table: Table
    """With the nested fields that were asked for."""
    text: int
    pair: int | None
    label: int | None
    rationale: int | None
    id: int | None

    @classmethod
    def of(cls, table: Table, settings: DataSettings, wanted: Wanted) -> "Columns":
        if not table.length:
            raise InputError(
                f"{table.source} has no rows. Add some, or pass --no-header if it has no header."
            )
        named = (settings.text_column, settings.pair_column, settings.label_column)
        for path in filter(None, (*named, wanted.rationale_column, wanted.id_column)):
            table = table.with_field(path)
        text, pair = _text_and_pair(table, settings)
        label = rationale = None
        if settings.label_column or (wanted.labels and (not wanted.optional or _has_one(table, LABEL_NAMES))):
            label = _by_name(table, settings.label_column, LABEL_NAMES, "label")
        is_marked = wanted.rationale_column or (wanted.rationales and _has_one(table, RATIONALE_NAMES))
        if is_marked if wanted.optional else wanted.rationales:
            rationale = _by_name(table, wanted.rationale_column, RATIONALE_NAMES, "rationale")
        name = None if wanted.id_column is None else table.find(wanted.id_column, "--id-column")
        return cls(table, text=text, pair=pair, label=label, rationale=rationale, id=name)

    def described(self) -> str:
        roles = {
            "texts": self.text,
            "paired texts": self.pair,
            "labels": self.label,
            "marks": self.rationale,
            "IDs": self.id,
        }
        return ", ".join(
            f"{role} from {listing([self.table.names[index]])}"
            for role, index in roles.items()
            if index is not None
        )


def _text_and_pair(table: Table, settings: DataSettings) -> tuple[int, int | None]:
    pair = None if settings.pair_column is None else table.find(settings.pair_column, "--pair-column")
    if settings.text_column is not None:
        return table.find(settings.text_column, "--text-column"), pair
    if pair is None and (names := next((two for two in PAIR_NAMES if all(map(table.has, two))), None)):
        return _usual_pair(table, *names)
    usual = [name for name in TEXT_NAMES if table.has(name) and table.find(name, "") != pair]
    if usual:
        return _usual_text(table, usual, pair, settings), pair
    if chat := next(filter(table.has, CHAT_NAMES), None):
        return table.find(chat, "--text-column"), pair
    return _unusual_text(table, pair, settings), pair


def _usual_pair(table: Table, first: str, second: str) -> tuple[int, int]:
    text, pair = table.find(first, "--text-column"), table.find(second, "--pair-column")
    if (example := next(iter(_filled(table, pair)), None)) and _words_in(table, pair) < _PHRASE:
        warn(
            f"The rows of {table.source} are read as pairs of texts, though {table.names[pair]!r} holds "
            f"cells like {listing([example])}. If those are no texts, pass --text-column {first}."
        )
    return text, pair


def _usual_text(table: Table, usual: Sequence[str], pair: int | None, settings: DataSettings) -> int:
    """The name decides, unless its column holds only numbers and another holds prose."""
    if usual[0] != TEXT_NAMES[0] and len(usual) > 1:
        usual = [name for name in usual if _words_in(table, table.find(name, ""))] or usual
    index = _by_name(table, None, usual, "text")
    words = _words_in(table, index)
    if words >= _PHRASE or not (cells := _filled(table, index)):
        return index
    prose, name = _prose_columns(table, {index, pair}, settings), table.names[index]
    if not words and len(prose) == 1 and column_key(name) != TEXT_NAMES[0]:
        return _chosen_by_content(table, prose[0])
    if prose or (not words and len(table.names) > 1):
        others = f", and prose stands in {listing(table.names[i] for i in prose)}" if prose else ""
        warn(
            f"The texts of {table.source} are taken from {name!r}, though it holds cells like "
            f"{listing(cells[:1])}{others}. Pass --text-column to choose."
        )
    return index


def _unusual_text(table: Table, pair: int | None, settings: DataSettings) -> int:
    if len(table.names) == 1 and not table.has_header_row and pair is None:
        return 0
    prose = [0] if len(table.names) == 1 and pair is None else _prose_columns(table, {pair}, settings)
    if len(prose) == 1 and not (table.has_header_row and _header_could_be_data(table)):
        return _chosen_by_content(table, prose[0])
    raise InputError(
        f"{table.source} has no text column with a usual name. Pass --text-column with "
        f"{table.choices()}. {_IF_NO_HEADER}"
    )


def _chosen_by_content(table: Table, index: int) -> int:
    warn(
        f"The texts of {table.source} are taken from {listing([table.names[index]])}, the one column that "
        "holds prose. Pass --text-column to confirm or change that."
    )
    return index


def _prose_columns(table: Table, taken: set[int | None], settings: DataSettings) -> list[int]:
    other_roles = {*LABEL_NAMES, *RATIONALE_NAMES, column_key(settings.label_column)}
    words = {
        index: _words_in(table, index)
        for index, name in enumerate(table.names)
        if index not in taken | table.not_text and column_key(name) not in other_roles
    }
    sentences = [index for index, count in words.items() if count >= _SENTENCE]
    return sentences or [index for index, count in words.items() if count >= _PHRASE]


def _header_could_be_data(table: Table) -> bool:
    """Taking a row of data for the header would lose that row."""
    if any(column_key(name) in LABEL_NAMES for name in table.names):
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


def _has_one(table: Table, usual: Sequence[str]) -> bool:
    """The conventional name ("text", "label") wins over the other usual ones."""
    found = list(filter(table.has, usual))
    return len(found) == 1 or any(names[0] in found for names in (TEXT_NAMES, LABEL_NAMES, RATIONALE_NAMES))


def _by_name(table: Table, given: str | None, usual: Sequence[str], kind: str) -> int:
    option = f"--{kind}-column"
    if given is not None:
        return table.find(given, option)
    found = list(filter(table.has, usual))
    if _has_one(table, usual):
        return table.find(found[0], option)
    if found:
        raise InputError(f"In {table.source}, any of {listing(found)} could be the {kind}. Pass {option}.")
    raise InputError(
        f"{table.source} has no {kind} column with a usual name. Pass {option} with "
        f"{table.choices()}. {_IF_NO_HEADER}"
    )
