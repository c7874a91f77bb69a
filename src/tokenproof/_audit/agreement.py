"""How far a method agrees with other methods, with people's marks and with a reference model.

None of this shows that it is right. People's reasons need not be the model's, and methods can err alike.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import scipy.stats

from tokenproof._attribution.request import Options
from tokenproof._audit.texts import Answers, PerWord, Text
from tokenproof._comparison.bootstrap import estimate
from tokenproof._comparison.figures import Estimate
from tokenproof._data.rationales import marked_spans
from tokenproof._errors import InputError, listing, warn
from tokenproof._models.classifier import Classifier
from tokenproof._perturb.agreement import pcc


def spearman(a: np.ndarray, b: np.ndarray) -> float | None:
    """On the words that both score. None if either's scores are all alike."""
    both = ~np.isnan(a + b)
    return None if pcc(a, b) is None else pcc(*scipy.stats.rankdata([a[both], b[both]], axis=1))


def rank_agreement(a: PerWord, b: PerWord, seed: int) -> Estimate:
    return estimate(list(map(spearman, a, b)), seed)


def marks_of(texts: Sequence[Text], required: bool) -> PerWord | None:
    """Whether people marked each word. None if they marked none, or if an unasked column holds no marks."""
    marks = []
    for text in texts:
        try:
            spans = marked_spans(text.encoded.example)
        except InputError as error:
            if required:
                raise
            warn(f"People's marks are left out. {error}")
            return None
        held = (any(u.start < end and start < u.end for start, end in spans) for u in text.units)
        marks.append(np.fromiter(held, bool) & np.array([unit.segment == 0 for unit in text.units]))
    return marks if any(own.any() for own in marks) else None


def marks_auc(scores: PerWord, marks: PerWord, seed: int) -> Estimate:
    def auc(h: np.ndarray, marked: np.ndarray) -> float | None:
        differences = h[marked, None] - h[None, ~marked]
        return float((1 + np.sign(differences).mean()) / 2) if differences.size else None

    return estimate(list(map(auc, scores, marks)), seed)


@dataclass(frozen=True)
class Reference:
    """Another model's view of the same words, for the audited model's answers. Its tokenizer may differ."""

    same_answer: np.ndarray
    scores: Mapping[str, PerWord]
    """NaN for a word that it does not read as one."""

    @classmethod
    def of(
        cls, classifier: Classifier, options: Options, answers: Answers, methods: Sequence[str]
    ) -> "Reference":
        texts = list(map(Text.of, classifier.encode([text.encoded.example for text in answers.texts])))
        theirs = Answers.of(classifier, options, texts, "Reference: predicting")
        ours, order = answers.classes, label_order(classifier, answers.classifier)
        scores = theirs.scores(methods, "Reference: explaining", ours[:, order])
        aligned = {name: list(map(_aligned, own, texts, answers.texts)) for name, own in scores.items()}
        return cls((theirs.classes == ours[:, order]).all(-1).numpy(), aligned)

    def agreement(self, method: str, scores: PerWord, seed: int) -> Estimate:
        rows = np.flatnonzero(self.same_answer)
        return rank_agreement([scores[i] for i in rows], [self.scores[method][i] for i in rows], seed)


def label_order(reference: Classifier, model: Classifier) -> list[int]:
    """For each of the reference's labels, the model's: by name where the names match, else by index."""
    theirs, ours = ([name.casefold() for name in own.network.head.labels] for own in (reference, model))
    if len(theirs) != len(ours):
        raise InputError(
            f"The reference has the labels {listing(theirs)}, but the model has {listing(ours)}. "
            "Pass a --reference for the same task."
        )
    return [ours.index(name) for name in theirs] if set(theirs) == set(ours) else list(range(len(ours)))


def _aligned(scores: np.ndarray, theirs: Text, ours: Text) -> np.ndarray:
    by_place = {(u.segment, u.start, u.end): score for u, score in zip(theirs.units, scores, strict=True)}
    return np.array([by_place.get((u.segment, u.start, u.end), np.nan) for u in ours.units])
