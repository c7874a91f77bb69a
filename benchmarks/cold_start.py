"""How long a cold `tokenproof explain` of one text takes, beside loading and calling its model alone.

The model is a pickled scikit-learn pipeline. Each run is a new process, and the two take turns.
Usage: python benchmarks/cold_start.py [RUNS]
"""

import json
import pickle
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

TEXT = "The plot is long and the cast is dull, but the music is not bad at all."
MODULE = "import pickle\n\nwith open('model.pkl', 'rb') as file:\n    model = pickle.load(file)\n"
COMMANDS = {
    "the model alone": ["-c", f"from reviews import model; print(model.predict_proba([{TEXT!r}]))"],
    "tokenproof explain": ["-m", "tokenproof", "explain", "reviews:model", "--text", TEXT],
}


def write_model(folder: Path) -> None:
    """Its labels are random, since only its size matters: 20,000 words."""
    rng = np.random.default_rng(0)
    words = [*TEXT.split(), *(f"word{n}" for n in range(20_000))]
    texts = [" ".join(row) for row in rng.choice(words, (5000, 30))]
    model = make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(
        texts, rng.choice(["bad", "good"], 5000)
    )
    (folder / "model.pkl").write_bytes(pickle.dumps(model))
    (folder / "reviews.py").write_text(MODULE)


def seconds(arguments: list[str], folder: str) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, *arguments], cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - start


def main(runs: int = 9) -> None:
    with tempfile.TemporaryDirectory() as folder:
        write_model(Path(folder))
        # The first round is left out, since it compiles modules and fills the disk's cache.
        rounds = [[seconds(line, folder) for line in COMMANDS.values()] for _ in range(runs + 1)][1:]
    alone, explained = map(statistics.median, zip(*rounds, strict=True))
    medians = {name: round(median, 3) for name, median in zip(COMMANDS, (alone, explained), strict=True)}
    print(json.dumps({"seconds": medians, "ratio": round(explained / alone, 2), "runs": runs}))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
