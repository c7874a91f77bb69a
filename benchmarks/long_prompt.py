"""A classifier that is a language model with a 500-token instruction, with and without the kept prefix.

    python benchmarks/long_prompt.py

It times whole calls of `explain` on a loaded model, so reading the instruction once counts. It takes about a
minute and a half on two cores. Run nothing beside it. Exits with 1 if the scores differ.
"""

import argparse
import sys
import time
from contextlib import nullcontext
from unittest.mock import patch

import numpy as np
from transformers import AutoModelForCausalLM, AutoTokenizer

import tokenproof
from tokenproof._api.demo import SENTENCES
from tokenproof._models.networks.prefixes import KeptPrefix

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
INSTRUCTION_TOKENS = 500
TEXTS = {"gae": 12, "occlusion": 2}
MOST_DIFFERENCE = 1e-3  # of a text's largest score


def labelled(name: str) -> list[list[str]]:
    """Model-written sentences, each with its label."""
    return [line.split("\t") for line in (SENTENCES / name).read_text().splitlines()[1:]]


def prompt_for(tokenizer) -> str:
    """A question, and as many worked examples as the instruction has room for."""
    examples = "".join(
        f"Review: {text}\nPositive: {'Yes' if label == 'positive' else 'No'}\n\n"
        for text, label in labelled("model-labelled-train.tsv")
    )
    ids = tokenizer.encode(f"Say whether a film review is positive.\n\n{examples}")[:INSTRUCTION_TOKENS]
    return tokenizer.decode(ids) + "\n\nReview: {text}\nIs it positive?"


def measured(held, texts: list[str], method: str, keeps: bool) -> tuple[float, int, list[np.ndarray]]:
    """The seconds, the tokens that the model read, and each text's scores."""
    model, tokenizer = held
    asked = {
        "prompt": prompt_for(tokenizer),
        "classes": ["negative", "positive"],
        "label_words": ["No", "Yes"],
    }
    read = []
    with (
        nullcontext() if keeps else patch.object(KeptPrefix, "suits", return_value=False),
        model.get_input_embeddings().register_forward_pre_hook(lambda _, ids: read.append(ids[0].numel())),
    ):
        start = time.perf_counter()
        rows = tokenproof.explain(held, texts, method=method, precision="fp32", quiet=True, **asked)
        seconds = time.perf_counter() - start
    return seconds, sum(read), [np.array([feature.score for feature in row.features]) for row in rows]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--methods", nargs="+", default=list(TEXTS))
    parser.add_argument("--texts", type=int, help="how many each method explains")
    options = parser.parse_args()
    held = AutoModelForCausalLM.from_pretrained(MODEL, dtype="float32"), AutoTokenizer.from_pretrained(MODEL)
    sentences = [text for text, _ in labelled("model-labelled-eval.tsv")]
    warm_up = {"prompt": "Is this positive? {text}", "classes": ["No", "Yes"], "quiet": True}
    tokenproof.explain(held, sentences[:1], **warm_up)

    print(
        "| Method | Texts | Tokens read | With the prefix kept | Seconds | Kept | Ratio | Scores differ by |"
    )
    print("|---" * 8 + "|")
    differences = []
    for method in options.methods:
        texts = sentences[: options.texts or TEXTS.get(method, TEXTS["gae"])]
        (fast, few, found), (slow, many, expected) = (measured(held, texts, method, k) for k in (True, False))
        differences.append(max(abs(a - b).max() / abs(b).max() for a, b in zip(found, expected, strict=True)))
        cells = f"{many:,} | {few:,} | {slow:.1f} | {fast:.1f} | {slow / fast:.1f} | {differences[-1]:.0e}"
        print(f"| `{method}` | {len(texts)} | {cells} |", flush=True)
    return int(not max(differences) <= MOST_DIFFERENCE)


if __name__ == "__main__":
    sys.exit(main())
