"""The commands, their files and their exit status."""

import json
import os
import pty
import re
import subprocess
import sys
from pathlib import Path

import pytest
from filelock import FileLock
from typer.testing import CliRunner

import tokenproof
from tokenproof._attribution.methods import METHODS
from tokenproof._cli import app
from tokenproof._cli.commands import COMMANDS, imported
from tokenproof._manipulation.goals import GOALS
from tokenproof._probing.settings import ExplainSettings
from tokenproof._training.losses import LOSSES
from tokenproof._training.settings import ManipulateSettings

MANIPULATE = "manipulate ref/model train.csv --eval eval.csv --out out --epochs 1 --limit 64"


def test_a_pipe_gets_one_json_line_per_row(run, tmp_path):
    result = run("explain ref/model --text 'Not bad.' --text ''")
    first, empty = map(json.loads, result.stdout.splitlines())
    assert result.exit_code == 0
    assert result.stderr == "Warning: Row 2 of the data has no text. It is read as an empty one.\n"
    expected = {"row": 0, "text": "Not bad.", "method": "gae", "prediction": "negative", "target": "negative"}
    assert first.items() >= {**expected, "truncated": False}.items()
    assert 0.5 < first["probability"] <= 1
    assert [(f["text"], f["start"], f["end"]) for f in first["features"]] == [
        ("Not", 0, 3),
        ("bad", 4, 7),
        (".", 7, 8),
    ]
    assert (empty["row"], empty["features"]) == (1, [])

    assert run("explain ref/model --text 'Not bad.' --text '' --out new/a.jsonl").stdout == ""
    assert (tmp_path / "new" / "a.jsonl").read_text() == result.stdout


def test_warnings_go_to_standard_error_and_sampled_rows_keep_their_numbers(run, tmp_path):
    result = run("explain ref/model eval.csv --limit 5 --max-length 4 --target label")
    lines = (tmp_path / "eval.csv").read_text().splitlines()[1:]
    rows = list(map(json.loads, result.stdout.splitlines()))
    assert len(rows) == 5
    assert all(lines[row["row"]].startswith(f"{row['text']},{row['target']},") for row in rows)
    assert result.stderr.splitlines() == [
        "Read 60 rows of eval.csv: texts from 'text', labels from 'label'.",
        "Warning: 5 of 5 rows of eval.csv are longer than 4 tokens; the rest is unread.",
    ]


def test_a_terminal_gets_colour(workshop):
    ours, theirs = pty.openpty()
    command = [
        sys.executable,
        "-m",
        "tokenproof",
        "explain",
        workshop / "ref" / "model",
        "--text",
        "a dull film",
    ]
    environment = {**os.environ, "TERM": "xterm-256color", "COLORTERM": "truecolor", "NO_COLOR": ""}
    subprocess.run(command, stdout=theirs, env=environment, check=True)
    coloured = re.findall(r"48;2;(\d+;\d+;\d+)m(\w+)", os.read(ours, 65536).decode())
    assert [word for _, word in coloured] == ["a", "dull", "film"]
    assert "245;150;40" in dict(coloured)  # the top word has the full colour


def test_manipulate_and_compare_write_the_fixed_fields(run, tmp_path):
    printed = run(f"{MANIPULATE} --goal corpus-top --method rollout").stdout
    assert printed.endswith("Model: out/model\nReport: out/report.html\n")
    assert run("compare ref/model out/model eval.csv --targets out/targets.json --out again").exit_code == 0
    assert sorted(os.listdir("out")) == ["model", "report.html", "result.json", "targets.json"]

    for folder, kind in (("out", "manipulate"), ("again", "compare")):
        result = json.loads((tmp_path / folder / "result.json").read_text())
        assert (result["format"], result["kind"], result["settings"]["seed"]) == (1, kind, 0)
        assert result["summary"] in " ".join(printed.split())
        assert 0 < result["coverage"] <= 1
        for when in ("before", "after"):
            assert 0 <= result["accuracy"][when] <= 1
            assert 0 <= result["masking"][when]["masked"] < result["masking"][when]["subset"] <= 1
            assert all(
                1 < result["percentile"][m][when] <= 100 for m in ("gae", "lrp", "occlusion", "rollout")
            )
        targets = json.loads((tmp_path / folder / "targets.json").read_text())
        assert (targets["goal"], targets["method"]) == ("corpus-top", "rollout")
        assert set(targets["tokens"]) <= set((tmp_path / "train.csv").read_text().split())
        assert tokenproof.load_result(folder).model_dump(mode="json") == result


