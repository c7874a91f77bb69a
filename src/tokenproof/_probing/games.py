"""Scores from a model's answers to parts of a text. Each text is a game, and its words are the players."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from tokenproof._attribution.options import Options, Scored
from tokenproof._base.progress import Advance, part_of, unheard
from tokenproof._models.head import Head
from tokenproof._probing.coalitions import SAMPLED, estimates, readings
from tokenproof._probing.edits import Probe
from tokenproof._probing.measurements import Predict, chunks_of
from tokenproof._probing.texts import Text

_TOKENS_AT_ONCE = 500_000


@dataclass(frozen=True)
class Games:
    texts: Sequence[Text]
    head: Head
    methods: Sequence[str]
    options: Options
    classes: np.ndarray | None
    zeroed: Sequence[Collection[int]] | None

    def play(self, predict: Predict, decide: Predict | None, advance: Advance) -> list[Scored]:
        """`decide` is for the whole texts, if no decision can be read from the logits of `predict`."""
        limits, scored = (self.options.samples, self.options.effort), []
        costs = np.array(
            [t.tokens * readings(len(t.units), self.methods, *limits).at_most for t in self.texts]
        )
        for chunk in chunks_of(costs, _TOKENS_AT_ONCE):
            games, unspent = [_Game(self, row) for row in chunk.tolist()], costs[chunk].sum()
            if decide:
                wholes = decide([next(game.probes()) for game in games], unheard)
                for game, whole in zip(games, wholes, strict=True):
                    game.whole = whole
            # The texts ask together, round by round, so that short ones fill the model's batches.
            while asking := [game for game in games if game.scored is None]:
                counts = [len(game.wanted) for game in asking]
                tokens = np.repeat([game.text.tokens for game in asking], counts)
                logits = _round(predict, asking, tokens, part_of(advance, tokens.sum() / costs.sum()))
                unspent -= tokens.sum()
                for game, own in zip(asking, np.split(logits, np.cumsum(counts)[:-1]), strict=True):
                    game.tell(own)
            advance(unspent / costs.sum())
            scored += [game.scored for game in games if game.scored]
        return scored


def _round(predict: Predict, games: Sequence["_Game"], tokens: np.ndarray, advance: Advance) -> np.ndarray:
    """One round of a long text holds millions of words, so its probes are made a few at a time."""
    probes = (probe for game in games for probe in game.probes())
    return np.concatenate(
        [
            predict(list(islice(probes, len(part))), part_of(advance, len(part) / len(tokens)))
            for part in chunks_of(tokens, _TOKENS_AT_ONCE)
        ]
    )


class _Game:
    """One text's questions, from the first until it is `scored`."""

    def __init__(self, games: Games, row: int) -> None:
        self.row, self.text, self.head = row, games.texts[row], games.head
        self.classes = None if games.classes is None else games.classes[row]
        zeroed, options = set(games.zeroed[row] if games.zeroed else ()), games.options
        self.is_player = np.array([zeroed.isdisjoint(unit.tokens) for unit in self.text.units], dtype=bool)
        """For each word, whether it may be kept."""
        self.whole: np.ndarray | None = None
        """The logits of the whole text. None: those of the first coalition."""
        self.scored: Scored | None = None
        players = int(self.is_player.sum())
        by_labels = not self.head.has_confidence
        self._asking = estimates(players, games.methods, options.samples, options.effort, by_labels=by_labels)
        self.wanted = next(self._asking)

    def probes(self) -> Iterator[Probe]:
        hidden = np.ones((len(self.wanted), len(self.is_player)), dtype=bool)
        hidden[:, self.is_player] = ~self.wanted
        return (Probe.removing(self.row, np.flatnonzero(words).tolist()) for words in hidden)

    def tell(self, logits: np.ndarray) -> None:
        if self.whole is None:
            self.whole = logits[0].copy()
        if self.classes is None:
            self.classes = self.head.answer_classes(self.whole[None])[0]
        try:
            self.wanted = self._asking.send(self._log_odds(logits, self.whole, self.classes))
        except StopIteration as done:
            found = done.value
            self.scored = Scored(
                self.whole,
                self.classes,
                scores={name: self._by_token(found[name].scores) for name in found},
                diagnostics={f"{name} samples": found[name].samples for name in found if name in SAMPLED},
                errors={name: self._by_token(found[name].errors) for name in found if name in SAMPLED},
            )

    def _log_odds(self, logits: np.ndarray, intact: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """A part that got no answer is given what the others predict, so that it moves no word's score."""
        values = self.head.log_odds(logits.astype(float), classes)
        if (is_missing := self.head.is_unanswered(logits)).any():
            whole, hidden = self.head.log_odds(intact, classes), (~self.wanted).astype(float)
            changes = np.linalg.lstsq(hidden[~is_missing], values[~is_missing] - whole)[0]
            values[is_missing] = whole + hidden[is_missing] @ changes
        return values

    def _by_token(self, values: np.ndarray) -> np.ndarray:
        by_word = np.zeros(len(self.is_player))
        by_word[self.is_player] = values
        return self.text.by_token(by_word)
