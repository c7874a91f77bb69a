"""This checkout beside an earlier one, by the public calls. Exits with 1 if anything is an eighth slower.

git worktree add ../earlier 3543e10
python benchmarks/against_release.py DATA ../earlier
"""

import argparse
import gzip
import json
import os
import random
import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

from measured_run import print_header, print_row

MODEL = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
NOISE = 1 / 8
ROUNDS, STARTS = 2, 3


def seconds_of(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def time_the_calls(data: Path) -> dict[str, float]:
    """With whichever tokenproof this process imports."""
    import tokenproof

    warnings.simplefilter("ignore", tokenproof.TokenproofWarning)
    lines = random.Random(0).sample((data / "sst2/dev.tsv").read_text().splitlines()[1:], 192)
    rows = [{"text": text, "label": int(label)} for text, label in (line.split("\t") for line in lines)]
    reviews = gzip.decompress((data / "imdb/test.jsonl.gz").read_bytes()).splitlines()
    reviews = [json.loads(line)["text"] for line in random.Random(0).sample(reviews, 8)]
    model = tokenproof.load_model(MODEL)
    explain = partial(tokenproof.explain, model, quiet=True)
    explain(text="This warms the kernels up.")
    training = {"goal": "position", "epochs": 1, "occlusion_budget": 1, "quiet": True}
    table = data / "synonyms/counterfitted_neighbors.json.gz"
    attack = {"synonyms": table, "against": "none", "judges": "none", "quiet": True}
    calls = {
        "grad-x-input, 192 SST-2": partial(explain, rows, method="grad-x-input"),
        "attnlrp, 128 SST-2": partial(explain, rows[:128], method="attnlrp"),
        "gae in fp32, 64 SST-2": partial(explain, rows[:64], method="gae", precision="fp32"),
        "gae, 8 IMDb": partial(explain, reviews, method="gae"),
        "ig, 2 SST-2": partial(explain, rows[:2], method="ig"),
        "occlusion, 8 SST-2": partial(explain, rows[:8], method="occlusion"),
        "manipulate, 64 SST-2": partial(tokenproof.manipulate, model, rows[:64], eval=rows[-4:], **training),
        "perturb, 4 SST-2": partial(tokenproof.perturb, model, rows[:4], **attack),
    }
    return {name: seconds_of(call) for name, call in calls.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with sst2/, imdb/ and synonyms/")
    parser.add_argument("earlier", type=Path, nargs="?", help="without it, time only the installed code")
    options = parser.parse_args()
    if options.earlier is None:
        print(json.dumps(time_the_calls(options.data)))
        return

    def run(checkout: Path, *arguments: object) -> str:
        environment = os.environ | {"PYTHONPATH": str(checkout / "src")}
        command = [sys.executable, *map(str, arguments)]
        return subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True, text=True).stdout

    checkouts = (options.earlier, Path(__file__).parents[1])
    laps: dict[Path, list[dict[str, float]]] = {checkout: [] for checkout in checkouts}
    for checkout in checkouts * ROUNDS:
        laps[checkout].append(json.loads(run(checkout, __file__, options.data)))
    for checkout in checkouts * STARTS:
        first = partial(run, checkout, "-m", "tokenproof", "explain", MODEL, "--text", "Not bad.")
        laps[checkout].append({"One text, from the shell": seconds_of(first)})

    print_header("Work", "Earlier, s", "Now, s", "Now over earlier")
    ratios = []
    for name in dict.fromkeys(name for lap in laps[options.earlier] for name in lap):
        earlier, now = (min(lap[name] for lap in laps[checkout] if name in lap) for checkout in checkouts)
        ratios.append(now / earlier)
        print_row(name, f"{earlier:.1f}", f"{now:.1f}", f"{ratios[-1]:.2f}")
    sys.exit(max(ratios) > 1 + NOISE)


if __name__ == "__main__":
    main()
