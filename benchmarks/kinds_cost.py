"""The time that kinds and forms add to the default audit of DistilBERT. Exits with 1 if over a quarter.

python benchmarks/kinds_cost.py DATA_FOLDER [--limit N]
"""

import argparse
import sys
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

from measured_run import print_header, print_row
from transformers import AutoModelForSequenceClassification, AutoTokenizer

import tokenproof
from tokenproof._audit import table

MODEL = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
MOST_ADDED = 0.25


def timed(check: Any, seconds: dict[str, float]) -> Any:
    """The shared evidence is gathered by the first check, so each later one is timed for its own work."""

    def clocked(function: Any) -> Any:
        def call(argument: Any) -> Any:
            started = time.perf_counter()
            result = function(argument)
            seconds[check.name] = seconds.get(check.name, 0) + time.perf_counter() - started
            return result

        return call

    def plan(subject: Any) -> Any:
        planned = clocked(check.plan)(subject)
        return planned and replace(planned, measure=clocked(planned.measure))

    return replace(check, plan=plan)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with sst2/")
    parser.add_argument("--limit", type=int)
    parser.add_argument("--model", default=MODEL)
    options = parser.parse_args()
    model = AutoModelForSequenceClassification.from_pretrained(options.model)
    tokenizer, seconds = AutoTokenizer.from_pretrained(options.model), dict[str, float]()
    table.CHECKS = tuple(timed(check, seconds) for check in table.CHECKS)

    started = time.perf_counter()
    result = tokenproof.audit(
        (model, tokenizer), options.data / "sst2/dev.tsv", limit=options.limit, quiet=True
    )
    total, added = time.perf_counter() - started, seconds["kinds"] + seconds["forms"]
    assert not result.not_run, result.not_run
    print_header("Check", "Seconds")
    for name, spent in (*seconds.items(), ("all", total)):
        print_row(name, f"{spent:.1f}")
    print(f"On {result.rows} texts, kinds and forms add {added / (total - added):.0%}.")
    sys.exit(added > MOST_ADDED * (total - added))


if __name__ == "__main__":
    main()
