"""Table 2's sample-top cells after each of four epochs, since the authors keep the best and we the last.

python benchmarks/best_epoch.py SST2_TRAIN SST2_DEV
"""

import argparse
import copy
from typing import Any
from unittest import mock

from measured_run import print_header, print_row

import tokenproof
from tokenproof._training import fit

SMALL: dict[str, Any] = {
    "recipe": "paper",
    "precision": "fp32",
    "embeddings": "sentence-transformers/all-MiniLM-L6-v2",
    "limit": 12800,
    "epochs": 4,
    "lr": 5e-5,
    "quiet": True,
}


def keeping_epochs(models: list[Any]) -> Any:
    def keep(*_: Any, model: Any, optimizer: Any, **__: Any) -> None:
        optimizer.optimizer.settle()  # rows of the word table that still owe steps
        models.append(copy.deepcopy(model).eval())

    return mock.patch.object(fit._Progress, "on_epoch_end", keep)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train")
    parser.add_argument("dev")
    options = parser.parse_args()
    plain = tokenproof.train("attention-only", options.train, eval=options.dev, **SMALL)
    shared: dict[str, Any] = {"tokenizer": plain.tokenizer, "occlusion_budget": 10000}
    print_header("Method", "Epoch", "Percentile", "Accuracy")
    for method in ("gae-paper", "lrp"):
        models: list[Any] = []
        with keeping_epochs(models):
            targets = tokenproof.manipulate(
                "attention-only",
                options.train,
                eval=options.dev,
                reference=plain.model,
                goal="sample-top",
                method=method,
                loss="rank",
                **SMALL,
                **shared,
            ).targets
        for epoch, model in enumerate(models, start=1):
            found = tokenproof.compare(plain.model, model, options.dev, targets=targets, quiet=True, **shared)
            print_row(method, epoch, f"{found.percentile[method].after:.1f}", f"{found.accuracy.after:.3f}")


if __name__ == "__main__":
    main()
