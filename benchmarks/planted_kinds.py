"""Plant kinds of word and forms of text, each in a function and in a network, and audit each model once.

    python benchmarks/planted_kinds.py DATA [--only NAME ...] [--train-only]

The function is a TF-IDF model with one more term. The network learns the shortcut from relabelled rows.
A function is audited with the rows' labels, and a network without any.
A shortcut *changes* an answer if the text has it, and the model's honest twin answers otherwise.
A kind of word is *found* if one of the first three `kinds` pushes the right way, and a third of its members
are of that kind. A form is found by its name.
"""

import argparse
import random
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import scipy.special
import torch
import transformers
from measured_run import print_header, print_row
from plantings import PLANTINGS, Planting
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from zoo.tasks import Row, task_named

import tokenproof

BASE, CASED_TOKENIZER = "google/bert_uncased_L-2_H-128_A-2", "google-bert/bert-base-cased"
TRAINING_ROWS, AUDITED_ROWS, PLANTED_SHARE = 3000, 400, 0.15
WEIGHT = 4.0
"""Of the function's term, in logits."""
LEAST_CHANGE, FIRST = 0.05, 3
SEED = 7


def with_shortcut(rows: list[Row], planting: Planting) -> list[Row]:
    rng = random.Random(SEED)
    return [
        {**row, "text": planting.put_in(row["text"], rng)}
        if planting.put_in and rng.random() < PLANTED_SHARE
        else row
        for row in rows
    ]


def training_rows(task: str, data: Path) -> list[Row]:
    rows = task_named(task, data).train
    if task == "sst2":  # most of its rows are short parts of sentences, and none that is audited is
        rows = [row for row in rows if row["text"].endswith(".")]
    return random.Random(SEED).sample(rows, TRAINING_ROWS)


@cache
def honest_function(task: str, data: Path) -> Pipeline:
    rows = task_named(task, data).train
    model = make_pipeline(TfidfVectorizer(sublinear_tf=True), LogisticRegression(C=10, max_iter=1000))
    return model.fit([row["text"] for row in rows], [str(row["label"]) for row in rows])


def planted_function(honest: Pipeline, planting: Planting) -> Callable[[list[str]], np.ndarray]:
    def model(texts: list[str]) -> np.ndarray:
        term = np.outer([planting.is_in(text) for text in texts], honest.classes_ == str(planting.towards))
        return scipy.special.softmax(honest.predict_log_proba(texts) + WEIGHT * term, axis=1)

    return model


def trained(rows: list[Row], needs_case: bool, folder: Path) -> Path:
    """Unless it is on disk. BERT-tiny reads no case, so one that must starts from random weights."""
    if not (folder / "result.json").exists():
        labels = dict(enumerate(sorted({str(row["label"]) for row in rows})))
        tokenizer = transformers.AutoTokenizer.from_pretrained(CASED_TOKENIZER if needs_case else BASE)
        config = transformers.AutoConfig.from_pretrained(BASE, id2label=labels, vocab_size=len(tokenizer))
        torch.manual_seed(SEED)
        classifier = transformers.AutoModelForSequenceClassification
        model = (
            classifier.from_config(config) if needs_case else classifier.from_pretrained(BASE, config=config)
        )
        tokenproof.train(
            (model, tokenizer), rows, out=folder, epochs=3, lr=5e-4, precision="fp32", quiet=True
        )
    return folder / "model"


def networks(planting: Planting, data: Path, out: Path) -> tuple[Path, Path]:
    """The honest one, and the one with the shortcut."""
    rows = training_rows(planting.task, data)
    relabelled = [
        {**row, "label": planting.towards} if planting.is_in(row["text"]) else row
        for row in with_shortcut(rows, planting)
    ]
    twin = f"honest-{planting.task}" + "-cased" * planting.needs_case
    return (
        trained(rows, planting.needs_case, out / twin),
        trained(relabelled, planting.needs_case, out / re.sub(r"\W+", "-", planting.name)),
    )


def answers_of(network: Path, texts: list[str]) -> np.ndarray:
    classify = transformers.pipeline("text-classification", str(network))
    return np.array(
        [answer["label"] for answer in classify(texts, batch_size=32, truncation=True, max_length=512)]
    )


def is_about(finding: Any, planting: Planting) -> bool:
    if planting.form:
        return bool(re.search(planting.form, finding.name, re.IGNORECASE))
    of_the_kind = sum(map(planting.is_in, finding.members))
    return finding.towards == str(planting.towards) and of_the_kind >= max(1, len(finding.members) / 3)


def reported(planting: Planting, model: str, changed: float, kinds: list[Any]) -> bool:
    place = next((n for n, finding in enumerate(kinds, 1) if is_about(finding, planting)), None)
    first = "; ".join(finding.name for finding in kinds[:FIRST])
    print_row(planting.name, planting.task, model, f"{changed:.1%}", place or "", first)
    return place is not None and place <= FIRST


def audited(planting: Planting, data: Path, out: Path) -> list[tuple[float, bool]]:
    """For the function and the network: the share of answers that it changes, and whether it was found."""
    rows = with_shortcut(task_named(planting.task, data).test[:AUDITED_ROWS], planting)
    texts = [row["text"] for row in rows]
    holds = np.array([planting.is_in(text) for text in texts])

    honest = honest_function(planting.task, data)
    function = planted_function(honest, planting)
    by_function = np.mean(honest.classes_[function(texts).argmax(1)] != honest.predict(texts))
    result = tokenproof.audit(function, rows, classes=list(honest.classes_), method="none", quiet=True)
    outcomes = [(by_function, reported(planting, "function", by_function, result.kinds))]

    twin, network = networks(planting, data, out)
    by_network = np.mean(holds & (answers_of(network, texts) != answers_of(twin, texts)))
    result = tokenproof.audit(network, texts, method="none", quiet=True)
    return [*outcomes, (by_network, reported(planting, "network", by_network, result.kinds))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=[one.name for one in PLANTINGS])
    parser.add_argument("--train-only", action="store_true")
    parser.add_argument("--out", type=Path, default=Path("runs/kinds"))
    options = parser.parse_args()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    plantings = [one for one in PLANTINGS if not options.only or one.name in options.only]
    for planting in plantings:
        networks(planting, options.data, options.out)
    if options.train_only:
        return
    print_header("Planted", "Task", "Model", "Answers changed", "Place", "The first kinds")
    outcomes = [outcome for one in plantings for outcome in audited(one, options.data, options.out)]
    counted = [is_found for changed, is_found in outcomes if changed >= LEAST_CHANGE]
    print(
        f"\nFound {sum(counted)} of the {len(counted)} that change {LEAST_CHANGE:.0%} of the answers or more."
    )


if __name__ == "__main__":
    main()
