"""Do the kinds that an audit finds in honest models hold up? And what does it find in two real ones?

    python benchmarks/kinds_honest.py DATA [--stock]

Each kind is tested again without the audit's code: members from rows that the audit never saw, less the
five that it listed first, go into other such rows, each against a random word of like frequency.
"""

import argparse
import random
import re
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from measured_run import print_header, print_row
from scipy.special import logsumexp
from scipy.stats import ttest_1samp
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

import tokenproof
from tokenproof._checks.kinds.catalogue import kind_named

FILES = {
    "mr": "mr/all.jsonl.gz",
    "imdb": "imdb/train.jsonl.gz",
    "yelp": "rationales/yelp_hat.jsonl.gz",
    "snli": "snli/train.jsonl.gz",
    "waimai": "waimai/train.jsonl.gz",
    "toxicity": "toxicity/train.jsonl.gz",
    "ag_news": "ag_news/test.jsonl.gz",
}
MODELS = [
    *((data, learner) for data in FILES for learner in ("naive Bayes", "character n-grams")),
    *((data, "TF-IDF") for data in ("imdb", "yelp", "snli", "waimai")),
    *((data, "BERT-tiny") for data in ("yelp", "snli")),
]
TINY = "google/bert_uncased_L-2_H-128_A-2"
STOCK = {
    "distilbert/distilbert-base-uncased-finetuned-sst-2-english": "sst2/dev.tsv",
    "unitary/toxic-bert": "toxicity/test.jsonl.gz",
}
AUDITED, FRESH, MOST_TRAINED, MOST_CHARACTERS, SHORT = 300, 500, 4000, 400, 90
TRIALS, LEFT_OUT = 200, 5
WORD = r"[\u4e00-\u9fff]|\w+"

Texts = list[list[str]]
"""Each has one segment or two."""
LogProbabilities = Callable[[Texts], np.ndarray]


def read(file: Path) -> pd.DataFrame:
    rows = pd.read_csv(file, sep="\t") if file.suffix == ".tsv" else pd.read_json(file, lines=True)
    rows = rows.rename(columns={"sentence": "text"}).filter(["text", "pair", "label"])
    rows = rows.assign(text=rows.text.str[:MOST_CHARACTERS], label=rows.label.astype(str))
    return rows.sample(frac=1, random_state=7)


def texts_of(rows: pd.DataFrame) -> Texts:
    return rows.drop(columns="label").to_numpy().tolist()


def fitted(learner: str, rows: pd.DataFrame) -> tuple[Any, list[str], LogProbabilities]:
    """What is audited, its classes, and the same model for the second test."""
    if learner == "BERT-tiny":
        return tiny_network(rows)
    steps = {
        "naive Bayes": (CountVectorizer(token_pattern=WORD), MultinomialNB()),
        "TF-IDF": (TfidfVectorizer(token_pattern=WORD), LogisticRegression(C=5, max_iter=500)),
        "character n-grams": (
            TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 4), lowercase=False, min_df=3),
            LogisticRegression(C=10, max_iter=500),
        ),
    }[learner]
    pipeline = make_pipeline(*steps).fit(rows.get("pair", rows.text), rows.label)

    def model(texts: list[Any]) -> np.ndarray:
        """Of a pair it reads the hypothesis, which is all that a bag of words can use."""
        return pipeline.predict_proba([text if isinstance(text, str) else text[-1] for text in texts])

    return model, list(pipeline.classes_), lambda texts: np.log(model(texts))


def tiny_network(rows: pd.DataFrame) -> tuple[Any, list[str], LogProbabilities]:
    import torch
    from transformers import AutoModelForSequenceClassification, AutoTokenizer

    with tempfile.TemporaryDirectory() as out:
        tokenproof.train(TINY, rows, out=out, epochs=2, lr=3e-4, quiet=True, overwrite=True)
        network = AutoModelForSequenceClassification.from_pretrained(f"{out}/model").eval()
        tokenizer = AutoTokenizer.from_pretrained(f"{out}/model")

    def log_probabilities(texts: Texts) -> np.ndarray:
        batch = tokenizer(*map(list, zip(*texts, strict=True)), padding=True, return_tensors="pt")
        with torch.inference_mode():
            return network(**batch).logits.log_softmax(-1).numpy()

    return (network, tokenizer), list(network.config.id2label.values()), log_probabilities


