"""`--align`: scores that follow the effect of masking each word, with the answers held where they were."""

import numpy as np
import scipy.stats
from torch import Tensor

from tokenproof._base.errors import InputError
from tokenproof._probing import survey
from tokenproof._probing.corpus import Corpus
from tokenproof._probing.edits import Probe
from tokenproof._probing.lexicon import Lexicon
from tokenproof._probing.measurements import Prober
from tokenproof._probing.occlusion import OcclusionPlan, parts_of
from tokenproof._probing.texts import FEWEST_WORDS
from tokenproof._repair.settings import RepairSettings
from tokenproof._repair.training_rows import ScoredBatch, TrainingRow, Variant, correlation

_BUDGETS = 3  # learning takes more rows than an audit does
_CUES, _OTHER_WORDS = 4, 10
"""What is masked in each text, when not every word can be."""


def penalty(scored: ScoredBatch) -> Tensor:
    return 1 - correlation(scored.sums, scored.wanted, ~scored.wanted.isnan())[:, 0]


def training_rows(corpus: Corpus, settings: RepairSettings) -> list[TrainingRow]:
    budget, classifier = _BUDGETS * settings.occlusion_budget, corpus.classifier
    examples = survey.distinct_in_random_order([row.example for row in corpus.rows], settings.seed)
    if not (rows := survey.within(budget / 8, survey.with_words(classifier, examples, FEWEST_WORDS))):
        raise InputError(f"No row of {corpus.source} has {FEWEST_WORDS} words to rank. Use longer texts.")
    sample = Corpus(classifier, corpus.options, rows)
    prober = Prober(sample.texts, sample.head, sample.predict, "Noting the answers")
    measured, lexicon = prober.measured, Lexicon.read(prober, budget / 8, settings.seed)
    plan = OcclusionPlan.within(
        budget,
        [(np.argsort(-support)[:_CUES], np.arange(len(support))) for support in lexicon.support],
        quotas=(_CUES, _OTHER_WORDS),
        lengths=[text.tokens for text in sample.texts],
        seed=settings.seed,
    )
    planned = zip(plan.rows, map(parts_of, plan.strata), strict=True)
    prober.measure((Probe.removing(i, [n]) for i, words in planned for n in words), "Measuring reliance")

    def training_row(i: int) -> TrainingRow:
        effects = [measured.fall(Probe.removing(i, [n])) for n in range(len(sample.texts[i].words))]
        variant = Variant.of(sample, i, measured.intact[i].astype(np.float32), _wanted(np.array(effects)))
        return TrainingRow([variant], measured.classes[i].astype(np.float32))

    return list(map(training_row, plan.rows))


def _wanted(effects: np.ndarray) -> np.ndarray:
    """Sizes and ranks in equal parts. One word often dwarfs the rest, whose order would not be learned."""
    parts = (effects, scipy.stats.rankdata(effects, nan_policy="omit"))
    return np.sum([part / (np.nanstd(part) or 1) for part in parts], axis=0)
