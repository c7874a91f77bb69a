"""The statements of an answer, each beside its sources."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import TYPE_CHECKING

from tokenproof._document.blocks import Block, Mark, Paragraph, Passage, Quote, Section, Table, note
from tokenproof._document.phrases import row_name
from tokenproof._proofs.bars import LEAST_EFFECT
from tokenproof._proofs.wording import proof_blocks

if TYPE_CHECKING:
    from tokenproof._results.explanation import Explanation, Feature

_MOST_SOURCES = {"sentence": 3, "word": 8}
_LEAST_SHARE = 0.1  # of the highest score, for a source to be listed


def answers(rows: Sequence["Explanation"]) -> Iterator[Block]:
    if not all(row.own_answer for row in rows):
        yield note(
            "These answers were given, and scored as they stand. If another model wrote one, its sources are "
            "what this model would need in order to say the same."
        )
    for number, (first, *others) in groupby(rows, lambda row: row.row):
        blocks = [block for row in (first, *others) for block in _statement(row)]
        question = Quote([Passage(first.question or "")], "The question")
        yield Section(row_name(number, {number: first.id or ""}), [question, *blocks], "main")


def _statement(row: "Explanation") -> Iterator[Block]:
    assert row.span, "a statement is part of an answer"
    output, alone = row.output or 0.0, row.output_without_context or 0.0
    yield Paragraph(f"“{row.span.text}”", "strong")
    from_memory = " So the model does not need the context to say it." * (output - alone < LEAST_EFFECT)
    yield f"Its log-odds are {output:.1f}, and {alone:.1f} with no context.{from_memory}"
    yield _sources(row)
    if row.proof:
        yield from proof_blocks(row.proof, row.method, of_statement=True)
    yield Section("The whole context", [Quote([_context(row)], f"Coloured by {row.method}.")], "folded")


def _sources(row: "Explanation") -> Table:
    ranked = sorted((one for one in row.features if one.score > 0), key=lambda one: -one.score)
    most = _MOST_SOURCES["sentence" if any(len(one.text.split()) > 1 for one in ranked) else "word"]
    listed = [one for one in ranked[:most] if one.score >= _LEAST_SHARE * ranked[0].score]

    def cells(one: "Feature") -> list[str]:
        score = f"{one.score:.2g}" if one.score < 10 else f"{one.score:.0f}"
        passage = [f"[{one.segment + 1}]"] * (row.passages is not None)
        return [score + " (estimate)" * (one.measured is False), *passage, one.text]

    header = [f"Score by {row.method}", *["Passage"] * (row.passages is not None), "Source"]
    return Table(header, list(map(cells, listed)))


def _context(row: "Explanation") -> Passage:
    """As one text, so that all of its passages are coloured on one scale."""
    text, starts = "", []
    for number, passage in enumerate([row.text] if row.passages is None else row.passages, 1):
        text += "\n\n" * bool(text) + f"[{number}] " * (row.passages is not None)
        starts.append(len(text))
        text += passage
    places = ((starts[one.segment], one) for one in row.features)
    return Passage(text, [Mark(start + one.start, start + one.end, one.score) for start, one in places])