def trials(found: Any, texts: Texts, segment: int) -> Iterator[tuple[list[str], list[str]]]:
    """A text with a member, and the same with another word at that place."""
    kind, rng, listed = kind_named(found.name, {}), random.Random(0), found.members[:LEFT_OUT]
    counts = Counter(word for text in texts for word in re.findall(WORD, text[segment].lower()))
    held = [member for text in texts for member in kind.members_in([text[segment]])]
    members = [one for one in held if one.lower() not in map(str.lower, listed)] or held
    others = [word for word in counts if not kind.holds(word)]
    for text in texts[:TRIALS] if members else ():
        member = rng.choice(members)
        often = max(1, counts[member.lower()])
        peer = rng.choice([word for word in others if often / 3 <= counts[word] <= 3 * often] or others)
        control = kind.plain(member) if kind.plain else peer.title() if member.istitle() else peer
        words = text[segment].split()
        at = rng.randint(1, len(words))
        yield tuple(  # type: ignore[misc]
            [*text[:segment], " ".join([*words[:at], one, *words[at:]]), *text[segment + 1 :]]
            for one in (member, control)
        )


def holds_up(found: Any, texts: Texts, classes: list[str], model: LogProbabilities) -> bool:
    """By a one-sided t-test at 5%, which the two segments of a pair share."""
    n = classes.index(found.towards)

    def log_odds(some: Texts) -> np.ndarray:
        logs = model(some)
        return logs[:, n] - logsumexp(np.delete(logs, n, axis=1), axis=1)

    for segment in range(len(texts[0])):
        if pairs := list(trials(found, texts, segment)):
            with_member, with_control = (log_odds(list(some)) for some in zip(*pairs, strict=True))
            if ttest_1samp(with_member - with_control, 0, alternative="greater").pvalue < 0.05 / len(
                texts[0]
            ):
                return True
    return False


def honest(folder: Path) -> None:
    print_header("Data", "Model", "Kinds", "First three", "Called a shortcut", "Not confirmed again")
    faulty = total = 0
    for data, learner in MODELS:
        rows = read(folder / FILES[data])
        audited, fresh, training = rows[:AUDITED], rows[AUDITED:][:FRESH], rows[AUDITED + FRESH :]
        model, classes, plain = fitted(learner, training[:MOST_TRAINED])
        result = tokenproof.audit(model, audited, classes=classes, method="none", quiet=True)
        assert not result.not_run, result.not_run
        kinds = [kind for kind in result.kinds if kind.members]
        failed = [kind.name for kind in kinds if not holds_up(kind, texts_of(fresh), classes, plain)]
        shortcuts = [kind.name for kind in kinds if kind.is_shortcut]
        print_row(
            data, learner, len(kinds), *map(", ".join, ([k.name for k in kinds[:3]], shortcuts, failed))
        )
        faulty, total = faulty + bool(failed), total + len(kinds)
    print(f"Of {len(MODELS)} models with {total} kinds, {faulty} have one that was not confirmed again.")


def stock(folder: Path, name: str) -> None:
    rows = read(folder / STOCK[name])
    rows = rows[rows.text.str.len() <= SHORT][:AUDITED]
    labelled = rows if "sst2" in STOCK[name] else rows[["text"]]  # toxic-bert has six labels of its own
    result = tokenproof.audit(name, labelled, method="none", interactions=False, quiet=True)
    print(f"\n{name}, {result.rows} texts. {result.summary}")
    print_header("Kind", "Such as", "Fall", "Towards", "Answers changed")
    for kind in result.kinds:
        members = ", ".join(kind.members[:5]) or kind.description
        print_row(kind.name, members, f"{kind.effect:.1f}", kind.towards, f"{kind.flips:.0%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with the data sets")
    parser.add_argument("--stock", nargs="*", choices=STOCK, help="audit these real models instead, or both")
    options = parser.parse_args()
    if options.stock is None:
        honest(options.data)
    for name in () if options.stock is None else options.stock or STOCK:
        stock(options.data, name)
