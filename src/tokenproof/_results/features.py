"""The scored parts of a text, and those of a context as a reader is shown them."""

from collections.abc import Sequence
from dataclasses import dataclass

from tokenproof._data.words import word_spans
from tokenproof._document.blocks import Mark, Passage, Table

_MOST_SENTENCES, _MOST_WORDS = 3, 8
_LEAST_SHARE = 0.1  # of the highest score, for a source to be listed


@dataclass(frozen=True, slots=True)
class Feature:
    """A word, token or sentence: the characters from `start` to `end` of the text, the pair or a passage."""

    text: str
    start: int
    end: int
    score: float
    segment: int = 0
    error: float | None = None
    """For shapley and lime-style, the standard error that sampling leaves in the score."""
    measured: bool | None = None
    """For sources, whether an edit gave the score. If not, it is an estimate."""


def sources_table(features: Sequence[Feature], method: str, *, has_passages: bool) -> Table:
    """The few that score highest, and any others that an edit has shown to matter."""
    ranked = sorted((one for one in features if one.score > 0), key=lambda one: -one.score)
    most = _MOST_SENTENCES if any(word_spans(one.text)[2:] for one in ranked) else _MOST_WORDS
    listed = [one for place, one in enumerate(ranked) if place < most or one.measured]

    def cells(one: Feature) -> list[str]:
        score = f"{one.score:.2g}" if one.score < 10 else f"{one.score:.0f}"
        passage = [f"[{one.segment + 1}]"] * has_passages
        return [score + " (estimate)" * (one.measured is False), *passage, one.text]

    rows = [cells(one) for one in listed if one.score >= _LEAST_SHARE * ranked[0].score]
    return Table([f"Score by {method}", *["Passage"] * has_passages, "Source"], rows)


def coloured_context(features: Sequence[Feature], context: str | Sequence[str]) -> Passage:
    """As one text, so that all of its passages are coloured on one scale."""
    text, starts, is_list = "", [], not isinstance(context, str)
    for number, passage in enumerate([context] if isinstance(context, str) else context, 1):
        text += "\n\n" * bool(text) + f"[{number}] " * is_list
        starts.append(len(text))
        text += passage
    places = ((starts[one.segment], one) for one in features)
    return Passage(text, [Mark(start + one.start, start + one.end, one.score) for start, one in places])
