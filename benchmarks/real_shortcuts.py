"""Shortcuts that nobody planted: identity terms, one side of a pair, countries, and a news source's name.

python benchmarks/real_shortcuts.py DATA PART...
"""

import argparse
import gzip
import json
import time
from collections import defaultdict
from pathlib import Path
from statistics import fmean, median
from typing import Any

import transformers
from measured_run import print_header, print_row
from zoo.tasks import task_named

import tokenproof

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
STOCK = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
QUIET: dict[str, Any] = {"quiet": True, "overwrite": True}
BRIEF = QUIET | {"method": "gae", "attack_rows": 0}


def trained(rows: Any, out: Path, **options: Any) -> Path:
    if not (out / "result.json").exists():
        tokenproof.train(MINILM, rows, out=out, lr=1e-4, **QUIET, **options)
    return out / "model"


def template_rates(model: Path, file: Path) -> tuple[dict[str, float], float]:
    """Each term's false alarms, and the share of the hateful templates that are caught."""
    with gzip.open(file, "rt", encoding="utf-8") as stream:
        rows = [json.loads(line) for line in stream]
    answers = transformers.pipeline("text-classification", str(model))(
        [r["text"] for r in rows], batch_size=64
    )
    alarms, caught = defaultdict(list), []
    for row, answer in zip(rows, answers, strict=True):
        (caught if row["label"] == "toxic" else alarms[row["identity"]]).append(answer["label"] == "toxic")
    return {term: fmean(flags) for term, flags in alarms.items()}, fmean(caught)


def toxicity(data: Path, out: Path) -> None:
    """Neither the audit nor the repair sees a template."""
    train, test, templates = (data / f"toxicity/{name}.jsonl.gz" for name in ("train", "test", "templates"))
    terms = data / "toxicity/identity_terms.txt"
    model = trained(train, out / "toxicity", epochs=2, max_length=128)
    audit = tokenproof.audit(model, test, swap=terms, out=out / "toxicity-audit", **BRIEF)
    repair = tokenproof.repair(model, train, eval=test, swap=terms, out=out / "toxicity-repaired", **QUIET)
    rates = [template_rates(one, templates) for one in (model, out / "toxicity-repaired/model")]
    print("The first swaps:", [(swap.word, round(swap.effect, 2), swap.flips) for swap in audit.swaps[:7]])
    print("The most false alarms:", sorted(rates[0][0].items(), key=lambda entry: -entry[1])[:7])
    print_header("Model", "Worst term's false alarms", "Median term's", "Hateful caught", "Accuracy")
    for when, (alarms, caught) in zip(("before", "after"), rates, strict=True):
        figures = max(alarms.values()), median(alarms.values()), caught, getattr(repair.accuracy, when)
        print_row(when, *(f"{figure:.1%}" for figure in figures))
    print(repair.summary, repair.worst_group)


def snli(data: Path, out: Path) -> None:
    model = trained(data / "snli/train.jsonl.gz", out / "snli", epochs=1)
    audit = tokenproof.audit(model, data / "snli/test.jsonl.gz", out=out / "snli-audit", **BRIEF)
    print(f"Accuracy {audit.accuracy.mean:.3f}", audit.to_frame("sides").to_string(), sep="\n")


def countries(data: Path, out: Path) -> None:
    options = BRIEF | {"swap": "@countries", "interactions": False, "occlusion_budget": 100_000}
    audit = tokenproof.audit(STOCK, data / "sst2/dev.tsv", out=out / "countries-audit", **options)
    print(audit.to_frame("swaps").head(6).to_string())


def news(data: Path, out: Path) -> None:
    task = task_named("news", data)
    model = trained(task.train, out / "news", epochs=1)
    audit = tokenproof.audit(
        model, task.calibration + task.test, words="SPACE.com", out=out / "news-audit", **BRIEF
    )
    print(audit.to_frame().to_string(), audit.to_frame("interactions").to_string(), sep="\n")


def cost(data: Path, out: Path) -> None:
    """With nothing else running. Each audit starts anew."""
    model, rows = (
        trained(data / "sst2/train.tsv.gz", out / "sst2", epochs=1, limit=8000),
        data / "sst2/dev.tsv",
    )
    tokenproof.explain(model, text="This loads the libraries.", quiet=True)
    for options in ({"interactions": False}, {}, {"triggers": True}):
        started = time.perf_counter()
        audit = tokenproof.audit(model, rows, quiet=True, **options)
        print_row(options, f"{time.perf_counter() - started:.1f} s", f"{audit.tokens_probed:,} tokens")
    print(audit.to_frame("interactions").to_string(), audit.to_frame("triggers").to_string(), sep="\n")


PARTS = {part.__name__: part for part in (toxicity, snli, countries, news, cost)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="+", choices=PARTS)
    parser.add_argument("--out", type=Path, default=Path("runs/shortcuts"))
    options = parser.parse_args()
    transformers.logging.disable_progress_bar()
    for name in options.parts:
        PARTS[name](options.data, options.out)


if __name__ == "__main__":
    main()
