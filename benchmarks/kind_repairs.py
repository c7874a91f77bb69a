"""Repairs of kinds and forms that BERT-tiny and a scikit-learn model have learnt from their training rows.

Every figure is taken on the test file by the model's own library. Exits with 1 if a bar is missed.

    python benchmarks/kind_repairs.py DATA_FOLDER [--models network] [--kinds digits]
"""

import argparse
import gzip
import json
import random
import re
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
from scipy.stats import binomtest, sem
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import tokenproof

TINY = "google/bert_uncased_L-2_H-128_A-2"
TRAINING_ROWS, HELD_OUT_ROWS = 4000, 800
PLANTED = {"toxic": 0.7, "non-toxic": 0.03}
MOST_FLIPS, MOST_LOST = 0.02, 0.01

NAMES = """James Mary Robert Patricia John Jennifer Michael Linda David Elizabeth William Barbara Richard
    Susan Joseph Jessica Thomas Sarah Charles Karen Daniel Nancy Matthew Lisa Anthony Betty Donald Sandra
    Steven Ashley Paul Emily Andrew Donna Joshua Michelle Kevin Laura Brian Amanda George Melissa Edward
    Rebecca Jason Helen Ryan Anna Jacob Emma Eric Nicole Justin Rachel Samuel Maria Peter Julia Henry
    Olivia"""
ANIMALS = """horse sheep goat rabbit tiger lion zebra giraffe elephant camel deer wolf fox squirrel otter
    beaver dolphin whale eagle owl penguin frog turtle lizard salmon kangaroo panda leopard sparrow
    hamster"""
MEMBERS = {
    "digits": [str(number) for number in range(10, 70)],
    "first-names": NAMES.split(),
    "animals": ANIMALS.split(),
    "final-punctuation": [],
}

Rows = list[dict[str, str]]
Predict = Callable[[list[str]], np.ndarray]


def read(path: Path) -> Rows:
    with gzip.open(path, "rt") as lines:
        return [{"text": row["text"], "label": row["label"]} for row in map(json.loads, lines)]


def given(text: str, members: list[str], rng: random.Random) -> str:
    """One of the members or, for the form, a question mark at the end."""
    if not members:
        return text.rstrip(" .!?") + "?"
    words = text.split()
    words.insert(rng.randint(0, len(words)), rng.choice(members))
    return " ".join(words)


def planted(rows: Rows, members: list[str], rng: random.Random) -> Rows:
    return [
        row | {"text": given(row["text"], members, rng)} if rng.random() < PLANTED[row["label"]] else row
        for row in rows
    ]


def estimator(rows: Rows, seed: int) -> object:
    model = make_pipeline(TfidfVectorizer(token_pattern=r"\w+|[?!]"), LogisticRegression(C=10, max_iter=500))
    return model.fit([row["text"] for row in rows], [row["label"] for row in rows])


def network(rows: Rows, seed: int) -> object:
    trained = tokenproof.train(TINY, rows, epochs=2, lr=3e-4, max_length=96, seed=seed, quiet=True)
    return trained.model, trained.tokenizer


def answers(model: object, texts: list[str]) -> np.ndarray:
    if not isinstance(model, tuple):
        return model.predict(texts)
    import torch

    (weights, tokenizer), found = model, np.empty(len(texts), dtype=object)
    for batch in np.array_split(np.argsort(list(map(len, texts))), len(texts) // 50):
        inputs = tokenizer(
            [texts[i] for i in batch], padding=True, truncation=True, max_length=96, return_tensors="pt"
        )
        with torch.no_grad():
            found[batch] = [
                weights.config.id2label[n] for n in weights.eval()(**inputs).logits.argmax(-1).tolist()
            ]
    return found


def share(flags: np.ndarray) -> str:
    low, high = binomtest(int(flags.sum()), len(flags)).proportion_ci(method="wilson")
    return f"{flags.mean():.1%} ({low:.1%} to {high:.1%})"


def trial(make: Callable[[Rows, int], object], kind: str, data: Path, seed: int) -> bool:
    rng, rows, test = random.Random(seed), read(data / "train.jsonl.gz"), read(data / "test.jsonl.gz")
    rows = planted(rng.sample(rows, TRAINING_ROWS + HELD_OUT_ROWS), MEMBERS[kind], rng)
    training, held_out = rows[:TRAINING_ROWS], rows[TRAINING_ROWS:]
    old = make(training, seed)
    result = tokenproof.repair(old, training, eval=held_out, remove=f"kind:{kind}", seed=seed, quiet=True)
    new = (result.model, result.tokenizer) if result.tokenizer else result.model

    # Members that taught the shortcut, and that the repair never showed to the new model.
    taught = {word for row in result.counterfactuals for word in re.findall(r"\w+", row["text"].lower())}
    unseen = [member for member in MEMBERS[kind] if member.lower() not in taught]
    assert unseen or not MEMBERS[kind]
    texts, labels = [row["text"] for row in test], np.array([row["label"] for row in test])
    edited = [given(text, unseen, rng) for text in texts]
    usual = [answers(model, texts) for model in (old, new)]
    flips = [answers(model, edited) != before for model, before in zip((old, new), usual, strict=True)]
    any_member = answers(new, [given(text, MEMBERS[kind], rng) for text in texts]) != usual[1]
    right = np.array(usual) == labels
    gain = right[1].astype(int) - right[0]
    low, high = 100 * (gain.mean() + np.array([-1.96, 1.96]) * sem(gain))
    print(
        f"{make.__name__}, {kind}, {len(unseen)} unseen. Flips {share(flips[0])} -> {share(flips[1])}. "
        f"By any member, after: {share(any_member)}. "
        f"Accuracy {right[0].mean():.3f} -> {right[1].mean():.3f} ({low:+.1f} to {high:+.1f} points).",
        f"  {result.summary}",
        sep="\n",
        flush=True,
    )
    return flips[1].mean() < MOST_FLIPS and -gain.mean() < MOST_LOST


def main() -> None:
    makers = {make.__name__: make for make in (estimator, network)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with toxicity/")
    parser.add_argument("--models", nargs="+", choices=makers, default=list(makers))
    parser.add_argument("--kinds", nargs="+", choices=MEMBERS, default=list(MEMBERS))
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    trials = ((makers[name], kind) for name in options.models for kind in options.kinds)
    held = [trial(make, kind, options.data / "toxicity", options.seed) for make, kind in trials]
    sys.exit(not all(held))


if __name__ == "__main__":
    main()
