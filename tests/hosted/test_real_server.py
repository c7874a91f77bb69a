"""From the shell to llama.cpp's server and back, against the same weights in plain transformers."""

import json
import math

import pytest
import torch
from support import llama
from transformers import AutoModelForCausalLM, AutoTokenizer
from typer.testing import CliRunner

from tokenproof._cli import app

PROMPT = "Review: {text}\nIs this review positive? Answer Yes or No."


@pytest.mark.real
def test_scores_through_the_server_are_those_of_the_weights():
    flags = [
        "--prompt",
        PROMPT,
        "--classes",
        "negative,positive",
        "--label-words",
        "No,Yes",
        "--max-calls",
        "40",
    ]
    with llama.serving() as address:
        words = ["explain", "smollm2", "--text", "a dull film", "--endpoint", address, "--concurrency", "1"]
        done = CliRunner().invoke(app, [*words, *flags], catch_exceptions=False)
    assert done.exit_code == 0, done.output
    line = json.loads(done.stdout)

    tokenizer = AutoTokenizer.from_pretrained(llama.MODEL)
    network = AutoModelForCausalLM.from_pretrained(llama.MODEL, dtype=torch.float32)

    def log_odds(text):
        chat = [{"role": "user", "content": PROMPT.format(text=text)}]
        inputs = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt")
        with torch.no_grad():
            top = network(**inputs, logits_to_keep=1).logits[0, -1].softmax(-1).topk(20)
        chances = [(tokenizer.decode(n).strip().lower(), p.item()) for p, n in zip(*top, strict=True)]
        yes, no = (sum(p for token, p in chances if token == word) for word in ("yes", "no"))
        return math.log(yes / no) * (1 if line["prediction"] == "positive" else -1)

    whole = log_odds("a dull film")
    falls = [whole - log_odds(text) for text in ("dull film", "a film", "a dull")]
    assert line["output"] == pytest.approx(whole, abs=2e-4)
    assert [one["score"] for one in line["features"]] == pytest.approx(falls, abs=2e-4)
    assert max(map(abs, falls)) > 0.1
