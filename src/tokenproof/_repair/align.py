"""`--align`: scores that follow the effect of masking each word, with the answers held where they were."""

import numpy as np
import scipy.stats
from torch import Tensor

from tokenproof._audit import survey
from tokenproof._audit.probes import Probes
from tokenproof._audit.ranks import FEWEST_WORDS
from tokenproof._audit.texts import Answers
from tokenproof._errors import InputError
from tokenproof._repair.lessons import Lesson, Seen, View, correlation
from tokenproof._settings import RepairSettings
from tokenproof._training.corpus import Corpus

_BUDGETS = 3  # learning takes more rows than an audit does


def penalty(seen: Seen) -> Tensor:
    return 1 - correlation(seen.sums, seen.wanted, ~seen.wanted.isnan())[:, 0]


def lessons(corpus: Corpus, settings: RepairSettings) -> list[Lesson]:
    budget, classifier = _BUDGETS * settings.occlusion_budget, corpus.classifier
    examples = survey.distinct_in_random_order([row.example for row in corpus.rows], settings.seed)
    long_enough = (text for text in survey.texts_of(classifier, examples) if len(text.words) >= FEWEST_WORDS)
    if not (texts := survey.within(budget / 8, long_enough)):
        raise InputError(f"No row of {corpus.source} has {FEWEST_WORDS} words to rank. Use longer texts.")
    answers = Answers.of(classifier, corpus.options, texts, "Noting the answers")
    probes = Probes.within(budget, answers, settings.seed, "Measuring reliance")
    answers = probes.answers
    return [
        Lesson([View.of(text, logits, _wanted(effects))], classes)
        for text, logits, classes, effects in zip(
            answers.texts, answers.logits, answers.classes, probes.effects, strict=True
        )
    ]


def _wanted(effects: np.ndarray) -> np.ndarray:
    """Sizes and ranks in equal parts. One word often dwarfs the rest, whose order would not be learned."""
    parts = (effects, scipy.stats.rankdata(effects, nan_policy="omit"))
    return np.sum([part / (np.nanstd(part) or 1) for part in parts], axis=0)
