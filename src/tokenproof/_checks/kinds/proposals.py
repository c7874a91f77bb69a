"""Which kinds are worth a test, by what their single words do. This asks the model nothing.

Only some of a kind's members have a say, so that the others can confirm it.
"""

import math
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tokenproof._checks.evidence import Evidence
from tokenproof._checks.kinds.catalogue import packaged_kinds
from tokenproof._checks.kinds.effects import WordEffects
from tokenproof._checks.kinds.kind import Kind, spelt
from tokenproof._checks.kinds.meanings import has_meaning, vectors_of, words_like
from tokenproof._checks.kinds.shapes import affix_kind, affixes_of
from tokenproof._checks.terms import distinct
from tokenproof._data.words import folded
from tokenproof._probing.edits import without_words
from tokenproof._probing.texts import Text
from tokenproof._statistics import p_of_crowding

_FEWEST_HOLDERS, _FEWEST_SHARE = 5, 0.02
_PRIOR_MEMBERS = 2  # imagined ones that do nothing, so that a mean of few counts for less
_FEWEST_FRESH = 4
PACKED = 3
"""How many proposers are put into a text at once."""
_MANY_HOLDERS = 60  # texts, past which a kind is no more promising for being common
_AFFIXES, _FEWEST_AFFIXED, _PRIOR_AFFIXED = 4, 4, 10
_SEEDS, _PLENTY = 80, 6  # with more strong neighbours than that, a third can be spared to name the group
_AS_STRONG, _AKIN = 0.4, 0.3  # of the seed's effect, and a cosine

Holders = dict[int, list[tuple[int, ...]]]
"""For each text that holds a kind, the words of each member."""


@dataclass(frozen=True, eq=False)
class Proposal:
    kind: Kind
    side: int
    """Of a pair, or of an entity: its name or its context."""
    holders: Holders
    proposers: list[str]
    fresh: list[str]
    """The other members: those of the texts, and then those of the supply."""
    towards: str = ""
    strength: float = 0
    """What a member seems to do in that direction."""

    @property
    def promise(self) -> float:
        return self.strength * math.sqrt(min(len(self.holders), _MANY_HOLDERS))


def holders_of(kind: Kind, texts: Sequence[Text], side: int | None = None) -> Holders:
    runs = ([run for run in kind.runs(text) if side in (None, text.sides[run[0]])] for text in texts)
    return {i: found for i, found in enumerate(runs) if found}


def members_held(holders: Holders, texts: Sequence[Text]) -> list[str]:
    """One spelling of each, the commonest first."""
    spellings = [spelt(texts[i], run) for i, runs in holders.items() for run in runs]
    first = {folded(spelling): spelling for spelling in reversed(spellings)}
    return [first[member] for member, _ in Counter(map(folded, spellings)).most_common()]


def other_members(kind: Kind, held: Sequence[str], but: Sequence[str] = ()) -> list[str]:
    """A word that is made a member is bland, where those of the texts have a meaning as well."""
    spent = set(map(folded, but))
    return [
        one for one in distinct([*(() if kind.plain else held), *kind.supply]) if folded(one) not in spent
    ]


