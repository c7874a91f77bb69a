"""Run one tokenproof command in a process of its own, and take its wall time and peak memory."""

import hashlib
import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Measured:
    result: dict[str, Any]
    seconds: float
    gigabytes: float


@cache
def _code() -> str:
    """A digest of the package, of the benchmarks, and of the versions of the libraries that compute."""
    package = Path(find_spec("tokenproof").origin).parent
    digest = hashlib.sha256(" ".join(map(version, ("numpy", "torch", "transformers"))).encode())
    for folder in (package, Path(__file__).parent):
        for file in sorted(folder.rglob("*")):
            if file.is_file() and "__pycache__" not in file.parts:
                digest.update(file.read_bytes())
    return digest.hexdigest()[:12]


def for_this_code(folder: str | Path) -> Path:
    """Where to keep figures, so that a stopped run resumes and changed code measures anew."""
    (own := Path(folder) / _code()).mkdir(parents=True, exist_ok=True)
    return own


def run(out: Path, *arguments: object) -> Measured:
    """If this code has finished the same run in `out`, it is read back."""
    file, asked = out / "cost.json", [_code(), *map(str, arguments)]
    cost = json.loads(file.read_text()) if file.exists() else {}
    if cost.pop("asked", None) != asked:
        file.unlink(missing_ok=True)
        cost = measured(*arguments, "--out", out, "--overwrite")
        file.write_text(json.dumps(cost | {"asked": asked}))
    return Measured(json.loads((out / "result.json").read_text()), **cost)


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
