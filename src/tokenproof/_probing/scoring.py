"""Scores under any method for any model: from inside its network, or from its answers to parts of a text."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from tokenproof._adapters.black_box import BlackBox
from tokenproof._attribution.scoring import Scored, engine_row, score_rows
from tokenproof._attribution.units import unit_numbers
from tokenproof._models.classifier import Classifier
from tokenproof._probing.asking import Asker
from tokenproof._probing.coalitions import FITS, SAMPLED, Coalitions, leaving_one_out, sampled
from tokenproof._probing.edits import Probe
from tokenproof._probing.measurements import chunks_of
from tokenproof._probing.methods import readings
from tokenproof._probing.zero_shot import ZeroShotScorer
from tokenproof._progress import Advance, part_of, unheard

_TOKENS_AT_ONCE = 100_000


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
        return [replace(a, scores=a.scores | b.scores) for a, b in zip(inside, fitted, strict=True)]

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
        is_sampled = any(name in SAMPLED for name in methods)
        costs = np.array(
            [text.tokens * readings(len(text.units), methods, self.options) for text in self.texts]
        )
        scored = []
        for chunk in chunks_of(costs, _TOKENS_AT_ONCE):
            games = [self._game(i, is_sampled) for i in chunk.tolist()]
            probes = [probe for game in games for probe in game.probes]
            logits = self.predict(probes, part_of(advance, costs[chunk].sum() / costs.sum()))
            for game, game_logits in zip(
                games, logits.split([len(game.probes) for game in games]), strict=True
            ):
                scored.append(self._fitted(game, game_logits, methods))
        return scored

    def _game(self, row: int, is_sampled: bool) -> "_Game":
        zeroed = set(self.zeroed[row] if self.zeroed else ())
        is_player = np.array([zeroed.isdisjoint(unit.tokens) for unit in self.texts[row].units], dtype=bool)
        n = int(is_player.sum())
        coalitions = sampled(n, self.options.samples) if is_sampled and n else leaving_one_out(n)
        kept = np.zeros((len(coalitions.kept), len(is_player)), dtype=bool)
        kept[:, is_player] = coalitions.kept
        probes = [Probe.removing(row, np.flatnonzero(~words).tolist()) for words in kept]
        return _Game(row, np.flatnonzero(is_player).tolist(), coalitions, probes)

    def _fitted(self, game: "_Game", logits: Tensor, methods: Sequence[str]) -> Scored:
        head, text = self.model.head, self.texts[game.row]
        classes = head.answer_classes(logits[:1])[0] if self.classes is None else self.classes[game.row]
        v = head.log_odds(logits.double(), classes).numpy()
        scores = {name: np.zeros(text.tokens) for name in methods}
        for name in methods if game.players else ():
            for word, score in zip(game.players, FITS[name](game.coalitions, v), strict=True):
                scores[name][text.units[word].tokens] = score
        return Scored(logits[0], classes, scores, {})


@dataclass(frozen=True)
class _Game:
    row: int
    players: list[int]
    """The words that may be kept."""
    coalitions: Coalitions
    probes: list[Probe]
