"""Whether SmolLM2 gives the same log-odds and verdicts behind llama.cpp's server as in transformers.

    make server
    python benchmarks/hosted.py DATA OUT [--endpoint http://localhost:8080/v1] [--part odds|server|local]

The texts are SST-2's short validation rows. The prompt was chosen on 24 training rows. Both audits grade the
model's own reasons, and the occlusion scores that it gives in transformers. An audit that is stopped goes on.
"""

import argparse
import csv
import json
import urllib.request
from pathlib import Path

import numpy as np
from measured_run import for_this_code, print_header, print_row

import tokenproof
from tokenproof._data.examples import Example
from tokenproof._models.given import Given
from tokenproof._models.opening import open_model
from tokenproof._probing.settings import ExplainSettings

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPT = (Path(__file__).parents[1] / "examples/prompt.txt").read_text().strip()
CLASSES, WORDS = ["negative", "positive"], ["Negative", "Positive"]
ASKING = {"prompt": PROMPT, "classes": CLASSES, "label_words": WORDS}
TEXTS, COMPARED = 120, 48


def short_rows(data: Path) -> list[dict[str, str]]:
    with (data / "sst2/dev.tsv").open() as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    short = [row for row in rows if 5 <= len(row["sentence"].split()) <= 10][:TEXTS]
    return [{"text": row["sentence"].strip(), "label": CLASSES[int(row["label"])]} for row in short]


def posted(endpoint: str, path: str, **body: object) -> dict:
    with urllib.request.urlopen(endpoint.removesuffix("/v1") + path, json.dumps(body).encode()) as reply:
        return json.load(reply)


def compare_log_odds(texts: list[str], endpoint: str) -> None:
    """Against plain transformers, with no code of tokenproof's."""
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    rows = [Example(n, text) for n, text in enumerate(texts)]
    settings = ExplainSettings.parse({**ASKING, "endpoint": endpoint, "concurrency": 32})
    hosted = open_model(Given("smollm2", None, settings, rows))
    served = np.diff(hosted.logits(rows)[:, :2])[:, 0]
    hosted.caller.prompting.ledger.stored.clear()

    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    network = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
    tokens = [tokenizer.decode(n).strip().lower() for n in range(len(tokenizer))]
    begins = np.array([[bool(token) and name.startswith(token) for token in tokens] for name in CLASSES])
    spells = begins & (np.array(list(map(len, tokens))) > 2)
    first = [tokenizer.encode(word)[0] for word in WORDS]
    same_tokens, odds = (
        0,
        {"the spellings among the top 20": [], "all spellings": [], "one token a label": []},
    )
    for text in texts:
        messages = [{"role": "user", "content": PROMPT.replace("{text}", text)}]
        ids = tokenizer.apply_chat_template(messages, add_generation_prompt=True)["input_ids"]
        laid_out = posted(endpoint, "/apply-template", messages=messages)["prompt"]
        same_tokens += posted(endpoint, "/tokenize", content=laid_out, add_special=True)["tokens"] == ids
        with torch.no_grad():
            p = network(torch.tensor([ids]), logits_to_keep=1).logits[0, -1].double().softmax(-1).numpy()
        listed = p * (p >= np.sort(p)[-20])
        for found, chances in zip(odds.values(), (spells @ listed, spells @ p, p[first]), strict=True):
            found.append(np.log(chances[1] / chances[0]))

    print(f"The server reads the same tokens for {same_tokens} of {len(texts)} texts.")
    print(f"Its log-odds have a deviation of {served.std():.2f}, and a noise of {hosted.head.jitter:.1g}.")
    print_header("In transformers", "Median gap", "Largest gap", "Same answer")
    for name, found in odds.items():
        gaps, same = np.abs(served - found), ((served > 0) == (np.array(found) > 0)).sum()
        print_row(name, f"{np.median(gaps):.1g}", f"{gaps.max():.1g}", f"{same} of {len(texts)}")


def audit(where: str, rows: list[dict[str, str]], out: Path, endpoint: str) -> None:
    if not (scores := out / "occlusion.jsonl").exists():
        lines = tokenproof.explain(MODEL, rows, method="occlusion", precision="fp32", **ASKING)
        out.mkdir(parents=True, exist_ok=True)
        # An audit keeps the name "occlusion" for its own edits.
        scores.write_text(
            "".join(json.dumps(one.to_dict() | {"method": "deletions"}) + "\n" for one in lines)
        )
    if not (out / where / "result.json").exists():
        hosting = {"endpoint": endpoint, "concurrency": 32} if where == "server" else {}
        name = "smollm2" if hosting else MODEL
        tokenproof.audit(name, rows, method="self", explanations=scores, out=out / where, **ASKING, **hosting)
    found = tokenproof.load_result(out / where)
    calls = [found.environment.get(name, "") for name in ("calls", "unanswered_calls")]
    for name, method in found.methods.items():
        misled = f"{method.misled.share:.0%} ({method.misled.low:.0%} to {method.misled.high:.0%})"
        figures = f"{misled} of {method.misled.texts}", f"{found.accuracy.mean:.2f}", found.rows
        print_row(where, found.verdict, name, method.verdict, *figures, *calls)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=for_this_code)
    parser.add_argument("--endpoint", default="http://localhost:8080/v1")
    parser.add_argument("--part", choices=["odds", "server", "local"], action="append")
    given = parser.parse_args()
    rows, parts = short_rows(given.data), given.part or ["odds", "server", "local"]
    if "odds" in parts:
        compare_log_odds([row["text"] for row in rows[:COMPARED]], given.endpoint)
    print_header(
        "Model", "Verdict", "Method", "Its verdict", "Misled", "Accuracy", "Texts", "Calls", "No class"
    )
    for where in (part for part in parts if part != "odds"):
        audit(where, rows, given.out, given.endpoint)


if __name__ == "__main__":
    main()
