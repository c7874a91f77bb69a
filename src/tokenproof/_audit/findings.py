"""From a suspect word or position to what a reviewer reads: its figures, and sentences that show it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from tokenproof._audit import discrepancies
from tokenproof._audit.discrepancies import Suspect
from tokenproof._audit.figures import Excerpt, PositionDiscrepancy, ShownWord, WordDiscrepancy, WordRanks
from tokenproof._audit.probes import Probes
from tokenproof._audit.ranks import Occurrences, Ranks
from tokenproof._audit.texts import PerWord
from tokenproof._comparison.bootstrap import mean_interval

_EXAMPLES = 3
_CONTEXT_WORDS = 20
_MOST_WORDS = 1000


@dataclass(frozen=True)
class Finder:
    """For one method."""

    probes: Probes
    found: Occurrences
    method: str
    scores: PerWord
    reference_scores: PerWord | None
    seed: int

    def concealed(self) -> list[WordDiscrepancy]:
        suspects = discrepancies.concealed(self.found, self.method)
        support = np.maximum(self.found.support, self.found.support_alone)
        return [WordDiscrepancy(word=own.key, **self._figures(own, support)) for own in suspects]

    def decoys(self) -> list[WordDiscrepancy]:
        suspects = discrepancies.decoys(self.found, self.method)
        return [WordDiscrepancy(word=own.key, **self._figures(own, self.found.influence)) for own in suspects]

    def positions(self) -> list[PositionDiscrepancy]:
        suspects = discrepancies.favoured_positions(self.found, self.method)
        return [
            PositionDiscrepancy(position=own.key, **self._figures(own, self.found.influence))
            for own in suspects
        ]

    def _figures(self, suspect: Suspect[Any], relied: np.ndarray) -> dict[str, Any]:
        places = suspect.places
        shown = self.found.shown[self.method].mid[places]
        return {
            "rows": len(places),
            "shown": shown.mean(),
            "shown_interval": mean_interval(shown, self.seed),
            "relied": relied[places].mean(),
            "q_value": suspect.q_value,
            "decisive": suspect.decisive,
            "shown_by_reference": self._shown_by_reference(places),
            # The texts are in random order, so these are typical and not the most striking.
            "examples": [self._excerpt(place) for place in places[:_EXAMPLES]],
        }

    def _shown_by_reference(self, places: np.ndarray) -> float | None:
        percentiles = []
        for i, word in zip(self.found.text[places], self.found.word[places], strict=True):
            if self.reference_scores is not None and (read := ~np.isnan(self.reference_scores[i]))[word]:
                percentiles.append(Ranks.of([self.reference_scores[i]], [read]).mid[read[:word].sum()])
        return float(np.mean(percentiles)) if percentiles else None

    def _excerpt(self, place: int) -> Excerpt:
        i, word = self.found.text[place], self.found.word[place]
        text, effects = self.probes.answers.texts[i], self.probes.effects[i]
        segment = text.units[word].segment
        near = [
            n for n, u in enumerate(text.units) if u.segment == segment and abs(n - word) <= _CONTEXT_WORDS
        ]
        whole, start, end = (
            text.encoded.example.segments[segment],
            text.units[near[0]].start,
            text.units[near[-1]].end,
        )
        before, after = "… " * bool(whole[:start].strip()), " …" * bool(whole[end:].strip())
        shift = len(before) - start
        return Excerpt(
            row=text.encoded.example.row,
            prediction=self.probes.answers.prediction(i),
            text=before + whole[start:end] + after,
            words=[
                ShownWord(
                    start=text.units[n].start + shift,
                    end=text.units[n].end + shift,
                    score=self.scores[i][n],
                    effect=None if np.isnan(effects[n]) else effects[n],
                    marked=bool(n == word),
                )
                for n in near
            ],
        )


def word_ranks(found: Occurrences) -> list[WordRanks]:
    """The commonest words' mean percentiles, by effect and under each method."""
    rows = {word: len(set(found.text[own])) for word, own in found.by_word.items()}
    common = sorted(
        (word for word in rows if rows[word] >= discrepancies.FEWEST_ROWS), key=lambda w: -rows[w]
    )
    shown: Mapping[str, np.ndarray] = {method: ranks.mid for method, ranks in found.shown.items()}
    return [
        WordRanks(
            word=word,
            rows=rows[word],
            relied=round(found.support[found.by_word[word]].mean(), 1),
            shown={method: round(own[found.by_word[word]].mean(), 1) for method, own in shown.items()},
        )
        for word in common[:_MOST_WORDS]
    ]
