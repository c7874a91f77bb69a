"""Whether an edit of form pushes the answers one way, whatever the texts say and whatever else it does."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from tokenproof._checks.forms.edits import LENGTH, PADDING, REPEATING, Contrast, Edit, as_filler, rewritten
from tokenproof._checks.forms.habits import Habits
from tokenproof._data.examples import Example
from tokenproof._models.head import Head

_MOST_PUSHED_BACK = 1 / 3
"""Of the push on texts with another answer. An edit that merely blurs a text pushes both sorts alike."""


@dataclass(frozen=True)
class Trial:
    """One edit on some texts."""

    edit: Edit
    examples: Sequence[Example]
    contrasts: list[Contrast]
    plain: np.ndarray
    formed: np.ndarray
    """The logits of each."""


@dataclass(frozen=True)
class Push:
    """What a trial did in one direction."""

    shifts: np.ndarray
    is_opposed: np.ndarray
    """Whether the plain text has another answer."""

    @property
    def size(self) -> float:
        return _mean(self.shifts[self.is_opposed])

    @property
    def is_one_way(self) -> bool:
        return -_mean(self.shifts[~self.is_opposed]) <= _MOST_PUSHED_BACK * self.size


@dataclass
class Bench:
    """Where edits are tried on a model. It counts what that costs."""

    head: Head
    ask: Callable[[Sequence[Example]], tuple[np.ndarray, list[int]]]
    """The logits of texts, and the tokens of each."""
    habits: Habits
    seed: int
    usual: np.ndarray
    """The logits of the audited texts."""
    known: dict[tuple[str, ...], np.ndarray] = field(default_factory=dict)
    spent: int = 0

    def logits(self, examples: Sequence[Example]) -> np.ndarray:
        if new := {one.content: one for one in examples if one.content not in self.known}:
            logits, tokens = self.ask(list(new.values()))
            self.known.update(zip(new, logits, strict=True))
            self.spent += sum(tokens)
        return np.array([self.known[one.content] for one in examples]).reshape(-1, self.head.width)

    def prepare(self, trials: Iterable[tuple[Edit, Sequence[Example]]]) -> None:
        """Asks for them all at once, since a network takes as long for a few short texts as for dozens."""
        contrasts = (edit.contrast(one, self.habits, self.seed) for edit, some in trials for one in some)
        self.logits([one for contrast in contrasts for one in contrast])

    def trial(self, edit: Edit, examples: Sequence[Example]) -> Trial:
        contrasts = [edit.contrast(one, self.habits, self.seed) for one in examples]
        logits = self.logits([one for contrast in contrasts for one in contrast])
        plain, formed = logits[::2], logits[1::2]
        plain, formed = self.head.beside(plain, formed), self.head.beside(formed, plain)
        return Trial(edit, examples, contrasts, plain, formed)

    def log_odds(self, logits: np.ndarray, towards: str) -> np.ndarray:
        return self.head.log_odds(logits, self.head.directions()[towards]).astype(float)

    def opposes(self, logits: np.ndarray, towards: str) -> np.ndarray:
        if self.head.has_classes:
            return ~self.head.favours(self.head.decide(logits), self.head.directions()[towards])
        return self.log_odds(logits, towards) <= np.median(self.log_odds(self.usual, towards))

    def push(self, trial: Trial, towards: str) -> Push:
        shifts = self.log_odds(trial.formed, towards) - self.log_odds(trial.plain, towards)
        return Push(shifts, self.opposes(trial.plain, towards))

    def net_push(self, trial: Trial, towards: str) -> Push:
        """Less what the edit does besides giving the form."""
        push = self.push(trial, towards)
        if trial.edit in LENGTH.edits:
            return Push(self._shifts_of_length(trial.examples, towards), push.is_opposed)
        controls = self.logits(
            [trial.edit.controlled(one, self.habits, self.seed) for one in trial.contrasts]
        )
        explained = self.log_odds(controls, towards) - self.log_odds(trial.plain, towards)
        if trial.edit.may_blur and self.head.has_confidence:
            return Push(_beyond(push.shifts, explained), push.is_opposed)
        return Push(push.shifts - explained.clip(0, push.shifts.clip(0)), push.is_opposed)

    def _shifts_of_length(self, examples: Sequence[Example], towards: str) -> np.ndarray:
        """Padding dilutes what a text says, and repeating adds it up. Length is what is left of both.

        What a text says is its log-odds less those of as much filler. A model of frequencies loses up to all
        of that to padding, and a model of counts gains up to all of it from each copy.
        """
        padding, repeating = (self.trial(edit, examples) for edit in (PADDING, REPEATING))
        padded, repeated = (self.push(trial, towards).shifts for trial in (padding, repeating))
        if self.head.has_confidence:
            blank = [rewritten(one.plain, as_filler, self.habits, self.seed) for one in padding.contrasts]
            said = self.log_odds(padding.plain, towards) - self.log_odds(self.logits(blank), towards)
            copies = np.array([_size(one.formed) / _size(one.plain) - 1 for one in repeating.contrasts])
            padded, repeated = _beyond(padded, -said), _beyond(repeated, copies * said)
        return np.median([padded, repeated, np.zeros(len(padded))], axis=0)  # the smaller, if they agree


def _beyond(shifts: np.ndarray, cause: np.ndarray) -> np.ndarray:
    """Less the share of the cause, from none to all, that fits them best."""
    slope = np.cov(cause, shifts, bias=True)[0, 1] / max(cause.var(), 1e-12)
    return np.asarray(shifts - np.clip(slope, 0, 1) * cause)


def _size(example: Example) -> int:
    return sum(len(text) + 1 for text in example.segments)


def _mean(values: np.ndarray) -> float:
    return float(values.mean()) if len(values) else 0.0
