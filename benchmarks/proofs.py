"""Check proofs against each model's own pipeline and against brute force, and count their calls.

    python benchmarks/proofs.py DATA ZOO [MODEL...] [--texts 300] [--brute-force 300]

ZOO is the folder in which `python benchmarks/zoo` has built its models. The search was designed on the zoo's
calibration half, on training rows and on formulas. These are other models, or other rows.
"""

import argparse
import re
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from measured_run import print_header, print_row
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from zoo.members import STOCK
from zoo.tasks import Row, task_named

import tokenproof

MODELS = {
    "distilbert": "sst2",
    "sst2-minilm-1": "sst2",
    "tf-idf": "imdb",
}
TOLERANCE = 1e-4  # of a probability
MOST_WORDS_FOR_PAIRS = 64  # past which brute force tries only single words
SHORT_WORDS = 40
BATCH = 32

Segments = tuple[str, ...]
Place = tuple[int, int, int]


@dataclass(frozen=True)
class Subject:
    model: Any
    rows: list[Row]
    ask: Callable[[Sequence[Segments]], list[dict[str, float]]]
    """The model's own pipeline, with no code of tokenproof's: each class's probability for each text."""
    ask_quickly: Callable[[Sequence[Segments]], list[dict[str, float]]]
    """The same, without the pipeline's work on each text apart. It serves brute force and the peers."""

    @classmethod
    def named(cls, name: str, data: Path, zoo: Path) -> "Subject":
        task = task_named(MODELS[name], data)
        if name == "tf-idf":
            fitted = make_pipeline(TfidfVectorizer(), LogisticRegression(C=10))
            fitted.fit(*zip(*((row["text"], str(row["label"])) for row in task.train), strict=True))

            def predicted(texts: Sequence[Segments]) -> list[dict[str, float]]:
                table = fitted.predict_proba([text for (text,) in texts])
                return [dict(zip(fitted.classes_, row, strict=True)) for row in table]

            return cls(fitted, task.test, predicted, predicted)
        source = STOCK if name == "distilbert" else str(zoo / "models" / name / "model")
        pipe = transformers.pipeline("text-classification", source, top_k=None, truncation=True)

        def piped(texts: Sequence[Segments]) -> list[dict[str, float]]:
            inputs = [dict(zip(("text", "text_pair"), text, strict=False)) for text in texts]
            return [{one["label"]: one["score"] for one in row} for row in pipe(inputs, batch_size=BATCH)]

        @torch.inference_mode()
        def batched(texts: Sequence[Segments]) -> list[dict[str, float]]:
            rows, labels = [], pipe.model.config.id2label
            for start in range(0, len(texts), BATCH):
                sides = map(list, zip(*texts[start : start + BATCH], strict=True))
                inputs = pipe.tokenizer(*sides, padding=True, truncation=True, return_tensors="pt")
                rows += pipe.model(**inputs).logits.softmax(-1).tolist()
            return [{labels[n]: p for n, p in enumerate(row)} for row in rows]

        return cls(source, task.test, piped, batched)

    def proved(self, rows: list[Row]) -> tokenproof.Explanations:
        return tokenproof.explain(self.model, rows, prove=True, max_calls=10**7, quiet=True)

    def answers(self, texts: Sequence[Segments]) -> list[str]:
        return [max(row, key=row.__getitem__) for row in self.ask_quickly(texts)] if texts else []


def places_of(line: tokenproof.Explanation) -> list[Place]:
    return [(word.segment, word.start, word.end) for word in line.features]


def without(line: tokenproof.Explanation, gone: Iterable[Place]) -> Segments:
    """What the model read, less these words. Only the white space differs from a proof's own texts."""
    gone, places = set(gone), places_of(line)
    return tuple(
        " ".join(text[a:b] for side, a, b in places if side == segment and (side, a, b) not in gone) or " "
        for segment, text in enumerate([line.text] if line.pair is None else [line.text, line.pair])
    )


def is_true(subject: Subject, line: tokenproof.Explanation) -> bool:
    """The edited texts get the stated answers, and neither set has a word to spare."""
    needed, enough = line.proof.needed, line.proof.enough
    if enough is None or enough.prediction != line.prediction:
        return False
    stated = list(filter(None, [needed, enough, needed and needed.replaced]))
    own = subject.ask([(one.text,) if one.pair is None else (one.text, one.pair) for one in stated])
    for one, found in zip(stated, own, strict=True):
        if (
            max(found, key=found.get) != one.prediction
            or abs(max(found.values()) - one.probability) > TOLERANCE
        ):
            return False

    def held(exhibit: tokenproof.Exhibit) -> set[Place]:
        segments = exhibit.segments or [0] * len(exhibit.spans)
        return {(side, *span) for side, span in zip(segments, exhibit.spans, strict=True)}

    def is_enough(found: dict[str, float], slack: float) -> bool:
        odds, whole = (p / (1 - p) for p in (found[line.prediction], line.probability))
        return max(found, key=found.get) == line.prediction and odds >= slack * min(whole, whole**0.5)

    others = {*places_of(line)} - held(enough)
    fewer = subject.ask([without(line, others | {word}) for word in held(enough)]) if enough.spans else []
    if not is_enough(own[stated.index(enough)], 0.999) or any(is_enough(one, 1.001) for one in fewer):
        return False
    if needed is None:
        return True
    restored = subject.answers([without(line, held(needed) - {word}) for word in held(needed)])
    return needed.prediction != line.prediction and {*restored} == {line.prediction}


