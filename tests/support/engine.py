"""Shortcuts to the engine's raw scores."""

import numpy as np

from tokenproof._attribution.engine import engine_row, score_rows
from tokenproof._attribution.methods import METHODS
from tokenproof._attribution.trials import options_for
from tokenproof._data.reading import read_examples
from tokenproof._models.networks.sources import open_classifier
from tokenproof._probing.settings import ExplainSettings

STEPS = 5


def raw_scores(model, tokenizer, texts, methods, **options):
    """For each text, the engine's logits and its scores for every token."""
    settings = ExplainSettings(**{"steps": STEPS, **options})
    classifier = open_classifier(model, tokenizer, settings)
    rows = [
        engine_row(row, [0 if special else i + 1 for i, special in enumerate(row.special)])
        for row in classifier.encode(read_examples(texts, settings).rows)
    ]
    return score_rows(classifier, rows, methods, None, options_for(classifier, settings))


def assert_close(found, expected, share):
    """Within a share of the largest expected value, which must not be zero."""
    largest = np.abs(np.asarray(expected)).max()
    assert largest > 0
    np.testing.assert_allclose(found, expected, rtol=0, atol=share * largest)


def scores_of(explanation):
    return [feature.score for feature in explanation.features]


GENERAL_METHODS = {name: method for name, method in METHODS.items() if not method.reruns_layers}
"""Those that suit every transformer."""
