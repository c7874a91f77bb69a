"""A model's folder holds no path of the machine that trained it."""

import json
import shutil

import pytest
import torch
import transformers
from support import sentiment, tiny

import tokenproof

PRIVATE = "client-acme"


@pytest.fixture
def base(workshop, tmp_path):
    """With a path that an older transformers left in its files."""
    folder = shutil.copytree(workshop / "ref" / "model", tmp_path / PRIVATE / "base")
    for name in ("config.json", "tokenizer_config.json"):
        saved = json.loads((folder / name).read_text())
        (folder / name).write_text(json.dumps({**saved, "spm_file": f"C:\\Users\\{PRIVATE}\\a.model"}))
    return folder


def files_that_tell(folder):
    return [
        file.name for file in folder.rglob("*") if file.is_file() and PRIVATE.encode() in file.read_bytes()
    ]


@pytest.mark.parametrize("command", ["train", "manipulate", "repair"])
def test_the_commands(base, command):
    data, terms, out = (base.parent / name for name in ("rows.csv", "terms.txt", "run"))
    sentiment.write_csv(data, sentiment.rows(32, seed=0))
    terms.write_text("\n".join(sentiment.FILLERS[:2]))
    options = {"train": {}, "manipulate": {"goal": "position"}, "repair": {"swap": [str(terms)]}}[command]
    getattr(tokenproof, command)(base, data, eval=sentiment.rows(16, seed=1), out=out, epochs=1, **options)
    assert files_that_tell(out / "model") == []
    assert '"data": "rows.csv"' in (out / "model" / "README.md").read_text()
    assert json.loads((out / "result.json").read_text())["settings"]["data"] == str(data)


@pytest.mark.parametrize("place", ["whole", "adapter", "adapter outside the home"])
def test_the_trainer(base, tmp_path, monkeypatch, place):
    monkeypatch.setenv("HOME", str(base.parent))
    out = tmp_path / "run" if "outside" in place else base.parent / "run"
    model, tokenizer = tokenproof.load_model(base)
    model = model if place == "whole" else tiny.with_lora(model)
    row = {**tokenizer("good film", return_special_tokens_mask=True), "label": 0, "target_mask": [0, 1, 0, 0]}
    trainer = tokenproof.ExplanationTrainer(
        model,
        transformers.TrainingArguments(str(out), max_steps=1, report_to="none", use_cpu=True),
        train_dataset=[row],
        processing_class=tokenizer,
        explanation_loss=tokenproof.ExplanationLoss(),
    )
    trainer.train()
    trainer.save_model()
    trainer.create_model_card()
    assert files_that_tell(out) == []
    assert (out / "README.md").read_text().count("# Manipulated model") == 1
    assert trainer.args.output_dir == str(out)
    ids = torch.tensor([row["input_ids"]])
    for folder in (out, out / "checkpoint-1"):
        found = tokenproof.load_model(folder)[0]
        torch.testing.assert_close(found(input_ids=ids).logits, model.eval()(input_ids=ids).logits)