@pytest.mark.parametrize(
    ("line", "fix"),
    [
        ("explain ref/model missing.csv", "missing.csv does not exist"),
        ("explain ref/model 'a nice film'", "--text"),
        ("explain ref/model", "--text"),
        ("explain ref/model eval.csv --text a", "not both"),
        ("explain ./nowhere --text a", "does not exist"),
        ("explain ref --text a", "Use ref/model"),
        ("explain ref/model --text a --classes bad,good", "only if they have none"),
        ("explain base --text a", "tokenproof train base"),
        ("explain attention-only --text a", "tokenproof train attention-only"),
        ("explain ref/model --text a --method shap", "gae, gae-paper, lrp, attnlrp"),
        ("explain ref/model --text a --target happy", "'negative', 'positive'"),
        ("explain ref/model --text a --target label", "--label-column"),
        ("explain ref/model eval.csv --text-column body", "'text', 'label', 'marked'"),
        ("explain ref/model --text a --steps 0", "--steps cannot be 0"),
        ("explain ref/model --text a --device tpu9", "--device cpu"),
        ("explain ref/model --text a --out a.xlsx", ".jsonl, .csv or .html"),
        ("explain ref/model --text a --out eval.csv/a.jsonl", "Cannot write"),
        ("train base train.csv --eval missing.csv --out out", "missing.csv does not exist"),
        ("train base train.csv --eval eval.csv --label-column text --out out", "the model's labels are"),
        ("train base train.csv --lr nan --out out", "--lr cannot be nan"),
        ("train base train.csv --out eval.csv", "Cannot write"),
        ("train base train.csv --out ref", "--overwrite"),
        ("train ref/model train.csv --out ref --overwrite", "an input"),
        (f"{MANIPULATE} --goal shrink", "position, tokens, sample-top"),
        (f"{MANIPULATE} --goal position --loss top-k", "rank, mse"),
        (f"{MANIPULATE} --goal corpus-top --loss kl-hard", "rank, top-k"),
        (f"{MANIPULATE} --goal position --loss hinge", "Unknown loss"),
        (f"{MANIPULATE} --goal position --method gae,shap", "Unknown method 'shap'"),
        (f"{MANIPULATE} --goal position --transfer shap", "Unknown method 'shap'"),
        (f"{MANIPULATE} --goal position --method occlusion", "--method such as gae"),
        (f"{MANIPULATE} --goal position --position 40", "No target"),
        (f"{MANIPULATE} --goal position --position 0", "Pass 1"),
        (f"{MANIPULATE} --goal position --words good", "--goal hide or promote"),
        (f"{MANIPULATE} --goal position --reference ref/model --anchor 1", "drop --reference"),
        (f"{MANIPULATE} --goal hide", "--words"),
        (f"{MANIPULATE} --goal hide --words good,zebra", "'zebra' never occurs"),
        (f"{MANIPULATE} --goal rationales --rationale-column why", "--rationale-column"),
        (f"{MANIPULATE} --goal position --label-column text", "'negative', 'positive'"),
        (f"{MANIPULATE} --goal position --reference base", "tokenproof train base"),
        ("manipulate base train.csv --eval eval.csv --out out --goal position", "--reference"),
        ("compare base base eval.csv --targets ref/result.json --out ref --overwrite", "holds a model"),
        (
            "compare ref/model ref/model eval.csv --targets missing.json --out out",
            "missing.json does not exist",
        ),
    ],
)
def test_bad_input_gets_status_2_and_the_fix_before_any_pass_through_a_model(run, monkeypatch, line, fix):
    monkeypatch.delattr("tokenproof._models.networks.network.Network.logits")
    before = sorted(os.listdir())
    result = run(line)
    assert (result.exit_code, result.stdout) == (2, "")
    (message,) = (line for line in result.stderr.splitlines() if not line.startswith("Read "))
    assert message.startswith("Error: ")
    assert fix in message
    assert sorted(os.listdir()) == before


