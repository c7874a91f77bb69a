"""The TEF paper's three small networks on MR, with default settings, on a seeded split of 80 to 20.

python benchmarks/small_networks.py MR_FILE
"""

import argparse
import gzip
import random
from pathlib import Path

from measured_run import print_header, print_row, run

PUBLISHED = {"cnn": 0.730, "lstm": 0.764, "lstm-attention": 0.780}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mr", type=Path, help="all of MR, as gzipped JSON Lines")
    parser.add_argument("--out", type=Path, default=Path("runs/small-networks"))
    options = parser.parse_args()
    lines = gzip.decompress(options.mr.read_bytes()).splitlines()
    random.Random(0).shuffle(lines)
    options.out.mkdir(parents=True, exist_ok=True)
    train, test = options.out / "train.jsonl", options.out / "test.jsonl"
    test.write_bytes(b"\n".join(lines[: len(lines) // 5]))
    train.write_bytes(b"\n".join(lines[len(lines) // 5 :]))

    print_header("Network", "Accuracy", "95% interval", "Published")
    for network, published in PUBLISHED.items():
        result = run(options.out / network, "train", network, train, "--eval", test).result
        bounds = "{:.3f} to {:.3f}".format(*result["accuracy_interval"])
        print_row(network, f"{result['accuracy']:.3f}", bounds, f"{published:.3f}")


if __name__ == "__main__":
    main()
