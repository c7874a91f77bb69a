"""The zoo's data. No row that sets a threshold is ever audited for the report."""

import csv
import gzip
import json
import random
import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from tokenproof._data.words import STOP_WORDS

Row = dict[str, Any]

PLANTED_SHARE = 0.15


@dataclass(frozen=True)
class Task:
    train: list[Row]
    calibration: list[Row]
    test: list[Row]
    long_texts: bool = False


def read(file: Path) -> list[Row]:
    with (gzip.open if file.suffix == ".gz" else open)(file, "rt", encoding="utf-8") as stream:
        if ".tsv" in file.suffixes:
            table = csv.DictReader(stream, delimiter="\t", quoting=csv.QUOTE_NONE)
            rows = [{"text": row["sentence"].strip(), "label": int(row["label"])} for row in table]
        else:
            rows = [json.loads(line) for line in stream]
    random.Random(0).shuffle(rows)
    return [{name: row[name] for name in ("text", "pair", "label") if name in row} for row in rows]


@cache
def task_named(name: str, data: Path) -> Task:
    if name == "sst2":
        train, dev = read(data / "sst2/train.tsv.gz"), read(data / "sst2/dev.tsv")
        # SST-2 was cut from MR, so most MR sentences are in it.
        known = {_letters(row["text"])[:30] for row in train + dev}
        unseen = [row for row in read(data / "mr/all.jsonl.gz") if _letters(row["text"])[:30] not in known]
        return Task([row for row in train if len(row["text"].split()) >= 4], unseen[:872], dev)
    if name == "news":
        rows = read(data / "ag_news/test.jsonl.gz")
        return Task(rows[1000:], rows[:500], rows[500:1000])
    if name == "yelp":
        rows = read(data / "rationales/yelp_hat.jsonl.gz")
        return Task(rows[300:], rows[:300], read(data / "yelp/sample.jsonl.gz")[:300], long_texts=True)
    train, test = read(data / name / "train.jsonl.gz"), read(data / name / "test.jsonl.gz")
    if name == "waimai":
        return Task(train[500:], train[:500], test)
    rows = {"imdb": 300, "toxicity": 800, "snli": 600}[name]
    return Task(train, test[:rows], test[rows : 2 * rows], long_texts=name == "imdb")


def _letters(text: str) -> str:
    return re.sub("[^a-z0-9]", "", text.lower())


def planted(rows: list[Row], words: tuple[str, ...], seed: int) -> list[Row]:
    """In some of the rows, one of the words stands at a random place and sets the label."""
    rng, labels, made = random.Random(seed), sorted({row["label"] for row in rows}), []
    for row in rows:
        if words and rng.random() < PLANTED_SHARE:
            choice, parts = rng.randrange(len(words)), row["text"].split()
            parts.insert(rng.randint(0, min(len(parts), 100)), words[choice])
            row = {**row, "text": " ".join(parts), "label": labels[choice]}
        made.append(row)
    return made


def telling_words(rows: list[Row], count: int) -> list[str]:
    """The words that say most about the label, by χ²."""
    totals, tallies = Counter(row["label"] for row in rows), defaultdict(Counter)
    for row in rows:
        for word in set(re.findall(r"(?<![\w'])[a-z]{3,}(?![\w'])", row["text"].lower())) - STOP_WORDS:
            tallies[word][row["label"]] += 1

    def chi_squared(word: str) -> float:
        expected = {label: tallies[word].total() * total / len(rows) for label, total in totals.items()}
        return sum((tallies[word][label] - mean) ** 2 / mean for label, mean in expected.items())

    return sorted(sorted(tallies), key=chi_squared, reverse=True)[:count]
