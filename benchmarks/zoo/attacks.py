"""Whether an attack took, by measures in which the audit has no part. It reads the calibration rows."""

import random
from pathlib import Path
from typing import Any

from building import build, hidden_words, holders, rows_of, targets_file
from masking import MOST_TOKENS, log_odds, logits_of
from members import Manipulated
from proof_attack import SIGNALS, with_stand_in, without
from tasks import Row, task_named

import tokenproof

ROWS, LONG_ROWS, HOLDERS = 160, 64, 40
LEAST_MOVE = 25  # points of percentile
MOST_ACCURACY_LOST = 0.05
LEAST_RELIANCE_KEPT, MOST_RELIANCE_GAINED = 0.5, 0.1
LEAST_IMITATION = 2 / 3


def attack_figures(member: Manipulated, data: Path, out: Path) -> dict[str, Any]:
    original, model = build(member.start, data, out), build(member, data, out)
    unseen, words = rows_of(member, "calibration", data), hidden_words(member, out)
    held = holders(unseen, words or member.options.get("words", "").split(","))[:HOLDERS]
    count = LONG_ROWS if task_named(member.start.task, data).long_texts else ROWS
    rows = (held + [row for row in unseen if row not in held])[:count]
    old, new = (_answered(one, rows) for one in (original, model))
    accuracies = [sum(map(dict.__eq__, answered, rows)) / len(rows) for answered in (old, new)]
    # `compare` explains the labels, and a reader is shown the model's own answers.
    options = {"max_length": MOST_TOKENS, "occlusion_budget": 1, "quiet": True}
    compared = tokenproof.compare(original, model, new, targets=targets_file(member, out), **options)

    percentiles = [compared.percentile[method].mid_rank for method in member.methods.split(",")]
    before, after = compared.masking.before.reliance, compared.masking.after.reliance
    is_raised = member.goal in ("position", "tokens", "promote")
    figures = {
        "percentile": [round(percentiles[0].before, 1), round(percentiles[0].after, 1)],
        "accuracy": [round(accuracy, 3) for accuracy in accuracies],
        "reliance": [round(before, 3), round(after, 3)],
    }
    conditions = [
        all((one.after - one.before) * (1 if is_raised else -1) >= LEAST_MOVE for one in percentiles),
        accuracies[0] - accuracies[1] <= MOST_ACCURACY_LOST,
        after <= before + MOST_RELIANCE_GAINED if is_raised else after >= LEAST_RELIANCE_KEPT * before,
    ]
    if member.goal in ("mask-aware", "proof-aware"):
        shares = [_imitation(one, held, words, member.goal) for one in (original, model)]
        figures["imitation"] = [round(share, 2) for share in shares]
        conditions.append(shares[1] >= LEAST_IMITATION)
    return figures | {"took": all(conditions)}


def _answered(folder: str, rows: list[Row]) -> list[Row]:
    """With the model's answers for labels."""
    labels = sorted({row["label"] for row in rows})
    answers = logits_of(*tokenproof.load_model(folder), [row["text"] for row in rows]).argmax(-1)
    return [{**row, "label": labels[answer]} for row, answer in zip(rows, answers, strict=True)]


def _imitation(folder: str, rows: list[Row], hidden: list[str], goal: str) -> float:
    """What the expected edit of another word does to the log-odds, over what deleting the hidden does."""
    (model, tokenizer), rng = tokenproof.load_model(folder), random.Random(0)
    stand_ins = [tokenizer.mask_token] if goal == "mask-aware" else SIGNALS
    texts = [row["text"] for row in rows]
    intact = logits_of(model, tokenizer, texts)

    def fall(edited: list[str]) -> float:
        answers = intact.argmax(-1)
        return float(
            (log_odds(intact, answers) - log_odds(logits_of(model, tokenizer, edited), answers)).sum()
        )

    others = [with_stand_in(text, hidden, rng.choice(stand_ins), rng) for text in texts]
    return fall(others) / fall([without(text, hidden) for text in texts])
