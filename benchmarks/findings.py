"""The studies behind docs/findings.md, at the small size. It resumes, and leaves their figures in findings/.

python benchmarks/findings.py DATA [NAME]...
"""

import argparse
from pathlib import Path
from typing import NamedTuple

import tokenproof
from tokenproof._cluster.connection import connected
from tokenproof._results.study import Outcome
from tokenproof._settings import ClusterSettings
from tokenproof._study.cell_run import store_outcome

BERT = "google-bert/bert-base-uncased"
TRANSFORMERS = f'model=["{BERT}", "FacebookAI/roberta-base", "xlnet/xlnet-base-cased"]'
ONE_EACH_WAY = 'goal=["position", "corpus-top"]'
SUPPRESSION = 'goal=["sample-top", "corpus-top"]'


class Run(NamedTuple):
    study: str
    only: tuple[str, ...] = ()
    """The cells that two cores can afford."""
    override: tuple[str, ...] = ()


RUNS = {
    "table-1": Run("table-1"),
    "table-2": Run("table-2"),
    "table-3": Run("table-3"),
    "table-3-wide": Run("table-3", override=(f"embeddings={BERT}", "dropout=true")),
    "table-3-words": Run("table-3", override=("special_tokens=false",)),
    "table-4": Run("table-4", ("loss=rank", ONE_EACH_WAY)),
    "table-5": Run("table-5", ("loss=rank", SUPPRESSION)),
    "table-6": Run("table-6", ("loss=rank", "method=lrp", SUPPRESSION)),
    "sweeps": Run("sweeps", ("loss=rank", ONE_EACH_WAY)),
    "robustness-networks": Run("robustness", ('model=["cnn", "lstm", "lstm-attention"]',)),
    "robustness-transformers": Run("robustness", (TRANSFORMERS, "data=mr")),
}
KEPT = ("result.json", "table.csv")


def restore(kept: Path, cells: Path) -> None:
    """A cell's name covers its options and data, so kept figures need not be computed on a new machine."""
    for file in kept.glob("*/result.json"):
        for cell in tokenproof.load_result(file).cells:
            if cell.status == "done" and not (cells / cell.name).exists():
                store_outcome(
                    cells / cell.name, Outcome(**cell.model_dump(include=set(Outcome.model_fields)))
                )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder for --data-folder, which also has synonyms/")
    parser.add_argument("names", nargs="*", default=list(RUNS))
    parser.add_argument("--out", type=Path, default=Path("runs/findings"))
    parser.add_argument("--keep", type=Path, default=Path("findings"))
    parser.add_argument(
        "--workers", action="store_true", help="a cell on each core, which suits small models"
    )
    parser.add_argument("--anew", action="store_true", help="take no figures from the kept results")
    options = parser.parse_args()
    data, out = options.data.resolve(), options.out.resolve()
    workers = ClusterSettings(ray=True, worker_cpus=1) if options.workers else ClusterSettings()
    if not options.anew:
        restore(options.keep, out / "cells")

    with connected(workers, "cpu"):  # once for all of them
        for name in options.names:
            study, only, overrides = RUNS[name]
            if study == "robustness":
                overrides += (f"synonyms={data}/synonyms/counterfitted_neighbors.json.gz",)
            result = tokenproof.study(
                study,
                out=out / name,
                data_folder=data,
                cell_folder=out / "cells",
                only=only,
                override=overrides,
                progress=False,
                **workers.model_dump(),
            )
            print(
                f"{name}: {len(result.cells)} cells, {result.failed} failed, {result.seconds:.0f} s",
                flush=True,
            )
            (options.keep / name).mkdir(parents=True, exist_ok=True)
            for file in KEPT:
                text = (out / name / file).read_text("utf-8")
                portable = text.replace(str(data), "DATA").replace(str(out), "OUT")
                (options.keep / name / file).write_text(portable, "utf-8")


if __name__ == "__main__":
    main()
