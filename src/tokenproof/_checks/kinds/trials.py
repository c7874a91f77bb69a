"""Putting a kind's members into short texts, each against a word of like frequency at the same place."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from itertools import cycle, islice

import numpy as np

from tokenproof._checks.inquiry import Inquiry
from tokenproof._checks.kinds.effects import log_odds_of
from tokenproof._checks.kinds.kind import Kind
from tokenproof._checks.kinds.proposals import PACKED, Proposal
from tokenproof._checks.shifts import log_odds_by_direction
from tokenproof._checks.swaps import Slot
from tokenproof._data.examples import Example
from tokenproof._data.words import folded
from tokenproof._probing.edits import Probe, gaps_of, in_turns, without_words
from tokenproof._probing.measurements import Prober, count_within
from tokenproof._probing.substitutes import cased_like
from tokenproof._probing.texts import FEWEST_WORDS, Text
from tokenproof._statistics import p_above_zero

BENCH_TEXTS = 64
_SHORT, _WORDS_KEPT = 15, 10  # words on each side
_FEW_MARKS = 4  # a kind such as commas has no more members, and is tested over texts alone
_SCREENING_TEXTS = 4
_BANDS = (2, 10)  # how many texts hold a word that is not rare, and one that is common
_STRONG = 0.95  # the quantile from which a word does too much alone to serve for comparison


@dataclass(frozen=True)
class Trial:
    member: str
    probe: Probe
    control: Probe


@dataclass(frozen=True, eq=False)
class Tested:
    """A proposal, and how far each fresh member raised the log-odds over its control."""

    proposal: Proposal
    trials: list[Trial]
    rises: np.ndarray

    @property
    def kind(self) -> Kind:
        return self.proposal.kind

    @property
    def by_trial(self) -> list[tuple[str, float]]:
        return [(trial.member, rise) for trial, rise in zip(self.trials, self.rises.tolist(), strict=True)]

    @property
    def p_over_texts(self) -> float:
        return p_above_zero(self.rises)

    @property
    def p_over_members(self) -> float:
        """Each member counts once, or one strong word would confirm its whole kind."""
        are_few = self.kind.family == "shape" and len(self.kind.supply) <= _FEW_MARKS
        return 0 if are_few else p_above_zero(np.array(list(means_by_key(self.by_trial).values())))


def means_by_key(values: Iterable[tuple[str, float]]) -> dict[str, float]:
    by_key = defaultdict(list)
    for key, value in values:
        by_key[key].append(value)
    return {key: sum(found) / len(found) for key, found in by_key.items()}


@dataclass(frozen=True)
class Bench:
    """The texts in which members are tried. The first few screen kinds, and the others confirm them."""

    inquiry: Inquiry
    prober: Prober

    @classmethod
    def of(cls, inquiry: Inquiry, budget: float, fewest: int = 1) -> "Bench | None":
        """Each answer has its turn. Short texts come first, and longer ones are cut."""
        measured, by_answer = inquiry.prober.measured, defaultdict(list)
        lengths = np.array([len(text.words) / len({*text.sides}) for text in measured.texts])
        for i in np.lexsort((lengths > _SHORT, lengths < FEWEST_WORDS)):
            by_answer[measured.answer_numbers[i]].append(measured.texts[i])
        texts = islice(in_turns(sorted(by_answer.values(), key=len, reverse=True)), BENCH_TEXTS)
        rows = inquiry.model.encode(list(map(_shortened, texts)))
        least_cost = inquiry.prober.least_cost
        rows = rows[: count_within([max(len(row.ids), least_cost) for row in rows], budget)]
        if len(rows) < fewest:
            return None
        prober = inquiry.prober_of(rows)
        prober.least_cost, prober.spent = least_cost, max(prober.spent, least_cost * len(rows))
        return cls(inquiry, prober)

    def screened(self, proposals: Sequence[Proposal], budget: float) -> list[Proposal]:
        """With what a few of its proposers do together, in a text of each of two answers.

        Alone, a word cannot show that it pushes towards the answer which an empty text gets anyway.
        """
        measured, trials = self.prober.measured, dict[Proposal, list[Trial]]()
        for one in proposals:
            turns = (range(first, min(_SCREENING_TEXTS, len(measured.texts)), 2) for first in (0, 1))
            rows = [min(turn, key=partial(self._holds, one.kind)) for turn in turns if turn]
            trials[one] = [self._packed(one, i) for i in rows]
        self.run((trial for some in trials.values() for trial in some), "Screening kinds of word", budget)
        done = {one: some for one, some in trials.items() if self.done(some) == some}
        by_control = defaultdict(list)
        for trial in (trial for some in done.values() for trial in some):
            by_control[trial.control].append(trial.probe)
        # Any three words move a text a little, so each kind is set against the median of the others.
        usual = {
            control: np.median(log_odds_of(measured, [control] * 2 + probes * (not control.words)), axis=0)
            for control, probes in by_control.items()
        }

        def rescored(one: Proposal) -> Proposal:
            probed = log_odds_of(measured, [trial.probe for trial in done[one]])
            rises = (probed - [usual[trial.control] for trial in done[one]]).max(0)
            return replace(one, towards=list(self._intact)[int(rises.argmax())], strength=float(rises.max()))

        return sorted(map(rescored, done), key=lambda one: -one.promise)

    def _packed(self, proposal: Proposal, row: int) -> Trial:
        slot, members, plain = (
            self._slot(row, proposal.side),
            proposal.proposers[:PACKED],
            proposal.kind.plain,
        )
        control = slot.probe(row, " ".join(map(plain, members))) if plain else Probe.intact(row)
        return Trial(" ".join(members), slot.probe(row, " ".join(members)), control)

    def trials(self, proposal: Proposal, count: int) -> list[Trial]:
        """In texts that lack the kind, and that do not yet have the answer which it is said to push for."""
        kind, rows = proposal.kind, list(range(len(self.prober.texts)))
        rows = rows[_SCREENING_TEXTS:] or rows
        has_it = np.zeros(len(self.prober.texts), bool)
        if proposal.towards:
            log_odds = self._intact[proposal.towards]
            has_it = (log_odds >= np.median(log_odds)) & (log_odds > log_odds.min())
        rows.sort(key=lambda i: (self._holds(kind, i), has_it[i]))
        trials = []
        for i, member in zip(rows[:count], cycle(proposal.fresh), strict=False):
            slot = self._slot(i, proposal.side)
            trials.append(Trial(member, slot.probe(i, member), slot.probe(i, self._control(kind, member, i))))
        return trials

    def run(self, trials: Iterable[Trial], title: str, budget: float) -> None:
        self.prober.measure((p for one in trials for p in (one.probe, one.control)), title, budget)

    def done(self, trials: Iterable[Trial]) -> list[Trial]:
        return [
            one for one in trials if one.probe in self.prober.measured and one.control in self.prober.measured
        ]

    def tested(self, proposal: Proposal, trials: Iterable[Trial]) -> Tested:
        done = self.done(trials)
        return Tested(proposal, done, self.rises(done)[proposal.towards])

    def rises(self, trials: Sequence[Trial]) -> dict[str, np.ndarray]:
        """In each direction, what each member does over its control."""
        measured = self.prober.measured
        put_in = log_odds_of(measured, [one.probe for one in trials])
        controls = log_odds_of(measured, [one.control for one in trials])
        return dict(zip(self._intact, (put_in - controls).T, strict=True))

    @cached_property
    def _intact(self) -> dict[str, np.ndarray]:
        return log_odds_by_direction(self.prober.measured.head, self.prober.measured.intact)

    def _holds(self, kind: Kind, row: int) -> bool:
        return any(map(kind.holds, self.prober.texts[row].example.segments))

    @cached_property
    def _slot(self) -> Callable[[int, int], Slot]:
        """One place in each text serves every kind, so that they share their controls."""
        return cache(self._drawn_slot)

    def _drawn_slot(self, row: int, side: int) -> Slot:
        text = self.prober.texts[row]
        if text.own and side == 0:
            return Slot(text, (tuple(text.own),))
        gaps = [n for n in gaps_of(text) if text.sides[n] == side]
        inner = gaps[1:] or gaps or [len(text.units)]
        return Slot(text, gap=inner[np.random.default_rng([self.inquiry.seed, row]).integers(len(inner))])

    def _control(self, kind: Kind, member: str, row: int) -> str:
        """The member made plain, or a word in the same case that about as many of the texts hold."""
        if kind.plain:
            return kind.plain(member)
        words = self._controls[self._band(folded(member))]
        cased = (cased_like(member, words[(row + n) % len(words)]) for n in range(len(words)))
        return next((word for word in cased if not kind.holds(word)), "")

    def _band(self, word: str) -> int:
        return bisect_right(_BANDS, self._counts[word])

    @cached_property
    def _counts(self) -> Counter[str]:
        return Counter(word for text in self.inquiry.prober.texts for word in text.places)

    @cached_property
    def _controls(self) -> list[list[str]]:
        """For each band of frequency, in random order."""
        strength = self.inquiry.evidence.lexicon.strength
        most = np.quantile(list(strength.values()), _STRONG)
        words = [word for word in self._counts if word.isalpha() and strength.get(word, 0) <= most]
        words = [words[n] for n in np.random.default_rng(self.inquiry.seed).permutation(len(words))]
        return [[word for word in words if self._band(word) == n] or words for n in range(len(_BANDS) + 1)]


def _shortened(text: Text) -> Example:
    """The first words of each side, or those around an entity."""
    centre = text.own[0] if text.own else 0
    by_side = defaultdict(list)
    for n in sorted(range(len(text.units)), key=lambda n: abs(n - centre)):
        by_side[text.sides[n]].append(n)
    far = {n for words in by_side.values() for n in words[_WORDS_KEPT:]}
    return without_words(text, far - {*text.own})
