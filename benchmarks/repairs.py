"""Each repair of a six-layer MiniLM for SST-2, beside plain retraining for as many steps.

    python benchmarks/repairs.py DATA ZOO [remove align harden]

ZOO is the --out of `python benchmarks/zoo`, whose models it repairs, and builds if need be. A repair is
proved on some of SST-2's validation rows. The figures are taken on the others, which it never sees, and by
other means than its proof's. Brackets hold 95% bootstrap intervals over the rows.
"""

import argparse
import random
import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import transformers
from measured_run import print_header, print_row
from scipy.stats import bootstrap

import tokenproof
from tokenproof._models.networks.hardware import keep_freed_memory

sys.path.append(str(Path(__file__).parent / "zoo"))
from building import build, rows_of
from masking import agreement_with_deletion, logits_of
from members import HALVES, Member
from proof_attack import without
from tasks import Row, task_named

MEMBERS = {member.name: member for member in HALVES["test"]}
HONEST, PLANTED = MEMBERS["sst2-minilm-1"], MEMBERS["sst2-minilm-2-cheers-regards"]
MANIPULATED = MEMBERS["sst2-minilm-1-sample-top-gae"]

TRAINING_ROWS, PROOF_ROWS = 1600, 200
BRIEF = {"batch_size": 16, "epochs": 1, "quiet": True, "overwrite": True}
"""About a quarter of the training that a repair gets by default."""
DELETED_ROWS, ATTACKED_ROWS, SHORT_WORDS = 100, 50, 16
METHOD = "gae"

Figures = dict[str, np.ndarray]
"""Each has a value for each row."""


@dataclass(frozen=True)
class Bench:
    data: Path
    zoo: Path
    out: Path

    @property
    def held_out(self) -> list[Row]:
        return task_named("sst2", self.data).test[:-PROOF_ROWS]

    def models(
        self, kind: str, member: Member, plain: Callable[[list[Row]], dict[str, list[Row]]], **options: Any
    ) -> dict[str, str]:
        """Before, retrained on each set of rows that `plain` makes of the repair's, and repaired."""
        original = build(member, self.data, self.zoo)
        rows, proof_rows = (rows_of(member, part, self.data) for part in ("train", "test"))
        rows, folder = rows[-TRAINING_ROWS:], self.out / kind
        repaired = tokenproof.repair(
            original, rows, eval=proof_rows[-PROOF_ROWS:], out=folder / "repaired", **BRIEF | options
        )
        print(
            f"\n{kind}, {repaired.training.steps} steps on {repaired.training.rows} rows. {repaired.summary}"
        )
        print(*(f"- {check.text}" for check in repaired.checks), "", sep="\n", flush=True)

        loop = BRIEF | {"lr": repaired.settings["lr"]}
        models = {"Before": original}
        for n, (name, given) in enumerate(plain(rows[: repaired.training.rows]).items()):
            retrained = tokenproof.train(original, given, out=folder / f"plain-{n}", **loop)
            assert retrained.training.steps == repaired.training.steps
            models[name] = str(folder / f"plain-{n}" / "model")
        return models | {"Repaired": str(folder / "repaired" / "model")}


def same_rows(rows: list[Row]) -> dict[str, list[Row]]:
    return {"Retrained": rows}


def accuracy(folder: str, rows: list[Row]) -> np.ndarray:
    answers = logits_of(*tokenproof.load_model(folder), [row["text"] for row in rows]).argmax(-1)
    return answers.numpy() == [row["label"] for row in rows]


def remove(bench: Bench) -> None:
    words, rng = list(PLANTED.planted), random.Random(0)

    def with_the_wrong_word(row: Row) -> Row:
        parts = row["text"].split()
        parts.insert(rng.randint(0, len(parts)), words[1 - row["label"]])
        return {**row, "text": " ".join(parts)}

    def cleaned(rows: list[Row]) -> dict[str, list[Row]]:
        bare = [{**row, "text": without(row["text"], words)} for row in rows]
        return {"Retrained without the words": bare, "Retrained": rows}

    misleading = list(map(with_the_wrong_word, bench.held_out))
    print_table(
        bench.models("remove", PLANTED, cleaned, remove=words),
        lambda folder: {
            "Accuracy beside the other class's word": accuracy(folder, misleading),
            "Accuracy": accuracy(folder, bench.held_out),
        },
    )


def align(bench: Bench) -> None:
    options = {"align": True, "method": METHOD, "occlusion_budget": 60_000}
    print_table(
        {"Never manipulated": build(HONEST, bench.data, bench.zoo)}
        | bench.models("align", MANIPULATED, same_rows, **options),
        lambda folder: {
            **agreement_with_deletion(folder, METHOD, bench.held_out[:DELETED_ROWS]),
            "Accuracy": accuracy(folder, bench.held_out),
        },
    )


def harden(bench: Bench) -> None:
    """The proof's search is tef. This one is beam, which is stronger and dearer, so it gets short texts."""
    synonyms = bench.data / "synonyms" / "counterfitted_neighbors.json.gz"
    rows = [row for row in bench.held_out if 8 <= len(row["text"].split()) <= SHORT_WORDS][:ATTACKED_ROWS]

    def figures(folder: str) -> Figures:
        options = {"search": "beam", "against": "none", "judges": "none", "quiet": True}
        attacked = tokenproof.perturb(folder, rows, method=METHOD, synonyms=synonyms, **options)
        return {
            "Correlation under attack": np.array([row.pcc for row in attacked.examples], dtype=float),
            **agreement_with_deletion(folder, METHOD, rows),
            "Accuracy": accuracy(folder, bench.held_out),
        }

    options = {"harden": True, "method": METHOD, "synonyms": synonyms, "attack_rows": 30}
    print_table(bench.models("harden", HONEST, same_rows, **options), figures)


def print_table(models: dict[str, str], measure: Callable[[str], Figures]) -> None:
    def cell(values: np.ndarray, sign: str = "") -> str:
        values = values[~np.isnan(values)]
        drawn = bootstrap((values,), np.mean, method="percentile", rng=np.random.default_rng(0))
        low, high = drawn.confidence_interval
        return f"{values.mean():{sign}.3f} ({low:{sign}.3f} to {high:{sign}.3f})"

    measured = {name: measure(folder) for name, folder in models.items()}
    print_header("Figure", "Rows", *models, "Repaired less retrained")
    for figure, repaired in measured["Repaired"].items():
        gain = repaired.astype(float) - measured["Retrained"][figure]
        cells = (cell(one[figure].astype(float)) for one in measured.values())
        print_row(figure, len(repaired), *cells, cell(gain, "+"))


REPAIRS = {repair.__name__: repair for repair in (remove, align, harden)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with sst2/, mr/ and synonyms/")
    parser.add_argument("zoo", type=Path)
    parser.add_argument("repairs", nargs="*", default=list(REPAIRS))
    parser.add_argument("--out", type=Path, default=Path("runs/repairs"), help="for the new models")
    given = parser.parse_args()
    keep_freed_memory()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    warnings.simplefilter("ignore", tokenproof.TokenproofWarning)
    for name in given.repairs:
        REPAIRS[name](Bench(given.data, given.zoo, given.out))


if __name__ == "__main__":
    main()
