"""Where each word stands in the plot of an audit's ranks. A template draws it, so each point has a name."""

from dataclasses import dataclass

from tokenproof._audit.figures import Audit
from tokenproof._base.plain import visible

LEFT, TOP, SIDE = 44, 10, 220
"""The square of the points. Names stand to its right, where they cover none."""

_MOST_NAMES, _LONGEST_NAME, _LINE = 12, 13, 18
_NAMED_WITHOUT_FINDINGS = 4


@dataclass(frozen=True)
class Point:
    word: str
    kind: str
    """concealed, decoy or other."""
    x: float
    y: float
    caption: str
    name_y: float | None = None

    @property
    def name(self) -> str:
        return self.word if len(self.word) <= _LONGEST_NAME else self.word[: _LONGEST_NAME - 1] + "…"


def x_of(rank: float) -> float:
    return round(LEFT + SIDE * rank / 100, 1)


def y_of(rank: float) -> float:
    return round(TOP + SIDE * (1 - rank / 100), 1)


def points(audit: Audit, method: str) -> list[Point]:
    """The findings are named or, with none, the words that the method ranks most unlike their effect."""
    found = audit.methods[method]
    kinds = {one.word: "concealed" for one in found.concealed} | {one.word: "decoy" for one in found.decoys}
    by_gap = sorted(audit.words, key=lambda word: -abs(word.relied - word.shown[method]))
    named = [word for word in by_gap if word.word in kinds][:_MOST_NAMES] or by_gap[:_NAMED_WITHOUT_FINDINGS]
    named.sort(key=lambda word: -word.shown[method])

    heights, y = {}, TOP - _LINE / 2
    for place, word in enumerate(named):
        lowest = TOP + SIDE - _LINE * (len(named) - 1 - place)
        heights[word.word] = y = min(max(y + _LINE, y_of(word.shown[method])), lowest)
    return [
        Point(
            word=visible(word.word),
            kind=kinds.get(word.word, "other"),
            x=x_of(word.relied),
            y=y_of(word.shown[method]),
            caption=visible(
                f"“{word.word}”: rank by effect {word.relied:.0f}, under {method} {word.shown[method]:.0f}"
            ),
            name_y=heights.get(word.word),
        )
        for word in sorted(audit.words, key=lambda word: word.word in kinds)  # findings are drawn on top
    ]
