"""Models in random wrappers. Whatever a wrapper does, its own answer is reported, or it is refused."""

import os
from collections import Counter
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import expit, softmax
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from support import tiny
from torch import nn

import tokenproof
from tokenproof import InputError

SEEDS = int(os.environ.get("TOKENPROOF_SEEDS", 16))
NAMES = ["spam", "ham", "eggs"]
RARE = "ending"  # only the last text holds it, and that is not the longest

BEFORE = {
    "lower": str.lower,
    "strip": str.strip,
    "first words": lambda text: " ".join(text.split()[:4]),
    "last words": lambda text: " ".join(text.split()[-4:]),
    "first characters": lambda text: text[:20],
    "rare word": lambda text: text.replace(RARE, "awful"),
    "prefix": lambda text: f"it is {text}",
}
AFTER = {
    "temperature": lambda z: z / 2,
    "prior": lambda z: z + np.arange(z.shape[1]) / 2,
    "sure": lambda z: 40 * z,
}
FORMS = {
    "array": lambda scores, names: scores,
    "tensor": lambda scores, names: torch.tensor(scores),
    "columns": lambda scores, names: dict(zip(names, scores.T.tolist(), strict=True)),
    "frame": lambda scores, names: pd.DataFrame(scores, columns=names),
    "ranked": lambda scores, names: [
        [{"label": names[i], "score": row[i]} for i in np.argsort(-row)] for row in scores
    ],
}


def texts_of(rng, count=20):
    words = [word for word in tiny.WORDS.split() if word != RARE]
    texts = [" ".join(rng.choice(words, rng.integers(2, 7))) for _ in range(count)]
    texts[-4:] = [f"{texts[-4]} {texts[0]} it is", texts[-3].title(), f" {texts[-2]} ", f"a {RARE}"]
    return texts


@cache
def network(classes):
    return tiny.build("roberta", id2label=dict(enumerate(NAMES[:classes])), num_labels=classes)


@cache
def estimator(classes):
    rng = np.random.default_rng(0)
    fitted = make_pipeline(CountVectorizer(lowercase=False, token_pattern=r"\w+"), LogisticRegression())
    return fitted.fit(texts_of(rng, 60), rng.integers(classes, size=60))


@dataclass
class Plan:
    """A wrapper's behaviour, and so the truth about it."""

    is_network: bool
    names: list[str]
    order: np.ndarray
    before: list[str]
    after: list[str]
    most_tokens: int | None
    is_independent: bool
    decimals: int | None
    favour: np.ndarray
    """Each class's probability is multiplied by this before the top one is taken."""

    @classmethod
    def drawn(cls, rng):
        def sometimes(share=0.2):
            return rng.random() < share

        count, is_network = rng.choice([2, 3]), sometimes(0.6)
        order = rng.permutation(count) if sometimes(0.3) else np.arange(count)
        return cls(
            is_network,
            names=[NAMES[i] for i in order],
            order=order,
            before=[name for name in BEFORE if sometimes(0.1)],
            after=[name for name in AFTER if sometimes(0.1)],
            most_tokens=6 if sometimes() else None,
            is_independent=is_network and sometimes(),
            decimals=3 if sometimes(0.1) else None,
            favour=rng.uniform(1, 4, count) if sometimes(0.5) else np.ones(count),
        )

    def scores(self, texts):
        for name in self.before:
            texts = list(map(BEFORE[name], texts))
        if self.is_network:
            model, tokenizer = network(len(self.names))
            cut = {"truncation": bool(self.most_tokens), "max_length": self.most_tokens}
            z = model(**tokenizer(texts, padding=True, return_tensors="pt", **cut)).logits.detach().numpy()
        else:
            z = estimator(len(self.names)).predict_log_proba(texts)
        for name in self.after:
            z = AFTER[name](z)
        p = (expit(z) if self.is_independent else softmax(z, -1))[:, self.order].astype(float)
        return p.round(self.decimals) if self.decimals else p

    def decisions(self, texts):
        weighted = self.scores(texts) * self.favour
        if self.is_independent:
            return (weighted > 0.5).astype(int)
        return np.array(self.names)[weighted.argmax(-1)]


def wrapped(plan, rng):
    """The object, and the options to pass with it."""
    form = rng.choice(list(FORMS))
    method = rng.choice(["__call__", "predict", "forward", "predict_proba", "predict_proba"])
    members = {method: lambda self, texts: FORMS[form](plan.scores(texts), plan.names)}
    if method == "predict_proba":
        members["predict"] = lambda self, texts: plan.decisions(texts)
    else:
        plan.favour[:] = 1
    thing = type("Wrapper", (nn.Module,) if method == "forward" else (), members)()
    options = {}
    if plan.is_network and rng.random() < 0.8:
        thing.model, thing.tokenizer = network(len(plan.names))
    if plan.is_independent and (plan.after or plan.decimals or not hasattr(thing, "model")):
        options["problem_type"] = "multi_label_classification"
    if form in ("array", "tensor") and rng.random() < 0.5:
        return thing, options | {"classes": plan.names}
    if form in ("array", "tensor") or (form == "ranked" and plan.is_independent):
        thing.classes_ = np.array(plan.names)
    given = [[], list(rng.permutation(plan.names)), ["not spam", *plan.names[1:]]]
    return thing, options | {"classes": given[rng.choice(3, p=[0.5, 0.4, 0.1])]}


def outcome(seed):
    rng = np.random.default_rng(seed)
    plan, texts = Plan.drawn(rng), texts_of(rng)
    thing, options = wrapped(plan, rng)
    try:
        rows = tokenproof.explain(thing, texts, quiet=True, **options)
    except InputError as error:
        # Rounding can give one probability to texts on both sides of a threshold.
        if "not spam" in options["classes"] or "same probabilities" in str(error):
            return "refused"
        raise
    assert "not spam" not in options["classes"]
    for row, scores, decision in zip(rows, plan.scores(texts), plan.decisions(texts), strict=True):
        if plan.is_independent:
            assert {*row.labels} == {name for name, on in zip(plan.names, decision, strict=True) if on}
            assert row.prediction in (row.labels or plan.names)
        else:
            assert scores[plan.names.index(decision)] == scores[plan.names.index(row.prediction)]
            assert row.prediction == decision or len({*scores}) < len(scores)
        assert row.probability == pytest.approx(scores[plan.names.index(row.prediction)], abs=1e-4)
    return "as a function" if rows[0].method == "occlusion" else "through its network"


@pytest.mark.filterwarnings("ignore::tokenproof.TokenproofWarning")
def test_the_answer_is_the_wrappers_own_or_it_is_refused():
    outcomes = Counter()
    for seed in range(SEEDS):
        try:
            outcomes[outcome(seed)] += 1
        except Exception as error:
            error.add_note(f"With seed {seed}")
            raise
    print(outcomes)
    assert outcomes["refused"] <= SEEDS / 5
    assert outcomes["through its network"] > 0
