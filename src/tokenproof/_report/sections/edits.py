"""Texts that show what an edit did."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from tokenproof._document.blocks import Passage, Quote, Section
from tokenproof._document.phrases import confidence_change, row_name
from tokenproof._shortcuts.figures import EditedText

BRIEF_ROWS = 5
"""What a terminal shows of a list, besides its findings."""


def examples_of(
    subjects: Iterable[tuple[str, Sequence[EditedText]]], edit: str, ids: Mapping[int, str]
) -> Iterator[Section]:
    """Those of the first subject lie open."""
    for place, (subject, examples) in enumerate(subjects):
        quotes = []
        for one in examples:
            outcome = confidence_change(one.usual_answer, one.probabilities, one.answer)
            quotes.append(Quote([Passage(one.text)], f"{row_name(one.row, ids)}. {edit}, {outcome}."))
        yield Section(f"Examples for “{subject}”", quotes, "folded" if place else "detail", subject)
