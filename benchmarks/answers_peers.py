"""The method `sources` beside ContextCite (Cohen-Wang et al. 2024), in one run on one model.

    pip install context-cite
    python benchmarks/answers_peers.py XQUAD/en.jsonl.gz --rows 4

A context is a whole XQuAD article of 30 sentences or more, the shortest first, with a seeded question about
it. The model writes the answer, which is not timed. Both get the same prompt, sentences and statements, and
ContextCite has its defaults. A drop is the fall in a statement's log-probability when a method's top
sentences are deleted together, and plain transformers measures it.
"""

import argparse
import time
from collections import defaultdict
from functools import cache
from pathlib import Path

import nltk
import numpy as np
import torch
from answers import MODEL, held_out
from measured_run import print_header, print_row
from transformers import AutoModelForCausalLM, AutoTokenizer

import tokenproof
from tokenproof._data.words import sentence_spans

nltk.download = lambda *_: None  # the package fetches a sentence splitter on import, and gets ours instead

from context_cite import ContextCiter  # noqa: E402
from context_cite.context_partitioner import SimpleContextPartitioner  # noqa: E402

PROMPT = "Context:\n{context}\n\nQuestion:\n{question}"
FEWEST_SENTENCES, MOST_WRITTEN, TOPS = 30, 64, (1, 3)
DEVELOPMENT_CONTEXTS = 2


class OurSentences(SimpleContextPartitioner):
    def __init__(self, context: str, spans: list[tuple[int, int]]) -> None:
        super().__init__(context)
        self.spans = spans

    def split_context(self) -> None:
        ends = [0, *(end for _, end in self.spans)]
        self._cache["parts"] = [self.context[start:end] for start, end in self.spans]
        self._cache["separators"] = [self.context[ends[n] : start] for n, (start, _) in enumerate(self.spans)]


def long_rows(file: Path, count: int) -> list[tuple[str, str]]:
    articles, rng = defaultdict(list), np.random.default_rng(0)
    for row in held_out(file):
        articles[row["article"]].append(row)
    whole = {"\n\n".join(dict.fromkeys(row["context"] for row in rows)): rows for rows in articles.values()}
    contexts = [text for text in sorted(whole, key=len) if len(sentence_spans(text)) >= FEWEST_SENTENCES]
    chosen = contexts[DEVELOPMENT_CONTEXTS:][:count]
    return [(text, whole[text][rng.integers(len(whole[text]))]["question"]) for text in chosen]


class Meter:
    """The seconds that some work takes, and the tokens that the model reads for it."""

    def __init__(self, model: AutoModelForCausalLM) -> None:
        self.table, self.seconds, self.tokens = model.get_input_embeddings(), 0.0, 0

    def __enter__(self) -> None:
        self._hook, self._start = self.table.register_forward_pre_hook(self._count), time.perf_counter()

    def __exit__(self, *_: object) -> None:
        self.seconds += time.perf_counter() - self._start
        self._hook.remove()

    def _count(self, _: object, inputs: tuple[torch.Tensor]) -> None:
        self.tokens += inputs[0].numel()


def drops(citer: ContextCiter, lines: tokenproof.Explanations, scores: list) -> np.ndarray:
    """As (methods, statements, tops). `scores` has each method's for each statement."""
    model, tokenizer = citer.model, citer.tokenizer
    answer = tokenizer(lines[0].answer, add_special_tokens=False, return_offsets_mapping=True)
    ids, ends = answer["input_ids"], np.array(answer["offset_mapping"])[:, 1]

    @cache
    def log_p(deleted: frozenset[int]) -> np.ndarray:
        context = citer.partitioner.get_context(~np.isin(np.arange(citer.num_sources), [*deleted]))
        turn = [{"role": "user", "content": PROMPT.format(context=context, question=citer.query)}]
        asked = tokenizer.apply_chat_template(turn, add_generation_prompt=True)["input_ids"]
        with torch.no_grad():
            logits = model(torch.tensor([asked + ids]), logits_to_keep=len(ids) + 1).logits[0, :-1]
        return logits.double().log_softmax(-1)[range(len(ids)), ids].numpy()

    def drop(line: tokenproof.Explanation, own: np.ndarray, top: int) -> float:
        fall = log_p(frozenset()) - log_p(frozenset(np.argsort(-own, kind="stable")[:top].tolist()))
        return fall[(line.span.start < ends) & (ends <= line.span.end)].sum()

    return np.array(
        [[[drop(*one, top) for top in TOPS] for one in zip(lines, s, strict=True)] for s in scores]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("file", type=Path)
    parser.add_argument("--model", default=MODEL)
    parser.add_argument("--rows", type=int, default=4)
    options = parser.parse_args()
    model = AutoModelForCausalLM.from_pretrained(options.model, dtype=torch.float32).eval()
    tokenizer = AutoTokenizer.from_pretrained(options.model)
    meters, found = {"sources": Meter(model), "ContextCite": Meter(model)}, []

    for context, question in long_rows(options.file, options.rows):
        citer = ContextCiter(
            model,
            tokenizer,
            context,
            question,
            generate_kwargs={"max_new_tokens": MOST_WRITTEN, "do_sample": False},
            prompt_template=PROMPT.replace("{question}", "{query}"),
            partitioner=OurSentences(context, sentence_spans(context)),
        )
        row = {
            "question": question,
            "context": context,
            "answer": citer.response.removesuffix(tokenizer.eos_token),
        }
        with meters["sources"]:
            lines = tokenproof.explain((model, tokenizer), [row], task="answer", prompt=PROMPT, quiet=True)
        # A token that spans two sentences joins them, so the features may be fewer.
        citer.partitioner = OurSentences(context, [(one.start, one.end) for one in lines[0].features])
        assert citer.partitioner.get_context() == context.strip()
        with meters["ContextCite"]:
            theirs = [citer.get_attributions(one.span.start, one.span.end, verbose=False) for one in lines]
        ours = [np.array([feature.score for feature in one.features]) for one in lines]
        found.append(drops(citer, lines, [ours, theirs]))

        print(f"\n{citer.num_sources} sentences. {question} {row['answer']}", found[-1].round(2).tolist())
        print_header(
            f"After {len(found)} rows", "Statements", "Top-1 drop", "Top-3 drop", "Tokens", "Seconds"
        )
        for (name, meter), own in zip(meters.items(), np.concatenate(found, axis=1), strict=True):
            print_row(name, len(own), *own.mean(0).round(2), f"{meter.tokens:,}", f"{meter.seconds:.0f}")


if __name__ == "__main__":
    main()
