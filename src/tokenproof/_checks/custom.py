"""A user's own check: a function that is given the audited model, and returns a finding."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import starmap
from typing import Any

import numpy as np
from pydantic import ConfigDict, ValidationError, model_validator

from tokenproof._base.errors import InputError, listing
from tokenproof._base.figures import Figures
from tokenproof._checks.check import AuditFacts, Check, GateRule, Plan, Ruling
from tokenproof._checks.inquiry import Inquiry
from tokenproof._checks.shifts import BRIEF_ROWS
from tokenproof._data.examples import Chat, Example, Mention, is_chat
from tokenproof._document.blocks import Block, Section, Table, facts_table
from tokenproof._document.listing import Listing

Cell = str | bool | int | float | None
_NAME = re.compile(r"[A-Za-z][\w-]{0,59}", re.ASCII)  # it also names a file
_MARKS = "⟦", "⟧"  # and not the « and » of reports, which many texts hold


class Finding(Figures):
    """What a user's check returns. It is stored as `checks.NAME`, and shown in every report."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    summary: str
    """What was found, in a sentence or two."""
    passed: bool | None = None
    """True or False makes the check a gate, which closes on False."""
    figures: dict[str, Cell] = {}
    table: list[dict[str, Cell]] = []
    """Its rows, each by the names of the columns."""

    @model_validator(mode="before")
    @classmethod
    def _with_plain_values(cls, content: Any) -> Any:
        """NumPy's booleans and integers would become floats, and no file holds half a surrogate pair."""

        def plain(value: Any) -> Any:
            if isinstance(value, Mapping):
                return {plain(name): plain(inner) for name, inner in value.items()}
            if isinstance(value, list):
                return list(map(plain, value))
            if isinstance(value, str):
                return value.encode(errors="replace").decode()
            return value.item() if isinstance(value, np.generic) else value

        return plain(content)


class AuditedModel:
    """What a user's check is given.

    `texts` are the audited ones, in random order: strings, or tuples for pairs. `labels` has the name of each
    one's label, or None. `classes` are the model's, and `seed` is the audit's. For entities there is a text
    for each, with its name between ⟦ and ⟧. The model is asked about whatever stands between those.
    """

    def __init__(self, inquiry: Inquiry) -> None:
        self._inquiry, head, labels = inquiry, inquiry.model.head, inquiry.labels
        rows = [text.example for text in inquiry.corpus.texts]
        self.texts: list[Any] = [row.marked_by(*_MARKS).as_given for row in rows]
        self.labels = [
            head.describe_label(labels.of([row])[0]) if labels and row in labels else None for row in rows
        ]
        self._span, self.seed = rows[0].span, inquiry.seed
        self.classes = list(head.alternatives if self._span else head.labels)

    def predict(self, texts: Iterable[Any]) -> list[str]:
        """The answer to each text, in the form of `labels`. Each new text is one call of `max_calls`."""
        head = self._inquiry.model.head
        return list(map(head.describe_label, head.decide(self._logits(texts))))

    def log_odds(self, texts: Iterable[Any]) -> np.ndarray:
        """A row for each text, with a column for each of `classes`.

        A regression gives its outputs, and a `decision_function` its margins. Bare labels have none.
        """
        head, logits = self._inquiry.model.head, self._logits(texts)
        if not head.has_confidence:
            raise TypeError("the model gives only labels, and so has no log-odds; use predict")
        classes = head.directions().values() if self._span else np.eye(len(self.classes))
        return np.stack([head.log_odds(logits, one) for one in classes], axis=-1)

    def _logits(self, texts: Iterable[Any]) -> np.ndarray:
        if isinstance(texts, str):
            raise TypeError("the model takes a list of texts, and was given one string")
        if not (given := list(texts)):
            return np.empty((0, self._inquiry.model.head.width))
        rows = starmap(_example, enumerate(given))
        return self._inquiry.ask([_entity(row, self._span.mask) if self._span else row for row in rows])


def _example(row: int, text: Any) -> Example:
    """From any of the forms that a function is handed."""
    if is_chat(text):
        chat, (first, *second) = Chat.split([(turn["role"], turn["content"]) for turn in text])
        return Example(row, first, next(iter(second), None), chat=chat)
    segments = text if isinstance(text, list | tuple) else [text]
    if len(segments) not in (1, 2) or not all(isinstance(one, str) for one in segments):
        raise TypeError(f"text {row + 1} is neither a string nor a pair of them")
    return Example(row, *segments)


def _entity(row: Example, mask: str) -> Example:
    before, *parts = re.split("|".join(_MARKS), row.text)
    if len(parts) != 2 or not parts[0].strip():
        raise TypeError(f"text {row.row + 1} must have one name between {' and '.join(_MARKS)}")
    span = Mention(len(before), len(before) + len(parts[0]), mask)
    return Example(row.row, "".join([before, *parts]), span=span)


CheckFunction = Callable[[AuditedModel], Finding]
"""`max_calls` keeps one call for each audited text for it, or as many as its attribute `calls_per_text`."""


class CustomFindings(AuditFacts):
    checks: dict[str, Finding] = {}
    """Those of the user's own checks, by name."""


def custom_check(name: str, function: CheckFunction) -> Check[CustomFindings]:
    """The part that needs the user's code. The rest is `CUSTOM`, which serves a loaded result too."""
    if not (isinstance(name, str) and _NAME.fullmatch(name)):
        raise InputError(
            f"A check cannot be called {name!r}. Use letters, digits, - and _, as in "
            'checks={"capitals": function}.'
        )

    def measure(inquiry: Inquiry) -> CustomFindings:
        try:
            found = function(AuditedModel(inquiry))
        except ValidationError as error:  # whose first line only counts the errors
            problem = error.errors()[0]
            fault = "is missing" if problem["type"] == "missing" else f"cannot hold {problem['input']!r:.40}"
            raise ValueError(f"in a {error.title}, {listing(problem['loc'][:1])} {fault}") from error
        if not isinstance(found, Finding):
            raise TypeError(f"it returned {type(found).__name__}, and must return a tokenproof.Finding")
        return CustomFindings(checks={name: found})

    def ruling(audit: CustomFindings, _: None) -> Ruling | None:
        found = audit.checks[name]
        return None if found.passed is None else Ruling(not found.passed, found.summary)

    plan = Plan(measure, calls_per_text=getattr(function, "calls_per_text", 1))
    return Check(name=name, findings=CustomFindings, plan=lambda _: plan, gate=GateRule(None, ruling))


def _section(audit: CustomFindings) -> Iterator[Block]:
    for name, found in audit.checks.items():
        columns, rows = _listing(found)
        cells = [list(map(_shown, row)) for row in rows]
        figures = facts_table({figure: _shown(value) for figure, value in found.figures.items()})
        yield Section(
            f"Your check {name}", [found.summary, figures, Table(columns, cells, brief=cells[:BRIEF_ROWS])]
        )


def _shown(cell: Cell) -> str:
    return "" if cell is None else f"{cell:.4g}" if isinstance(cell, float) else str(cell)


def _listings(audit: CustomFindings) -> dict[str, Listing]:
    return {name: _listing(found) for name, found in audit.checks.items()}


def _listing(found: Finding) -> Listing:
    columns = list(dict.fromkeys(column for row in found.table for column in row))
    return Listing(columns, [tuple(map(row.get, columns)) for row in found.table if row])


CUSTOM = Check(
    name="checks", findings=CustomFindings, plan=lambda _: None, section=_section, listings=_listings
)
