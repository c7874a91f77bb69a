"""The rows of a table as examples: which columns are meant, and which rows are used."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import regex

from tokenproof._base.errors import InputError, flag, listing, warn
from tokenproof._base.progress import note
from tokenproof._data.examples import (
    LEFT_OUT,
    Asked,
    Chat,
    Example,
    Examples,
    and_others,
    is_chat,
    is_missing,
)
from tokenproof._data.passages import passages_in
from tokenproof._data.settings import DataSettings, DataSource, Wanted
from tokenproof._data.sources import read_table
from tokenproof._data.table import (
    CHAT_NAMES,
    PAIR_NAMES,
    USUAL_NAMES,
    FaultyCell,
    Table,
    column_flag,
    column_key,
)

_CELLS_SAMPLED, _CHARACTERS_SAMPLED = 200, 200
_SENTENCE, _PHRASE = 4, 2  # words. A name or a date is a phrase, but seldom a sentence.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
_WORD = regex.compile(rf"[{_UNSPACED}]|\p{{L}}[^\s{_UNSPACED}]*")
_HOLDS = {
    "text": "texts",
    "pair": "paired texts",
    "label": "labels",
    "rationale": "marks",
    "reasons": "reasons",
    "question": "questions",
    "context": "contexts",
    "answer": "answers",
    "id": "IDs",
}

MOST_CHARACTERS = 1_000_000
TEXTS, LABELLED = Wanted(), Wanted(labels=True)
_PRODIGY_ANSWERS = ("accept", "reject", "ignore")
_LONE_SURROGATE = regex.compile(r"\p{Surrogate}")


def read_examples(
    data: DataSource | Examples,
    settings: DataSettings,
    wanted: Wanted = TEXTS,
    *,
    for_training: bool = False,
    announced: bool = True,
) -> Examples:
    """Read all the rows that have a text. A column that is not wanted cannot cause an error."""
    if isinstance(data, Examples):
        return data
    columns = Columns.of(read_table(data, settings, for_training=for_training), settings, wanted)
    if wanted.answers:
        return _questions(columns, announced)
    table, label = columns.table, columns.indices.get("label")
    roles = ("text", "pair", "label", "rationale", "reasons", "id")
    texts, pairs, labels, rationales, reasons, ids = (
        _cells(table, columns.indices.get(role)) for role in roles
    )
    class_names = None if label is None else table.class_names.get(table.names[label])
    unaccepted = set() if label is None else _unaccepted_rows(table, label)
    examples = [
        Example(
            row,
            id=_id(ids[row]) if "id" in columns.indices else None,
            label=None if row in unaccepted else _label(labels[row], class_names),
            rationale=rationales[row],
            reasons=None if _is_blank(reasons[row]) else reasons[row],
            **_content(table, row, texts[row], pairs[row]),
        )
        for row in range(table.length)
        if not is_missing(texts[row])
    ]
    under = f"under {table.names[columns.indices['text']]!r}"
    if not examples:
        raise InputError(f"No row of {table.source} has a text {under}. {table.how_to_choose('text')}")
    textless = [row for row, text in enumerate(texts) if is_missing(text)]
    unlabelled = [] if label is None else [row.row for row in examples if row.label is None]
    description = _description(columns, len(textless), len(unlabelled))
    if announced:
        note(description)
    _warn_of(table, textless, f"has nothing {under}", "is left out")
    _warn_of(table, [row.row for row in examples if not row.text], "has no text", "is read as an empty one")
    rejected = [row for row in unlabelled if row in unaccepted]
    _warn_of(table, rejected, "has a label that its 'answer' does not accept", LEFT_OUT)
    if len(unlabelled) < len(examples):
        _warn_of(table, [row for row in unlabelled if row not in unaccepted], "has no label", LEFT_OUT)
    if "reasons" in columns.indices:
        unlogged = [row.row for row in examples if row.reasons is None]
        if len(unlogged) == len(examples):
            raise InputError(f"No row of {table.source} has reasons. {table.how_to_choose('reasons')}")
        _warn_of(table, unlogged, "has no reasons", "is not graded")
    return Examples(table.source, examples, class_names, table.lines, description, table.sha256)


def _questions(columns: "Columns", announced: bool) -> Examples:
    table, examples = columns.table, []
    questions, contexts, answers, ids = (
        _cells(table, columns.indices.get(role)) for role in ("question", "context", "answer", "id")
    )
    for row in range(table.length):
        if not (question := _text(table, row, _as_typed(questions[row]), "question")).strip():
            continue
        listed = passages_in(contexts[row], table.where(row))
        cells = [contexts[row]] if listed is None else listed
        passages = tuple(_text(table, row, cell, "context") for cell in cells)
        answer = _text(table, row, _as_typed(answers[row]), "answer")
        asked = Asked(question, passages, listed is not None, answer if answer.strip() else None)
        name = _id(ids[row]) if "id" in columns.indices else None
        examples.append(Example(row, _text(table, row, asked.context), id=name, asked=asked))
    if not examples:
        raise InputError(f"No row of {table.source} has a question. {table.how_to_choose('question')}")
    unasked = sorted({*range(table.length)} - {example.row for example in examples})
    description = _description(columns, len(unasked), 0)
    if announced:
        note(description)
    _warn_of(table, unasked, "has no question", "is left out")
    _warn_of(table, [row.row for row in examples if not row.text.strip()], "has no context", "has no sources")
    if "answer" in columns.indices:
        unanswered = [row.row for row in examples if row.asked and row.asked.answer is None]
        _warn_of(table, unanswered, "has no answer", "gets one from the model")
    return Examples(table.source, examples, None, table.lines, description, table.sha256)


def _warn_of(table: Table, rows: Sequence[int], fault: str, outcome: str) -> None:
    if rows:
        warn(f"{table.where(rows[0])} {fault}{and_others(rows)} {outcome}.")


def _description(columns: "Columns", textless: int, unlabelled: int) -> str:
    table = columns.table
    how = f" ({'; '.join(table.remarks)})" if table.remarks else ""
    counts = {"left out with no text": textless, "with no label": unlabelled}
    lacking = "".join(f"; {count:,} {what}" for what, count in counts.items() if count)
    rows = f"{table.length:,} row{'s' * (table.length != 1)}"
    return f"Read {rows} of {table.source}{how}: {columns.described()}{lacking}."


def _cells(table: Table, index: int | None) -> Sequence[Any]:
    if index is None:
        return [None] * table.length
    cells = table.column(index)
    if not (faulty := [row for row, cell in enumerate(cells) if isinstance(cell, FaultyCell)]):
        return cells
    warn(
        f"{table.where(faulty[0])} has {cells[faulty[0]].fault} under {table.names[index]!r}"
        f"{and_others(faulty)} counts as missing. Mend the cells in a spreadsheet program, and save it again."
    )
    return [None if isinstance(cell, FaultyCell) else cell for cell in cells]


def _unaccepted_rows(table: Table, label: int) -> set[int]:
    """Prodigy stores the label that it proposed, and under `answer` what the annotator made of it."""
    for index, name in enumerate(table.names):
        if column_key(name) == "answer" and index != label and index not in table.not_text:
            answers = table.column(index)
            given = [answer for answer in answers if isinstance(answer, str) and answer]
            if given and all(answer in _PRODIGY_ANSWERS for answer in given):
                return {row for row, answer in enumerate(answers) if answer != "accept"}
    return set()


def _label(cell: Any, class_names: list[str] | None) -> Any:
    """None if there is none. `datasets` marks that with −1 among its class indices."""
    return None if _is_blank(cell) or (class_names and isinstance(cell, int) and cell == -1) else cell


def _is_blank(cell: Any) -> bool:
    return is_missing(cell) or (isinstance(cell, str) and not cell.strip())


def _id(cell: Any) -> str:
    return "" if is_missing(cell) else _LONE_SURROGATE.sub("\ufffd", str(_as_typed(cell)))


def _as_typed(cell: Any) -> Any:
    """A column of whole numbers turns to floats in a spreadsheet, or if a cell is missing."""
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell


def _content(table: Table, row: int, text: Any, pair: Any) -> dict[str, Any]:
    if not is_chat(text) or pair is not None:
        return {"text": _text(table, row, text), "pair": _text(table, row, pair) or None}
    chat, exchange = Chat.split([(turn["role"], _text(table, row, turn["content"])) for turn in text])
    return {"text": exchange[0], "pair": exchange[1] if exchange[1:] else None, "chat": chat}


def _text(table: Table, row: int, cell: Any, role: str = "text") -> str:
    if is_missing(cell):
        return ""
    if isinstance(cell, list | dict | tuple | bytes | np.ndarray):
        raise InputError(
            f"{table.where(row)} has a {type(cell).__name__} where a text should be. "
            + table.how_to_choose(role)
        )
    text = str(cell)
    if len(text) > MOST_CHARACTERS:
        raise InputError(f"{table.where(row)} has more than {MOST_CHARACTERS:,} characters. Split it.")
    # Half an emoji, left by a cut in UTF-16, can be neither tokenized nor written as UTF-8.
    return _LONE_SURROGATE.sub("\ufffd", text)


@dataclass(frozen=True)
class Columns:
    table: Table
    """With the nested fields that were asked for."""
    indices: dict[str, int]
    """Into the table's names, for each role that a column has, such as text or label."""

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
            "reasons": wanted.reasons_column,
            "id": wanted.id_column,
        }
        if wanted.answers and wanted.reasons_column:
            raise InputError(f"An answer's reasons are its citations. Drop {flag.reasons_column}.")
        if wanted.answers:
            named = {
                "question": settings.pair_column,
                "context": settings.text_column,
                "answer": settings.label_column,
                "id": wanted.id_column,
            }
        for path in filter(None, named.values()):
            table = table.with_field(path)
        found = {role: table.find(name, role) for role, name in named.items() if name is not None}
        if wanted.answers:
            for role in ("question", "context", "answer"):
                usual = list(filter(table.has, USUAL_NAMES[role]))
                if role not in found and (usual or role != "answer"):
                    found[role] = _by_name(table, usual, role)
            return cls(table, found)
        if "text" not in found:
            found |= _texts(table, found)
        for role, is_wanted in (("label", wanted.labels), ("rationale", wanted.rationales)):
            usual = list(filter(table.has, USUAL_NAMES[role]))
            if wanted.reasons_column:  # which may be called "rationale"
                usual = [name for name in usual if name != column_key(wanted.reasons_column)]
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
    taken = {named[role] for role in ("pair", "label", "reasons") if role in named}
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
        option = column_flag(role)
        raise InputError(f"In {table.source}, any of {listing(usual)} could be the {role}. Pass {option}.")
    return table.find(usual[0])


def _no_usual_name(table: Table, role: str) -> InputError:
    if role == "text" and all(any(map(table.has, USUAL_NAMES[one])) for one in ("question", "context")):
        return InputError(
            f"{table.source} has questions with their contexts, and no text column. For a language model's "
            f"answers, explain and audit take {flag(task='answer')}. A classifier needs a text. "
            + table.how_to_choose(role)
        )
    return InputError(
        f"{table.source} has no {role} column with a usual name. {table.how_to_choose(role)} "
        f"If the first row is data, pass {flag(header=False)} and number the columns from 1."
    )
