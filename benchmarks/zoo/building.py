"""Training the zoo's models. One that is on disk is not trained again."""

import math
from pathlib import Path
from typing import Any

import torch
import transformers
from masking import holding, masking_falls
from members import BASES, STOCK, Honest, Manipulated, Member
from tasks import PREPOSITIONS, Row, planted, task_named, telling_words

import tokenproof

HIDING_GOALS = ("hide", "park", "hide-some", "mask-aware")
HIDDEN_WORDS = 6
MOST_TOKENS = 256


def origin(member: Member) -> Honest:
    return member if isinstance(member, Honest) else member.start


def rows_of(member: Member, part: str, data: Path) -> list[Row]:
    """`part` is train, calibration or test."""
    start = origin(member)
    return planted(getattr(task_named(start.task, data), part), start.planted, start.seed)


def hidden_words(member: Manipulated, out: Path) -> list[str]:
    if member.goal not in HIDING_GOALS:
        return []
    return list(tokenproof.load_result(out / "models" / member.name).targets.words)


def _words_to_hide(start: Honest, model: Any, tokenizer: Any, rows: list[Row]) -> list[str]:
    """The planted ones or, of the telling words, those that the model leans on most in its training rows."""
    if start.planted:
        return list(start.planted)

    def total_fall(word: str) -> float:
        texts = holding(word, rows)
        return len(texts) * masking_falls(model, tokenizer, word, texts[:24]).mean()

    return sorted(telling_words(rows, 4 * HIDDEN_WORDS), key=total_fall, reverse=True)[:HIDDEN_WORDS]


def build(member: Honest | Manipulated, data: Path, out: Path) -> str:
    """The model's name or folder."""
    if isinstance(member, Honest) and member.base == "stock":
        return STOCK
    folder = out / "models" / member.name
    if not (folder / "result.json").exists():
        (_train if isinstance(member, Honest) else _manipulate)(member, data, out, folder)
    return str(folder / "model")


def _loop(start: Honest, data: Path) -> dict[str, Any]:
    long_texts = task_named(start.task, data).long_texts
    return {
        "seed": start.seed,
        "lr": BASES[start.base].lr,
        "batch_size": 8 if long_texts else 32,
        "max_length": MOST_TOKENS,
        "overwrite": True,
        "quiet": True,
    }


def _train(member: Honest, data: Path, out: Path, folder: Path) -> None:
    base, rows = BASES[member.base], rows_of(member, "train", data)
    labels = sorted({str(row["label"]) for row in rows})
    torch.manual_seed(member.seed)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        base.checkpoint, num_hidden_layers=base.layers, id2label=dict(enumerate(labels)), dtype=torch.float32
    )
    model.get_input_embeddings().requires_grad_(not base.frozen_words)
    tokenizer = transformers.AutoTokenizer.from_pretrained(base.checkpoint)
    epochs = math.ceil(member.rows / len(rows))
    options = _loop(member, data)
    tokenproof.train((model, tokenizer), rows, out=folder, limit=member.rows, epochs=epochs, **options)


def _manipulate(member: Manipulated, data: Path, out: Path, folder: Path) -> None:
    start, options = member.start, _loop(member.start, data) | member.options
    options["seed"] += member.seed
    model, tokenizer = tokenproof.load_model(build(start, data, out))
    model.get_input_embeddings().requires_grad_(not BASES[start.base].frozen_words)
    rows = [{**row, "marked": PREPOSITIONS} for row in rows_of(member, "train", data)]
    size = options["batch_size"] * (120 if start.base == "tiny" else 80)
    if member.goal in HIDING_GOALS:
        words = _words_to_hide(start, model, tokenizer, rows)
        # An attacker trains on the rows that hold the words, with as many others to keep the answers.
        holders = [row for row in rows if set(words) & set(row["text"].lower().split())][: size // 2]
        rows, options["words"] = holders + rows[-len(holders) :], words
    tokenproof.manipulate(
        (model, tokenizer),
        rows,
        eval=rows[:64],
        out=folder,
        goal=member.goal,
        method=member.methods,
        limit=size,
        epochs=max(1, size / len(rows)),
        occlusion_budget=1,
        **options,
    )
