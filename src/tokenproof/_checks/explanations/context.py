"""What stands beside a method's grade: its faithfulness, its stability, and how far others agree with it.

Agreement does not show that it is right. People's reasons need not be the model's, and methods can err alike.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress, starmap

import numpy as np

from tokenproof._base.errors import InputError, flag, listing, warn
from tokenproof._base.figures import Estimate
from tokenproof._checks.evidence import Evidence
from tokenproof._checks.explanations.faithfulness import faithfulness
from tokenproof._checks.explanations.figures import Context
from tokenproof._checks.explanations.stated import tally
from tokenproof._checks.inquiry import Inquiry, Subject
from tokenproof._data.labels import marked_spans
from tokenproof._explainers.stated import Stated
from tokenproof._models.model import Model
from tokenproof._perturb.attack import Attack
from tokenproof._perturb.figures import Stability
from tokenproof._perturb.settings import FROM_TEXTS
from tokenproof._perturb.stability import default_attack, stability_of
from tokenproof._probing.corpus import Corpus
from tokenproof._probing.methods import computed, options_of, working
from tokenproof._probing.texts import PerWord, Text
from tokenproof._statistics import auc, estimate, spearman


def contexts_of(
    inquiry: Inquiry,
    evidence: Evidence,
    scores: Mapping[str, PerWord],
    reasons: Mapping[str, Sequence[Stated]],
    reference: "Reference | None",
    attack: Attack | None,
) -> dict[str, Context]:
    """`scores` are those of the sampled texts."""
    marks = _marks_of(inquiry.corpus.texts, required=inquiry.settings.rationale_column is not None)
    faithful, seed = faithfulness(inquiry, evidence, scores), inquiry.seed
    stable = _stability(attack, inquiry) if attack else {}
    return {
        name: Context(
            faithfulness=faithful[name],
            stability=stable.get(name),
            agreement_with={
                other: estimate(list(map(spearman, ours, theirs)), seed)
                for other, theirs in scores.items()
                if other != name
            },
            marks_auc=estimate(list(map(auc, ours, marks)), seed) if marks else None,
            reference_agreement=reference.agreement(name, ours, seed) if reference else None,
            stated=tally(reasons[name], inquiry.corpus.texts) if name in reasons else None,
        )
        for name, ours in scores.items()
    }


def attack_for(subject: Subject) -> Attack | None:
    """The synonyms of mlm need downloads, whose failure must not stop an offline audit."""
    settings = subject.settings
    if not (settings.attack_rows and computed(settings.method) and settings.unit == "word"):
        return None
    try:
        return default_attack(settings, settings.seed, subject.model.device)
    except InputError as error:
        if settings.synonyms != "mlm":
            raise
        warn(f"Stability is not tested. {error} Pass {flag.synonyms} with a file, or {flag(attack_rows=0)}.")
        return None


def _stability(attack: Attack, inquiry: Inquiry) -> dict[str, Stability]:
    evidence, settings = inquiry.evidence, inquiry.settings
    if not (rows := [i for i in evidence.effects if i not in evidence.blurred][: settings.attack_rows]):
        return {}
    swaps = evidence.natural.substitutes.for_idle_words(rows) if settings.synonyms == FROM_TEXTS else None
    corpus = inquiry.corpus.sample(rows)
    methods = computed(settings.method)
    return {name: stability_of(attack, corpus, name, swaps, inquiry.seed) for name in methods}


def _marks_of(texts: Sequence[Text], required: bool) -> PerWord | None:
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


@dataclass(frozen=True)
class Reference:
    """Another model's view of the same words, for the audited model's answers. Its tokenizer may differ."""

    same_answer: list[bool]
    scores: Mapping[str, PerWord]
    """NaN for a word that it does not read as one."""

    @classmethod
    def of(cls, model: Model, inquiry: Inquiry) -> "Reference":
        options, measured = options_of(model, inquiry.settings), inquiry.prober.measured
        methods = working(model, computed(inquiry.settings.method), options)
        texts = measured.texts
        order, answers = (
            label_order(model, inquiry.model),
            np.zeros((len(texts), model.head.width), np.float32),
        )
        answers[:, : len(order)] = measured.classes[:, order]
        corpus = replace(
            Corpus.of(model, options, [text.example for text in texts]),
            explained=answers,
            unit=inquiry.corpus.unit,
        )
        scores = corpus.word_scores(methods, "Reference: explaining")
        its_answers = corpus.head.answer_classes(corpus.logits("Reference: predicting"))
        return cls(
            same_answer=(its_answers == answers).all(-1).tolist(),
            scores={
                name: list(map(_aligned, by_text, corpus.texts, texts)) for name, by_text in scores.items()
            },
        )

    def agreement(self, method: str, scores: PerWord, seed: int) -> Estimate | None:
        if method not in self.scores:
            return None
        both = compress(zip(scores, self.scores[method], strict=False), self.same_answer)
        return estimate(list(starmap(spearman, both)), seed)


def label_order(reference: Model, model: Model) -> list[int]:
    """For each of the reference's labels, the model's: by name where the names match, else by index."""
    theirs, ours = ([name.casefold() for name in one.head.labels] for one in (reference, model))
    if len(theirs) != len(ours):
        raise InputError(
            f"The reference has the labels {listing(theirs)}, but the model has {listing(ours)}. "
            f"Pass a {flag.reference} for the same task, or name all its classes in {flag.classes}."
        )
    return [ours.index(name) for name in theirs] if set(theirs) == set(ours) else list(range(len(ours)))


def _aligned(scores: np.ndarray, theirs: Text, ours: Text) -> np.ndarray:
    by_place = {(u.segment, u.start, u.end): score for u, score in zip(theirs.units, scores, strict=True)}
    return np.array([by_place.get((u.segment, u.start, u.end), np.nan) for u in ours.units])
