"""The method `sources`: the parts of a context that a statement rests on, for the cost of a few edits.

A proposal ranks every unit, and edits choose among its best. The unit that is chosen stays deleted while the
next is sought, so a sentence that only backs up another is found too.
"""

from bisect import bisect_right
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import groupby
from typing import NamedTuple

import numpy as np

from tokenproof._attribution.options import Scored
from tokenproof._base.progress import Advance
from tokenproof._data.words import sentence_spans
from tokenproof._models.encoded import Encoded
from tokenproof._models.model import Model
from tokenproof._probing.corpus import Corpus
from tokenproof._probing.edits import without_words
from tokenproof._probing.settings import SOURCES
from tokenproof._probing.texts import Text

Units = frozenset[int]
Propose = Callable[[Units], np.ndarray | None]
"""How much each unit seems to matter once these are deleted. None if that cannot be told."""

_USUAL_SOURCES = 3  # are sought whatever each adds, since a backup does nothing until the others are gone
_MOST_SOURCES = 8
_CANDIDATES = (3, 2, 2)  # the most that are tried for the first source, the second, and each later one
_RIVAL = 0.3  # of the best estimate, for a unit to be tried too
_FAINT = 0.1  # of the largest fall. Past the usual sources, one that adds less is the last.
_LEAST_TRIED = 0.3  # log-odds. Once there is a source, a lower estimate is not worth an edit.
_LEAST_FALL = 1.0  # log-odds. A smaller one can come from any change of the context.
_RUN, _OPENED = 6, 2  # sentences that are first deleted together, and the parts that are then looked into
_LONG = 20  # sentences, past which it costs too much to delete each part in turn
_STEP = 0.99  # keeps in order the scores that would otherwise tie


def sources_of(corpus: Corpus, advance: Advance) -> list[Scored]:
    scored = []
    for row, text in zip(corpus.rows, corpus.texts, strict=True):
        search = Search(text, partial(_log_odds, corpus.model, text))
        scores, measured = search.scores(partial(_by_gates, corpus.model, row, text))
        scored.append(
            Scored(
                search.log_odds([frozenset()]),
                classes=np.ones(1),
                scores={SOURCES: text.by_token(scores)},
                diagnostics={},
                measured=text.by_token(measured) > 0,
            )
        )
        advance(1 / len(corpus.rows))
    return scored


def _log_odds(model: Model, text: Text, deletions: Sequence[Units]) -> np.ndarray:
    return model.logits([without_words(text, gone) if gone else text.example for gone in deletions])[:, 0]


def _by_gates(model: Model, row: Encoded, text: Text, gone: Units) -> np.ndarray | None:
    from tokenproof._attribution.gates import gate_scores  # it needs torch

    assert model.inside, "only a network gives the probability of an answer that is already written"
    by_token = gate_scores(model.inside.network, row, [at for n in gone for at in text.units[n].tokens])
    return None if by_token is None else text.by_word(by_token)


class Chain(NamedTuple):
    """Units that were deleted one after another."""

    units: list[int]
    falls: list[float]
    """In the log-odds, once each and all those before it are gone."""
    estimates: np.ndarray
    """The last proposal, which ranks the other units."""

    @property
    def worth(self) -> float:
        """The fall from its top unit, and that from its top few."""
        return self.falls[0] + self.falls[:_USUAL_SOURCES][-1]

    def scores(self) -> np.ndarray:
        """What each unit adds to the fall. The estimates are scaled down, if need be, to stay below those."""
        gains = _shared(np.diff(self.falls, prepend=0))
        scores = self.estimates.copy()
        scores[self.units] = 0
        ceiling = _STEP * min(gains[gains > 0], default=0)
        if scores.max() > ceiling > 0:
            scores[scores > 0] *= ceiling / scores.max()
        scores[self.units] = gains
        return scores


def _shared(gains: np.ndarray) -> np.ndarray:
    """A unit that adds more than those before it was backing them up, so they share what they do together."""
    pools: list[list[float]] = []
    for gain in gains.tolist():
        pools.append([gain])
        while pools[1:] and _shares(pools[-1])[0] >= _shares(pools[-2])[-1]:
            pools[-2:] = [pools[-2] + pools[-1]]
    return np.concatenate(list(map(_shares, pools)))


def _shares(pool: list[float]) -> np.ndarray:
    weights = _STEP ** (np.arange(len(pool)) * np.sign(sum(pool)))
    return sum(pool) * weights / weights.sum()


