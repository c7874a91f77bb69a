"""Words that act together: screened in a few texts, and confirmed in others.

With F the fall in the answer's log-odds when words are taken out, the synergy of a and b is
F(a) + F(b) − F(a, b). It is zero if their effects add up, and is their joint effect if each needs the other.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from tokenproof._probing.edits import Probe, in_turns
from tokenproof._probing.measurements import Prober
from tokenproof._probing.texts import PerWord
from tokenproof._shortcuts.figures import Interaction
from tokenproof._shortcuts.shifts import examples_of, shrunk
from tokenproof._shortcuts.suspects import Suspect, suspects_among
from tokenproof._statistics.bootstrap import estimate
from tokenproof._statistics.figures import Share
from tokenproof._statistics.shares import share_of

_MOST_SUSPECTS, _MOST_CONFIRMED = 200, 16
_SCREENINGS, _CONFIRMATIONS, _EXCHANGES = 2, 12, 6
_SCREENING, _CONFIRMING, _ORDERING = 0.5, 0.4, 0.1  # of the budget
_FEWEST_CONFIRMATIONS = 2
_ADJACENT = 0.7  # of its texts, for a phrase


@dataclass(frozen=True)
class InteractionSearch:
    prober: Prober
    taking_out: Callable[[int, Sequence[str]], Probe]
    """The probe that takes these words out of a text."""
    least_effect: float
    scores: Mapping[str, PerWord]
    top_words: Callable[[int], int]
    """How many words a reader sees in a text of so many."""
    seed: int

    def run(self, effects: Mapping[int, Mapping[str, float]], budget: float) -> list[Interaction]:
        """Strongest first. `effects` is what is known of single words in each text."""
        answers = self.prober.measured.answer_numbers
        suspects = suspects_among(self.prober.texts, answers, effects, _MOST_SUSPECTS)
        screenings = ((one, i) for one in suspects for i in self._screening_rows(one))
        self._measure(screenings, "Screening pairs of words", _SCREENING * budget)

        promise = [self._shrunk(one, self._synergies(one, self._screening_rows(one))) for one in suspects]
        ranked = [suspects[n] for n in np.argsort(promise, kind="stable")[::-1] if promise[n] > 0]
        chosen = [one for one in ranked if self._acted_in(one, self._screening_rows(one))][:_MOST_CONFIRMED]
        confirmations = in_turns([[(one, i) for i in self._confirming_rows(one)] for one in chosen])
        self._measure(confirmations, "Confirming pairs of words", _CONFIRMING * budget)

        confirmed = list(filter(self._is_confirmed, chosen))
        exchanges = in_turns([self._exchanges(one) for one in confirmed if not self._is_phrase(one)])
        self.prober.measure(exchanges, "Exchanging words", _ORDERING * budget)
        return sorted(map(self._interaction, confirmed), key=lambda found: -found.effect)

    def _screening_rows(self, suspect: Suspect) -> list[int]:
        """A pair that many texts hold may decide only some of them, and gets twice as many."""
        is_common = len(suspect.rows) >= 2 * _SCREENINGS + _CONFIRMATIONS
        return suspect.rows[: _SCREENINGS * (1 + is_common)]

    def _confirming_rows(self, suspect: Suspect) -> list[int]:
        return suspect.rows[len(self._screening_rows(suspect)) :][:_CONFIRMATIONS]

    def _probes(self, suspect: Suspect, row: int) -> list[Probe]:
        a, b = suspect.words
        return [self.taking_out(row, words) for words in ([a], [b], [a, b])]

    def _measure(self, trials: Iterable[tuple[Suspect, int]], title: str, budget: float) -> None:
        self.prober.measure((probe for trial in trials for probe in self._probes(*trial)), title, budget)

    def _synergies(self, suspect: Suspect, rows: Sequence[int]) -> dict[int, float]:
        """In the rows that the budget reached."""
        found = {}
        for row in rows:
            a, b, both = (self.prober.measured.fall(probe) for probe in self._probes(suspect, row))
            if not np.isnan(a + b + both):
                found[row] = a + b - both
        return found

    def _acted_in(self, suspect: Suspect, rows: Sequence[int]) -> list[int]:
        return [
            row for row, synergy in self._synergies(suspect, rows).items() if synergy >= self.least_effect
        ]

    def _shrunk(self, suspect: Suspect, synergies: Mapping[int, float]) -> float:
        return shrunk(float(np.mean(list(synergies.values()) or [0])), len(suspect.rows))

    def _is_confirmed(self, suspect: Suspect) -> bool:
        rows = self._confirming_rows(suspect)
        if len(self._acted_in(suspect, rows)) < _FEWEST_CONFIRMATIONS:
            return False
        synergy = estimate(list(self._synergies(suspect, rows).values()), self.seed)
        is_sure = synergy.interval is not None and synergy.interval[0] > 0
        return is_sure and (synergy.mean or 0) >= self.least_effect

    def _as_they_stand(self, suspect: Suspect, row: int) -> tuple[str, ...]:
        return tuple(sorted(suspect.words, key=lambda word: self.prober.texts[row].places[word][0]))

    def _is_phrase(self, suspect: Suspect) -> bool:
        def are_adjacent(row: int) -> bool:
            a, b = (self.prober.texts[row].places[word] for word in suspect.words)
            return any(abs(m - n) == 1 for m in a for n in b)

        rows = self._acted_in(suspect, suspect.rows)
        return bool(np.mean(list(map(are_adjacent, rows))) >= _ADJACENT)

    def _exchanges(self, suspect: Suspect) -> list[Probe]:
        """The two words in each other's places, in texts that hold each once."""
        probes = []
        for row in self._acted_in(suspect, suspect.rows):
            text = self.prober.texts[row]
            places = tuple(sorted(n for word in suspect.words for n in text.places[word]))
            if len(places) == 2:
                probes.append(Probe(row, "replace", places, tuple(map(text.spelling, reversed(places)))))
        return probes[:_EXCHANGES]

    def _kind(self, suspect: Suspect) -> Literal["phrase", "pair", "order"]:
        if self._is_phrase(suspect):
            return "phrase"
        measured = self.prober.measured
        exchanges = [probe for probe in self._exchanges(suspect) if probe in measured]
        falls = sum(measured.fall(probe) for probe in exchanges)
        synergies = sum(self._synergies(suspect, [probe.text for probe in exchanges]).values())
        return "order" if exchanges and falls >= synergies / 2 else "pair"

    def _interaction(self, suspect: Suspect) -> Interaction:
        measured, kind = self.prober.measured, self._kind(suspect)
        synergies = self._synergies(suspect, self._confirming_rows(suspect))
        acted = self._acted_in(suspect, suspect.rows)
        towards = Counter(map(measured.answer, acted)).most_common(1)[0][0]
        arguing = [row for row in acted if measured.answer(row) == towards]
        words = Counter(self._as_they_stand(suspect, row) for row in arguing).most_common(1)[0][0]
        # The more telling of the two removals in each text.
        removals = [max(self._probes(suspect, row)[:2], key=measured.fall) for row in arguing]
        intact = measured.intact[arguing]
        flips = measured.head.flips(measured.logits(removals), intact)
        return Interaction(
            words=list(words),
            kind=kind,
            effect=self._shrunk(suspect, synergies),
            towards=towards,
            synergy=estimate(list(synergies.values()), self.seed),
            rows=len(suspect.rows),
            shown_by={name: self._shown(suspect, acted, scores) for name, scores in self.scores.items()},
            examples=examples_of(measured, removals, intact, flips),
        )

    def _shown(self, suspect: Suspect, rows: Sequence[int], scores: PerWord) -> Share:
        """By size, since a reader also notices a word that is shown against the answer, as in "not good"."""

        def shows_both(row: int) -> bool:
            words, sizes = self.prober.texts[row].words, np.abs(scores[row])
            top = np.argsort(-sizes, kind="stable")[: self.top_words(len(words))]
            return set(suspect.words) <= {words[n] for n in top if sizes[n] > 0}

        return share_of(sum(map(shows_both, rows)), len(rows))
