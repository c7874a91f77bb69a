"""A mistake is reported before torch loads, and in the terms of whoever made it."""

import errno
import json
import subprocess
import sys
from pathlib import Path

import pytest

import tokenproof
from tokenproof._attribution import settings as attribution
from tokenproof._cli.run import printing
from tokenproof._manipulation.goals import GOALS
from tokenproof._models.networks.checkpoints import OWN_NETWORKS
from tokenproof._models.settings import NETWORKS
from tokenproof._perturb import settings as perturbing
from tokenproof._perturb.constraints import CONSTRAINTS
from tokenproof._perturb.searches import SEARCHES
from tokenproof._perturb.synonyms import SOURCES
from tokenproof._perturb.toolkit import JUDGES
from tokenproof._probing.methods import NAMES
from tokenproof._training import settings as training
from tokenproof._training.losses import LOSSES

AUDIT, TRAINING = "audit ref/model eval.csv --out out", "ref/model train.csv --eval eval.csv --out out"
MISTAKES = {
    "explain ref/model evl.csv": "evl.csv does not exist",
    "explain ./ref/modle eval.csv": "does not exist",
    "explain a..b eval.csv": "no folder 'a..b'",
    "explain ref eval.csv": "Use ref/model",
    "explain ref/model eval.csv --method gea": "Unknown method 'gea'",
    "explain ref/model eval.csv --text-column txet": "no column 'txet'",
    f"{AUDIT} --limit 0": "--limit cannot be 0",
    f"{AUDIT} --id-column key": "no column 'key'",
    f"{AUDIT} --threshold fail=1": "Unknown threshold",
    f"{AUDIT} --swap @countrys": "Unknown list",
    f"{AUDIT} --since earlier": "Check --since",
    f"{AUDIT} --synonyms words.json": "Check --synonyms, which also takes mlm",
    "audit ref/model eval.csv --out ref": "already exists",
    f"manipulate {TRAINING} --goal hid": "Unknown goal",
    f"train {TRAINING} --label-column stars": "no column 'stars'",
    "repair ref/model train.csv --eval dev.csv --align --out out": "dev.csv does not exist",
    "perturb ref/model eval.csv --search best --out out": "Unknown search",
    "compare ref/model ref/model eval.csv --targets t.json --out out": "Check --targets",
    "study tabel-2 --out out": "no study 'tabel-2'",
}
EACH_IN_TURN = """
import json, sys
from typer.testing import CliRunner
from tokenproof._cli import app
for line in sys.argv[1:]:
    result = CliRunner().invoke(app, line.split())
    print(json.dumps([result.exit_code, result.stderr, "torch" in sys.modules]))
"""


def test_each_is_reported_before_torch_loads(workshop):
    done = subprocess.run(
        [sys.executable, "-c", EACH_IN_TURN, *MISTAKES],
        cwd=workshop,
        capture_output=True,
        text=True,
        check=True,
    )
    for (line, cause), answer in zip(MISTAKES.items(), done.stdout.splitlines(), strict=True):
        status, message, has_torch = json.loads(answer)
        assert (status, cause in message, has_torch) == (2, True, False), (line, message)


def test_the_names_that_are_checked_early_are_those_of_the_tables():
    losses = {name for by_name in LOSSES.values() for name in by_name}
    assert (set(training.LOSSES), attribution.METHODS, training.GOALS) == (losses, NAMES, tuple(GOALS))
    assert (tuple(SEARCHES), tuple(CONSTRAINTS)) == (perturbing.SEARCHES, perturbing.CONSTRAINTS)
    assert NETWORKS == OWN_NETWORKS
    assert (tuple(JUDGES), tuple(SOURCES)) == (perturbing.JUDGES, perturbing.SYNONYM_SOURCES)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"attack_rows": -1}, "`attack_rows` cannot be -1"),
        ({"text_column": "--x"}, "no column '--x'. Pass `text_column` with"),
        ({"device": "cuda:99"}, 'Pass `device="cpu"`.'),
    ],
)
def test_a_python_calls_errors_name_keywords(workshop, options, message):
    with pytest.raises(tokenproof.InputError) as caught:
        tokenproof.audit(workshop / "ref" / "model", workshop / "eval.csv", **options)
    assert message in str(caught.value)


def test_quiet_is_a_keyword_too(workshop, trained, capsys):
    tokenproof.explain(trained, workshop / "eval.csv", limit=1)
    assert "texts from 'text'" in capsys.readouterr().err
    tokenproof.explain(trained, workshop / "eval.csv", limit=1, quiet=True)
    assert capsys.readouterr().err == ""


def test_targets_may_be_a_list_of_words(workshop, trained):
    result = tokenproof.compare(
        trained, trained, workshop / "eval.csv", targets=["awful"], occlusion_budget=1
    )
    texts = (workshop / "eval.csv").read_text().splitlines()[1:]
    assert result.coverage == sum("awful" in text for text in texts) / len(texts)


def test_a_blank_label_costs_only_its_own_row(run):
    header, first, *rest = Path("eval.csv").read_text().splitlines()
    Path("eval.csv").write_text(
        "\n".join([header, first.replace("positive", "").replace("negative", ""), *rest])
    )
    assert "1 with no label" in run(f"{AUDIT} --method gae --attack-rows 0").stderr
    result = tokenproof.load_result("out")
    assert (result.rows, result.accuracy.rows) == (60, 59)
    assert result.accuracy.mean > 0.9
    assert run(f"train {TRAINING}-2 --limit 8 --epochs 1").exit_code == 0
    assert tokenproof.load_result("out-2").rows == 59
    assert len(run("explain ref/model eval.csv --target label").stdout.splitlines()) == 59


def test_a_function_named_for_synonyms_is_not_taken_for_a_missing_file(run, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("thesaurus.py").write_text("def synonyms(words): return [['fine'] for _ in words]")
    options = "--limit 1 --constraints none --judges none --against none"
    assert run(f"perturb ref/model eval.csv --synonyms thesaurus:synonyms {options} --out out").exit_code == 0
    assert tokenproof.load_result("out").settings["synonyms"] == "thesaurus:synonyms"


def test_a_search_can_be_named_in_the_shell(run, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("idle.py").write_text("async def search(attempt): return []")
    Path("table.json").write_text('{"film": ["plot"]}')
    options = "--limit 1 --synonyms table.json --constraints none --judges none --against none"
    assert run(f"perturb ref/model eval.csv --search idle:search {options} --out out").exit_code == 0
    assert tokenproof.load_result("out").settings["search"] == "idle:search"


def test_a_closed_pipe_on_windows_is_a_closed_pipe():
    with pytest.raises(BrokenPipeError), printing():
        raise OSError(errno.EINVAL, "Invalid argument")
