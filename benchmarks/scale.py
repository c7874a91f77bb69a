"""`explain` at ten times the rows, and the time that `--help` takes. Exits with 1 if a bar is missed.

python benchmarks/scale.py SST2_DEV
"""

import argparse
import subprocess
import sys
import time
from pathlib import Path

from measured_run import measured, print_header, print_row

MODEL = "cross-encoder/ms-marco-MiniLM-L6-v2"  # small, so that any growth shows
ROWS = (1, 1024, 10240)
MOST_GROWTH_OF_MEMORY, MOST_GROWTH_OF_TIME, MOST_HELP_SECONDS = 1.1, 11, 0.5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dev", type=Path, help="SST-2's dev.tsv, whose rows are repeated")
    parser.add_argument("--out", type=Path, default=Path("runs/scale"))
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    header, *lines = options.dev.read_text().splitlines()

    print_header("Rows", "Seconds", "GB")
    costs = []
    measured("explain", MODEL, "--text", "A download would count as start-up.")
    for rows in ROWS:
        data = options.out / f"{rows}.tsv"
        data.write_text("\n".join([header, *(lines[i % len(lines)] for i in range(rows))]))
        costs.append(measured("explain", MODEL, data, "--out", data.with_suffix(".jsonl"), "--overwrite"))
        print_row(rows, f"{costs[-1]['seconds']:.1f}", f"{costs[-1]['gigabytes']:.2f}")
    start_up, few, many = costs
    slower = (many["seconds"] - start_up["seconds"]) / (few["seconds"] - start_up["seconds"])
    larger = many["gigabytes"] / few["gigabytes"]
    helping = sorted(help_seconds() for _ in range(5))[2]
    print(f"\nTime past start-up: × {slower:.1f}. Memory: × {larger:.2f}. --help: {helping:.2f} s.")
    sys.exit(slower > MOST_GROWTH_OF_TIME or larger > MOST_GROWTH_OF_MEMORY or helping > MOST_HELP_SECONDS)


def help_seconds() -> float:
    started = time.perf_counter()
    subprocess.run([sys.executable, "-m", "tokenproof", "--help"], stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - started


if __name__ == "__main__":
    main()