@dataclass(frozen=True)
class Search:
    text: Text
    log_odds: Callable[[Sequence[Units]], np.ndarray]
    """The statement's, with each of these sets deleted. It remembers what it was asked."""

    def scores(self, propose: Propose) -> tuple[np.ndarray, np.ndarray]:
        """For each unit, and whether edits measured it."""
        count = len(self.text.units)
        if not count:
            return np.zeros(0), np.zeros(0, dtype=bool)
        chain = self._chain(propose)
        if chain is None or self._misses_a_source(chain):
            by_edits = self._from_passages_to_units()
            has_news = chain is None or not self._is_long or by_edits.argmax() not in chain.units
            chains = [chain, self._chain(lambda _: by_edits) if has_news else None]
            chain = max(filter(None, chains), key=lambda one: one.worth)
        return chain.scores(), np.isin(np.arange(count), chain.units)

    def _chain(self, propose: Propose) -> Chain | None:
        units, falls = list[int](), list[float]()
        while True:
            if (estimates := propose(frozenset(units))) is None:
                return None
            ranked = [n for n in np.argsort(-estimates, kind="stable").tolist() if n not in units]
            best = estimates[ranked[0]]
            if units and best < _LEAST_TRIED:
                break
            rivals = [n for n in ranked[1:] if estimates[n] >= _RIVAL * best or best < _LEAST_TRIED]
            tried = [ranked[0], *rivals][: _CANDIDATES[min(len(units), len(_CANDIDATES) - 1)]]
            found = self._falls([*units, n] for n in tried)
            gain = found.max() - (falls[-1] if falls else 0)
            units.append(tried[found.argmax()])
            falls.append(float(found.max()))
            is_done = len(units) >= _USUAL_SOURCES and gain < max(_LEAST_FALL, _FAINT * max(falls))
            if is_done or len(units) == min(_MOST_SOURCES, len(estimates)):
                break
        return Chain(units, falls, estimates)

    def _misses_a_source(self, chain: Chain) -> bool:
        """Unless deleting its sentences takes half of what the context adds, or they alone keep that."""
        sentences = [sentence for _, _, sentence, _ in self._places]
        kept = {sentences[n] for n in chain.units}
        half = max(self._falls([range(len(sentences))]).item() / 2, _LEAST_FALL)
        rest = [n for n, sentence in enumerate(sentences) if sentence not in kept]
        return max(chain.falls) < half and self._falls([rest]).item() > half

    def _from_passages_to_units(self) -> np.ndarray:
        """By edits alone. Only the parts that do most are opened, and the others' units share their falls."""
        estimates, blocks = np.zeros(len(self._places)), [list(range(len(self._places)))]
        weigh = self._gains_alone if self._is_long else self._falls
        for level in zip(*self._places, strict=True):
            parts = [list(part) for block in blocks for _, part in groupby(block, level.__getitem__)]
            falls = weigh(parts)
            for part, fall in zip(parts, falls, strict=True):
                estimates[part] = fall / len(part)
            first, *others = np.argsort(-falls, kind="stable")[:_OPENED]
            blocks = [parts[first], *(parts[n] for n in others if falls[n] >= _RIVAL * falls[first])]
        return estimates

    def _gains_alone(self, parts: Sequence[Sequence[int]]) -> np.ndarray:
        """Over no context. This reads the context once, where each deletion would read half of it again."""
        everything = set(range(len(self._places)))
        return self._falls([everything]) - self._falls(everything - set(part) for part in parts)

    @property
    def _is_long(self) -> bool:
        return len({sentence for _, _, sentence, _ in self._places}) > _LONG

    @cached_property
    def _places(self) -> list[tuple[Hashable, ...]]:
        """For each unit, from coarse to fine: its passage, its run of sentences, its sentence, and itself."""
        starts = [[start for start, _ in sentence_spans(text)] for text in self.text.example.segments]
        sentences = [(u.segment, bisect_right(starts[u.segment], u.start) - 1) for u in self.text.units]
        return [(passage, n // _RUN, (passage, n), unit) for unit, (passage, n) in enumerate(sentences)]

    def _falls(self, deletions: Iterable[Iterable[int]]) -> np.ndarray:
        intact, *edited = self.log_odds([frozenset(), *map(frozenset, deletions)])
        return intact - np.array(edited)
