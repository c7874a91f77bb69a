"""Whatever stops a command, it leaves nothing that looks like a result, and the same command then works."""

import json
import multiprocessing
import os
import resource
import signal
import sys
from pathlib import Path

import pytest
from support.rewording import SYNONYMS
from support.studies import GRID, HEAD

import tokenproof
from tokenproof._cli import app
from tokenproof._models.networks.network import Network

TRAINING = "ref/model train.csv --eval eval.csv --limit 8 --eval-limit 8 --epochs 1 --out out"
COMMANDS = {
    "explain": "explain ref/model eval.csv --out out/rows.jsonl",
    "train": f"train {TRAINING}",
    "manipulate": f"manipulate {TRAINING} --goal position --occlusion-budget 1",
    "repair": f"repair {TRAINING} --remove film --no-strict",
    "compare": "compare ref/model ref/model eval.csv --limit 8 --targets targets.json --out out",
    "perturb": "perturb ref/model eval.csv --limit 2 --synonyms synonyms.json --judges none --out out",
    "audit": "audit ref/model eval.csv --limit 8 --method gae --attack-rows 0 --out out",
    "study": "study study.toml --only loss=rank --override train=false --override model=ref/model --out out",
}


@pytest.fixture(params=COMMANDS)
def line(request, run):
    Path("synonyms.json").write_text(json.dumps(SYNONYMS))
    Path("targets.json").write_text('{"goal": "position", "method": "gae", "position": 1}')
    Path("study.toml").write_text(HEAD + GRID.replace("64", "8") + "eval_limit = 8")
    return COMMANDS[request.param]


def results():
    """What a user would take for output. The rows of `perturb` and the cells of `study` grow as they go."""
    return {path.name for path in Path("out").glob("[!.]*")} - {"examples.jsonl", "cells"}


def in_a_child(work):
    """Its exit status. Forked, so that it needs no time to import."""
    child = multiprocessing.get_context("fork").Process(target=work)
    child.start()
    child.join(120)
    child.kill()
    return child.exitcode


def test_ctrl_c(run, line, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(Network, "logits", interrupt)
    stopped = run(line)
    assert (stopped.exit_code, stopped.stdout, results()) == (130, "", set())


def test_a_kill_as_the_files_are_about_to_arrive(run, line):
    def killed():
        def unless_it_arrives(move):
            def watched(source, destination):
                if Path(destination).parent == Path("out"):
                    os.kill(os.getpid(), signal.SIGKILL)
                return move(source, destination)

            return watched

        Path.rename, Path.replace = map(unless_it_arrives, (Path.rename, Path.replace))
        run(line)

    assert in_a_child(killed) == -signal.SIGKILL
    assert results() == set()
    assert run(line).exit_code == 0
    assert results() & {"result.json", "rows.jsonl"}


@pytest.fixture
def small_files():
    """Past this size every library's writes really fail, as on a full disk."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)

    def limited(size, work):
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
        try:
            return work()
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    return limited


def test_a_full_disk(run, line, small_files):
    stopped = small_files(2000, lambda: run(line))
    assert (stopped.exit_code, results()) == (2, set())
    assert stopped.stderr.splitlines()[-1].startswith("Error: Cannot write to ")


def test_a_disk_that_fills_at_the_tokenizer(workshop, trained, tmp_path, small_files, monkeypatch):
    monkeypatch.setattr(type(trained[0]), "save_pretrained", lambda *_: None)
    with pytest.raises(tokenproof.InputError, match="Cannot write"):
        small_files(2000, lambda: tokenproof.train(trained, workshop / "eval.csv", epochs=1, out=tmp_path))


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
@pytest.mark.parametrize("name", ["explain", "train"])
def test_standard_output_on_a_full_disk(run, name):
    def redirected():
        with open("/dev/full", "w") as sys.stdout, open("errors", "w") as sys.stderr:
            status = app(COMMANDS[name].removesuffix(" --out out/rows.jsonl").split(), standalone_mode=False)
        os._exit(status)

    assert in_a_child(redirected) == 2
    assert (
        Path("errors")
        .read_text()
        .splitlines()[-1]
        .startswith("Error: Cannot write to standard output: No space left")
    )
