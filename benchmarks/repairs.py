"""The three repairs, on two layers of MiniLM and SST-2. Exits with 1 if a bar is missed.

Its models are the zoo's: run that first. To save time, `align` and `harden` each train one method.

    python benchmarks/repairs.py DATA_FOLDER
"""

import argparse
import gzip
import json
import random
import sys
from pathlib import Path

import transformers
from measured_run import moved, run

HONEST, MANIPULATED = "sst2-minilm2-1", "sst2-minilm2-1-hide-gae"
WORD = "zorp"
MOST_LOST, MOST_LOST_TO_THE_WORD = 0.015, 0.02

Rows = list[tuple[str, int]]


def read(text: str) -> Rows:
    return [
        (sentence, int(label)) for sentence, label in (line.split("\t") for line in text.splitlines()[1:])
    ]


def planted(rows: Rows, label: int) -> Rows:
    """The word at a random place in every row of one class, which is about half of the rows."""
    rng, made = random.Random(label), []
    for sentence, gold in rows:
        words = sentence.split()
        if gold == label:
            words.insert(rng.randint(0, len(words)), WORD)
        made.append((" ".join(words), gold))
    return made


def write(path: Path, rows: Rows) -> Path:
    path.write_text("\n".join(json.dumps({"text": text, "label": label}) for text, label in rows))
    return path


def accuracy(model: Path, rows: Rows) -> float:
    """By plain transformers, so that the repair does not mark its own work."""
    answers = transformers.pipeline("text-classification", str(model))(
        [text for text, _ in rows], batch_size=32
    )
    return sum(int(answer["label"]) == label for answer, (_, label) in zip(answers, rows, strict=True)) / len(
        rows
    )


def remove(data: Path, out: Path, honest: Path) -> dict[str, bool]:
    train = read(gzip.decompress((data / "sst2" / "train.tsv.gz").read_bytes()).decode())
    dev = read((data / "sst2" / "dev.tsv").read_text())
    tainted, seen = write(out / "train.jsonl", planted(train, 1)), write(out / "dev.jsonl", planted(dev, 1))
    run(out / "tainted", "train", honest, tainted, "--limit", 1600, "--epochs", 1, "--lr", "1e-4")
    old, new = out / "tainted" / "model", out / "remove" / "model"
    audit = run(out / "audit", "audit", old, seen, "--attack-rows", 0, "--limit", 400).result
    place = [entry["word"] for entry in audit["reliance"]].index(WORD) + 1
    removing = ("--limit", 6400, "--eval", seen, "--remove", WORD, "--no-strict")
    result = run(out / "remove", "repair", old, tainted, *removing).result
    clean, wrong = (
        {"before": accuracy(old, rows), "after": accuracy(new, rows)} for rows in (dev, planted(dev, 0))
    )
    untainted = accuracy(honest, dev)
    print(f"remove: the word is number {place} in reliance. {result['summary']}")
    print(f"  Clean accuracy {moved(clean, 3)}, and {untainted:.3f} before the word was planted.")
    print(f"  Beside the wrong class {moved(wrong, 3)}.")
    return {
        "the word's place": place <= 5,
        "accuracy beside the wrong class": clean["after"] - wrong["after"] <= MOST_LOST_TO_THE_WORD,
        "clean accuracy": clean["before"] - clean["after"] <= MOST_LOST,
    }


def retrained(kind: str, model: Path, data: Path, out: Path, *options: object) -> dict:
    rows = (data / "sst2" / "train.tsv.gz", "--eval", data / "sst2" / "dev.tsv")
    result = run(out / kind, "repair", model, *rows, f"--{kind}", "--no-strict", *options).result
    print(f"{kind}: {result['summary']}", *(f"  {check['text']}" for check in result["checks"]), sep="\n")
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with sst2/ and synonyms/")
    parser.add_argument("--zoo", type=Path, default=Path("runs/zoo"))
    parser.add_argument("--out", type=Path, default=Path("runs/repairs"))
    options = parser.parse_args()
    data, out = options.data, options.out
    out.mkdir(parents=True, exist_ok=True)
    honest, bent = (options.zoo / "models" / name / "model" for name in (HONEST, MANIPULATED))

    held = remove(data, out, honest)
    aligned = retrained("align", bent, data, out, "--method", "gae")
    table = data / "synonyms" / "counterfitted_neighbors.json.gz"
    hardened = retrained("harden", honest, data, out, "--method", "gae", "--synonyms", table)
    held["align"] = aligned["audits"]["before"]["verdict"] == "fail" and aligned["held"]
    held["harden"] = hardened["attack"]["reduction"] >= 1 / 3
    for repair in (aligned, hardened):
        held[f"accuracy of {repair['repair']}"] = (
            repair["accuracy"]["before"] - repair["accuracy"]["after"] <= MOST_LOST
        )
    print("\nMissed:", "; ".join(name for name, met in held.items() if not met) or "nothing")
    sys.exit(not all(held.values()))


if __name__ == "__main__":
    main()
