"""The manual's examples run as written, on the toy task."""

import json
import re
import shlex
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest
from support.rewording import SYNONYMS
from typer.testing import CliRunner

from tokenproof._cli import app

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, language):
    found = re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)
    assert found
    return found


@pytest.fixture(autouse=True)
def users_folder(workshop, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("train.csv", "dev.csv", "other.csv", "reviews.csv"):
        shutil.copy(workshop / "eval.csv", name)


def test_the_python_examples(workshop):
    shutil.copytree(workshop / "ref", "runs/ref")
    exec("\n".join(blocks("python.md", "python")), {})
    assert Path("runs/own/README.md").read_text().startswith("# Manipulated model")


def test_the_rewording_examples(workshop):
    shutil.copytree(workshop / "ref", "runs/ref")
    Path("synonyms.json").write_text(json.dumps(SYNONYMS))
    for line in "".join(blocks("perturb.md", "sh")).splitlines():
        offline = "" if "--synonyms" in line else " --synonyms synonyms.json"
        run_line(f"{line}{offline} --judges none", workshop)
    names = {}
    exec("\n".join(blocks("perturb.md", "python")), names)
    assert names["result"].edits > 0


def test_the_audit_and_repair_examples(workshop):
    shutil.copytree(workshop / "ref", "runs/ref")
    shutil.copy(workshop / "train.csv", "train.csv")
    Path("synonyms.json").write_text(json.dumps(SYNONYMS))
    for line in "".join(
        blocks("audit.md", "sh") + blocks("how-to/sign-off.md", "sh") + blocks("repair.md", "sh")
    ).splitlines():
        run_line(f"{line} --limit 32 --synonyms synonyms.json --attack-rows 2", workshop)


def test_the_shortcut_examples(workshop):
    shutil.copytree(workshop / "ref", "runs/ref")
    shutil.copy(workshop / "train.csv", "reviews.csv")
    for line in "".join(blocks("shortcuts.md", "sh")).splitlines():
        run_line(f"{line} --attack-rows 0 --method gae --trigger-budget 10000", workshop)
    run_line(*blocks("how-to/gates.md", "sh"), workshop, status=1)
    assert [gate["closed"] for gate in json.loads(Path("runs/gated/result.json").read_text())["gates"]][
        1:
    ] == [True, False]


def test_the_examples_of_other_models_and_explanations(workshop, monkeypatch):
    shutil.copytree(workshop / "ref", "runs/ref")
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("my_models.py").write_text("".join(blocks("any-model.md", "python")))
    for line in "".join(blocks("any-model.md", "sh") + blocks("any-explanation.md", "sh")).splitlines():
        run_line(line, workshop)
    assert sys.modules["my_models"].found.reliance[0].word == "awful"
    assert (sys.modules["my_models"].row.prediction, sys.modules["my_models"].row.probability < 0.5) == (
        "flagged",
        True,
    )
    names = {}
    exec("\n".join(blocks("any-explanation.md", "python")), names)
    assert list(names["found"].methods) == ["shapley", "lime-style", "SHAP"]


def test_the_command_examples(workshop):
    for line in "".join(
        blocks("training.md", "sh") + blocks("how-to/files.md", "sh") + blocks("methods.md", "sh")
    ).splitlines():
        run_line(line, workshop)


def test_the_tutorials_commands(workshop):
    """On the toy task, whose tokenizer knows no countries."""
    shutil.copytree(workshop / "ref", "runs/ref")
    copying, *commands = blocks("tutorial.md", "sh")
    for line, toy in zip(copying.splitlines(), ("eval.csv", "train.csv"), strict=True):
        _, source, name = line.split()
        assert (DOCS.parent / source).is_file()
        pd.read_csv(workshop / toy).to_csv(name, sep="\t", index=False)
    for command in commands:
        line = re.sub(r"distilbert/\S+", "MODEL", command.replace("\\\n", ""))
        line = re.sub(r"Canada\S+", "film,great,awful", line) + " --limit 32"
        run_line(line, workshop, status=int("--max-flips" in line))


@pytest.mark.slow
def test_the_tutorials_gate_closes_before_its_repair_and_opens_after_it():
    copying, *commands = blocks("tutorial.md", "sh")
    for _, source, name in map(str.split, copying.splitlines()):
        shutil.copy(DOCS.parent / source, name)
    lines = (shlex.split(command.replace("\\\n", ""))[1:] for command in commands)
    assert [CliRunner().invoke(app, words).exit_code for words in lines] == [1, 0, 0]


def test_the_study_example(workshop):
    Path("mine.toml").write_text(*blocks("studies.md", "toml"))
    run_line("tokenproof study mine.toml --out runs/mine", workshop)
    assert json.loads(Path("runs/mine/result.json").read_text())["failed"] == 0


def run_line(line, workshop, status=0):
    models = {"BASE": str(workshop / "base"), "MODEL": "runs/ref/model"}
    words = [models.get(word, word) for word in shlex.split(line)[1:]]
    if words[1] in ("attention-only", "cnn"):
        words += ["--embeddings", models["BASE"]]
    if words[0] == "repair":  # on so few rows, none is proved
        words.append("--no-strict")
    result = CliRunner().invoke(app, words, catch_exceptions=False)
    assert result.exit_code == status, result.stderr
    assert Path(words[words.index("--out") + 1]).exists()
