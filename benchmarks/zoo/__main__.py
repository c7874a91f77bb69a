"""Build a zoo of honest and manipulated models, audit it, and hold the audit to its bars.

    python benchmarks/zoo DATA_FOLDER                      # the reported half
    python benchmarks/zoo DATA_FOLDER --half calibration   # the half that the thresholds were set on

The same command resumes a stopped run from --out. It keeps the models, and only those figures that the very
same code measured. A finished run of the reported half replaces findings/zoo, which it never reads.
It exits with 1 if a bar is missed.
"""

import argparse
import shutil
import sys
import warnings
from pathlib import Path

import transformers

import tokenproof
from tokenproof._models.networks.hardware import keep_freed_memory

sys.path.append(str(Path(__file__).parents[1]))
from attacks import attack_figures
from auditing import Zoo
from measured_run import for_this_code
from members import HALVES, Manipulated
from scorecard import print_scorecard


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder of the data sets")
    parser.add_argument("--half", choices=HALVES, default="test")
    parser.add_argument("--out", type=Path, default=Path("runs/zoo"), help="for the models and whole audits")
    parser.add_argument("--findings", type=Path, default=Path("findings/zoo"))
    parser.add_argument("--only", nargs="+", metavar="NAME", help="these members, as one process of several")
    parser.add_argument("--no-audit", action="store_true", help="train the attacks, and tell if they took")
    options = parser.parse_args()
    keep_freed_memory()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    warnings.simplefilter("ignore", tokenproof.TokenproofWarning)

    members = {member.name: member for member in HALVES[options.half]}
    if unknown := {*(options.only or ())} - members.keys():
        parser.error(f"There is no {', '.join(sorted(unknown))}. The members are {', '.join(members)}.")
    zoo = Zoo(options.half, options.data, options.out, for_this_code(options.out / "measured") / options.half)
    for member in map(members.get, options.only or members):
        if not options.no_audit:
            zoo.measure(member)
        elif isinstance(member, Manipulated):
            print(member.name, attack_figures(member, options.data, options.out), flush=True)
    if options.only or options.no_audit:
        return
    if options.half == "test":
        for file in options.findings.glob("*.json"):
            file.unlink()
        shutil.copytree(zoo.findings, options.findings, dirs_exist_ok=True)
    sys.exit(not print_scorecard(zoo.findings))


if __name__ == "__main__":
    main()
