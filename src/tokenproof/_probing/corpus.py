"""A model with its rows: how it reads them, what it answers, and the scores that it has given so far."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from tokenproof._attribution.request import Options
from tokenproof._attribution.scoring import Scored, engine_row, fastest_faithful, score_rows
from tokenproof._base.progress import Advance, stage, unheard
from tokenproof._data.examples import Example, Examples
from tokenproof._models.encoded import Encoded
from tokenproof._models.head import Head
from tokenproof._models.networks.batching import Row, predict
from tokenproof._models.networks.classifier import Classifier
from tokenproof._models.objects.black_box import TextModel
from tokenproof._probing.edits import Probe
from tokenproof._probing.methods import needs_only_answers
from tokenproof._probing.scoring import Scorer
from tokenproof._probing.texts import PerWord, Text

PerToken = list[np.ndarray]
"""For each row, an array with one entry per token."""


@dataclass(frozen=True)
class Corpus:
    model: TextModel
    options: Options
    rows: list[Encoded]
    source: str = ""
    gold: Tensor | None = None
    """The rows' labels, if they have any."""
    explained: Tensor | None = None
    """Each row's class to explain, as a weight per logit. None: the model's own answer."""
    may_round: bool = False
    """Whether scores may be taken in bf16 where a trial shows that it is faithful."""
    _scores: dict[str, PerToken] = field(default_factory=dict)
    _logits: list[Tensor] = field(default_factory=list)
    """Each row's logits, once scoring has computed them on the way."""

    @classmethod
    def of(cls, model: TextModel, options: Options, examples: Sequence[Example]) -> "Corpus":
        return cls(model, options, model.encode(examples))

    @classmethod
    def read(
        cls, classifier: Classifier, examples: Examples, options: Options, limit: int | None, seed: int
    ) -> "Corpus":
        """Labelled rows, each explained for its gold class."""
        # Labels are matched on all the rows, so that their meaning does not depend on the sample.
        head = classifier.head
        labels = head.read_labels(examples)
        sample = labels.examples.sample(limit, seed)
        gold, rows = labels.of(sample), classifier.encode(sample)
        return cls(classifier, options, rows, examples.source, gold=gold, explained=head.gold_classes(gold))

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

    def read_by(self, classifier: Classifier) -> "Corpus":
        """The same rows, for a model with the same tokenizer and labels."""
        return replace(self, model=classifier, _scores={}, _logits=[])

    @property
    def classifier(self) -> Classifier:
        """For the work that needs the network itself, such as training."""
        assert isinstance(self.model, Classifier), "only explain, perturb and audit take a black box"
        return self.model

    @property
    def head(self) -> Head:
        return self.model.head

    @property
    def lengths(self) -> list[int]:
        return [len(row.ids) for row in self.rows]

    @cached_property
    def scorer(self) -> Scorer:
        return Scorer(self.model, self.options, self.rows, self.texts, self.explained)

    @cached_property
    def texts(self) -> list[Text]:
        return list(map(Text.of, self.rows))

    @property
    def labels(self) -> Tensor:
        assert self.gold is not None, "only Corpus.read takes labels"
        return self.gold

    @cached_property
    def classes(self) -> Tensor:
        if self.explained is not None:
            return self.explained
        return self.head.answer_classes(self.logits("Predicting"))

    def counted(self, special_tokens: bool) -> PerToken:
        """The tokens that can be targets, and among which a target is ranked."""
        explainable = self.classes.any(-1).tolist()
        return [
            (special_tokens | ~np.array(row.special)) & has_class
            for row, has_class in zip(self.rows, explainable, strict=True)
        ]

    def scores(self, methods: Sequence[str], title: str) -> dict[str, PerToken]:
        if missing := [method for method in methods if method not in self._scores]:
            with stage(title) as advance:
                scored = self._scored(missing, advance)
            self._logits[:] = [row.logits for row in scored]
            self._scores.update({method: [row.scores[method] for row in scored] for method in missing})
        return {method: self._scores[method] for method in methods}

    def _scored(self, methods: Sequence[str], advance: Advance) -> list[Scored]:
        if not isinstance(self.model, Classifier) or any(map(needs_only_answers, methods)):
            return self.scorer.scores(methods, advance)
        # Training scores many thousands of rows by token, and need not find their words.
        classifier, rows = self.model, [engine_row(row) for row in self.rows]
        if self.may_round:
            classifier = fastest_faithful(classifier, rows, methods, self.options, len(rows))
        return score_rows(
            classifier, rows, methods, classes=self.explained, options=self.options, advance=advance
        )

    def word_scores(self, methods: Sequence[str], title: str) -> dict[str, PerWord]:
        return {
            method: [
                text.by_word(row, needs_only_answers(method))
                for text, row in zip(self.texts, rows, strict=True)
            ]
            for method, rows in self.scores(methods, title).items()
        }

    def logits(self, title: str, rows: Sequence[Row] | None = None) -> Tensor:
        """The logits of the corpus's rows, or of altered forms of them."""
        if rows is None and self._logits:
            return torch.stack(self._logits)
        if not isinstance(self.model, Classifier):
            with stage(title) as advance:
                return self.predict(list(map(Probe.intact, range(len(self.rows)))), advance)
        rows = [row.inputs for row in self.rows] if rows is None else rows
        with stage(title) as advance:
            return predict(self.classifier.network, rows, self.options.most_rows, advance)

    def predict(self, probes: Sequence[Probe], advance: Advance = unheard) -> Tensor:
        return self.scorer.predict(probes, advance)

    def without(self, probe: Probe, row: Row | None = None) -> Row:
        return self.scorer.without(probe, row)

    def unknown_share(self) -> float:
        """Of the texts' tokens, those that the vocabulary lacks."""
        if not isinstance(self.model, Classifier):
            return 0.0
        ids = np.concatenate([np.array(row.ids)[~np.array(row.special)] for row in self.rows])
        return float(np.mean(ids == self.classifier.tokenizer.unk_token_id))

    def correct(self, logits: Tensor) -> np.ndarray:
        return self.head.correct(logits, self.labels).numpy()

    def warn_of_truncation(self) -> None:
        self.model.warn_of_truncation(sum(row.truncated for row in self.rows), len(self.rows), self.source)
