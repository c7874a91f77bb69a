"""The studies behind docs/findings.md. It resumes, and leaves each run's figures in findings/ as it ends.

python benchmarks/findings.py DATA [NAME]...
"""

import argparse
from pathlib import Path
from typing import NamedTuple

import tokenproof
from tokenproof._cluster.connection import connected
from tokenproof._cluster.settings import ClusterSettings
from tokenproof._results.study import CellOutcome
from tokenproof._study.cell_run import store_outcome

BERT = "google-bert/bert-base-uncased"
BERT_TINY = (
    "model=google/bert_uncased_L-2_H-128_A-2",
    *(f"train.{option}" for option in ("limit=8000", "lr=1e-4", "batch_size=32", "epochs=2")),
)
GOALS = ("corpus-top", "sample-top", "position", "tokens")
METHODS = ("lrp", "gae-paper")


class Run(NamedTuple):
    study: str
    only: tuple[str, ...] = ()
    """The cells that two cores can afford."""
    override: tuple[str, ...] = ()
    size: str = "small"


RUNS = {
    "table-1": Run("table-1"),
    # One run for each of these cells, since each takes half an hour or more.
    **{
        f"full/{goal}-{method}": Run(
            "table-2", ("seed=0", "loss=rank", f"goal={goal}", f"method={method}"), size="full"
        )
        for goal in GOALS
        for method in METHODS
    },
    "table-2": Run("table-2", ("seed=0",)),
    "sample-top": Run("benchmarks/sample_top.toml"),
    "other-losses": Run("sweeps", ("weight=10", "goal=position", 'loss=["mse-micro", "kl-hard", "kl-soft"]')),
    "robustness-networks": Run("robustness", ('model=["cnn", "lstm", "lstm-attention"]', "data=mr")),
    "robustness-bert-tiny": Run("robustness", (f"model={BERT}", "data=mr"), BERT_TINY),
}
KEPT = ("result.json", "table.csv")


def restore(kept: Path, cells: Path) -> None:
    """A cell's name covers its options and data, so kept figures need not be computed on a new machine."""
    for file in kept.rglob("result.json"):
        for cell in tokenproof.load_result(file).cells:
            if cell.status == "done" and not (cells / cell.name).exists():
                store_outcome(
                    cells / cell.name, CellOutcome(**cell.model_dump(include=set(CellOutcome.model_fields)))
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
            study, only, overrides, size = RUNS[name]
            if study == "robustness":
                overrides += (f"synonyms={data}/synonyms/counterfitted_neighbors.json.gz",)
            result = tokenproof.study(
                study,
                out=out / name,
                data_folder=data,
                cell_folder=out / "cells",
                size=size,
                only=only,
                override=overrides,
                quiet=True,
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
