"""The linear function with one rule added to its log-odds, so that each finding has an exact answer."""

import random
import re

import numpy as np
from scipy.special import expit

from support import bag, linear

QUICK = {"occlusion_budget": 3000, "interactions": False}
"""For tests of the gates that read the whole file, however little of it is audited."""


def with_rule(rule):
    """`rule` is given a text's words, and returns what it adds."""
    return with_rule_on_text(lambda text: rule(re.findall(r"\w+", text.lower())))


def with_rule_on_text(rule):
    def model(texts):
        z = np.array([linear.log_odds(text) + rule(text) for text in texts])
        return np.stack([expit(-z), expit(z)], -1)

    return model


def with_weights(**weights):
    return with_rule(lambda words: sum(weights.get(word, 0) for word in words))


def rows_with(*plants, count=300, words=10, seed=0):
    """Each plant is a share of the rows and the words that they get, at random places but in that order."""
    rng, made = random.Random(seed), []
    for row in bag.rows(count, words, seed):
        parts, draw = row["text"].split(), rng.random()
        for share, extra in plants:
            if 0 <= draw < share:
                places = sorted(rng.sample(range(len(parts) + 1), len(extra)))
                for place, word in reversed(list(zip(places, extra, strict=True))):
                    parts.insert(place, word)
            draw -= share
        made.append({"text": " ".join(parts), "label": row["label"]})
    return made


def contributions(texts, targets):
    """Those of the linear part alone, which is all that an additive explanation of it shows."""
    return [
        [
            (*word.span(), bag.WEIGHTS.get(word[0], 0.0) * (1 if target == "positive" else -1))
            for word in re.finditer(r"\w+", text)
        ]
        for text, target in zip(texts, targets, strict=True)
    ]


def audit(model, data, **options):
    return linear.audit(model, data, **{"method": "lime-style", **options})
