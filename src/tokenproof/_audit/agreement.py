"""How far a method agrees with other methods, with people's marks and with a reference model.

None of this shows that it is right. People's reasons need not be the model's, and methods can err alike.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tokenproof._attribution.options import Options
from tokenproof._base.errors import InputError, listing, warn
from tokenproof._data.rationales import marked_spans
from tokenproof._models.model import Model
from tokenproof._probing.corpus import Corpus
from tokenproof._probing.measurements import Measurements
from tokenproof._probing.texts import PerWord, Text
from tokenproof._statistics.bootstrap import estimate
from tokenproof._statistics.correlation import auc, spearman
from tokenproof._statistics.figures import Estimate


def rank_agreement(a: PerWord, b: PerWord, rows: Iterable[int], seed: int) -> Estimate:
    return estimate([spearman(a[i], b[i]) for i in rows], seed)


def marks_of(texts: Sequence[Text], required: bool) -> PerWord | None:
    """Whether people marked each word. None if they marked none, or if an unasked column holds no marks."""
    marks = []
    for text in texts:
        try:
            spans = marked_spans(text.example)
        except InputError as error:
            if required:
                raise
            warn(f"People's marks are left out. {error}")
            return None
        held = (any(u.start < end and start < u.end for start, end in spans) for u in text.units)
        marks.append(np.fromiter(held, bool) & np.array([unit.segment == 0 for unit in text.units]))
    return marks if any(row.any() for row in marks) else None


def marks_auc(scores: PerWord, marks: PerWord, seed: int) -> Estimate:
    return estimate(list(map(auc, scores, marks)), seed)


@dataclass(frozen=True)
class Reference:
    """Another model's view of the same words, for the audited model's answers. Its tokenizer may differ."""

    same_answer: list[bool]
    scores: Mapping[str, PerWord]
    """NaN for a word that it does not read as one."""

    @classmethod
    def of(
        cls,
        model: Model,
        options: Options,
        *,
        audited: Model,
        measured: Measurements,
        methods: Sequence[str],
    ) -> "Reference":
        texts = measured.texts
        answers = measured.classes[:, label_order(model, audited)].astype(np.float32)
        corpus = replace(Corpus.of(model, options, [text.example for text in texts]), explained=answers)
        scores = corpus.word_scores(methods, "Reference: explaining")
        its_answers = corpus.head.answer_classes(corpus.logits("Reference: predicting"))
        return cls(
            same_answer=(its_answers == answers).all(-1).tolist(),
            scores={
                name: list(map(_aligned, by_text, corpus.texts, texts)) for name, by_text in scores.items()
            },
        )

    def agreement(self, method: str, scores: PerWord, seed: int) -> Estimate | None:
        rows = [i for i, same in enumerate(self.same_answer) if same]
        return rank_agreement(scores, self.scores[method], rows, seed) if method in self.scores else None


def label_order(reference: Model, model: Model) -> list[int]:
    """For each of the reference's labels, the model's: by name where the names match, else by index."""
    theirs, ours = ([name.casefold() for name in one.head.labels] for one in (reference, model))
    if len(theirs) != len(ours):
        raise InputError(
            f"The reference has the labels {listing(theirs)}, but the model has {listing(ours)}. "
            "Pass a --reference for the same task."
        )
    return [ours.index(name) for name in theirs] if set(theirs) == set(ours) else list(range(len(ours)))


def _aligned(scores: np.ndarray, theirs: Text, ours: Text) -> np.ndarray:
    by_place = {(u.segment, u.start, u.end): score for u, score in zip(theirs.units, scores, strict=True)}
    return np.array([by_place.get((u.segment, u.start, u.end), np.nan) for u in ours.units])
