"""CI reads 0 and 1 as a judgement of the model, so nothing else may end in either."""

import io
import os
import subprocess
import sys
from pathlib import Path

import pytest
import typer

import tokenproof
from tokenproof._cli import app
from tokenproof._models.networks.network import Network

STORED = Path(__file__).parents[1] / "stored" / "format-1"
GATED = "eval.csv --limit 8 --attack-rows 0 --no-interactions --fail-on warn --out out"


@pytest.mark.parametrize(
    "accident",
    [ZeroDivisionError(), EOFError(), typer.Abort(), typer.Exit(0), SystemExit(1)],
    ids=lambda accident: type(accident).__name__,
)
def test_a_crash_gives_3_and_its_traceback(run, monkeypatch, accident):
    def crash(*_):
        raise accident

    monkeypatch.setattr(Network, "logits", crash)
    result = run(f"audit ref/model {GATED}")
    assert result.exit_code == 3
    assert "in crash" in result.stderr


@pytest.mark.parametrize(
    ("ending", "statuses"), [("sys.exit(0)", {2, 3}), ("sys.exit(1)", {2, 3}), ("1 / 0", {2})]
)
@pytest.mark.parametrize("source", ["{}", "def predict(texts): {}"], ids=["imported", "called"])
def test_a_users_object_cannot_set_the_status(run, monkeypatch, source, ending, statuses):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("quitter.py").write_text("import sys\n" + source.format(ending))
    assert run(f"audit quitter:predict {GATED}").exit_code in statuses
    sys.modules.pop("quitter", None)


@pytest.mark.parametrize("line", [f"audit ref/model {GATED} --method gae", "explain ref/model --text good"])
def test_a_closed_pipe_is_not_a_closed_gate(run, monkeypatch, capsys, line):
    reader, writer = os.pipe()
    os.close(reader)
    with io.TextIOWrapper(io.FileIO(writer, "w")) as pipe, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", pipe)
        with pytest.raises(SystemExit) as stopped:
            app(line.split())
    assert stopped.value.code == 141
    assert "Traceback" not in capsys.readouterr().err


@pytest.mark.parametrize("library", ["typer", "pydantic", "torch"])
def test_a_library_that_cannot_be_imported(tmp_path, library):
    (tmp_path / f"{library}.py").write_text("raise ImportError('half installed')")
    command = [sys.executable, "-m", "tokenproof", "explain", STORED / "model", "--text", "good"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr.splitlines()[-1]) == (3, "ImportError: half installed")


@pytest.mark.parametrize(
    ("verdict", "held", "status"),
    [("fail", True, 0), ("fail", False, 1), ("fail", None, 1), ("pass", True, 1)],
)
def test_the_demo_passes_only_if_it_caught_and_repaired(run, monkeypatch, verdict, held, status):
    demo, repair = (tokenproof.load_result(STORED / f"{kind}.json") for kind in ("demo", "repair"))
    methods = {name: one.model_copy(update={"verdict": verdict}) for name, one in demo.audit.methods.items()}
    story = {
        "audit": demo.audit.model_copy(update={"methods": methods}),
        "repair": None if held is None else repair.model_copy(update={"held": held}),
    }
    monkeypatch.setattr("tokenproof._api.demo.demo", lambda **_: demo.model_copy(update=story))
    assert run("demo").exit_code == status
