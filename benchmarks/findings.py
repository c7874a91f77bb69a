"""The studies behind docs/findings.md. Each leaves a table in findings/, with a row for each cell.

python benchmarks/findings.py DATA [NAME]...

It goes on from the cells that the same code left in --out, and never reads findings/.
"""

import argparse
import csv
from pathlib import Path
from typing import Any, NamedTuple

from measured_run import for_this_code

import tokenproof
from tokenproof._cluster.connection import connected
from tokenproof._cluster.settings import ClusterSettings

BERT = "google-bert/bert-base-uncased"
BERT_TINY = (
    "model=google/bert_uncased_L-2_H-128_A-2",
    *(f"train.{option}" for option in ("limit=8000", "lr=1e-4", "batch_size=32", "epochs=2")),
)
BOTH_METHODS = 'method=["gae-paper", "lrp"]'


class Run(NamedTuple):
    study: str
    only: tuple[str, ...] = ()
    """The cells that two cores can afford."""
    override: tuple[str, ...] = ()
    size: str = "small"


RUNS = {
    "table-1": Run("table-1"),
    "table-2-full": Run("table-2", ("seed=0", "loss=rank", BOTH_METHODS), size="full"),
    "table-2": Run("table-2", ("seed=0",)),
    "table-2-seeds": Run("table-2", ("seed=[1, 2]", "goal=corpus-top", BOTH_METHODS)),
    "sample-top": Run("benchmarks/sample_top.toml"),
    "other-losses": Run("sweeps", ("weight=10", "goal=position", 'loss=["mse-micro", "kl-hard", "kl-soft"]')),
    "lambda": Run("sweeps", ("weight=[0.1, 1]", "goal=sample-top", "loss=rank", "method=lrp"), ("seed=1",)),
    "imdb": Run("table-4", ("goal=corpus-top", "loss=rank", BOTH_METHODS)),
    # ALBERT has dropout only in its head. Without it, the task and the explanation share a pass.
    "albert-lrp": Run("table-5", ("goal=corpus-top", "loss=rank", "method=lrp"), ("dropout=false",)),
    "robustness-networks": Run("robustness", ('model=["cnn", "lstm", "lstm-attention"]', "data=mr")),
    "robustness-bert-tiny": Run("robustness", (f"model={BERT}", "data=mr"), BERT_TINY),
}


def intervals(cell: Any, cells: Path) -> dict[str, float]:
    """The 95% intervals of a manipulation's changes, which a study's own table leaves to the cell."""
    if cell.settings["kind"] != "manipulate":
        return {}
    result = tokenproof.load_result(cells / cell.name / "result.json")
    changes = {"accuracy": result.accuracy, **result.percentile}
    return {
        f"{name}_change_{end}": value
        for name, change in changes.items()
        for end, value in zip(("low", "high"), change.change_interval, strict=True)
    }


def row_of(cell: Any) -> dict[str, Any]:
    settings = {key: value for key, value in cell.settings.items() if key not in ("synonyms", "transfer")}
    return {**settings, "precision": cell.precision, "void": " ".join(cell.void), **cell.figures}


def write_table(file: Path, rows: list[dict[str, Any]]) -> None:
    with file.open("w", encoding="utf-8", newline="") as stream:
        columns = dict.fromkeys(key for row in rows for key, value in row.items() if value not in (None, ""))
        writer = csv.DictWriter(stream, list(columns), extrasaction="ignore", lineterminator="\n")
        writer.writeheader()
        writer.writerows(
            {k: f"{v:.5g}" if isinstance(v, float) else v for k, v in row.items()} for row in rows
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
    options = parser.parse_args()
    data, out = options.data.resolve(), for_this_code(options.out.resolve())
    cells = out / "cells"
    workers = ClusterSettings(ray=True, worker_cpus=1) if options.workers else ClusterSettings()

    with connected(workers, "cpu"):  # once for all of them
        for name in options.names:
            study, only, overrides, size = RUNS[name]
            if study == "robustness":
                overrides += (f"synonyms={data}/synonyms/counterfitted_neighbors.json.gz",)
            result = tokenproof.study(
                study,
                out=out / name,
                data_folder=data,
                cell_folder=cells,
                size=size,
                only=only,
                override=overrides,
                quiet=True,
                **workers.model_dump(),
            )
            if result.failed:
                raise SystemExit(f"{name}: {next(cell.error for cell in result.cells if cell.error)}")
            rows = [row_of(cell) | intervals(cell, cells) for cell in result.cells]
            write_table(options.keep / f"{name}.csv", rows)
            print(f"{name}: {len(rows)} cells, {result.seconds:.0f} s", flush=True)


if __name__ == "__main__":
    main()
