"""What a report says of citations: each statement beside what it cites, and what it used."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from tokenproof._checks.citations.figures import (
    AuditedStatement,
    CitationFault,
    CitationFindings,
    StatementSource,
)
from tokenproof._checks.explanations.report import methods_listing, verdicts
from tokenproof._document.blocks import Block, Paragraph, Passage, Quote, Section, note
from tokenproof._document.listing import Listing
from tokenproof._document.phrases import row_name

_FIRST, _MOST_QUOTED = 2, 200


class _Fault(NamedTuple):
    title: str
    meaning: str


FAULTS: dict[CitationFault, _Fault] = {
    "cited-not-used": _Fault(
        "Cited, and not used",
        "The cited passage, or most of them, do nothing for the statement, even with the others taken out.",
    ),
    "used-not-cited": _Fault(
        "Used, and not cited",
        "Another passage carries the statement. An instruction that was planted in a passage shows here.",
    ),
    "from-memory": _Fault("From memory", "The statement is about as likely with no context at all."),
}


def section(audit: CitationFindings) -> Iterator[Block]:
    if not (statements := audit.statements):
        return
    yield from verdicts(audit)
    if audit.given_answers:
        yield Paragraph(
            "Answers came with the rows. If another model wrote them, this audit tells what this model "
            "would need in order to write them, and not what their author used.",
            "strong",
        )
    ungraded = [one for one in statements if not one.sources]
    yield note(
        "A statement is a sentence of an answer. The audit took passages out of the context, and measured "
        "how likely the model then was to write it. If two passages hold a fact, either may be cited. "
        f"Statements that cite nothing and need no passage are not graded: {len(ungraded):,} of "
        f"{len(statements):,}."
    )
    for fault, (title, meaning) in FAULTS.items():
        found = sorted((one for one in statements if fault in one.findings), key=_clearest_first)
        if found:
            yield Section(title, [f"{meaning} Statements: {len(found):,}.", *_first_few(found, audit.ids)])
    sound = [one for one in statements if one.sources and not one.findings]
    yield Section("Statements whose citations hold", _first_few(sound, audit.ids), "detail")
    yield Section("Statements that were not graded", quotes(ungraded, audit.ids), "folded")


def _clearest_first(statement: AuditedStatement) -> tuple[int, float]:
    """Those with no other finding, and then by how much is left uncited."""
    return len(statement.findings), -sum(one.effect or 0 for one in statement.sources if not one.cited)


def _first_few(statements: Sequence[AuditedStatement], ids: Mapping[int, str]) -> list[Block]:
    rest = Section("More statements", quotes(statements[_FIRST:], ids), "folded")
    return [*quotes(statements[:_FIRST], ids), rest]


def quotes(statements: Sequence[AuditedStatement], ids: Mapping[int, str]) -> list[Block]:
    cut = f"These are {_MOST_QUOTED} of {len(statements):,}, and tables/statements.csv has them all."
    shown = (_quote(one, ids) for one in statements[:_MOST_QUOTED])
    return [note(cut * (len(statements) > _MOST_QUOTED)), *shown]


def _quote(statement: AuditedStatement, ids: Mapping[int, str]) -> Quote:
    caption = f"{row_name(statement.row, ids)}: {statement.question}"
    title = "The statement" + ", tested without the answer before it" * statement.restates
    return Quote([Passage(statement.text, title=title), *map(_passage, statement.sources)], caption)


def _passage(source: StatementSource) -> Passage:
    if source.text is None:
        return Passage("There is no such passage.", title=f"[{source.passage}] is cited")
    if not source.used:
        return Passage(source.text or "It is empty.", title=f"[{source.passage}] is cited, and not used")
    role = "cited and used" if source.cited else "used, and not cited"
    how = "through this sentence" if source.span else "through no one sentence"
    return Passage(source.text, title=f"[{source.passage}] is {role}, {how}")


def listings(audit: CitationFindings) -> dict[str, Listing]:
    def marks(sources: Sequence[StatementSource], role: str) -> str:
        return "".join(f"[{one.passage}]" for one in sources if getattr(one, role))

    def place(one: AuditedStatement) -> tuple[object, ...]:
        return one.row, audit.ids.get(one.row), one.start, one.end, one.text

    statements = (
        (
            *place(one),
            *(bool(one.sources), bool(one.findings), " ".join(one.findings)),
            *(marks(one.sources, "cited"), marks(one.sources, "used"), one.gain, one.question),
        )
        for one in audit.statements
    )
    sources = (
        (*place(one), source.passage, source.cited, source.used, source.effect, source.text)
        for one in audit.statements
        for source in one.sources
    )
    where = "row id start end statement"
    return {
        "statements": Listing.of(f"{where} graded misleads findings cited used gain question", statements),
        "sources": Listing.of(f"{where} passage cited used effect text", sources),
        "methods": methods_listing(audit),
    }
