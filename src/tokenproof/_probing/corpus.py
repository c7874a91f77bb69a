"""A model with its rows: how it reads them, what it answers to edits of them, and their scores."""

from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from tokenproof._attribution.options import Options, Scored, masked
from tokenproof._base.progress import Advance, stage, unheard
from tokenproof._data.examples import Example, Examples
from tokenproof._models.encoded import Encoded, Row
from tokenproof._models.head import Head
from tokenproof._models.model import Model, warn_of_truncation
from tokenproof._models.settings import Unit
from tokenproof._probing.coalitions import FITS
from tokenproof._probing.edits import REMOVALS, Probe, edited, without_words
from tokenproof._probing.games import Games
from tokenproof._probing.texts import PerWord, Text

if TYPE_CHECKING:
    from tokenproof._models.networks.classifier import Classifier

PerToken = list[np.ndarray]
"""For each row, an array with one entry per token."""


@dataclass(frozen=True)
class Corpus:
    model: Model
    options: Options
    rows: list[Encoded]
    source: str = ""
    gold: np.ndarray | None = None
    """The rows' labels, if they have any."""
    explained: np.ndarray | None = None
    """Each row's class to explain, as a weight per logit. None: the model's own answer."""
    may_round: bool = False
    """Whether `scores` may be taken in bf16 where a trial shows that it is faithful."""
    unit: Unit = "word"
    """What gets hidden."""
    _scores: dict[str, PerToken] = field(default_factory=dict)
    _logits: list[np.ndarray] = field(default_factory=list)
    """Each row's logits, once scoring has computed them on the way."""

    @classmethod
    def of(cls, model: Model, options: Options, examples: Sequence[Example]) -> "Corpus":
        return cls(model, options, model.encode(examples))

    @classmethod
    def read(
        cls, model: Model, examples: Examples, options: Options, limit: int | None, seed: int
    ) -> "Corpus":
        """Labelled rows, each explained for its gold class."""
        # Labels are matched on all the rows, so that their meaning does not depend on the sample.
        labels = model.head.read_labels(examples)
        sample = labels.examples.sample(limit, seed)
        gold, rows = labels.of(sample), model.encode(sample)
        return cls(model, options, rows, examples.source, gold=gold, explained=model.head.gold_classes(gold))

    def sample(self, indices: Sequence[int]) -> "Corpus":
        chosen = list(indices)
        return replace(
            self,
            rows=[self.rows[i] for i in chosen],
            gold=None if self.gold is None else self.gold[chosen],
            explained=None if self.explained is None else self.explained[chosen],
            _scores={method: [rows[i] for i in chosen] for method, rows in self._scores.items()},
            _logits=[],
        )

    def read_by(self, model: Model) -> "Corpus":
        """The same rows, for a model with the same tokenizer and labels."""
        return replace(self, model=model, _scores={}, _logits=[])

    @property
    def classifier(self) -> "Classifier":
        """For the work that needs the network itself, such as training."""
        assert self.model.by_tokens, "only explain, perturb and audit take a black box"
        return self.model.by_tokens

    @property
    def head(self) -> Head:
        return self.model.head

    @property
    def lengths(self) -> list[int]:
        return [len(row.ids) for row in self.rows]

    @cached_property
    def texts(self) -> list[Text]:
        return [Text.of(row, self.unit) for row in self.rows]

    @property
    def labels(self) -> np.ndarray:
        assert self.gold is not None, "only Corpus.read takes labels"
        return self.gold

    @cached_property
    def classes(self) -> np.ndarray:
        if self.explained is not None:
            return self.explained
        return self.head.answer_classes(self.logits("Predicting"))

    def counted(self, special_tokens: bool) -> PerToken:
        """The tokens that can be targets, and among which a target is ranked."""
        return [
            (special_tokens | ~np.array(row.special)) & classes.any()
            for row, classes in zip(self.rows, self.classes, strict=True)
        ]

    def unknown_share(self) -> float:
        """Of the texts' tokens, those that the vocabulary lacks."""
        return self.classifier.vocabulary.unknown_share(self.rows) if self.model.by_tokens else 0.0

    def correct(self, logits: np.ndarray) -> np.ndarray:
        return self.head.correct(logits, self.labels)

    def warn_of_truncation(self, source: str | None = None) -> None:
        cut = sum(row.truncated for row in self.rows)
        warn_of_truncation(self.model, cut, len(self.rows), source or self.source)

    def logits(self, title: str) -> np.ndarray:
        if self._logits:
            return np.stack(self._logits)
        with stage(title) as advance:
            return self._intact(advance)

    def masked_logits(self, hidden: PerToken, title: str) -> np.ndarray:
        """A network's, with those tokens masked."""
        pairs = zip(self.rows, hidden, strict=True)
        rows = [masked(row.inputs, mask.tolist(), self.options) for row, mask in pairs]
        with stage(title) as advance:
            return self.classifier.token_logits(rows, advance)

    def _intact(self, advance: Advance) -> np.ndarray:
        if self.model.by_tokens:  # no word need be found
            return self.classifier.token_logits([row.inputs for row in self.rows], advance)
        return self.predict(list(map(Probe.intact, range(len(self.rows)))), advance)

    def predict(self, probes: Sequence[Probe], advance: Advance = unheard) -> np.ndarray:
        """The logits of edited texts. Probes that the model would read alike share a pass."""
        if not probes:
            return np.empty((0, self.head.width), dtype=np.float32)
        if not self.model.by_tokens:
            return self._ask(self.model, probes, advance)
        rows = self._as_tokens(probes)
        firsts, places = _distinct([tuple(map(tuple, row.values())) for row in rows])
        return self.classifier.token_logits([rows[n] for n in firsts], advance)[places]

    def without(self, probe: Probe, row: Row | None = None) -> Row:
        """A network's inputs, or any `row` of lists with an entry per token, less the probe's words."""
        text, row = self.texts[probe.text], row or self.rows[probe.text].inputs

        def tokens_of(words: Iterable[int]) -> list[bool]:
            gone = {token for word in words for token in text.units[word].tokens}
            return [token in gone for token in range(text.tokens)]

        if probe.operation != "delete":
            return masked(row, tokens_of(probe.words), self.options)
        if own := {*probe.words} & {*text.own}:  # a target's own words are never deleted
            row = masked(row, tokens_of(own), self.options)
        return masked(row, tokens_of({*probe.words} - own), replace(self.options, mask_id=None))

    def _ask(self, model: Model, probes: Sequence[Probe], advance: Advance) -> np.ndarray:
        examples = list(map(self._as_text, probes))
        firsts, places = _distinct([example.content for example in examples])
        return model.logits([examples[n] for n in firsts], advance)[places]

    def _as_tokens(self, probes: Sequence[Probe]) -> list[Row]:
        def is_rewritten(probe: Probe) -> bool:
            # A model that reads a template has never met a mask in one.
            is_templated = self.classifier.is_templated(self.texts[probe.text].example)
            return probe.operation not in REMOVALS or (is_templated and bool(probe.words))

        rewrites = list(filter(is_rewritten, probes))
        encoded = self.model.encode(list(map(self._as_text, rewrites)))
        rewritten = {probe: row.inputs for probe, row in zip(rewrites, encoded, strict=True)}
        return [rewritten[probe] if probe in rewritten else self.without(probe) for probe in probes]

    def _as_text(self, probe: Probe) -> Example:
        text = self.texts[probe.text]
        if probe.operation in REMOVALS:
            return without_words(text, set(probe.words))
        if text.truncated and not self.model.by_tokens:  # a network makes its own cut
            text = replace(text, example=without_words(text, ()))
        return edited(text, probe)

    def scores(self, methods: Sequence[str], title: str) -> dict[str, PerToken]:
        """Each method's are computed once."""
        if missing := [method for method in methods if method not in self._scores]:
            corpus = self.in_fastest_precision(missing, len(self.rows)) if self.may_round else self
            with stage(title) as advance:
                scored = corpus.scored(missing, advance)
            self._logits[:] = [row.logits for row in scored]
            self._scores.update({method: [row.scores[method] for row in scored] for method in missing})
        return {method: self._scores[method] for method in methods}

    def word_scores(self, methods: Sequence[str], title: str) -> dict[str, PerWord]:
        return {
            method: [text.by_word(row, method in FITS) for text, row in zip(self.texts, rows, strict=True)]
            for method, rows in self.scores(methods, title).items()
        }

    def in_fastest_precision(self, methods: Sequence[str], total_rows: int) -> "Corpus":
        """For a job of `total_rows`, of which these are the first."""
        if not self.model.by_tokens or any(name in FITS and name != "occlusion" for name in methods):
            return self
        from tokenproof._attribution.engine import engine_rows  # these need torch
        from tokenproof._attribution.trials import fastest_faithful

        rows = engine_rows(self.rows, methods, self.unit)
        return self.read_by(fastest_faithful(self.classifier, rows, methods, self.options, total_rows))

    def scored(
        self,
        methods: Sequence[str],
        advance: Advance = unheard,
        zeroed: Sequence[Collection[int]] | None = None,
    ) -> list[Scored]:
        """From inside the network, or from the answers to parts of each text.

        `zeroed` has each row's tokens that lose their embedding or, if they have none, are hidden.
        """
        by_tokens = self.model.by_tokens
        is_plain = by_tokens and not any(by_tokens.is_templated(row.example) for row in self.rows)
        from_answers = [name for name in methods if name in FITS and not (name == "occlusion" and is_plain)]
        from_inside = [name for name in methods if name not in from_answers]
        if not from_answers:
            return self._from_inside(from_inside, self.explained, zeroed, advance)
        games = Games(self.texts, self.head, from_answers, self.options, self.explained, zeroed)
        if (cheaper := self.model.for_log_odds()) is self.model:
            fitted = games.play(self.predict, None, advance)
        else:
            fitted = games.play(partial(self._ask, cheaper), self.predict, advance)
        if not from_inside:
            return fitted
        inside = self._from_inside(from_inside, np.stack([row.classes for row in fitted]), zeroed, unheard)
        return [
            replace(b, scores=a.scores | b.scores, diagnostics=a.diagnostics | b.diagnostics, logits=a.logits)
            for a, b in zip(inside, fitted, strict=True)
        ]

    def _from_inside(
        self,
        methods: Sequence[str],
        classes: np.ndarray | None,
        zeroed: Sequence[Collection[int]] | None,
        advance: Advance,
    ) -> list[Scored]:
        if not methods and not self.model.by_tokens:
            logits = self._intact(advance)
            classes = self.head.answer_classes(logits) if classes is None else classes
            return [Scored(z, explained, {}, {}) for z, explained in zip(logits, classes, strict=True)]
        from tokenproof._attribution.engine import engine_rows, score_rows  # these need torch
        from tokenproof._attribution.zero_shot import ZeroShotScorer

        if entailment := self.model.entailment:
            scorer = ZeroShotScorer(entailment, self.head, self.options)
            return scorer.scores(self.rows, methods, classes, zeroed or [()] * len(self.rows), advance)
        assert self.model.inside, "methods from inside are refused for other models"
        rows = engine_rows(self.rows, methods, self.unit, zeroed)
        return score_rows(self.model.inside, rows, methods, classes, self.options, advance)


def _distinct(keys: Sequence[Hashable]) -> tuple[list[int], list[int]]:
    """One index for each distinct key, and where among those each key is."""
    firsts = {key: n for n, key in enumerate(keys)}
    place = {key: n for n, key in enumerate(firsts)}
    return list(firsts.values()), [place[key] for key in keys]
