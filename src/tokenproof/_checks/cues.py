"""Finding the words that each answer rests on, with a few probes a text.

No explanation has a say in it, so a method can neither steer the search nor be favoured by it.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from tokenproof._probing.edits import Probe, in_turns
from tokenproof._probing.lexicon import Lexicon
from tokenproof._probing.measurements import Prober
from tokenproof._probing.substitutes import Editor, WordEffect
from tokenproof._probing.texts import FEWEST_UNITS

ROUNDING = 1e-4
_SINGLE_CUES = 2
_GROUP_SIZES = (2, 4, 12)
_WEAKEST_CUE = 0.25  # of the strongest in its text
_FEWEST_TEXTS = 4  # of a word that is screened
_TEXTS_PER_SCREENING, _MOST_SCREENINGS, _CONFIRMATIONS = 20, 4, 3
_FOLLOWED_RATE = 0.3
_TEXTS_TO_TEST = 10
_FULLY_PROBED_TEXTS, _MOST_SINGLES = 8, 16


@dataclass(frozen=True)
class CueSearch:
    prober: Prober
    lexicon: Lexicon
    editor: Editor

    @cached_property
    def rows(self) -> list[int]:
        return [i for i, text in enumerate(self.prober.texts) if len(text.words) >= FEWEST_UNITS[text.unit]]

    @cached_property
    def rows_holding(self) -> dict[str, list[int]]:
        rows = defaultdict(list)
        for i in self.rows:
            for word in self.prober.texts[i].places:
                rows[word].append(i)
        return dict(rows)

    def cues(self, text: int) -> list[str]:
        """The words that back the text's answer on their own, strongest first."""
        support, places = self.lexicon.support[text], self.prober.texts[text].places
        first, *others = self._by_support(text)
        return [first, *(word for word in others if support[places[word][0]] > _WEAKEST_CUE * support.max())]

    def follow_cues(self) -> dict[int, list[str]]:
        """Take out the strongest cues, singly and then together. Returns the groups that broke an answer."""
        cues = {i: self.cues(i) for i in self.rows}
        standing = self.rows
        for place in range(_SINGLE_CUES):
            singles = (self.editor.probe(i, [cues[i][place]]) for i in standing if len(cues[i]) > place)
            self.prober.measure(singles, f"Taking out cue {place + 1}")
            standing = [i for i in standing if not self.is_settled(i)]
        groups, smaller = dict[int, list[str]](), 1
        for size in _GROUP_SIZES:
            tried = {i: cues[i][:size] for i in standing if len(cues[i]) > smaller and i not in groups}
            probes = {i: self.editor.probe(i, group) for i, group in tried.items()}
            self.prober.measure(probes.values(), f"Taking out {size} cues at once")
            groups |= {i: group for i, group in tried.items() if self._breaks(probes[i])}
            smaller = size
        backups = (self.editor.probe(i, group[1:]) for i, group in groups.items())
        self.prober.measure(backups, "Taking out the backups")
        return groups

    def screen(self, budget: float) -> None:
        """Try every recurring word in context, since some do nothing alone, and follow those that matter.

        A word that breaks an answer is tried on other rows, and in all its rows if it does so again.
        """
        recurring = self._by_association()
        tries = {
            w: min(_MOST_SCREENINGS, 1 + len(self.rows_holding[w]) // _TEXTS_PER_SCREENING) for w in recurring
        }
        self._try(recurring, tries, "Screening the words", budget)
        suspects = [word for word in recurring if any(self._outcomes(word))]
        self._try(suspects, {w: tries[w] + _CONFIRMATIONS for w in suspects}, "Confirming words", budget / 2)
        outcomes = {word: self._outcomes(word) for word in suspects}
        followed = [w for w, broke in outcomes.items() if sum(broke) > 1 and np.mean(broke) >= _FOLLOWED_RATE]
        self._try(followed, dict.fromkeys(followed, len(self.rows)), "Following words", budget)

    def follow_rare_cues(self, groups: dict[int, list[str]], budget: float) -> None:
        """A word that has mattered in a few texts is tried in its others, so that it can be tested."""
        mattered = Counter(
            effect.word
            for i, effects in self.effects(groups).items()
            for effect in effects
            if effect.fall >= self.half_answer(i) / 2
        )
        rare = [word for word, texts in mattered.items() if 1 < texts < _TEXTS_TO_TEST]
        rare.sort(key=lambda word: -mattered[word] / len(self.rows_holding[word]))
        probes = (self.editor.probe(i, [w]) for w in rare for i in self.rows_holding[w] if self._backs(i, w))
        self.prober.measure(probes, "Following rare cues", budget)

    def try_other_words(self, rows: Sequence[int], budget: float) -> None:
        """Each text's words in turn, the likeliest first."""
        by_text = (
            [self.editor.probe(i, [word]) for word in self._by_support(i)[:_MOST_SINGLES]] for i in rows
        )
        self.prober.measure(in_turns(by_text), "Taking out other words", budget)

    def probe_a_few_fully(self, budget: float) -> None:
        """For the agreement with occlusion, which needs words of every strength."""
        rows = self.rows[:_FULLY_PROBED_TEXTS]
        words = ((i, word) for i in rows for word in [*self.prober.texts[i].places][:_MOST_SINGLES])
        self.prober.measure(
            (self.editor.probe(i, [word]) for i, word in words), "Taking out every word", budget
        )

    def effects(self, groups: dict[int, list[str]]) -> dict[int, list[WordEffect]]:
        """Per text, every word that was tried. A cue counts for what it does alone or without its backups."""
        measured, tried = self.prober.measured, {i: dict[str, WordEffect]() for i in self.rows}

        def note(text: int, word: str, backups: Sequence[str]) -> None:
            fall, known = self.editor.effect(text, word, backups), tried[text].get(word)
            if fall > (known.fall if known else -np.inf):
                tried[text][word] = WordEffect(word, fall, tuple(backups))

        for probe in measured:
            if probe.operation == self.editor.edit and probe.text in tried:
                note(probe.text, measured.texts[probe.text].words[probe.words[0]], ())
        for i, group in groups.items():
            for word in group[:_SINGLE_CUES]:
                note(i, word, [other for other in group if other != word])
        return {i: list(words.values()) for i, words in tried.items()}

    def is_settled(self, text: int) -> bool:
        """Whether a single word was found to break the answer."""
        return any(self._breaks(self.editor.probe(text, [word])) for word in self.prober.texts[text].places)

    def half_answer(self, text: int) -> float:
        """In log-odds. Anything would tip an unsure answer, so it counts as half of a typical one."""
        measured = self.prober.measured
        return max(max(float(measured.margins[text]), self._typical / 2, ROUNDING) / 2, measured.head.jitter)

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

    def _try(self, words: Sequence[str], rows_each: dict[str, int], title: str, budget: float) -> None:
        by_word = [[self.editor.probe(i, [w]) for i in self.rows_holding[w][: rows_each[w]]] for w in words]
        self.prober.measure(in_turns(by_word), title, budget)

    def _outcomes(self, word: str) -> list[bool]:
        probes = (self.editor.probe(i, [word]) for i in self.rows_holding[word])
        return [self._breaks(probe) for probe in probes if probe in self.prober.measured]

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
