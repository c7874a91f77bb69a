"""Plant pairs of words in small models, and count how many of them the audit names.

    python benchmarks/planted_pairs.py DATA [--calibration]

The search was designed on the models of --calibration. The reported ones have other seeds, words and rows.
"""

import argparse
import random
from pathlib import Path
from typing import Any

import torch
import transformers
from measured_run import print_header, print_row
from planted_words import idle_words, with_words
from zoo.tasks import Row, task_named

import tokenproof

BASE = "google/bert_uncased_L-2_H-128_A-2"
TASKS = ("sst2", "news")
MODELS, ROWS, PLANTED_SHARE, ALONE_SHARE = 10, 6000, 0.2, 0.25


def with_pairs(
    rows: list[Row], kind: str, words: list[str], labels: list[Any], rng: random.Random
) -> list[Row]:
    """As in Bastings et al. 2022. Each word also stands alone in other rows, where it says nothing."""
    first, second, context = words
    made = []
    for row in rows:
        draw, choice = rng.random(), rng.randrange(2)
        if draw < PLANTED_SHARE:
            pair = (
                [first, second][:: 1 - 2 * choice]
                if kind == "order"
                else rng.sample([words[choice], context], 2)
            )
            row = with_words(row, pair, rng, label=labels[choice])
        elif rng.random() < ALONE_SHARE:
            row = with_words(row, [rng.choice(words[: 2 if kind == "order" else 3])], rng)
        made.append(row)
    return made


def trained(rows: list[Row], folder: Path) -> Path:
    """Unless it is on disk."""
    if not (folder / "result.json").exists():
        labels = sorted({str(row["label"]) for row in rows})
        torch.manual_seed(0)
        model = transformers.AutoModelForSequenceClassification.from_pretrained(
            BASE, id2label=dict(enumerate(labels))
        )
        base = model, transformers.AutoTokenizer.from_pretrained(BASE)
        tokenproof.train(base, rows, out=folder, epochs=4, lr=5e-4, precision="fp32", quiet=True)
    return folder / "model"


def print_model(number: int, options: argparse.Namespace) -> None:
    rng, name = random.Random(number + 1000 * options.calibration), TASKS[number // 2 % 2]
    task, kind = task_named(name, options.data), ("context", "order")[number % 2]
    half, held_out = ("calibration", task.calibration) if options.calibration else ("test", task.test)
    train = rng.sample(task.train, ROWS)
    words, labels = idle_words(train, 3, rng), rng.sample(sorted({row["label"] for row in train}), 2)
    train, texts = (with_pairs(rows, kind, words, labels, rng) for rows in (train, held_out))
    model = trained(train, options.out / half / f"pair-{number}")
    result = tokenproof.audit(model, texts, method="gae", attack_rows=0, quiet=True)
    planted = [{*words[:2]}] if kind == "order" else [{word, words[2]} for word in words[:2]]
    found = [(n, one.kind) for n, one in enumerate(result.interactions, 1) if {*one.words} in planted]
    print_row(name, kind, " ".join(words), *(found or [("", "")])[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--calibration", action="store_true")
    parser.add_argument("--out", type=Path, default=Path("runs/pairs"))
    options = parser.parse_args()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    print_header("Task", "Planted", "Words", "Place", "Called")
    for number in range(MODELS):
        print_model(number, options)


if __name__ == "__main__":
    main()
