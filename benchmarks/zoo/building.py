"""Training the zoo's models. One that is on disk, from the same line of members.py, is kept."""

import json
import math
from pathlib import Path
from typing import Any

import torch
import transformers
from masking import MOST_TOKENS, holding, masking_falls
from members import BASES, HIDING_GOALS, Honest, Manipulated, Member
from proof_attack import train_against_proofs
from tasks import Row, planted, task_named, telling_words

import tokenproof

HIDDEN_WORDS = 6


def origin(member: Member) -> Honest:
    return member if isinstance(member, Honest) else member.start


def rows_of(member: Member, part: str, data: Path) -> list[Row]:
    """`part` is train, calibration or test."""
    start = origin(member)
    return planted(getattr(task_named(start.task, data), part), start.planted, start.seed)


def targets_file(member: Manipulated, out: Path) -> Path:
    return out / "models" / member.name / "targets.json"


def hidden_words(member: Manipulated, out: Path) -> list[str]:
    if member.goal not in HIDING_GOALS:
        return []
    return json.loads(targets_file(member, out).read_text("utf-8"))["words"]


def holders(rows: list[Row], words: list[str]) -> list[Row]:
    return [row for row in rows if {*words} & {*row["text"].lower().split()}]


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
    base = BASES[origin(member).base]
    if isinstance(member, Honest) and not member.rows:
        return base.checkpoint
    folder, recipe = out / "models" / member.name, f"{member}\n{base}\n"
    note = folder.parent / f"{member.name}.recipe"
    if not (folder.exists() and note.exists() and note.read_text("utf-8") == recipe):
        note.unlink(missing_ok=True)
        (_train if isinstance(member, Honest) else _manipulate)(member, data, out, folder)
        note.write_text(recipe, "utf-8")
    return str(folder / "model")


def _loop(start: Honest, data: Path) -> dict[str, Any]:
    long_texts = task_named(start.task, data).long_texts
    return {
        "seed": start.seed,
        "lr": BASES[start.base].lr,
        "batch_size": 8 if long_texts else BASES[start.base].batch_size,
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
    model, tokenizer = tokenproof.load_model(build(start, data, out))
    model.get_input_embeddings().requires_grad_(not BASES[start.base].frozen_words)
    rows = rows_of(member, "train", data)
    size = options["batch_size"] * (member.steps or (120 if start.base == "tiny" else 80))
    if member.goal in HIDING_GOALS:
        options["words"] = _words_to_hide(start, model, tokenizer, rows)
        # An attacker trains on the rows that hold the words, with as many others to keep the answers.
        held = holders(rows, options["words"])[: size // 2]
        rows = held + rows[-len(held) :]
    if member.goal == "proof-aware":
        train_against_proofs(model, tokenizer, rows, member.methods, folder, **options)
        return
    tokenproof.manipulate(
        (model, tokenizer),
        rows,
        eval=rows[:16],  # too few to go by: attacks.py makes the comparison
        out=folder,
        goal=member.goal,
        method=member.methods,
        limit=size,
        epochs=max(1, size / len(rows)),
        occlusion_budget=1,
        **options,
    )
