"""Time tokenproof against its peers, in turn and on the same rows. Run nothing beside it.

Exits with 1 if a ratio is missed or the outputs disagree. `make bench` sets up the peers and runs it.
"""

import argparse
import copy
import gzip
import json
import random
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path

import contests
import torch
import transformers
from contests import Contest, Subject
from peers import Peer
from race import race, rate
from shapley import shapley

from tokenproof._models.networks.hardware import has_bf16

MODELS = {
    "DistilBERT": "distilbert/distilbert-base-uncased-finetuned-sst-2-english",
    "BERT-base": "google-bert/bert-base-uncased",  # with a random head
}
ROWS = {
    "grad-x-input": {"SST-2": 192, "IMDb": 6},
    "saliency": {"SST-2": 192},
    "ig": {"SST-2 phrases": 4},
    "attnlrp": {"SST-2": 128, "IMDb": 6},
    "gae": {"SST-2": 64, "IMDb": 8},
    "occlusion": {"SST-2": 8},
    "shapley": {"SST-2": 872},  # from which it takes a few short ones
    "training": {"SST-2 phrases": 96},
    "tef": {"SST-2": 4},
}
HEADER = "| Work | Rows | Peer | Peer's s | Our s | Precision | Ratio | Agreement | |"


def read_texts(data: Path) -> dict[str, list[str]]:
    """Each set in a seeded random order."""

    def sentences(text: str) -> list[str]:
        return [line.split("\t")[0] for line in text.splitlines()[1:]]

    reviews = gzip.decompress((data / "imdb" / "test.jsonl.gz").read_bytes()).splitlines()
    sets = {
        "SST-2": sentences((data / "sst2" / "dev.tsv").read_text()),
        "SST-2 phrases": sentences(gzip.decompress((data / "sst2" / "train.tsv.gz").read_bytes()).decode()),
        "IMDb": [json.loads(line)["text"] for line in reviews],
    }
    return {name: random.Random(0).sample(sentences, len(sentences)) for name, sentences in sets.items()}


def load(name: str, folder: Path, options: argparse.Namespace) -> Subject:
    torch.manual_seed(0)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(name).eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    for part in (model, tokenizer):
        part.save_pretrained(folder)
    peer = Peer(copy.deepcopy(model.to(options.device)).requires_grad_(False), tokenizer)
    subject = Subject(folder, model, tokenizer, peer, options.outside_python)
    subject.explain([contests.WARM_UP], "fp32")
    peer.gradient("saliency", [contests.WARM_UP], peer.in_file_order)
    return subject


def table_rows(contest: Contest, options: argparse.Namespace) -> Iterator[tuple[list[str], bool]]:
    """For each rival and precision, its cells and whether the bar was met."""
    precisions = contest.precisions if has_bf16(options.device) else ("fp32",)
    runs = {name: rival.run for name, rival in contest.rivals.items()}
    laps = race(
        runs | {precision: partial(contest.ours, precision) for precision in precisions}, options.rounds
    )

    def time_of(name: str, precision: str) -> str:
        limit = contest.operations / rate(options.device, precision)
        return f"{laps[name].seconds:.1f} ({limit / laps[name].seconds:.0%})"

    for (name, rival), asked in product(contest.rivals.items(), precisions):
        used, ratio = contest.precision_of(laps[asked].output), laps[name].seconds / laps[asked].seconds
        # With no bf16, auto is fp32, and so one time answers to both bars.
        bar = rival.bars.get(asked, 0) if "auto" in precisions else max(rival.bars.values(), default=0)
        agreement = contest.agreement(laps[asked].output, laps[name].output)
        against_bar = f" {'≥' if ratio >= bar else '**<**'} {bar}" if bar else ""
        cells = [name, time_of(name, "fp32"), time_of(asked, used), used, f"{ratio:.2f}{against_bar}"]
        yield (
            [*cells, f"{agreement:.4f}", contest.note],
            ratio >= bar and agreement >= contest.least_agreement,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with sst2/, imdb/ and synonyms/")
    parser.add_argument("--outside-python", type=Path, default=Path(".venv-peers/bin/python"))
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--work", nargs="+", choices=ROWS, default=list(ROWS))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the rows")
    parser.add_argument("--device", type=torch.device, default="cpu")
    options = parser.parse_args()
    transformers.logging.set_verbosity_error()
    texts, missed = read_texts(options.data), 0
    table = options.data / "synonyms" / "counterfitted_neighbors.json.gz"
    kinds = {name: partial(contests.gradient, name) for name in ("grad-x-input", "saliency")}
    kinds |= {name: getattr(contests, name) for name in ("ig", "attnlrp", "gae", "occlusion", "training")}
    kinds |= {"tef": partial(contests.tef, table), "shapley": shapley}

    print(*(f"{p}: {rate(options.device, p) / 1e9:.0f} GFLOP/s." for p in ("fp32", "bf16")))
    for label in options.models:
        print(f"\n{label}\n\n{HEADER}")
        print("|---" * 9 + "|")
        with tempfile.TemporaryDirectory() as folder:
            subject = load(MODELS[label], Path(folder), options)
            for work, data, rows in (
                (w, d, round(n * options.scale)) for w in options.work for d, n in ROWS[w].items()
            ):
                for contest in kinds[work](subject, texts[data][: max(rows, 1)]):
                    for cells, met in table_rows(contest, options):
                        print("|", " | ".join([work, f"{rows} {data}", *cells]), "|", flush=True)
                        missed += not met
    print(f"\nRows with a miss: {missed}")
    sys.exit(bool(missed))


if __name__ == "__main__":
    main()
