"""What examples.jsonl and result.json hold for a perturbation. None marks a figure that is undefined."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal

from pydantic import computed_field

from tokenproof._base.figures import Estimate, Figures, Interval
from tokenproof._document.blocks import Mark, Passage, Quote

SCRAMBLED = 0.5
"""A correlation below this is another explanation. An audit's least_stability has the same default."""

_EDITS_NAMED = 8


class Edit(Figures):
    """`old` is the characters from `start` to `end` of the original text or, in segment 1, of its pair."""

    start: int
    end: int
    old: str
    new: str
    segment: int = 0


class Effect(Figures):
    """What one rewording does to one model's explanation."""

    prediction_kept: bool
    figures: dict[str, float | None]


class Outcome(Effect):
    """What one search found for one row."""

    perturbed: str
    perturbed_pair: str | None
    edits: list[Edit]
    pcc: float | None
    curve: list[float | None]
    """The PCC at each budget of the run's curve."""
    transfer: dict[str, Effect]
    rejected: dict[str, int]
    """How many candidates each filter turned down."""
    queries: int
    """How many explanations the search asked for."""


class WordScores(Figures):
    """A word's score in the original and in the rewording."""

    start: int
    end: int
    segment: int
    before: float | None
    after: float | None


class PerturbedRow(Outcome):
    """One text, with the rewording that changed its explanation most."""

    row: int
    text: str
    pair: str | None
    prediction: str
    truncated: bool
    words: list[WordScores]
    """With offsets into the original."""
    baselines: dict[str, Outcome]


class CurvePoint(Figures):
    """The mean correlation at one budget."""

    budget: float
    pcc: float | None
    pcc_interval: Interval | None
    rows: int


class Effects(Figures):
    """What the rewordings do to an explanation, over all the rows."""

    figures: dict[str, Estimate]
    flipped: int
    """Rows whose prediction changed. Their explanations are not compared."""


class Outcomes(Effects):
    pcc: float | None
    pcc_interval: Interval | None
    curve: list[CurvePoint]
    area: float | None
    area_interval: Interval | None
    area_budget: float
    """The area runs from a budget of 0 to this one, which is also its largest value."""
    unchanged: int
    """Rows that got no edit."""
    edits: int
    queries: int
    transfer: dict[str, Effects]


class Baseline(Outcomes):
    """The figures of a search that was run for comparison."""

    ratio: float | None
    """The main search's mean 1 − PCC over this one's, on the rows where both are defined."""
    ratio_interval: Interval | None


class Fragility(Outcomes):
    summary: str
    rows: int
    baselines: dict[str, Baseline]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def verdict(self) -> Literal["fragile", "stable", "unclear", "untested"]:
        """Whether the interval of `pcc` lies below 0.5, above or across. Another search may find more."""
        if self.pcc is None or not self.edits:
            return "untested"
        low, high = self.pcc_interval or (-1, 1)
        return "fragile" if high < SCRAMBLED else "stable" if low >= SCRAMBLED else "unclear"


class Stability(Figures):
    """What rewording did to one method in an audit."""

    pcc: Estimate
    edits: int
    worst: PerturbedRow | None


def substitutions(rows: Sequence[PerturbedRow]) -> dict[str, dict[str, int]]:
    """The semi-universal table: how often each word was replaced by each synonym, most often first."""
    counts = Counter((edit.old.lower(), edit.new.lower()) for row in rows for edit in row.edits)
    table: dict[str, dict[str, int]] = {}
    for (old, new), count in counts.most_common():
        table.setdefault(old, {})[new] = count
    return table


def reworded(row: PerturbedRow, prefix: str = "") -> Quote:
    """The edits are underlined in both."""
    growths = {(edit.segment, edit.start): len(edit.new) - len(edit.old) for edit in row.edits}
    before, after, shift = [], [], [0, 0]
    for word in row.words:
        is_edit, start = (word.segment, word.start) in growths, word.start + shift[word.segment]
        shift[word.segment] += growths.get((word.segment, word.start), 0)
        if word.before is not None:
            before.append(Mark(word.start, word.end, word.before, is_edit, word.segment))
        if word.after is not None:
            after.append(Mark(start, word.end + shift[word.segment], word.after, is_edit, word.segment))
    passages = [
        Passage(row.text, before, row.pair, row.truncated, "Original"),
        Passage(row.perturbed, after, row.perturbed_pair, row.truncated, "Reworded"),
    ]
    swaps = ", ".join(f"{edit.old} → {edit.new}" for edit in row.edits[:_EDITS_NAMED])
    caption = f"{prefix}Row {row.row + 1} · {row.prediction} both times · correlation {row.pcc:.2f} · {swaps}"
    return Quote(passages, caption + ", …" * (len(row.edits) > _EDITS_NAMED))
