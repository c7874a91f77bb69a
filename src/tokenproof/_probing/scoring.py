"""Scores under any method for any model: from inside its network, or from its answers to parts of a text."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from tokenproof._attribution.request import Options
from tokenproof._attribution.scoring import Scored, engine_row, score_rows
from tokenproof._base.progress import Advance, part_of, unheard
from tokenproof._models.head import Head
from tokenproof._models.networks.classifier import Classifier
from tokenproof._models.objects.black_box import BlackBox
from tokenproof._models.units import unit_numbers
from tokenproof._probing.asking import Asker
from tokenproof._probing.coalitions import FITS, SAMPLED, estimates, readings
from tokenproof._probing.edits import Probe
from tokenproof._probing.measurements import chunks_of
from tokenproof._probing.texts import Text
from tokenproof._probing.zero_shot import ZeroShotScorer

_TOKENS_AT_ONCE = 500_000


@dataclass(frozen=True)
class Scorer(Asker):
    """The units of its `texts` are what gets hidden, so they may be words or tokens."""

    classes: Tensor | None = None
    """What to explain. None: the model's own answer."""
    zeroed: Sequence[Collection[int]] | None = None
    """For each row, the tokens that lose their embedding. Where there is none to lose, they are hidden."""

    def scores(self, methods: Sequence[str], advance: Advance = unheard) -> list[Scored]:
        from_answers = [name for name in methods if name in FITS and not self._engine_has(name)]
        from_inside = [name for name in methods if name not in from_answers]
        if not from_answers:
            return self._from_inside(from_inside, advance)
        fitted = self._from_answers(from_answers, advance)
        if not from_inside:
            return fitted
        same_classes = replace(self, classes=torch.stack([row.classes for row in fitted]))
        inside = same_classes._from_inside(from_inside, unheard)
        return [
            replace(b, scores=a.scores | b.scores, diagnostics=a.diagnostics | b.diagnostics, logits=a.logits)
            for a, b in zip(inside, fitted, strict=True)
        ]

    def _engine_has(self, name: str) -> bool:
        model = self.model
        is_plain = isinstance(model, Classifier) and not any(
            model.is_templated(row.example) for row in self.rows
        )
        return name == "occlusion" and is_plain

    def _from_inside(self, methods: Sequence[str], advance: Advance) -> list[Scored]:
        if isinstance(self.model, BlackBox):
            return self._by_entailment(self.model, methods, advance)
        rows = [
            engine_row(row, unit_numbers(row, text.units), self.zeroed[i] if self.zeroed else None)
            for i, (row, text) in enumerate(zip(self.rows, self.texts, strict=True))
        ]
        return score_rows(
            self.model, rows, methods, classes=self.classes, options=self.options, advance=advance
        )

    def _by_entailment(self, model: BlackBox, methods: Sequence[str], advance: Advance) -> list[Scored]:
        if not methods:
            logits = self.predict([Probe.intact(i) for i in range(len(self.rows))], advance)
            classes = model.head.answer_classes(logits) if self.classes is None else self.classes
            return [Scored(z, explained, {}, {}) for z, explained in zip(logits, classes, strict=True)]
        assert model.entailment is not None, "`obstacle` sees to that"
        scorer = ZeroShotScorer(model.entailment, model.head, self.options)
        return scorer.scores(self.rows, methods, self.classes, self.zeroed or [()] * len(self.rows), advance)

    def _from_answers(self, methods: Sequence[str], advance: Advance) -> list[Scored]:
        limits, scored = (self.options.samples, self.options.effort), []
        costs = np.array([t.tokens * readings(len(t.units), methods, *limits).at_most for t in self.texts])
        asker = self
        if isinstance(self.model, BlackBox) and self.model.undecided:  # only a whole text needs a decision
            asker = replace(self, model=replace(self.model, logits=self.model.undecided))
        for chunk in chunks_of(costs, _TOKENS_AT_ONCE):
            games, unspent = [self._game(i, methods) for i in chunk.tolist()], costs[chunk].sum()
            if asker is not self:
                wholes = [next(game.probes()) for game in games]
                for game, whole in zip(games, self.predict(wholes), strict=True):
                    game.whole = whole
            # The texts ask together, round by round, so that short ones fill the model's batches.
            while asking := [game for game in games if game.scored is None]:
                counts = [len(game.wanted) for game in asking]
                tokens = np.repeat([game.text.tokens for game in asking], counts)
                logits = asker._answers(asking, tokens, part_of(advance, tokens.sum() / costs.sum()))
                unspent -= tokens.sum()
                for game, own in zip(asking, logits.split(counts), strict=True):
                    game.tell(own)
            advance(unspent / costs.sum())
            scored += [game.scored for game in games if game.scored]
        return scored

    def _game(self, row: int, methods: Sequence[str]) -> "_Game":
        text, zeroed = self.texts[row], set(self.zeroed[row] if self.zeroed else ())
        is_player = np.array([zeroed.isdisjoint(unit.tokens) for unit in text.units], dtype=bool)
        classes = None if self.classes is None else self.classes[row]
        return _Game(row, text, self.model.head, classes, is_player, methods, self.options)

    def _answers(self, games: Sequence["_Game"], tokens: np.ndarray, advance: Advance) -> Tensor:
        """One round of a long text holds millions of words, so its probes are made a few at a time."""
        probes = (probe for game in games for probe in game.probes())
        return torch.cat(
            [
                self.predict(list(islice(probes, len(part))), part_of(advance, len(part) / len(tokens)))
                for part in chunks_of(tokens, _TOKENS_AT_ONCE)
            ]
        )


@dataclass
class _Game:
    """One text's questions, from the first until it is `scored`."""

    row: int
    text: Text
    head: Head
    classes: Tensor | None
    is_player: np.ndarray
    """For each word, whether it may be kept."""
    methods: Sequence[str]
    options: Options
    whole: Tensor | None = None
    """The logits of the whole text. None: those of the first coalition."""
    scored: Scored | None = None

    def __post_init__(self) -> None:
        players = int(self.is_player.sum())
        self._asking = estimates(players, self.methods, self.options.samples, self.options.effort)
        self.wanted = next(self._asking)

    def probes(self) -> Iterator[Probe]:
        hidden = np.ones((len(self.wanted), len(self.is_player)), dtype=bool)
        hidden[:, self.is_player] = ~self.wanted
        return (Probe.removing(self.row, np.flatnonzero(words).tolist()) for words in hidden)

    def tell(self, logits: Tensor) -> None:
        if self.whole is None:
            self.whole = logits[0].clone()
        if self.classes is None:
            self.classes = self.head.answer_classes(self.whole[None])[0]
        try:
            self.wanted = self._asking.send(self.head.log_odds(logits.double(), self.classes).numpy())
        except StopIteration as done:
            found = done.value
            self.scored = Scored(
                self.whole,
                self.classes,
                scores={name: self._by_token(found[name].scores) for name in found},
                diagnostics={f"{name} samples": found[name].samples for name in found if name in SAMPLED},
                errors={name: self._by_token(found[name].errors) for name in found if name in SAMPLED},
            )

    def _by_token(self, values: np.ndarray) -> np.ndarray:
        by_token = np.zeros(self.text.tokens)
        for word, value in zip(np.flatnonzero(self.is_player), values, strict=True):
            by_token[self.text.units[word].tokens] = value
        return by_token
