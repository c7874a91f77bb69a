"""Run one tokenproof command in a process of its own, and take its wall time and peak memory."""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Measured:
    result: dict[str, Any]
    seconds: float
    gigabytes: float


def run(out: Path, *arguments: object) -> Measured:
    """A run that already finished in `out` is read back, so an interrupted benchmark resumes."""
    cost = out / "cost.json"
    if not cost.exists():
        cost.write_text(json.dumps(measured(*arguments, "--out", out, "--overwrite")))
    return Measured(json.loads((out / "result.json").read_text()), **json.loads(cost.read_text()))


def measured(*arguments: object) -> dict[str, float]:
    command = [sys.executable, "-m", "tokenproof", *map(str, arguments)]
    print("tokenproof", *command[3:], file=sys.stderr)
    started = time.perf_counter()
    process = subprocess.Popen(command, stdout=sys.stderr)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("That run failed.")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return {"seconds": time.perf_counter() - started, "gigabytes": peak / 1e9}


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*names: str) -> None:
    print_row(*names)
    print_row(*["---"] * len(names))


def moved(figure: dict[str, Any], digits: int) -> str:
    return f"{figure['before']:.{digits}f} → {figure['after']:.{digits}f}"
