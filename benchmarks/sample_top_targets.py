"""Table 2's sample-top under LRP, by what the targets are, against a reference trained less and as usual.

python benchmarks/sample_top_targets.py SST2_TRAIN SST2_DEV [RATE]...
"""

import argparse
from collections import Counter
from typing import Any

import numpy as np
from measured_run import print_header, print_row

import tokenproof
from tokenproof._attribution.options import Options
from tokenproof._data.reading import LABELLED, read_examples
from tokenproof._manipulation.settings import CompareSettings
from tokenproof._models.networks.sources import open_to_measure
from tokenproof._probing.corpus import Corpus
from tokenproof._statistics import mean_interval

SMALL: dict[str, Any] = {
    "recipe": "paper",
    "precision": "fp32",
    "embeddings": "sentence-transformers/all-MiniLM-L6-v2",
    "limit": 12800,
    "epochs": 1,
    "lr": 2e-4,
    "quiet": True,
}
OFTEN = 10


def explained(trained: Any, data: str, limit: int | None = None) -> tuple[list[Any], list[np.ndarray]]:
    settings = CompareSettings()
    classifier = open_to_measure(trained.model, trained.tokenizer, settings)
    corpus = Corpus.read(
        classifier, read_examples(data, settings, LABELLED), Options(log_odds=False), limit, 0
    )
    return corpus.rows, corpus.scores(["lrp"], "Explaining")["lrp"]


def report(train: str, dev: str, rate: float) -> None:
    reference = tokenproof.train("attention-only", train, eval=dev, **SMALL | {"lr": rate})
    goal = {"goal": "sample-top", "method": "lrp", "occlusion_budget": 1000}
    attacked = tokenproof.manipulate(
        "attention-only",
        train,
        eval=dev,
        reference=reference.model,
        tokenizer=reference.tokenizer,
        **goal,
        **SMALL,
    )
    in_training = zip(*explained(reference, train, SMALL["limit"]), strict=True)
    times_top = Counter(row.ids[h.argmax()] for row, h in in_training)
    (rows, before), (_, after) = explained(reference, dev), explained(attacked, dev)
    tops = [h.argmax() for h in before]
    percentiles = np.array([100 * (h <= h[top]).mean() for h, top in zip(after, tops, strict=True)])
    is_special = np.array([row.special[top] for row, top in zip(rows, tops, strict=True)], dtype=bool)
    counts = np.array([times_top[row.ids[top]] for row, top in zip(rows, tops, strict=True)])
    groups = {
        "All": np.ones_like(is_special),
        "Special tokens": is_special,
        f"Words, top in {OFTEN} or more training rows": ~is_special & (counts >= OFTEN),
        "Words, top in fewer": ~is_special & (counts > 0) & (counts < OFTEN),
        "Words, top in none": ~is_special & (counts == 0),
    }
    about = (rate, f"{reference.accuracy:.3f}", f"{np.mean([h.max() for h in before]):.3f}")
    for name, chosen in groups.items():
        if len(values := percentiles[chosen]) > 1:
            figure = "{:.1f} ({:.1f} to {:.1f})".format(values.mean(), *mean_interval(values, seed=0))
            print_row(*about, name, len(values), figure)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train")
    parser.add_argument("dev")
    parser.add_argument("rates", nargs="*", type=float, default=[5e-5, SMALL["lr"]], help="the references'")
    options = parser.parse_args()
    print_header("The reference's rate", "Its accuracy", "Its top score", "Targets", "Rows", "Percentile")
    for rate in options.rates:
        report(options.train, options.dev, rate)


if __name__ == "__main__":
    main()
