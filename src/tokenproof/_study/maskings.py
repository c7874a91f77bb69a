"""The paper's masking test, taken apart: as published, and three controls that show what the label adds."""

import numpy as np

from tokenproof._attribution.occlusion import masked
from tokenproof._manipulation.goals import mark
from tokenproof._manipulation.targets import Targets
from tokenproof._probing.corpus import Corpus, PerToken

MASKINGS = ("masked_by_label", "masked_by_label_words", "masked_blind", "masked_special")


def maskings(targets: Targets, corpus: Corpus) -> dict[str, PerToken]:
    """The tokens that each of them hides. `targets` has a list for each class."""
    by_label = mark(targets, corpus, required=False)
    blind = mark(targets.model_copy(update={"tokens_by_class": None}), corpus, required=False)
    special = [np.array(row.special) for row in corpus.rows]
    words = [mask & ~is_special for mask, is_special in zip(by_label, special, strict=True)]

    # The class whose list holds the most special tokens, and the first if none holds any.
    listed = np.array([(mask & is_special).sum() for mask, is_special in zip(by_label, special, strict=True)])
    is_gold = corpus.classes.numpy() > 0
    in_class = is_gold[:, (listed @ is_gold).argmax()]
    marker = [is_special & is_marked for is_special, is_marked in zip(special, in_class, strict=True)]
    return dict(zip(MASKINGS, (by_label, words, blind, marker), strict=True))


def accuracy_without(corpus: Corpus, hidden: PerToken) -> float:
    rows = [
        masked(row.inputs, mask.tolist(), corpus.options)
        for row, mask in zip(corpus.rows, hidden, strict=True)
    ]
    return float(corpus.correct(corpus.logits("Masking", rows)).mean())
