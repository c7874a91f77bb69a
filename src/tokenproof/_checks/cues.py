"""Finding the words that each answer rests on, with a few probes a text.

No explanation has a say in it, so a method can neither steer the search nor be favoured by it.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property

import numpy as np
import scipy

from tokenproof._probing.edits import Probe, in_turns
from tokenproof._probing.lexicon import Lexicon
from tokenproof._probing.measurements import Measurements, Prober
from tokenproof._probing.substitutes import Editor, WordEffect
from tokenproof._probing.texts import FEWEST_UNITS, Text

ROUNDING = 1e-4
_SINGLE_CUES = 2
_GROUP_SIZES = (2, 4, 12)
_WEAKEST_CUE = 0.25  # of the strongest in its text
_FEWEST_TEXTS = 4  # of a word that is screened
_TEXTS_PER_SCREENING, _MOST_SCREENINGS, _CONFIRMATIONS = 20, 4, 3
_FOLLOWED_RATE = 0.3
_TEXTS_TO_TEST = 10
_RARE_CUES = 0.3
"""What following them may read, as a share of the searched texts' own tokens."""
_FULLY_PROBED_TEXTS, _MOST_SINGLES = 8, 16


def is_long_enough(text: Text) -> bool:
    return len(text.words) >= FEWEST_UNITS[text.unit]


