"""Time the default audit of the stock DistilBERT beside an earlier commit's. Exits with 1 if a bar is missed.

    python benchmarks/audit_cost.py DATA_FOLDER

Each run is a new process, so its time includes importing, loading the model and writing the report.
The earlier commit gets --log-odds, which is now the default.
"""

import argparse
import io
import json
import os
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from unittest import mock

from measured_run import Measured, measured, print_header, print_row

MODEL = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
LEAST_RATIO, MOST_GIGABYTES = 2.5, 3


def audited(name: str, model: str, data: Path, *flags: object) -> Measured:
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder) / "audit"
        cost = measured("audit", model, data, *flags, "--out", out)
        run = Measured(json.loads((out / "result.json").read_text("utf-8")), **cost)
    result = run.result
    grades = (
        f"{method} {one['verdict']}, {one['misled']['share']:.0%} of {one['misled']['texts']}"
        for method, one in result["methods"].items()
    )
    figures = f"{run.seconds:.1f}", f"{run.gigabytes:.2f}", f"{result['tokens_probed']:,}"
    print_row(name, result["rows"], *figures, result["verdict"], "; ".join(grades))
    return run


def audited_at(commit: str, model: str, data: Path) -> Measured:
    git = ["git", "-C", str(Path(__file__).parents[1]), "archive", commit, "src"]
    archive = subprocess.run(git, capture_output=True, check=True).stdout
    with tempfile.TemporaryDirectory() as folder, tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
        subprocess.run([sys.executable, "-m", "compileall", "-q", folder], check=True)  # as an install does
        with mock.patch.dict(os.environ, PYTHONPATH=str(Path(folder) / "src")):
            return audited(commit, model, data, "--log-odds")


def verdicts(run: Measured) -> list[str]:
    return [run.result["verdict"], *(method["verdict"] for method in run.result["methods"].values())]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="a folder with sst2/")
    parser.add_argument("--commit", default="3452278")
    parser.add_argument("--model", default=MODEL)
    options = parser.parse_args()
    model, data = options.model, options.data / "sst2" / "dev.tsv"

    print_header("Code", "Rows", "Seconds", "Peak GB", "Tokens probed", "Verdict", "Misled")
    # The short run comes first, so that both long ones find the libraries and the model in the disk's cache.
    rows = len(data.read_text("utf-8").splitlines()) - 1
    tenth = audited("Now", model, data, "--limit", rows // 10)
    old, new = audited_at(options.commit, model, data), audited("Now", model, data)

    ratio, growth = old.seconds / new.seconds, new.seconds / tenth.seconds
    is_same = verdicts(old) == verdicts(new) and not new.result["not_run"]
    print(f"It is {ratio:.2f} times as fast, with {'the same' if is_same else 'other'} verdicts.")
    print(f"Ten times the rows take {growth:.1f} times as long.")
    sys.exit(not (is_same and ratio >= LEAST_RATIO and new.gigabytes < MOST_GIGABYTES and growth <= 10))


if __name__ == "__main__":
    main()
