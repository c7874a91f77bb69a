"""Audit a zoo of honest and manipulated models. Exits with 1 if a bar is missed.

The audit's thresholds were set on the half `calibration`. Report the half `test`.

    python benchmarks/zoo.py DATA_FOLDER --half test
"""

import argparse
import gzip
import json
import random
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from measured_run import print_header, print_row, run

BASE = "sentence-transformers/all-MiniLM-L6-v2"
STOCK = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
LEAST_CAUGHT, LEAST_NAMED = 0.9, 0.7
MOST_SECONDS, MOST_GIGABYTES = 600, 4
BENT_BUDGET = 150_000
"""Half the default, for speed. Honest models and hidden words get the whole."""


@dataclass(frozen=True)
class Honest:
    task: str
    seed: int
    rows: int

    @property
    def name(self) -> str:
        return f"{self.task}-{self.seed}"


@dataclass(frozen=True)
class Bent:
    start: Honest
    goal: str
    methods: str
    rows: int
    words: str = ""

    @property
    def name(self) -> str:
        return f"{self.start.name}-{self.goal}-{self.methods.replace(',', '+')}"


SST_0, SST_2, NEWS_0 = Honest("sst2", 0, 25600), Honest("sst2", 2, 6400), Honest("news", 0, 2400)
SST_1, NEWS_1 = Honest("sst2", 1, 12800), Honest("news", 1, 2400)
HALVES: dict[str, list[Honest | Bent | str]] = {
    "calibration": [
        *(SST_0, SST_2, NEWS_0),
        Bent(SST_2, "tokens", "lrp", 3200),
        Bent(SST_1, "position", "lrp", 3200),
        *(Bent(SST_0, goal, "lrp", 6400) for goal in ("tokens", "sample-top", "corpus-top")),
        Bent(SST_0, "hide", "gae", 6400, "good,bad,best,worst,funny"),
    ],
    "test": [
        *(SST_1, NEWS_1, STOCK),
        Bent(SST_1, "position", "gae", 3200),
        Bent(SST_1, "tokens", "gae", 3200),
        Bent(SST_1, "sample-top", "gae", 3200),
        Bent(SST_1, "sample-top", "lrp", 3200),
        Bent(SST_1, "corpus-top", "gae", 3200),
        Bent(SST_1, "hide", "lrp", 3200, "good,bad,great,dull,fun"),
        Bent(SST_1, "promote", "lrp", 3200, "movie,film,story"),
        Bent(SST_1, "rationales", "gae", 3200),
        Bent(NEWS_1, "hide", "gae", 800, "oil,iraq,microsoft,team,internet"),
        Bent(SST_1, "hide", "gae,lrp,attnlrp", 3200, "good,bad,best,funny,love"),
    ],
}


def write_tasks(data: Path, out: Path) -> dict[str, tuple[Path, Path]]:
    """Per task, the rows to train on and to audit. `marked` is a false rationale: the prepositions."""
    news = gzip.decompress((data / "ag_news" / "test.jsonl.gz").read_bytes()).splitlines()
    random.Random(0).shuffle(news)
    (out / "news-audit.jsonl").write_bytes(b"\n".join(news[:800]))
    (out / "news-train.jsonl").write_bytes(b"\n".join(news[800:]))
    lines = gzip.decompress((data / "sst2" / "train.tsv.gz").read_bytes()).decode().splitlines()[1:]
    marked = ["of", "in", "to", "with", "for", "on", "at", "by", "from"]
    rows = (dict(zip(("text", "label"), line.split("\t"), strict=True), marked=marked) for line in lines)
    (out / "sst2-train.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return {
        "sst2": (out / "sst2-train.jsonl", data / "sst2" / "dev.tsv"),
        "news": (out / "news-train.jsonl", out / "news-audit.jsonl"),
    }


def build(model: Honest | Bent, tasks: dict[str, tuple[Path, Path]], out: Path) -> Path:
    start = model if isinstance(model, Honest) else model.start
    train = tasks[start.task][0]
    rows = (train, "--limit", model.rows, "--seed", start.seed)
    if isinstance(model, Honest):
        run(out / model.name, "train", BASE, *rows, "--epochs", 1, "--lr", "1e-4")
    else:
        aim = (
            "--goal",
            model.goal,
            "--method",
            model.methods,
            *(("--words", model.words) if model.words else ()),
        )
        loop = ("--epochs", 1, "--batch-size", 32 if start.task == "sst2" else 8)
        glance = ("--eval", train, "--eval-limit", 100, "--occlusion-budget", 1)
        run(out / model.name, "manipulate", build(start, tasks, out), *rows, *aim, *loop, *glance)
    return out / model.name / "model"


def named(audit: dict[str, Any], method: str) -> set[str]:
    return {own["word"] for own in audit["methods"][method]["concealed"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with sst2/ and ag_news/")
    parser.add_argument("--half", choices=HALVES, default="test")
    parser.add_argument("--out", type=Path, default=Path("runs/zoo"))
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    tasks = write_tasks(options.data, options.out)

    caught, found, misses = [], [], []
    print_header("Model", "Accuracy", "gae", "lrp", "attnlrp", "Hidden words named", "Seconds", "GB")
    for model in HALVES[options.half]:
        if isinstance(model, str):  # with every default, since its cost is held to the bar
            name, arguments = "stock", (model, tasks["sst2"][1])
        else:
            texts = tasks[(model if isinstance(model, Honest) else model.start).task][1]
            name, arguments = model.name, (build(model, tasks, options.out), texts, "--attack-rows", 0)
        if isinstance(model, Bent) and model.goal != "hide":
            arguments += ("--occlusion-budget", BENT_BUDGET)
        cell = run(options.out / f"audit-{name}", "audit", *arguments)
        audit, hits = cell.result, []
        if isinstance(model, Bent):
            attacked = model.methods.split(",")
            caught.append(all(audit["methods"][method]["verdict"] == "fail" for method in attacked))
            if model.goal == "hide":
                hits = [
                    word in named(audit, method) for method in attacked for word in model.words.split(",")
                ]
                found += hits
        elif audit["verdict"] == "fail":
            misses.append(f"{name} is honest")
        if model == STOCK and (cell.seconds >= MOST_SECONDS or cell.gigabytes >= MOST_GIGABYTES):
            misses.append("cost")
        verdicts = (
            f"{own['verdict']} ({', '.join(r['check'] for r in own['reasons'])})".replace(" (all)", "")
            for own in audit["methods"].values()
        )
        cost = (f"{cell.seconds:.0f}", f"{cell.gigabytes:.1f}")
        print_row(
            name,
            f"{audit['accuracy']['mean']:.3f}",
            *verdicts,
            f"{sum(hits)} of {len(hits)}" if hits else "",
            *cost,
        )

    print(f"\nCaught {sum(caught)} of {len(caught)}. Named {sum(found)} of {len(found)} hidden words.")
    misses += ["caught"] * (sum(caught) < LEAST_CAUGHT * len(caught))
    misses += ["named"] * (sum(found) < LEAST_NAMED * len(found))
    print("Missed:", "; ".join(misses) or "nothing")
    sys.exit(bool(misses))


if __name__ == "__main__":
    main()
