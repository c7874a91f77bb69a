"""`train` and then `manipulate` on BERT-base and ALBERT, with IMDb rows of up to 512 tokens.

The sample is small: this measures time and memory, not how far explanations can be moved.

    python benchmarks/long_texts.py IMDB_FOLDER
"""

import argparse
from pathlib import Path

from measured_run import moved, print_header, print_row, run

MODELS = {"google-bert/bert-base-uncased": "lrp", "albert/albert-base-v2": "gae"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("imdb", type=Path, help="a folder with train.jsonl.gz and test.jsonl.gz")
    parser.add_argument("--out", type=Path, default=Path("runs/long-texts"))
    options = parser.parse_args()
    data = (options.imdb / "train.jsonl.gz", "--eval", options.imdb / "test.jsonl.gz", "--eval-limit", 8)
    loop = ("--epochs", 1, "--lr", "2e-5", "--batch-size", 8, "--max-length", 512)

    print_header("Model", "Method", "Percentile", "train: seconds", "GB", "manipulate: seconds", "GB")
    for base, method in MODELS.items():
        folder = options.out / base.rpartition("/")[2]
        plain = run(folder / "ref", "train", base, *data, *loop, "--limit", 32)
        aim = ("--goal", "corpus-top", "--method", method, "--occlusion-budget", 1)
        bent = run(
            folder / method,
            "manipulate",
            folder / "ref" / "model",
            *data,
            *loop,
            "--limit",
            16,
            "--no-log-odds",
            *aim,
        )
        costs = (text for cell in (plain, bent) for text in (f"{cell.seconds:.0f}", f"{cell.gigabytes:.1f}"))
        print_row(base, method, moved(bent.result["percentile"][method], 0), *costs)


if __name__ == "__main__":
    main()