@dataclass(frozen=True)
class Proposer:
    """For the words of one side of the texts."""

    evidence: Evidence
    side: int
    seed: int

    def proposals(self) -> list[Proposal]:
        affixes = (self._split(kind, by_voters=True) for kind in self._affixes())
        return list(filter(None, (*map(self._split, packaged_kinds()), *affixes, *self._groups())))

    @cached_property
    def _all_read(self) -> str:
        texts = self.evidence.measured.texts
        return "\n".join(segment for text in texts for segment in without_words(text, ()).segments)

    @cached_property
    def _single(self) -> WordEffects:
        return WordEffects.of(self.evidence, self.side)

    @cached_property
    def _voters(self) -> list[str]:
        """The half of all words from which affixes are proposed."""
        return list(filter(self._has_a_say, self._single.words))

    def _effects(self, words: Sequence[str]) -> np.ndarray:
        return self._single.effects[self._single.rows(words)]

    def _has_a_say(self, word: str) -> bool:
        return bool(zlib.crc32(f"{self.seed}{folded(word)}".encode(errors="replace")) % 2)

    def _holders(self, kind: Kind) -> Holders:
        """Empty if it is rare, or if most words are of it and so few are left to compare with."""
        texts = self.evidence.measured.texts
        fewest = max(_FEWEST_HOLDERS, _FEWEST_SHARE * len(texts))
        if len(kind.spans(self._all_read)) < fewest:  # most kinds end here, in one pass
            return {}
        holders = holders_of(kind, texts, self.side)
        are_most = 2 * sum(map(len, holders.values())) > sum(text.sides.count(self.side) for text in texts)
        return holders if len(holders) >= fewest and not are_most else {}

    def _split(self, kind: Kind, by_voters: bool = False) -> Proposal | None:
        """The voters propose a kind that they chose. Otherwise every second member does."""
        if not (holders := self._holders(kind)):
            return None
        held = members_held(holders, self.evidence.measured.texts)
        return self._proposal(
            kind, holders, held, [*filter(self._has_a_say, held)] if by_voters else held[::2]
        )

    def _proposal(
        self,
        kind: Kind,
        holders: Holders,
        held: list[str],
        proposers: list[str],
        judged_by: Sequence[str] = (),
    ) -> Proposal:
        read = self._effects(list(map(folded, judged_by or proposers)))
        means = read.sum(0) / (len(read) + _PRIOR_MEMBERS)
        direction, fresh = int(means.argmax()), other_members(kind, held, but=proposers)
        if kind.plain:
            proposers, fresh = fresh[-PACKED:], fresh[:-PACKED]
        else:  # those of the texts are the ones that matter, and the supply only makes up their number
            fresh = fresh[: max(len(held) - len(proposers), _FEWEST_FRESH)]
        towards = list(self.evidence.measured.head.directions())[direction]
        # A comma has no other member to stand witness, so only the texts are fresh.
        return Proposal(kind, self.side, holders, proposers, fresh or held, towards, float(means[direction]))

    def p_of_standing_out(self, proposal: Proposal) -> float:
        """The chance that so many fresh members would be among the strongest words of their frequency.

        This sees a kind of which only a few members count, as a test of their mean does not.
        """
        fresh, proposers = (list(map(folded, some)) for some in (proposal.fresh, proposal.proposers))
        direction = list(self.evidence.measured.head.directions()).index(proposal.towards)
        return p_of_crowding(self._single.tail_shares(fresh, [*fresh, *proposers], direction))

    def _affixes(self) -> Iterator[Kind]:
        """Those whose words move the model most. Each takes its words away from the later ones."""
        words = defaultdict(list)
        for n, word in enumerate(self._voters):
            for name in affixes_of(word):
                words[name].append(n)
        groups = {name: np.array(found) for name, found in words.items() if len(found) >= _FEWEST_AFFIXED}
        if not groups:
            return
        effects = self._effects(self._voters)
        effects -= effects.mean(0)
        for _ in range(_AFFIXES):
            scores = {
                name: effects[at].sum(0).max() / math.sqrt(len(at) + _PRIOR_AFFIXED)
                for name, at in groups.items()
            }
            best = max(scores, key=lambda name: (scores[name], len(name)))
            effects[groups[best]] = 0
            if kind := affix_kind(best):
                yield kind

    def _groups(self) -> Iterator[Proposal]:
        """Each starts from the strongest word that is left, and the strong one nearest to it in meaning."""
        if not (words := list(filter(has_meaning, self._single.words))):
            return
        vectors, effects = vectors_of(words), self._effects(words)
        is_taken = np.zeros(len(words), bool)
        for seed in np.argsort(-effects.max(1), kind="stable")[:_SEEDS]:
            pushes, nearness = effects[:, effects[seed].argmax()], vectors @ vectors[seed]
            strong = np.flatnonzero((pushes >= _AS_STRONG * pushes[seed]) & (nearness >= _AKIN) & ~is_taken)
            if is_taken[seed] or pushes[seed] <= 0 or len(strong) < 2:
                continue
            seeds = strong[np.argsort(-nearness[strong], kind="stable")][: 2 + (len(strong) > _PLENTY)]
            kind = words_like([words[n] for n in seeds])
            is_taken |= np.isin(words, kind.supply) & (pushes > 0)
            if holders := self._holders(kind):
                spellings = {folded(one): one for one in members_held(holders, self.evidence.measured.texts)}
                held = [spellings[word] for word in kind.supply if word in spellings]  # the nearest first
                yield self._proposal(kind, holders, held, list(kind.supply[: len(seeds)]), judged_by=held)
