"""A function whose log-odds are a sum of word weights, so that every explanation has an exact answer."""

import re

import numpy as np
from scipy.special import expit

import tokenproof
from support import bag

CLASSES = ["negative", "positive"]


def log_odds(text):
    return sum(bag.WEIGHTS.get(word, 0) for word in re.findall(r"\w+", text.lower()))


def model(texts):
    z = np.array([log_odds(text) for text in texts])
    return np.stack([expit(-z), expit(z)], -1)


class Counted:
    """The model, with a note of all that it is asked. It breaks down once, at `fails_at` texts."""

    def __init__(self, fails_at=None):
        self.batches, self.fails_at = [], fails_at

    @property
    def texts(self):
        return [text for batch in self.batches for text in batch]

    def __call__(self, texts):
        if self.fails_at is not None and len(self.texts) >= self.fails_at:
            self.fails_at = None
            raise TimeoutError("the service is busy")
        self.batches.append(list(texts))
        return model(texts)


def contributions(texts, targets, muted=()):
    def score(word, target):
        return 0.0 if word in muted else bag.WEIGHTS[word] * (1 if target == "positive" else -1)

    return [
        [(*word.span(), score(word[0], target)) for word in re.finditer(r"\w+", text)]
        for text, target in zip(texts, targets, strict=True)
    ]


def audit(function=model, data=None, **options):
    options = {"classes": CLASSES, "attack_rows": 0, "samples": 1, "quiet": True, **options}
    return tokenproof.audit(function, bag.rows(130, words=8) if data is None else data, **options)


def explain(function=model, text="the film was good", **options):
    return tokenproof.explain(function, text=text, **{"classes": CLASSES, "quiet": True, **options})
