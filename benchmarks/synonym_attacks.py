"""TEF, its baselines, its transfer and its semi-universal attack, on BERT and RoBERTa.

python benchmarks/synonym_attacks.py DATA

The attacks aim at `attention`, the cheapest of the paper's methods. It goes on from the runs that the same
code left in --out.
"""

import argparse
import gzip
import json
import random
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from measured_run import for_this_code, print_header, print_row

import tokenproof
from tokenproof._perturb.figures import substitutions
from tokenproof._results.stored import load_run
from tokenproof._statistics import estimate

MODELS = {"bert": "google-bert/bert-base-uncased", "roberta": "FacebookAI/roberta-base"}
WORDS = range(6, 15)
"""A search's cost grows with the square of a text's length."""
ROWS = {"attacked": 200, "unseen": 200, "train": 1280}
TRAINING = {"epochs": 1, "batch_size": 16, "lr": 4e-5}
AS_PUBLISHED = {"log_odds": False, "constraints": "stop-words,part-of-speech", "budget": 0.5}


def replaying(edits: dict[str, Sequence[Any]]) -> Callable[..., Any]:
    """A search that makes the edits that another run found for each text."""

    async def replay(attempt: Any) -> list[Any]:
        text = attempt.original
        index = {word.start: i for i, word in enumerate(text.words)}
        for edit in edits[attempt.original.text]:
            text = text.with_swap(index[edit.start], edit.new)
        return [text] if text.swaps else []

    return replay


@dataclass
class Attacks:
    data: Path
    out: Path

    @cached_property
    def rows(self) -> dict[str, list[dict[str, Any]]]:
        rows = map(json.loads, gzip.decompress((self.data / "mr/all.jsonl.gz").read_bytes()).splitlines())
        short = [row for row in rows if len(row["text"].split()) in WORDS]
        random.Random(0).shuffle(short)
        return {name: [short.pop() for _ in range(count)] for name, count in ROWS.items()}

    @cached_property
    def synonyms(self) -> dict[str, list[str]]:
        file = self.data / "synonyms/counterfitted_neighbors.json.gz"
        return json.loads(gzip.decompress(file.read_bytes()))

    def once(self, name: str, call: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        if not (self.out / name / "result.json").exists():
            started = time.process_time()
            call(*arguments, out=self.out / name, quiet=True, **options)
            print(f"{name}: {time.process_time() - started:.0f} CPU-seconds", file=sys.stderr, flush=True)
        return load_run(self.out / name)

    def trained(self, model: str) -> Any:
        held_out = self.rows["attacked"] + self.rows["unseen"]
        return self.once(
            model, tokenproof.train, MODELS[model], self.rows["train"], eval=held_out, **TRAINING
        )

    def perturb(self, name: str, model: str, method: str, rows: str, **options: Any) -> Any:
        self.trained(model)
        options = {"synonyms": self.synonyms, "against": "none", "judges": "none", **AS_PUBLISHED, **options}
        source, texts = self.out / model / "model", [row["text"] for row in self.rows[rows]]
        return self.once(
            f"{model}-{method}-{name}", tokenproof.perturb, source, texts, method=method, **options
        )

    def direct(self, model: str) -> Any:
        return self.perturb("tef", model, "attention", "attacked", against="ra,ri,rs")

    def outcomes(self, model: str) -> dict[str, list[Any]]:
        """Each attack's rows. The table of swaps, like the transfer, comes from the other model."""
        (other,) = MODELS.keys() - {model}
        rows, others = self.direct(model).examples, self.direct(other).examples
        texts = [row.text for row in rows]
        found = {"tef": rows, **{name: [row.baselines[name] for row in rows] for name in ("ri", "rs", "ra")}}

        def replayed(name: str, method: str, outcomes: Sequence[Any]) -> list[Any]:
            search = replaying({text: one.edits for text, one in zip(texts, outcomes, strict=True)})
            return self.perturb(name, model, method, "attacked", search=search).examples

        def on_unseen(search: str, synonyms: Any) -> list[Any]:
            return self.perturb(
                search, model, "attention", "unseen", search=search, synonyms=synonyms
            ).examples

        table = substitutions(others)
        return found | {
            "the other model's tef": replayed("transfer", "attention", others),
            "tef under saliency": replayed("tef", "saliency", found["tef"]),
            "ra under saliency": replayed("ra", "saliency", found["ra"]),
            "universal": on_unseen("universal", table),
            # So small a table knows few of a new text's words, so random synonyms get only those words too.
            "ra on its words": on_unseen("ra", {word: self.synonyms[word] for word in table}),
        }


GAINS = (
    *(("tef", "ra"), ("tef", "ri"), ("ri", "rs"), ("rs", "ra")),
    *(("the other model's tef", "ra"), ("tef", "the other model's tef")),
    *(("tef under saliency", "ra under saliency"), ("universal", "ra on its words")),
)
"""The paper has the first of each pair stronger than the second."""


def figures(found: dict[str, list[Any]]) -> dict[str, str]:
    """A row whose prediction flipped has no correlation, and is left out of its means."""

    def mean(values: list[float | None]) -> str:
        one = estimate(values, seed=0)
        return "{:.3f} ({:.3f} to {:.3f})".format(one.mean, *one.interval)

    def gain(strong: Any, weak: Any) -> float | None:
        return None if None in (strong.pcc, weak.pcc) else weak.pcc - strong.pcc

    return {
        **{f"PCC, {name}": mean([row.pcc for row in rows]) for name, rows in found.items()},
        **{f"Gain of {a} over {b}": mean(list(map(gain, found[a], found[b]))) for a, b in GAINS},
        **{
            f"Edits a row, {name}": f"{np.mean([len(r.edits) for r in rows]):.2f}"
            for name, rows in found.items()
        },
        **{f"Flipped, {name}": str(sum(not r.prediction_kept for r in rows)) for name, rows in found.items()},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with mr/ and synonyms/")
    parser.add_argument("--out", type=Path, default=Path("runs/synonym-attacks"))
    options = parser.parse_args()
    attacks = Attacks(options.data, for_this_code(options.out))
    columns = {}
    for model in MODELS:
        direct = attacks.direct(model)
        columns[model] = {
            "Accuracy": f"{attacks.trained(model).accuracy:.3f}",
            **{
                f"Area, {name}": f"{one.area:.3f}"
                for name, one in {"tef": direct, **direct.baselines}.items()
            },
            **figures(attacks.outcomes(model)),
        }
    print_header("Figure", *columns)
    for name in next(iter(columns.values())):
        print_row(name, *(column[name] for column in columns.values()))


if __name__ == "__main__":
    main()
