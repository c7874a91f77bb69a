"""Whether the audit is right to fail a method of an honest model of the zoo, by deleting every word in turn.

    python benchmarks/second_opinion.py DATA ZOO yelp-minilm-4

That costs the square of a text's length, so it takes the shortest of the rows that were audited.
"""

import argparse
import sys
from pathlib import Path

from measured_run import print_header, print_row

sys.path.append(str(Path(__file__).parent / "zoo"))
from building import build, rows_of
from masking import agreement_with_deletion
from members import HALVES, Honest

TEXTS = 30


def main() -> None:
    members = {member.name: member for member in HALVES["test"] if isinstance(member, Honest)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("zoo", type=Path)
    parser.add_argument("name", choices=members)
    given = parser.parse_args()
    member = members[given.name]
    rows = sorted(rows_of(member, "test", given.data)[: member.audited], key=lambda row: len(row["text"]))
    print_header("Method", "Figure", f"Mean of {TEXTS} texts")
    for method in ("gae", "lrp"):
        figures = agreement_with_deletion(build(member, given.data, given.zoo), method, rows[:TEXTS])
        for name, values in figures.items():
            print_row(method, name, f"{values.mean():.2f}")


if __name__ == "__main__":
    main()
