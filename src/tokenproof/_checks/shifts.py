"""What every grouping of edits reports: which way the edits push, and texts that show it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np
from pydantic import Field

from tokenproof._base.figures import Figures
from tokenproof._document.blocks import Passage, Quote, Section
from tokenproof._document.phrases import confidence_change, row_name
from tokenproof._models.head import Head
from tokenproof._probing.edits import REMOVALS, Probe, edited, without_words
from tokenproof._probing.measurements import Measurements

PRIOR_ROWS = 10
"""An effect is shrunk as if the words had done nothing in this many more rows."""

_EXAMPLES = 3
_CONTEXT = 120  # characters on each side of an edit

BRIEF_ROWS = 5
"""What a terminal shows of a list, besides its findings."""


class EditedText(Figures):
    """A text with an edit, and what the edit did."""

    row: int
    text: str
    """Cut to the part around the edit. It is as edited, unless that would hide the words of a kind."""
    usual_answer: str
    """Without the edit or, for a swap, with a typical term."""
    answer: str
    probabilities: tuple[float, float] | None = Field(None, exclude_if=lambda value: value is None)
    """Of `usual_answer`, without the edit and with it. None for a regression."""


def log_odds_by_direction(head: Head, logits: np.ndarray) -> dict[str, np.ndarray]:
    return {name: head.log_odds(logits, weights) for name, weights in head.directions().items()}


def strongest(shifts: dict[str, np.ndarray]) -> tuple[str, np.ndarray]:
    """The direction in which the mean shift is largest, and the shifts in it."""
    return max(shifts.items(), key=lambda entry: float(entry[1].mean()))


def shrunk(effect: float, rows: int) -> float:
    return effect * rows / (rows + PRIOR_ROWS)


def examples_of(
    measured: Measurements,
    probes: Sequence[Probe],
    usual: np.ndarray,
    flips: np.ndarray,
    as_edited: bool = True,
) -> list[EditedText]:
    """Those that change the answer, and then those that shake it most."""
    head, logits = measured.head, measured.logits(probes)
    classes = head.answer_classes(usual)
    falls = head.log_odds(usual, classes) - head.log_odds(logits, classes)
    chosen = np.lexsort((-falls * ~flips, ~flips))[:_EXAMPLES].tolist()
    return [
        EditedText(
            row=measured.texts[probes[n].text].example.row,
            text=_around_the_edit(measured, probes[n], as_edited),
            usual_answer=head.answer(usual[n]),
            answer=head.answer(logits[n]),
            probabilities=head.confidence_in(classes[n], usual[n], logits[n]),
        )
        for n in chosen
    ]


def _around_the_edit(measured: Measurements, probe: Probe, as_edited: bool) -> str:
    text = measured.texts[probe.text]
    example = without_words(text, probe.words) if probe.operation in REMOVALS else edited(text, probe)
    old, new = (" | ".join(one.marked.segments) for one in (text.example, example))
    at = next((n for n, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), min(len(old), len(new)))
    shown, start, end = new if as_edited else old, max(0, at - _CONTEXT), at + _CONTEXT
    return "… " * (start > 0) + shown[start:end] + " …" * (end < len(shown))


def example_sections(
    subjects: Iterable[tuple[str, Sequence[EditedText]]], edit: str, ids: Mapping[int, str]
) -> Iterator[Section]:
    """Those of the first subject lie open."""
    for place, (subject, examples) in enumerate(subjects):
        quotes = []
        for one in examples:
            outcome = confidence_change(one.usual_answer, one.probabilities, one.answer)
            quotes.append(Quote([Passage(one.text)], f"{row_name(one.row, ids)}. {edit}, {outcome}."))
        yield Section(f"Examples for “{subject}”", quotes, "folded" if place else "detail", subject)