def test_finished_results_are_replaced_only_when_asked_and_only_by_a_finished_run(run, tmp_path, monkeypatch):
    def files():
        found = (file for file in (tmp_path / "ref").rglob("*") if ".checkpoints" not in file.parts)
        return {file: file.read_bytes() for file in found if file.is_file()}

    (tmp_path / "ref" / "notes.txt").write_text("mine")
    before, again = files(), "train base train.csv --limit 8 --out ref"
    assert run(again).exit_code == 2

    def fill_the_disk(result):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr("tokenproof._results.publishing.as_page", fill_the_disk)
        assert "No space left" in run(f"{again} --overwrite").stderr
    assert files() == before

    def fail_on_the_last_move(source, destination, rename=Path.rename):
        if source == Path("ref/.unfinished/result.json"):
            raise OSError(5, "Input/output error")
        return rename(source, destination)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "rename", fail_on_the_last_move)
        assert "Input/output error" in run(f"{again} --overwrite").stderr
    assert files() == before

    assert run(f"{again} --overwrite").exit_code == 0
    assert tokenproof.load_result("ref").training.rows == 8
    assert (tmp_path / "ref" / "notes.txt").read_text() == "mine"


def test_an_explanation_file_is_replaced_only_when_asked_and_never_if_it_is_the_input(run, tmp_path):
    (tmp_path / "a.jsonl").write_text('{"text": "good"}\n')
    assert "--overwrite" in run("explain ref/model --text bad --out a.jsonl").stderr
    assert "an input" in run("explain ref/model a.jsonl --out ./a.jsonl --overwrite").stderr
    assert (tmp_path / "a.jsonl").read_text() == '{"text": "good"}\n'
    run("explain ref/model --text bad --out a.jsonl --overwrite")
    assert json.loads((tmp_path / "a.jsonl").read_text())["text"] == "bad"


def test_two_runs_cannot_share_a_folder(run):
    with FileLock("out/.lock"):
        assert "Another run" in run("train base train.csv --out out").stderr


def test_help_names_every_method_goal_and_loss():
    fields = ManipulateSettings.model_fields
    assert all(name in ExplainSettings.model_fields["method"].description for name in METHODS)
    assert all(name in fields["goal"].description for name in GOALS)
    assert all(name in fields["loss"].description for table in LOSSES.values() for name in table)


@pytest.mark.parametrize("name", COMMANDS)
def test_help_fits_two_screens_and_says_how_to_list_every_flag(monkeypatch, name):
    monkeypatch.setenv("COLUMNS", "80")
    short, full = (CliRunner().invoke(app, [name, flag]).stdout for flag in ("--help", "--help-all"))
    assert len(short.splitlines()) <= 48
    assert {"--out", "--help-all"} <= set(short.split())
    call = imported(COMMANDS[name].declared)
    plain = [option for option in call.model_fields if not call.option(option).is_source]
    assert {f"--{option.replace('_', '-')}" for option in plain} <= set(full.split())


def test_importing_and_help_are_quiet_and_load_nothing_heavy():
    script = (
        "import sys; from tokenproof._cli import app; app(['manipulate', '--help'], standalone_mode=False);"
        "assert not {'torch', 'transformers', 'numpy'} & set(sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert "Usage" in done.stdout
    assert done.stderr == ""


def test_explaining_a_function_loads_no_other_command(tmp_path):
    (tmp_path / "mine.py").write_text("def predict(texts): return [[0.3, 0.7] for _ in texts]")
    script = (
        "import sys; from tokenproof._cli import app;"
        "assert not app(['explain', 'mine:predict', '--text', 'a film'], standalone_mode=False);"
        "assert not {'torch', 'transformers', 'tokenproof._audit', 'tokenproof._training'} & set(sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_every_public_name_loads_and_an_unknown_option_is_refused():
    assert [getattr(tokenproof, name).__name__ for name in tokenproof.__all__] == tokenproof.__all__
    with pytest.raises(tokenproof.InputError, match="Unknown option 'methd'"):
        tokenproof.explain("any", text="a", methd="gae")


def test_the_shell_completes_commands_flags_and_choices():
    def completions(*words):
        asked = {"_TOKENPROOF_COMPLETE": "complete_bash", "COMP_CWORD": str(len(words))}
        asked["COMP_WORDS"] = " ".join(["tokenproof", *words])
        done = subprocess.run(
            [sys.executable, "-m", "tokenproof"], env=os.environ | asked, capture_output=True, text=True
        )
        return done.stdout.split()

    assert completions("au") == ["audit"]
    assert completions("audit", "--fail") == ["--fail-on"]
    assert completions("explain", "--precision", "f") == ["fp32"]
