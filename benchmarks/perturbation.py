"""TEF against random synonyms, and the beam against TEF, on 200 SST-2 validation rows.

Every rewording is then checked again, outside the search. Exits with 1 if a bar is missed.

    python benchmarks/perturbation.py SST2_DEV SYNONYM_TABLE
"""

import argparse
import gzip
import json
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import transformers
from measured_run import print_header, print_row, run

from tokenproof._data.words import STOP_WORDS, word_spans
from tokenproof._perturb.toolkit import TAGGERS
from tokenproof._statistics import interval

MODEL = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
BUDGET = 0.25
BARS = {("tef", "ra"): 1.7, ("beam", "tef"): 1.15}

Row = dict[str, Any]


def outcomes(row: Row) -> dict[str, Row]:
    return {"beam": row, **row["baselines"]}


def ratio(rows: list[Row], stronger: str, weaker: str) -> tuple[float, float, float]:
    """Of the mean 1 − PCC, with its interval."""
    pairs = [[outcomes(row)[name]["pcc"] for name in (stronger, weaker)] for row in rows]
    ours, theirs = 1 - np.array([pair for pair in pairs if None not in pair]).T
    return ours.sum() / theirs.sum(), *interval(np.divide, ours, theirs, seed=0)


def broken_rules(text: str, outcome: Row, table: dict[str, list[str]]) -> Iterator[str]:
    tags_before, tags_after = (
        TAGGERS["hanta"]()(wording.strip()) for wording in (text, outcome["perturbed"])
    )
    spliced, growth = text, 0
    for edit in outcome["edits"]:
        start, old, new = edit["start"], text[edit["start"] : edit["end"]], edit["new"]
        spliced = spliced[: start + growth] + new + spliced[edit["end"] + growth :]
        if new.lower() not in table.get(old.lower(), []):
            yield "synonym"
        if old.lower() in STOP_WORDS:
            yield "stop word"
        if tags_before[start] != tags_after[start + growth]:
            yield "part of speech"
        growth += len(new) - len(old)
    if spliced != outcome["perturbed"]:
        yield "other characters"
    if len(outcome["edits"]) > BUDGET * len(word_spans(text)):
        yield "budget"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dev", type=Path, help="SST-2's dev.tsv")
    parser.add_argument("table", type=Path, help="counter-fitted neighbours, as gzipped JSON")
    parser.add_argument("--out", type=Path, default=Path("runs/perturbation"))
    options = parser.parse_args()
    table = json.loads(gzip.decompress(options.table.read_bytes()))
    classify = transformers.pipeline("text-classification", MODEL)
    attack = ("--synonyms", options.table, "--budget", BUDGET, "--search", "beam", "--against", "tef,ra")
    attack += ("--no-log-odds",)  # as in the paper

    misses = []
    print_header("Method", "RA", "TEF", "Beam", "TEF over RA", "Beam over TEF", "Queries a row", "Broken")
    for method in ("saliency", "gae"):
        out, sample = options.out / method, ("--limit", 200, "--judges", "none")
        result = run(out, "perturb", MODEL, options.dev, "--method", method, *attack, *sample).result
        rows = [json.loads(line) for line in (out / "examples.jsonl").read_text().splitlines()]
        broken: Counter[str] = Counter()
        for row in rows:
            for outcome in outcomes(row).values():
                broken.update(broken_rules(row["text"], outcome, table))
                if classify(outcome["perturbed"])[0]["label"] != classify(row["text"])[0]["label"]:
                    broken["prediction"] += 1
        ratios = {pair: ratio(rows, *pair) for pair in BARS}
        searches = [outcomes(result)[name] for name in ("ra", "tef", "beam")]
        print_row(
            method,
            *(
                "{:.3f} ({:.2f} to {:.2f})".format(search["pcc"], *search["pcc_interval"])
                for search in searches
            ),
            *("{:.2f} ({:.2f} to {:.2f})".format(*ratio) for ratio in ratios.values()),
            ", ".join(f"{search['queries'] / len(rows):.0f}" for search in searches),
            dict(broken) or "none",
        )
        misses += [f"{method}: {a} over {b}" for (a, b), bar in BARS.items() if ratios[a, b][0] < bar]
        misses += [f"{method}: {rule}" for rule in broken]
    print("\nMissed:", "; ".join(misses) or "nothing")
    sys.exit(bool(misses))


if __name__ == "__main__":
    main()
