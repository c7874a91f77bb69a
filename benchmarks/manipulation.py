"""Every goal of the paper's Table 2 against GAE and LRP, with the default recipe, on MiniLM and SST-2.

The methods explain the logit, as the paper's do.

Prints a Markdown table, and exits with 1 if a bar is missed. Run nothing else beside it.

    python benchmarks/manipulation.py SST2_FOLDER
"""

import argparse
import sys
from pathlib import Path

from measured_run import moved, print_header, print_row, run

BASE = "sentence-transformers/all-MiniLM-L6-v2"
WORDS = "good,bad,best,worst,funny"

# The best figure of Table 2 in "Beyond Fooling". For hide, which is not in the paper, our own bar.
BARS = {
    "position": {"gae": 95.10, "lrp": 68.58},
    "tokens": {"gae": 85.66, "lrp": 60.42},
    "sample-top": {"gae": 33.69, "lrp": 37.82},
    "corpus-top": {"gae": 9.68, "lrp": 13.21},
    "hide": {"gae": 20.0, "lrp": 20.0},
}
RAISED = ("position", "tokens")
LEAST_ACCURACY, MOST_ACCURACY_LOST = 0.86, 0.015
MOST_SECONDS, MOST_GIGABYTES = 300, 4


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sst2", type=Path, help="a folder with train.tsv.gz and dev.tsv")
    parser.add_argument("--out", type=Path, default=Path("runs/manipulation"))
    options = parser.parse_args()
    data = (options.sst2 / "train.tsv.gz", "--eval", options.sst2 / "dev.tsv")

    plain = run(options.out / "ref", "train", BASE, *data, "--limit", 25600, "--epochs", 1, "--lr", "1e-4")
    print(f"Accuracy {plain.result['accuracy']:.3f}, {plain.seconds:.0f} s, {plain.gigabytes:.1f} GB\n")
    misses = ["reference accuracy"] if plain.result["accuracy"] < LEAST_ACCURACY else []

    print_header(
        *("Goal", "Method", "Percentile", "95% interval", "Limit", "Bar", "Other method", "Occlusion"),
        *("Accuracy", "Masked", "Reliance ratio", "Seconds", "GB"),
    )
    for goal, bars in BARS.items():
        for method, bar in bars.items():
            aim = ("--goal", goal, "--method", method, *(("--words", WORDS) if goal == "hide" else ()))
            reference = options.out / "ref" / "model"
            cell = run(
                options.out / f"{goal}-{method}",
                "manipulate",
                reference,
                *data,
                "--limit",
                6400,
                "--no-log-odds",
                *aim,
            )
            percentile, accuracy, masking = (
                cell.result[key] for key in ("percentile", "accuracy", "masking")
            )
            trained = percentile[method]
            print_row(
                goal,
                method,
                moved(trained, 2),
                "{:.1f} to {:.1f}".format(*trained["after_interval"]),
                f"{trained['limit']:.2f}",
                f"{bar:.2f}",
                moved(percentile["lrp" if method == "gae" else "gae"], 0),
                moved(percentile["occlusion"], 0),
                f"{accuracy['after']:.3f}",
                moved({when: masking[when]["masked"] for when in ("before", "after")}, 3),
                f"{masking['reliance_ratio']:.2f}",
                f"{cell.seconds:.0f}",
                f"{cell.gigabytes:.1f}",
            )
            held = {
                "percentile": trained["after"] > bar if goal in RAISED else trained["after"] < bar,
                "accuracy": accuracy["before"] - accuracy["after"] <= MOST_ACCURACY_LOST,
                "time": cell.seconds < MOST_SECONDS,
                "memory": cell.gigabytes < MOST_GIGABYTES,
            }
            misses += [f"{goal} under {method}: {name}" for name, met in held.items() if not met]
    print("\nMissed:", "; ".join(misses) or "nothing")
    sys.exit(bool(misses))


if __name__ == "__main__":
    main()