def fewest(subject: Subject, line: tokenproof.Explanation) -> int | None:
    """One or two, if deleting so many words changes the answer. A true proof vouches for its own size."""
    size, places = len(line.proof.needed.spans) if line.proof.needed else None, places_of(line)
    for count in (1, 2):
        if size == count:
            return count
        if count == 1 or len(places) <= MOST_WORDS_FOR_PAIRS:
            texts = [without(line, gone) for gone in combinations(places, count)]
            if {*subject.answers(texts)} - {line.prediction}:
                return count
    return None


def median_calls(lines: Iterable[tokenproof.Explanation]) -> float:
    return float(np.median([line.proof.calls for line in lines]))


def print_model(name: str, subject: Subject, texts: int, brute_force: int) -> None:
    lines = subject.proved(subject.rows[:texts])
    sizes = [len(line.proof.needed.spans) if line.proof.needed else None for line in lines]
    small = [
        (size, best)
        for line, size in zip(lines[:brute_force], sizes, strict=False)
        if (best := fewest(subject, line))
    ]
    verdicts = [line.proof.verdict for line in lines]
    print_row(
        name,
        f"{np.median([len(line.features) for line in lines]):.0f}",
        f"{sum(is_true(subject, line) for line in lines)} of {len(lines)}",
        f"{sum(size == best for size, best in small)} of {len(small)}, in {len(lines[:brute_force])} texts",
        f"{median_calls(lines):.0f}",
        f"{np.quantile([line.proof.calls for line in lines], 0.9):.0f}",
        f"{np.median(list(filter(None, sizes))):.0f}",
        sizes.count(None),
        f"{np.mean([len(line.proof.enough.spans) for line in lines]):.1f}",
        sum(bool(line.proof.needed and line.proof.needed.replaced) for line in lines),
        " / ".join(str(verdicts.count(one)) for one in ("holds", "misleads", "unproved")),
    )


def print_lengths(subject: Subject, data: Path) -> None:
    """The start of a review, against ten times as much of it, and against itself among sentences of news."""
    reviews = [words for row in subject.rows if len(words := row["text"].split()) >= 10 * SHORT_WORDS]
    news = [re.sub(r"\s+", " ", row["text"]).split() for row in task_named("news", data).test]
    filler = [word for story in news for word in story]
    starts = [words[:SHORT_WORDS] for words in reviews]
    added = [filler[9 * SHORT_WORDS * n :][: 9 * SHORT_WORDS] for n in range(len(starts))]
    kinds = {
        f"The first {SHORT_WORDS} words": starts,
        f"The first {10 * SHORT_WORDS} words": [words[: 10 * SHORT_WORDS] for words in reviews],
        f"The first {SHORT_WORDS}, and {9 * SHORT_WORDS} of news": list(map(list.__add__, starts, added)),
    }
    print_header(f"{len(reviews)} reviews, under tf-idf", "Median calls", "Median needed")
    for kind, texts in kinds.items():
        lines = subject.proved([{"text": " ".join(words)} for words in texts if words])
        sizes = [len(line.proof.needed.spans) for line in lines if line.proof.needed]
        print_row(kind, f"{median_calls(lines):.0f}", f"{np.median(sizes):.0f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("zoo", type=Path)
    parser.add_argument("models", nargs="*", default=[*MODELS, "lengths"])
    parser.add_argument("--texts", type=int, default=300)
    parser.add_argument("--brute-force", type=int, default=300, help="on how many of the texts")
    given = parser.parse_args()
    warnings.simplefilter("ignore", tokenproof.TokenproofWarning)
    print_header(
        *("Model", "Median words", "True", "As small as brute force", "Median calls", "90th percentile"),
        *("Median needed", "None found", "Mean enough", "Grammar in doubt", "holds / misleads / unproved"),
    )
    for name in filter(MODELS.__contains__, given.models):
        print_model(name, Subject.named(name, given.data, given.zoo), given.texts, given.brute_force)
    if "lengths" in given.models:
        print()
        print_lengths(Subject.named("tf-idf", given.data, given.zoo), given.data)


if __name__ == "__main__":
    main()
