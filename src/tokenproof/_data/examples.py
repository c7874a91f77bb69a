"""A row as a model is given it: a text, a pair or a chat, with its label."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from tokenproof._base.errors import InputError, flag
from tokenproof._data.statements import Statement, statements_in
from tokenproof._store import digest_of

LEFT_OUT = "is left out wherever labels are needed"


def is_chat(cell: Any) -> bool:
    """A list of messages, each with a `role` and a `content`."""
    if not isinstance(cell, list | tuple | np.ndarray) or not len(cell):
        return False
    return all(
        isinstance(turn, Mapping) and isinstance(turn.get("role"), str) and "content" in turn for turn in cell
    )


@dataclass(frozen=True, slots=True)
class Chat:
    """A conversation. The last exchange is explained, and the turns before it stay as they are."""

    roles: tuple[str, ...]
    """Of every turn."""
    earlier: tuple[str, ...]
    """What was said before the last exchange."""

    @classmethod
    def split(cls, turns: Sequence[tuple[str, str]]) -> tuple["Chat", tuple[str, ...]]:
        """The chat, and its last exchange: the user's last message and the reply, if there is one."""
        roles, contents = zip(*turns, strict=True)
        start = -2 if roles[-2:] == ("user", "assistant") else -1
        return cls(roles, contents[:start]), contents[start:]

    @property
    def context(self) -> tuple[str, ...]:
        return (*self.roles, *self.earlier)

    def messages(self, exchange: Sequence[str]) -> list[dict[str, str]]:
        turns = zip(self.roles, (*self.earlier, *exchange), strict=True)
        return [{"role": role, "content": content} for role, content in turns]


class Mention(NamedTuple):
    """The stretch of a text that an answer is about, such as an entity's name."""

    start: int
    end: int
    mask: str
    """What is written for one of its words that is taken out, since there is no answer about nothing."""


@dataclass(frozen=True, slots=True)
class Asked:
    """A question, the context that came with it, and its answer."""

    question: str
    passages: tuple[str, ...]
    """One that an edit has left out is empty, so the others keep their numbers."""
    is_list: bool
    """If not, the context is one text."""
    answer: str | None
    """With its citation marks."""
    is_own: bool = False
    """Whether the model wrote the answer in this run."""
    statements: tuple[Statement, ...] = ()
    number: int | None = None
    """Which of the statements is the target."""
    unedited: tuple[str, ...] | None = None
    """The passages before any edit."""

    @property
    def statement(self) -> Statement:
        assert self.number is not None, "a target has a statement, and a row has none"
        return self.statements[self.number]

    @property
    def context(self) -> str:
        return "\n\n".join(filter(None, self.passages))

    @property
    def content(self) -> tuple[str, ...]:
        """A target's has no citation marks, since the model reads none."""
        said = [self.answer or ""] if self.number is None else [self.statement.before, self.statement.text]
        return (self.question, "list" if self.is_list else "text", *self.passages, *said)


Splice = tuple[int, int, int, str]
"""A segment, a start and an end in it, and what is put there."""


