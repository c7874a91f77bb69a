"""Finding the forms that a model relies on: screened on a few short texts, and confirmed on others."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import starmap
from typing import NamedTuple

import numpy as np

from tokenproof._checks.forms.edits import FORMS, LENGTH, Edit, Form
from tokenproof._checks.forms.trials import Bench, Push, Trial
from tokenproof._data.examples import Example
from tokenproof._probing.edits import in_turns, without_words
from tokenproof._probing.measurements import Measurements
from tokenproof._probing.texts import FEWEST_WORDS, Text
from tokenproof._statistics import discoveries, p_of_at_least

_OPENING = 12  # words
_SCREENED, _OPPOSED, _AGREEING, _POOL = 4, 10, 3, 28  # texts
_MOST_CANDIDATES = 4
_LEAST_SIZE, _LEAST_SHIFT = 1 / 2, 1 / 4
"""Of the effect from which a word counts: the mean push, and that on one text."""
_TIE = 1.1


class Candidate(NamedTuple):
    form: Form
    edit: Edit
    towards: str
    size: float


class Tested(NamedTuple):
    candidate: Candidate
    push: Push
    is_confirmed: bool


@dataclass(frozen=True)
class Search:
    bench: Bench
    measured: Measurements
    least_effect: float
    effort: int
    """Times the usual numbers of texts."""

    def tested(self, asked: Collection[str], level: float) -> list[Tested]:
        """The forms that were `asked` for are among them, however little they did."""
        pools = {form: self._pool(form)[: self.effort * _SCREENED] for form in FORMS.values()}
        self.bench.prepare((edit, examples) for form, examples in pools.items() for edit in form.edits)
        screened = sorted(starmap(self._screened, pools.items()), key=lambda one: -one.size)
        candidates = [
            one
            for place, one in enumerate(screened)
            if one.form.name in asked or (place < _MOST_CANDIDATES and one.size >= self._least_size)
        ]
        pushes = [self._on_other_texts(one, one.form.name in asked) for one in candidates]
        found = discoveries(list(map(self._p_value, pushes)), level)
        return [
            Tested(one, push, is_found and push.is_one_way and push.size >= self._least_size)
            for one, push, is_found in zip(candidates, pushes, found, strict=True)
        ]

    @property
    def _least_size(self) -> float:
        return _LEAST_SIZE * self.least_effect

    def _pool(self, form: Form) -> list[Example]:
        """Short texts are cheap, and leave most room for padding. The answers take turns."""
        texts, answers = self.measured.texts, self.measured.answer_numbers
        order = sorted(range(len(texts)), key=lambda i: (len(texts[i].words) < FEWEST_WORDS, texts[i].tokens))
        by_answer = ([i for i in order if answers[i] == answer] for answer in dict.fromkeys(answers.tolist()))
        chosen = list(in_turns(by_answer))[: self.effort * (_SCREENED + _POOL)]
        return [
            without_words(texts[i], () if form is LENGTH else _past_the_opening(texts[i])) for i in chosen
        ]

    def _screened(self, form: Form, examples: Sequence[Example]) -> Candidate:
        trials = [self.bench.trial(edit, examples) for edit in form.edits]
        if form is LENGTH:  # both edits test it, and the one that does least besides will measure it
            trials = [min(trials, key=lambda one: self.bench.head.drift(one.formed, one.plain).mean())]
        best, *others = (self._candidate(form, trial) for trial in trials)
        for other in others:
            best = other if other.size > max(0, _TIE * best.size) else best
        return best

    def _candidate(self, form: Form, trial: Trial) -> Candidate:
        def strongest(push: Callable[[Trial, str], Push]) -> Candidate:
            ways = self.bench.head.directions()
            found = (Candidate(form, trial.edit, way, _promise(push(trial, way))) for way in ways)
            return max(found, key=lambda one: one.size)

        first = strongest(self.bench.push)  # most edits do nothing, and need no control
        return strongest(self.bench.net_push) if first.size >= self._least_size or form is LENGTH else first

    def _on_other_texts(self, one: Candidate, takes_all: bool) -> Push:
        if not (examples := self._pool(one.form)[self.effort * _SCREENED :]):
            return Push(np.empty(0), np.empty(0, dtype=bool))
        if not takes_all:
            opposes = self.bench.opposes(self.bench.logits(examples), one.towards)
            opposed, agreeing = np.flatnonzero(opposes), np.flatnonzero(~opposes)
            chosen = [*opposed[: self.effort * _OPPOSED], *agreeing[: self.effort * _AGREEING]]
            examples = [examples[n] for n in chosen]
        return self.bench.net_push(self.bench.trial(one.edit, examples), one.towards)

    def _p_value(self, push: Push) -> float:
        """A sign test. With labels alone a text can move only one way, so the agreeing ones count too."""
        shifts = push.shifts[push.is_opposed | (not self.bench.head.has_confidence)]
        pushed = shifts >= _LEAST_SHIFT * self.least_effect
        return p_of_at_least(int(pushed.sum()), int(np.count_nonzero(shifts)))


def _promise(push: Push) -> float:
    """A few texts may all have one answer."""
    size = push.size if push.is_opposed.any() else float(push.shifts.mean())
    return size if push.is_one_way else 0.0


def _past_the_opening(text: Text) -> Sequence[int]:
    def late() -> Iterator[int]:
        for segment in range(len(text.example.segments)):
            words = [n for n, unit in enumerate(text.units) if unit.segment == segment]
            yield from words[max([_OPENING, *(n + 1 for n in text.own)]) :]

    return list(late())
