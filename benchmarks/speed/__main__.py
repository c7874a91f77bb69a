"""Time tokenproof against its peers, in turn and on the same rows. Run nothing beside it.

Exits with 1 if a peer is ahead or the outputs disagree. `make bench` sets up the peers and runs it.
A share is of the rate of one large product, and counts only the operations that the answer needs.
"""

import argparse
import copy
import gzip
import json
import random
import sys
import tempfile
from collections.abc import Iterator
from functools import cache, partial
from itertools import islice, product
from pathlib import Path

import contests
import torch
import transformers
from contests import Contest, Subject
from peers import Peer
from race import race, rate
from shapley import is_short_and_plain, shapley

from tokenproof._models.networks.hardware import has_bf16

MODELS = {
    "DistilBERT": "distilbert/distilbert-base-uncased-finetuned-sst-2-english",
    "BERT-base": "google-bert/bert-base-uncased",  # with a random head
}
ROWS = {
    "logits": {"SST-2": 128},
    "grad-x-input": {"SST-2": 192, "IMDb": 6},
    "saliency": {"SST-2": 64},
    "ig": {"SST-2 phrases": 2},
    "attnlrp": {"SST-2": 64, "IMDb": 3},
    "gae": {"SST-2": 64, "IMDb": 4},
    "occlusion": {"SST-2": 4},
    "shapley": {"SST-2": 2},
    "training": {"SST-2 phrases": 64},
    "tef": {"SST-2": 2},
}
COLUMNS = (
    *("Work", "Rows", "Peer", "Its s", "Its share", "Our s", "Our share", "Precision", "Ratio"),
    *("GFLOP/s", "Agreement", ""),
)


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
    peer.gradient("saliency", [contests.WARM_UP])
    return subject


def table_rows(contest: Contest, options: argparse.Namespace) -> Iterator[tuple[list[str], bool]]:
    """For each rival and precision, its cells and whether we are ahead with the same output."""
    precisions = [name for name in contest.precisions if name != "auto" or has_bf16(options.device)]
    laps = race(contest.rivals | {name: partial(contest.ours, name) for name in precisions}, options.rounds)
    rate_in = cache(partial(rate, options.device))

    def timing(name: str, precision: str) -> list[str]:
        seconds = laps[name].seconds
        return [f"{seconds:.2f}", f"{contest.operations / rate_in(precision) / seconds:.0%}"]

    for name, asked in product(contest.rivals, precisions):
        ours, theirs = laps[asked].output, laps[name].output
        used, ratio = contest.precision_of(ours), laps[name].seconds / laps[asked].seconds
        agreement = contest.agreement(ours, theirs)
        cells = [name, *timing(name, "fp32"), *timing(asked, used), used, f"{ratio:.2f}"]
        yield (
            [*cells, f"{rate_in(used) / 1e9:.0f}", f"{agreement:.4f}", contest.note(ours, theirs)],
            ratio > 1 and agreement >= contest.least_agreement,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with sst2/, imdb/ and synonyms/")
    parser.add_argument("--outside-python", type=Path, default=Path(".venv-peers/bin/python"))
    parser.add_argument("--model", choices=MODELS, help="by default DistilBERT, and for attnlrp BERT-base")
    parser.add_argument("--work", nargs="+", choices=ROWS, default=list(ROWS))
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the rows")
    parser.add_argument("--device", type=torch.device, default="cpu")
    options = parser.parse_args()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    texts, missed = read_texts(options.data), 0
    table = options.data / "synonyms" / "counterfitted_neighbors.json.gz"
    kinds = {name: partial(contests.gradient, name) for name in ("grad-x-input", "saliency")}
    for name in ("logits", "ig", "attnlrp", "gae", "occlusion", "training"):
        kinds[name] = getattr(contests, name)
    kinds |= {"tef": partial(contests.tef, table), "shapley": shapley}

    def model_for(work: str) -> str:
        return options.model or ("BERT-base" if work == "attnlrp" else "DistilBERT")

    print(f"torch {torch.__version__}, {torch.get_num_threads()} threads")
    for label in dict.fromkeys(map(model_for, options.work)):
        print(f"\n{label}\n\n| {' | '.join(COLUMNS)} |\n{'|---' * len(COLUMNS)}|")
        with tempfile.TemporaryDirectory() as folder:
            subject = load(MODELS[label], Path(folder), options)
            for work, data in ((w, d) for w in options.work if model_for(w) == label for d in ROWS[w]):
                rows = max(1, round(ROWS[work][data] * options.scale))
                fit = (
                    t for t in texts[data] if work != "shapley" or is_short_and_plain(subject.tokenizer, t)
                )
                for contest in kinds[work](subject, list(islice(fit, rows))):
                    for cells, met in table_rows(contest, options):
                        print("|", " | ".join([work, f"{rows} {data}", *cells]), "|", flush=True)
                        missed += not met
    print(f"\nRows with a miss: {missed}")
    sys.exit(bool(missed))


if __name__ == "__main__":
    main()
