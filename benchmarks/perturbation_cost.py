"""What batching gains in `perturb`, and the memory that a 500-word review takes. Run nothing beside it.

Exits with 1 if a bar is missed.

    python benchmarks/perturbation_cost.py SST2_DEV SYNONYM_TABLE IMDB_TEST
"""

import argparse
import gzip
import json
import sys
from pathlib import Path

from measured_run import print_header, print_row, run
from perturbation import MODEL

LEAST_GAIN, MOST_GIGABYTES = 2, 4
REVIEW_WORDS = 500


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dev", type=Path, help="SST-2's dev.tsv")
    parser.add_argument("table", type=Path, help="a table of synonyms")
    parser.add_argument("imdb", type=Path, help="IMDb reviews, as gzipped JSON Lines")
    parser.add_argument("--out", type=Path, default=Path("runs/perturbation-cost"))
    options = parser.parse_args()

    options.out.mkdir(parents=True, exist_ok=True)
    reviews = (json.loads(line) for line in gzip.decompress(options.imdb.read_bytes()).splitlines())
    review = options.out / "review.jsonl"
    review.write_text(json.dumps(next(r for r in reviews if len(r["text"].split()) == REVIEW_WORDS)))
    short = (options.dev, "--limit", 48, "--synonyms", options.table, "--against", "none", "--judges", "none")
    cases = {
        "batched": short,
        "one-at-a-time": (*short, "--batch-size", 1),
        "review": (review,),
    }

    print_header("Run", "Queries", "Edits", "PCC", "Seconds", "GB")
    measured = {}
    for name, arguments in cases.items():
        measured[name] = measurement = run(options.out / name, "perturb", MODEL, *arguments, "--no-log-odds")
        figures = (
            measurement.result["queries"],
            measurement.result["edits"],
            f"{measurement.result['pcc']:.3f}",
        )
        print_row(name, *figures, f"{measurement.seconds:.0f}", f"{measurement.gigabytes:.1f}")
    gain = measured["one-at-a-time"].seconds / measured["batched"].seconds
    print(f"\nBatching is {gain:.2f} times as fast.")
    sys.exit(gain < LEAST_GAIN or measured["review"].gigabytes >= MOST_GIGABYTES)


if __name__ == "__main__":
    main()
