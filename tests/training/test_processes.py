"""Two processes on the CPU make the update of one."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import torch
from support.engine import assert_close
from support.two_processes import CASES, weights_after_steps

import tokenproof


def test_two_processes_make_the_update_of_one_and_resume(tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    launch = [
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        f"--master-port={port}",
    ]
    paths = os.pathsep.join([str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH", "")])
    subprocess.run(
        [sys.executable, *launch, "-m", "support.two_processes", tmp_path],
        env={**os.environ, "PYTHONPATH": paths, "CUDA_VISIBLE_DEVICES": ""},
        check=True,
        timeout=400,
    )
    alone = weights_after_steps(tmp_path / "alone", 1)
    first, second = (torch.load(tmp_path / f"{rank}.pt") for rank in (0, 1))
    for name in CASES:
        assert torch.equal(first[name], second[name])
        assert_close(first[name], alone[name], 1e-8)
    # Adam turns the rounding of a gradient near zero into a whole step, so single weights may differ.
    assert torch.cosine_similarity(first["manipulate"], alone["manipulate"], 0) > 0.999
    assert tokenproof.load_result(tmp_path / "run").training.steps == 4
    for own in (first, second):
        assert own["steps"] == [0, 1, 2, 3] * 2
        assert torch.equal(own["resumed"], own["unbroken"])