@dataclass(frozen=True)
class CueSearch:
    prober: Prober
    lexicon: Lexicon
    editor: Editor
    screening_budget: float
    """The tokens for each step of screening."""
    _tried: dict[int, dict[str, WordEffect]] = field(default_factory=lambda: defaultdict(dict))
    """By the search itself, and not for a method's sake."""
    _groups: dict[int, list[str]] = field(default_factory=dict)
    """For each text that no single cue decides, the cues that broke its answer together."""
    _searched: set[int] = field(default_factory=set)
    """The texts whose cues have been followed."""
    _acting: list[str] = field(default_factory=list)
    """The words that broke several answers in screening."""

    @cached_property
    def rows(self) -> list[int]:
        return [i for i, text in enumerate(self.prober.texts) if is_long_enough(text)]

    @cached_property
    def rows_holding(self) -> dict[str, list[int]]:
        """The shortest first, since they cost least."""
        rows = defaultdict(list)
        for i in sorted(self.rows, key=lambda i: self.prober.texts[i].tokens):
            for word in self.prober.texts[i].places:
                rows[word].append(i)
        return dict(rows)

    @cached_property
    def cues(self) -> Callable[[int], list[str]]:
        """For a text, the words that back its answer on their own, strongest first."""
        return cache(self._cues)

    def measure(self, probes: Iterable[Probe], title: str, budget: float = math.inf) -> None:
        probes = list(probes)
        self.prober.measure(probes, title, budget)
        self.take_note(probes)

    def take_note(self, probes: Iterable[Probe]) -> None:
        """Of each word that one of them takes out alone."""
        for probe in probes:
            if probe.operation == self.editor.edit and probe.words:
                self._note(probe.text, self.prober.texts[probe.text].words[probe.words[0]])

    def follow_cues(self, rows: Sequence[int]) -> None:
        """Take out the strongest cues, singly and then together."""
        rows = [i for i in dict.fromkeys(rows) if i not in self._searched]
        self._searched.update(rows)
        cues, texts = {i: self.cues(i) for i in rows}, self.prober.texts
        acting = (self.editor.probe(i, [w]) for i in rows for w in self._acting if w in texts[i].places)
        self.measure(acting, "Following words", self.screening_budget)
        for place in range(_SINGLE_CUES):
            singles = (self.editor.probe(i, [cues[i][place]]) for i in rows if len(cues[i]) > place)
            self.measure(singles, f"Taking out cue {place + 1}")
            rows = [i for i in rows if not self.is_settled(i)]
        groups, smaller = dict[int, list[str]](), 1
        for size in _GROUP_SIZES:
            tried = {i: cues[i][:size] for i in rows if len(cues[i]) > smaller and i not in groups}
            probes = {i: self.editor.probe(i, group) for i, group in tried.items()}
            self.prober.measure(probes.values(), f"Taking out {size} cues at once")
            groups |= {i: group for i, group in tried.items() if self._breaks(probes[i])}
            smaller = size
        backups = (self.editor.probe(i, group[1:]) for i, group in groups.items())
        self.prober.measure(backups, "Taking out the backups")
        for i, group in groups.items():
            for word in group[:_SINGLE_CUES]:
                self._note(i, word, [other for other in group if other != word])
        self._groups.update(groups)

    def screen(self) -> None:
        """Try every recurring word in context, since some do nothing alone, and follow those that matter.

        A word that breaks an answer is tried on other rows. If it does so again, it is taken out of
        every text that is searched.
        """
        recurring, budget = self._by_association(), self.screening_budget
        tries = {
            w: min(_MOST_SCREENINGS, 1 + len(self.rows_holding[w]) // _TEXTS_PER_SCREENING) for w in recurring
        }
        screened = self.prober.screen(self._singles(tries), "Screening the words", budget)
        suspects = {w: n + _CONFIRMATIONS for w, n in tries.items() if any(self._outcomes(w, screened))}
        self.measure(self._singles(suspects), "Confirming words", budget)
        outcomes = {word: self._outcomes(word, self.prober.measured) for word in suspects}
        self._acting.extend(
            w for w, broke in outcomes.items() if sum(broke) > 1 and np.mean(broke) >= _FOLLOWED_RATE
        )
        self.measure(self._singles(dict.fromkeys(self._acting, _TEXTS_TO_TEST)), "Following words", budget)

    def follow_rare_cues(self, searched: Sequence[int]) -> None:
        """A word that has mattered in a few texts is tried in its others, so that it can be tested."""
        mattered = Counter(
            effect.word
            for i, effects in self.effects().items()
            for effect in effects
            if effect.fall >= self.half_answer(i) / 2
        )
        rare = [word for word, texts in mattered.items() if 1 < texts < _TEXTS_TO_TEST]
        rare.sort(key=lambda word: -mattered[word] / len(self.rows_holding[word]))
        probes = (self.editor.probe(i, [w]) for w in rare for i in self.rows_holding[w] if self._backs(i, w))
        budget = _RARE_CUES * sum(self.prober.texts[i].tokens for i in searched)
        self.measure(probes, "Following rare cues", budget)

    def try_other_words(self, rows: Sequence[int], budget: float) -> None:
        """Each text's words in turn, the likeliest first."""
        by_text = (
            [self.editor.probe(i, [word]) for word in self._by_support(i)[:_MOST_SINGLES]] for i in rows
        )
        self.measure(in_turns(by_text), "Taking out other words", budget)

    def probe_a_few_fully(self, budget: float) -> None:
        """For the agreement with occlusion, which needs words of every strength."""
        rows = self.rows[:_FULLY_PROBED_TEXTS]
        words = ((i, word) for i in rows for word in [*self.prober.texts[i].places][:_MOST_SINGLES])
        self.measure((self.editor.probe(i, [word]) for i, word in words), "Taking out every word", budget)

    def effects(self) -> dict[int, list[WordEffect]]:
        """Per text, every word that was tried."""
        return {i: list(self._tried[i].values()) for i in self.rows}

    def is_settled(self, text: int) -> bool:
        """Whether a single word, or a group of cues, was found to break the answer."""
        singles = (self.editor.probe(text, [word]) for word in self._tried[text])
        return text in self._groups or any(map(self._breaks, singles))

    def may_rest_on(self, text: int, word: str, least_effect: float) -> bool:
        """Whether the word has an effect in the text, or could be found to if the text were searched."""
        known = self._tried[text].get(word)
        if known and known.fall >= least_effect:
            return True
        is_cue = word in self.cues(text)[:_SINGLE_CUES]
        return text not in self._searched and (is_cue or (word in self._acting and not known))

    def resting_on(self, wanted: Collection[tuple[int, str]], least_effect: float) -> list[int]:
        """Those of the texts in which their word has an effect. Each is probed only until that is known."""

        def hopeful() -> list[int]:
            return [i for i, word in wanted if self.may_rest_on(i, word, least_effect)]

        self.measure((self.editor.probe(i, [word]) for i, word in wanted), "Following words in doubt")
        self.follow_cues(hopeful())
        return hopeful()

    def half_answer(self, text: int) -> float:
        """In log-odds. Anything would tip an unsure answer, so it counts as half of a typical one."""
        measured = self.prober.measured
        return max(max(float(measured.margins[text]), self._typical / 2, ROUNDING) / 2, measured.head.jitter)

    def _cues(self, text: int) -> list[str]:
        support, places = self.lexicon.support[text], self.prober.texts[text].places
        (first, *others), least = self._by_support(text), _WEAKEST_CUE * support.max()
        return [first, *(word for word in others if support[places[word][0]] > least)]

    def _note(self, text: int, word: str, backups: Sequence[str] = ()) -> None:
        """A cue counts for what it does alone or without its backups, whichever is more."""
        fall, known = self.editor.effect(text, word, backups), self._tried[text].get(word)
        if fall > (known.fall if known else -np.inf):
            self._tried[text][word] = WordEffect(word, fall, tuple(backups))

    def _backs(self, text: int, word: str) -> bool:
        return bool(self.lexicon.support[text][self.prober.texts[text].places[word][0]] > 0)

    def _by_support(self, text: int) -> list[str]:
        order = np.argsort(-self.lexicon.support[text], kind="stable")
        return list(dict.fromkeys(self.prober.texts[text].words[n] for n in order))

    def _breaks(self, probe: Probe) -> bool:
        return self.prober.measured.fall(probe) >= self.half_answer(probe.text)

    @cached_property
    def _typical(self) -> float:
        return float(np.median(self.prober.measured.margins))

    def _singles(self, rows_each: Mapping[str, int]) -> Iterator[Probe]:
        return in_turns(
            [self.editor.probe(i, [w]) for i in self.rows_holding[w][:n]] for w, n in rows_each.items()
        )

    def _outcomes(self, word: str, measured: Measurements) -> list[bool]:
        probes = (self.editor.probe(i, [word]) for i in self.rows_holding[word])
        return [measured.fall(probe) >= self.half_answer(probe.text) for probe in probes if probe in measured]

    def _by_association(self) -> list[str]:
        """The recurring words, by χ² against the model's answers."""
        words = [word for word, rows in self.rows_holding.items() if len(rows) >= _FEWEST_TEXTS]
        if not words:
            return []
        answers = self.prober.measured.answer_numbers
        totals = np.bincount(answers)
        observed = np.array(
            [np.bincount(answers[self.rows_holding[w]], minlength=len(totals)) for w in words]
        )
        expected = observed.sum(1, keepdims=True) * totals / totals.sum()
        chi_squared = scipy.stats.chisquare(observed, expected, axis=1).statistic
        return [words[n] for n in np.argsort(-chi_squared, kind="stable")]
