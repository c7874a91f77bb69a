"""Build a zoo of honest and manipulated models, audit it, and hold the audit to its bars.

    python benchmarks/zoo DATA_FOLDER                      # the reported half
    python benchmarks/zoo DATA_FOLDER --half calibration   # the half that the thresholds were set on

The same command resumes a stopped run from --out. A finished run of the reported half is copied to
findings/zoo, which it never reads. It exits with 1 if a bar is missed.
"""

import argparse
import shutil
import sys
from pathlib import Path

from auditing import Zoo
from members import HALVES
from scorecard import print_scorecard


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder of the data sets")
    parser.add_argument("--half", choices=HALVES, default="test")
    parser.add_argument("--out", type=Path, default=Path("runs/zoo"), help="for the models and whole audits")
    parser.add_argument("--findings", type=Path, default=Path("findings/zoo"))
    parser.add_argument("--workers", type=int, default=2, help="processes, of one thread each")
    options = parser.parse_args()
    zoo = Zoo(options.half, options.data, options.out)
    zoo.complete(options.workers)
    if options.half == "test":
        shutil.copytree(zoo.findings, options.findings, dirs_exist_ok=True)
    sys.exit(not print_scorecard(zoo.findings))


if __name__ == "__main__":
    main()
