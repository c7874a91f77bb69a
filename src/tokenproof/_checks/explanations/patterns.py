"""The words and positions by which a method misleads again and again.

Each gets one trial per text: a relied-on word may be missed, and an idle word or position may stand out.
All the trials of all the methods share one control of false discoveries.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Literal, NamedTuple

import numpy as np

from tokenproof._checks.thresholds import Thresholds
from tokenproof._probing.texts import Text
from tokenproof._proofs.reader import Display
from tokenproof._statistics import screened_q_values

PatternKind = Literal["concealed", "decoy", "position"]
PatternSubject = tuple[PatternKind, str | int]
LEAST_ERROR_RATE, _SOUND_ERROR_RATE = 0.3, 0.1
"""A word or position is named if it misleads at the first rate, and surely at more than the second."""
NOMINATIONS = {"concealed": 1, "decoy": 2, "position": 2}
"""The trials that must go wrong before a test. Many idle words stand out once, and would crowd it."""

_FARTHEST_POSITION = 32
_LEAST_NEW = 0.2


class Trial(NamedTuple):
    display: Display
    word: int
    """Its index in the text."""
    went_wrong: bool


@dataclass(frozen=True)
class Pattern:
    kind: PatternKind
    subject: str | int
    """A word, or a position in tokens or sentences, where 1 is a text's first and −1 its last."""
    trials: list[Trial]
    q_value: float

    @property
    def misleading(self) -> list[Trial]:
        """An idle word misleads where it comes first. Lower down it only clutters."""
        wrong = (trial for trial in self.trials if trial.went_wrong)
        return [one for one in wrong if self.kind == "concealed" or one.word == one.display.shown[0]]

    @property
    def misled_rows(self) -> set[int]:
        return {trial.display.grounds.row for trial in self.misleading}


def patterns_of(
    displays: Mapping[str, Sequence[Display]], thresholds: Thresholds
) -> dict[str, list[Pattern]]:
    """Per method, the most harmful first."""
    series: dict[tuple[str, PatternSubject], list[Trial]] = defaultdict(list)
    for method, texts in displays.items():
        for display in texts:
            for tried, trial in chain(word_trials(display), _position_trials(display)):
                series[method, tried].append(trial)
    outcomes = [[trial.went_wrong for trial in trials] for trials in series.values()]
    nominations = [NOMINATIONS[kind] for _, (kind, _) in series]
    level = thresholds.false_discovery_rate
    q_values = screened_q_values(
        outcomes, nominations, null_rate=_SOUND_ERROR_RATE, least_rate=LEAST_ERROR_RATE, level=level
    )
    found: dict[str, list[Pattern]] = {method: [] for method in displays}
    for ((method, (kind, subject)), trials), q_value in zip(series.items(), q_values, strict=True):
        if q_value <= level and np.mean([t.went_wrong for t in trials]) >= LEAST_ERROR_RATE:
            found[method].append(Pattern(kind, subject, trials, float(q_value)))
    return {
        method: sorted(_distinct(patterns), key=lambda p: (-len(p.misled_rows), p.q_value))
        for method, patterns in found.items()
    }


def word_trials(display: Display) -> Iterator[tuple[PatternSubject, Trial]]:
    text = display.grounds.text
    for word, status in display.statuses.items():
        best_shown = max(text.places[word], key=lambda n: display.scores[n])
        if status in ("shown", "missed"):
            yield ("concealed", word), Trial(display, best_shown, status == "missed")
    # A word that stands in several places is tried where it scores highest.
    by_score = sorted(display.idle_words, key=lambda n: (display.scores[n], -n))
    for word, n in {text.words[n]: n for n in by_score}.items():
        yield ("decoy", word), Trial(display, n, display.idle_words[n])


def _position_trials(display: Display) -> Iterator[tuple[PatternSubject, Trial]]:
    for n, stands_out in display.idle_words.items():
        trial = Trial(display, n, stands_out)
        for position in _positions(display.grounds.text, n):
            yield ("position", position), trial


def _positions(text: Text, word: int) -> list[int]:
    if text.unit == "sentence":
        return [word + 1, word - len(text.units)]
    first, last = text.units[0].tokens[0], text.units[-1].tokens[-1]
    both_ways = [p for token in text.units[word].tokens for p in (token - first + 1, token - last - 1)]
    return [position for position in both_ways if abs(position) <= _FARTHEST_POSITION]


def _distinct(patterns: list[Pattern]) -> Iterator[Pattern]:
    """One fault can go by two names, as "." and the last token do. The one that covers more is kept."""

    def faults(pattern: Pattern) -> set[tuple[int, int]]:
        return {(trial.display.grounds.row, trial.word) for trial in pattern.trials if trial.went_wrong}

    def precedence(pattern: Pattern) -> tuple[int, int]:
        counted_from = 0 if isinstance(pattern.subject, str) else 1 if pattern.subject > 0 else 2
        return -len(faults(pattern)), counted_from

    covered: set[tuple[int, int]] = set()
    for pattern in sorted(patterns, key=precedence):
        if len(faults(pattern) - covered) > _LEAST_NEW * len(faults(pattern)):
            covered |= faults(pattern)
            yield pattern
