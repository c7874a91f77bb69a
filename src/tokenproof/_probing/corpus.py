"""A model with its rows: how it reads them, what it answers, and the scores that it has given so far."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from tokenproof._attribution.occlusion import masked
from tokenproof._attribution.request import Options
from tokenproof._attribution.scoring import engine_row, fastest_faithful, score_rows
from tokenproof._data.examples import Example, Examples
from tokenproof._models.batching import Row, predict
from tokenproof._models.classifier import Classifier, Encoded
from tokenproof._models.head import Head
from tokenproof._probing.edits import REMOVALS, Probe, edited
from tokenproof._probing.texts import PerWord, Text
from tokenproof._progress import Advance, stage, unheard

PerToken = list[np.ndarray]
"""For each row, an array with one entry per token."""


@dataclass(frozen=True)
class Corpus:
    classifier: Classifier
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
    def of(cls, classifier: Classifier, options: Options, examples: Sequence[Example]) -> "Corpus":
        return cls(classifier, options, classifier.encode(examples))

    @classmethod
    def read(
        cls, classifier: Classifier, examples: Examples, options: Options, limit: int | None, seed: int
    ) -> "Corpus":
        """Labelled rows, each explained for its gold class."""
        # Labels are matched on all the rows, so that their meaning does not depend on the sample.
        sample, head = examples.sample(limit, seed), classifier.network.head
        gold = head.read_labels(examples)[[example.row for example in sample]]
        rows = classifier.encode(sample)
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
        return replace(self, classifier=classifier, _scores={}, _logits=[])

    @property
    def head(self) -> Head:
        return self.classifier.network.head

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
            rows = [engine_row(row) for row in self.rows]
            classifier = self.classifier
            with stage(title) as advance:
                if self.may_round:
                    classifier = fastest_faithful(classifier, rows, missing, self.options, len(rows))
                scored = score_rows(classifier, rows, missing, self.explained, self.options, advance)
            self._logits[:] = [row.logits for row in scored]
            self._scores.update({method: [row.scores[method] for row in scored] for method in missing})
        return {method: self._scores[method] for method in methods}

    def word_scores(self, methods: Sequence[str], title: str) -> dict[str, PerWord]:
        return {
            method: [text.by_word(row) for text, row in zip(self.texts, rows, strict=True)]
            for method, rows in self.scores(methods, title).items()
        }

    def logits(self, title: str, rows: Sequence[Row] | None = None) -> Tensor:
        """The logits of the corpus's rows, or of altered forms of them."""
        if rows is None and self._logits:
            return torch.stack(self._logits)
        rows = [row.inputs for row in self.rows] if rows is None else rows
        with stage(title) as advance:
            return predict(self.classifier.network, rows, self.options.most_rows, advance)

    def predict(self, probes: Sequence[Probe], advance: Advance = unheard) -> Tensor:
        """The logits of edited texts. Probes that the model would read alike share a pass."""
        if not probes:
            return torch.empty(0, len(self.head.labels))
        rewrites = [probe for probe in probes if probe.operation not in REMOVALS]
        encoded = self.classifier.encode([edited(self.texts[probe.text], probe) for probe in rewrites])
        rewritten = {probe: row.inputs for probe, row in zip(rewrites, encoded, strict=True)}
        rows = [rewritten[probe] if probe in rewritten else self.without(probe) for probe in probes]
        keys = [tuple(map(tuple, row.values())) for row in rows]
        distinct = dict(zip(keys, rows, strict=True))
        logits = predict(self.classifier.network, [*distinct.values()], self.options.most_rows, advance)
        place = {key: n for n, key in enumerate(distinct)}
        return logits[[place[key] for key in keys]]

    def without(self, probe: Probe, row: Row | None = None) -> Row:
        """The model's inputs, or any `row` of lists with an entry per token, less the probe's words."""
        text = self.texts[probe.text]
        gone = {token for word in probe.words for token in text.units[word].tokens}
        options = replace(self.options, mask_id=None) if probe.operation == "delete" else self.options
        hide = [token in gone for token in range(text.tokens)]
        return masked(row or self.rows[probe.text].inputs, hide, options)

    def unknown_share(self) -> float:
        """Of the texts' tokens, those that the vocabulary lacks."""
        ids = np.concatenate([np.array(row.ids)[~np.array(row.special)] for row in self.rows])
        return float(np.mean(ids == self.classifier.tokenizer.unk_token_id))

    def correct(self, logits: Tensor) -> np.ndarray:
        return self.head.correct(logits, self.labels).numpy()

    def warn_of_truncation(self) -> None:
        self.classifier.warn_of_truncation(
            sum(row.truncated for row in self.rows), len(self.rows), self.source
        )