@dataclass(frozen=True, slots=True)
class Example:
    """A row or, with a `span` or a statement, one of the targets that a task has found in it."""

    row: int
    """Its place among all the source's rows, from 0."""
    text: str
    pair: str | None = None
    label: Any = None
    rationale: Any = None
    chat: Chat | None = None
    """The conversation whose last exchange is `text` and `pair`, if the row is one."""
    id: str | None = None
    """The user's own name for the row."""
    reasons: Any = None
    """What a model said of its answer, as it was logged."""
    span: Mention | None = None
    asked: Asked | None = None
    """For a question. Its passages are then the segments, and `text` has them all."""

    def as_statements(self) -> list["Example"]:
        """A target for each sentence of its answer."""
        assert self.asked, "only a question has an answer"
        statements = tuple(statements_in(self.asked.answer or "", len(self.segments)))
        whole = replace(self.asked, statements=statements, unedited=self.segments)
        return [replace(self, asked=replace(whole, number=number)) for number in range(len(statements))]

    @property
    def has_segments(self) -> bool:
        """Whether a place in it must say which of its texts it is in."""
        return self.asked.is_list if self.asked else self.pair is not None

    @property
    def segments(self) -> tuple[str, ...]:
        if self.asked:
            return self.asked.passages
        return (self.text,) if self.pair is None else (self.text, self.pair)

    @property
    def as_given(self) -> Any:
        """What a function is handed: a string, a tuple for a pair, or a list of messages for a chat."""
        if self.chat is not None:
            return self.chat.messages(self.segments)
        return self.text if self.pair is None else self.segments

    @property
    def content(self) -> tuple[str, ...]:
        """All that a model is given."""
        if self.asked:
            return self.asked.content
        if self.span is not None:
            return (*self.segments, f"{self.span.start}:{self.span.end}")
        return self.segments if self.chat is None else (*self.chat.context, *self.segments)

    @property
    def marked(self) -> "Example":
        """For a reader."""
        return self.marked_by("«", "»")

    def marked_by(self, opening: str, closing: str) -> "Example":
        if (span := self.span) is None:
            return self
        return self.spliced([(0, span.start, span.start, opening), (0, span.end, span.end, closing)])

    def spliced(self, splices: Iterable[Splice]) -> "Example":
        """The splices must not overlap. The `span` moves with its words, and takes in what replaces them."""
        segments, span = list(self.segments), self.span
        for segment, start, end, new in sorted(splices, reverse=True):
            segments[segment] = segments[segment][:start] + new + segments[segment][end:]
            if span and segment == 0 and start < span.end:
                growth = len(new) - (end - start)
                first = span.start + growth if end <= span.start else min(span.start, start)
                span = Mention(first, max(span.end, end) + growth, span.mask)
        return self.with_segments(segments, span=span)

    def with_segments(self, segments: Sequence[str], **others: Any) -> "Example":
        if self.asked:
            asked = replace(self.asked, passages=tuple(segments))
            return replace(self, text=asked.context, asked=asked, **others)
        return replace(self, text=segments[0], pair=segments[1] if segments[1:] else None, **others)


@dataclass(frozen=True)
class Examples:
    source: str
    rows: list[Example]
    class_names: list[str] | None = None
    """Set when the labels are indices into names that the data set supplies."""
    lines: Sequence[int] = ()
    description: str = ""
    """How the source was read, in one line."""
    file_sha256: str | None = None

    @property
    def sha256(self) -> str:
        """Of the file or, if there is none, of the texts and labels."""
        content = ((example.content, str(example.label)) for example in self.rows)
        return self.file_sha256 or digest_of(list(content))

    def labelled(self) -> "Examples":
        if rows := [example for example in self.rows if example.label is not None]:
            return replace(self, rows=rows)
        raise InputError(
            f"No row of {self.source} has a label. Pass {flag.label_column}, or a split that has labels."
        )

    def sample(self, limit: int | None, seed: int) -> list[Example]:
        """A seeded sample of that many rows, in file order. The targets of one row stay together."""
        numbers = list(dict.fromkeys(example.row for example in self.rows))
        if limit is None or limit >= len(numbers):
            return self.rows
        chosen = {numbers[i] for i in np.random.default_rng(seed).choice(len(numbers), limit, replace=False)}
        return [example for example in self.rows if example.row in chosen]

    def where(self, example: Example) -> str:
        return place_of(example.row, self.source, self.lines)


def asked_of(example: Example) -> Asked:
    assert example.asked, "only the task of answering reads questions"
    return example.asked


def place_of(row: int, source: str, lines: Sequence[int]) -> str:
    """Headers, titles and empty lines are no rows, so someone who goes to mend one needs its line."""
    return f"Row {row + 1} of {source}" + (f" (line {lines[row]})" if lines and lines[row] != row + 1 else "")


def and_others(rows: Sequence[object]) -> str:
    """Ends a sentence about the first of the rows, and starts one about them all."""
    return f", like {len(rows) - 1:,} more. Each" if rows[1:] else ". It"


def is_missing(cell: Any) -> bool:
    return cell is None or (isinstance(cell, float) and math.isnan(cell))
