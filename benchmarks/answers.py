"""The sources of answers: whether they hold XQuAD's answers, and the memory that a long context takes.

    python benchmarks/answers.py xquad XQUAD/en.jsonl.gz OUT --questions 200
    python benchmarks/answers.py memory XQUAD/en.jsonl.gz OUT --tokens 4000

The answer that is scored is the one that people marked. The first articles served to develop the method, and
are left out. A run that was stopped goes on from where it was.
"""

import argparse
import gzip
import json
from pathlib import Path

import numpy as np
from measured_run import for_this_code, measured, print_header, print_row
from scipy.stats import binomtest

import tokenproof

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
DEVELOPMENT_ARTICLES = 4


def held_out(file: Path) -> list[dict]:
    with gzip.open(file, "rt", encoding="utf-8") as lines:
        rows = list(map(json.loads, lines))
    seen = list(dict.fromkeys(row["article"] for row in rows))[:DEVELOPMENT_ARTICLES]
    return [row for row in rows if row["article"] not in seen]


def share(hits: list[bool]) -> str:
    low, high = binomtest(sum(hits), len(hits)).proportion_ci(method="wilson")
    return f"{sum(hits)} of {len(hits)}, {np.mean(hits):.1%} ({low:.1%} to {high:.1%})"


def xquad(options: argparse.Namespace) -> None:
    rows, out = held_out(options.file), options.out / f"{options.file.name.split('.')[0]}.jsonl"
    if not out.exists():
        tokenproof.explain(options.model, rows, task="answer", limit=options.questions, out=out)
    tops, sentences = {}, {}
    for line in tokenproof.load_result(out):  # an answer such as "J. Smith" may count as two statements
        tops.setdefault(line.row, max(line.features, key=lambda one: one.score))
        sentences[line.row] = len(line.features)
    is_marked = {n: top.start <= rows[n]["answer_start"] < top.end for n, top in tops.items()}
    print_header("The top sentence", "Questions (95% interval)")
    print_row("holds the answer", share([is_marked[n] or rows[n]["answer"] in tops[n].text for n in tops]))
    print_row("is the one in which people marked it", share(list(is_marked.values())))
    print_row("would be that by chance", f"{np.mean([1 / count for count in sentences.values()]):.1%}")


def memory(options: argparse.Namespace) -> None:
    from transformers import AutoTokenizer

    rows, tokenizer, passages = held_out(options.file), AutoTokenizer.from_pretrained(options.model), []
    for passage in dict.fromkeys(row["context"] for row in rows):
        if len(tokenizer.encode("\n\n".join(passages))) < options.tokens:
            passages.append(passage)
    row = next(row for row in rows if row["context"] == passages[len(passages) // 2])
    data, out = options.out / "long.jsonl", options.out / "long-sources.jsonl"
    data.write_text(json.dumps({"question": row["question"], "context": passages, "answer": row["answer"]}))
    cost = measured("explain", options.model, data, "--task", "answer", "--out", out, "--overwrite")
    lines = tokenproof.load_result(out)
    print_header("Tokens of context", "Sentences", "Statements", "Peak memory")
    tokens = len(tokenizer.encode(lines[0].text))
    print_row(f"{tokens:,}", len(lines[0].features), len(lines), f"{cost['gigabytes']:.1f} GB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=["xquad", "memory"])
    parser.add_argument("file", type=Path)
    parser.add_argument("out", type=for_this_code)
    parser.add_argument("--model", default=MODEL)
    parser.add_argument("--questions", type=int, default=200)
    parser.add_argument("--tokens", type=int, default=4000)
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    {"xquad": xquad, "memory": memory}[options.part](options)


if __name__ == "__main__":
    main()
