"""Labelled rows as one model reads them, with the scores that it has given them so far."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from torch import Tensor

from tokenproof._attribution.request import Options
from tokenproof._attribution.scoring import engine_row, fastest_faithful, score_rows
from tokenproof._data.examples import Examples
from tokenproof._models.batching import Row, predict
from tokenproof._models.classifier import Classifier, Encoded
from tokenproof._progress import stage

PerToken = list[np.ndarray]
"""For each row, an array with one entry per token."""


@dataclass(frozen=True)
class Corpus:
    classifier: Classifier
    source: str
    rows: list[Encoded]
    labels: Tensor
    options: Options
    may_round: bool = False
    """Whether scores may be taken in bf16 where a trial shows that it is faithful."""
    _scores: dict[str, PerToken] = field(default_factory=dict)
    _logits: list[Tensor] = field(default_factory=list)
    """Each row's logits, once scoring has computed them on the way."""

    @classmethod
    def read(
        cls, classifier: Classifier, examples: Examples, options: Options, limit: int | None, seed: int
    ) -> "Corpus":
        # Labels are matched on all the rows, so that their meaning does not depend on the sample.
        sample = examples.sample(limit, seed)
        labels = classifier.network.head.read_labels(examples)[[example.row for example in sample]]
        return cls(classifier, examples.source, classifier.encode(sample), labels, options)

    def sample(self, indices: Sequence[int]) -> "Corpus":
        scores = {method: [rows[i] for i in indices] for method, rows in self._scores.items()}
        rows = [self.rows[i] for i in indices]
        return replace(self, rows=rows, labels=self.labels[indices], _scores=scores, _logits=[])

    @property
    def classes(self) -> Tensor:
        """The explained class of every row is its gold label."""
        return self.classifier.network.head.gold_classes(self.labels)

    def counted(self, special_tokens: bool) -> PerToken:
        """The tokens that can be targets, and among which a target is ranked."""
        explainable = self.classes.any(-1).tolist()
        return [
            (special_tokens | ~np.array(row.special)) & has_class
            for row, has_class in zip(self.rows, explainable, strict=True)
        ]

    def scores(self, methods: Sequence[str], title: str) -> dict[str, PerToken]:
        if missing := [method for method in methods if method not in self._scores]:
            rows = [engine_row(row) for row in self.rows]
            classifier = self.classifier
            with stage(title) as advance:
                if self.may_round:
                    classifier = fastest_faithful(classifier, rows, missing, self.options, len(rows))
                scored = score_rows(classifier, rows, missing, self.classes, self.options, advance)
            self._logits[:] = [row.logits for row in scored]
            self._scores.update({method: [row.scores[method] for row in scored] for method in missing})
        return {method: self._scores[method] for method in methods}

    def logits(self, title: str, rows: Sequence[Row] | None = None) -> Tensor:
        """The logits of the corpus's rows, or of altered forms of them."""
        if rows is None and self._logits:
            return torch.stack(self._logits)
        rows = [row.inputs for row in self.rows] if rows is None else rows
        with stage(title) as advance:
            return predict(self.classifier.network, rows, self.options.most_rows, advance)

    def correct(self, logits: Tensor) -> np.ndarray:
        return self.classifier.network.head.correct(logits, self.labels).numpy()

    def warn_of_truncation(self) -> None:
        self.classifier.warn_of_truncation(
            sum(row.truncated for row in self.rows), len(self.rows), self.source
        )
