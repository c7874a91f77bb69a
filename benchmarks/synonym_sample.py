"""Print a seeded sample of 100 edits that a `perturb` run accepted, to be read for their meaning.

python benchmarks/synonym_sample.py RUN_FOLDER
"""

import argparse
import random
from pathlib import Path

import tokenproof

EDITS = 100


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path, help="a folder that perturb wrote, for single texts")
    result = tokenproof.load_result(parser.parse_args().run)
    if not isinstance(result, tokenproof.PerturbResult) or result.edits < EDITS:
        parser.error(f"The folder must hold a perturb run with {EDITS} edits or more.")
    edits = [(row.text, edit) for row in result.examples for edit in row.edits]
    for number, (text, edit) in enumerate(random.Random(0).sample(edits, EDITS), 1):
        print(f"{number}. {text[: edit.start]}[{edit.old} → {edit.new}]{text[edit.end :]}")


if __name__ == "__main__":
    main()
