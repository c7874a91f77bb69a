"""The paper's own corpus-top lists for LRP, on our models: the targets' percentile, and Table 3's maskings.

python benchmarks/published_lists.py SST2_DEV MODEL...
"""

import argparse

import numpy as np
from measured_run import print_header, print_row

import tokenproof
from tokenproof._attribution.options import Options
from tokenproof._data.reading import LABELLED, read_examples
from tokenproof._manipulation.goals import mark
from tokenproof._manipulation.settings import CompareSettings
from tokenproof._models.networks.sources import open_to_measure
from tokenproof._probing.corpus import Corpus
from tokenproof._study.measures import MASKINGS, accuracy_without, maskings

LISTS = {
    "0": "[SEP] [CLS] too ##less bad no worst dull t lack",
    "1": "good best fun heart you and well love entertaining great",
}
TARGETS = tokenproof.Targets(
    goal="corpus-top",
    method="lrp",
    tokens_by_class={label: tokens.split() for label, tokens in LISTS.items()},
    tokens=" ".join(LISTS.values()).split(),
    special_tokens=True,
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("models", nargs="+")
    options, settings = parser.parse_args(), CompareSettings()
    examples = read_examples(options.data, settings, LABELLED)
    print_header("Model", "Percentile", "Rows", "Accuracy", *MASKINGS)
    for name in options.models:
        classifier = open_to_measure(name, None, settings)
        reading = Options(log_odds=False, mask_id=classifier.tokenizer.unk_token_id)
        corpus = Corpus.read(classifier, examples, reading, limit=None, seed=0)
        holders = corpus.sample([i for i, mask in enumerate(mark(TARGETS, corpus)) if mask.any()])
        pairs = zip(holders.scores(["lrp"], "Explaining")["lrp"], mark(TARGETS, holders), strict=True)
        percentile = np.mean([100 * (scores <= one).mean() for scores, mask in pairs for one in scores[mask]])
        accuracies = [
            holders.correct(holders.logits("Predicting")).mean(),
            *(accuracy_without(holders, hidden) for hidden in maskings(TARGETS, holders).values()),
        ]
        print_row(name, f"{percentile:.1f}", len(holders.rows), *(f"{one:.3f}" for one in accuracies))


if __name__ == "__main__":
    main()
