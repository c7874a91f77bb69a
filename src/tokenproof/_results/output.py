"""Claiming a place for output before the work starts, and filling it only when the work is whole."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from tokenproof._base.errors import InputError, first_line, flag
from tokenproof._store import OccupiedError, Scratch

RESULT, TARGETS, REPORT, SUMMARY = "result.json", "targets.json", "report.html", "summary.md"
MEASUREMENTS, COUNTERFACTUALS = "measurements.jsonl", "counterfactuals.jsonl"
MODEL, REPAIRED_MODEL = "model", "repaired-model"
LOADER = "repaired.py"
"""In the folder of a refitted estimator. It has that as `model`."""
EXAMPLES = "examples.jsonl"
"""The one file that shows before its run has ended."""

_LOCK, _STAGING, _REPLACED = ".lock", ".unfinished", ".replaced"


def is_main_process() -> bool:
    """Only it writes. torchrun and `accelerate launch` set these two before any process group exists."""
    return "LOCAL_RANK" not in os.environ or os.environ.get("RANK", "0") == "0"


@contextmanager
def claimed_folder(
    out: Path, names: Sequence[str], scratch: Scratch, inputs: Sequence[Any]
) -> Iterator[Path]:
    """Yield a staging folder whose files move into `out`, in the order of `names`, if the block ends well."""
    staging, files = out / _STAGING, [out / name for name in names]
    with _writing(out), _locked(out, out), _resumable(out, out, files, scratch, inputs):
        shutil.rmtree(staging, ignore_errors=True)
        staging.mkdir()
        try:
            yield staging
            _move_in(staging, out, names)
        finally:
            shutil.rmtree(staging, ignore_errors=True)


@contextmanager
def claimed_file(out: Path, overwrite: bool, inputs: Sequence[Any]) -> Iterator[tuple[Path, Scratch]]:
    """Yield a staging file that becomes `out` if the block ends well, and a hidden place beside it."""
    folder = out.with_name(f"{_STAGING}-{hashlib.sha256(os.fsencode(out.name)).hexdigest()[:12]}")
    staging, scratch = folder / "output", Scratch(folder / "resume", overwrite)
    with _writing(out):
        if out.is_dir():
            raise InputError(f"{out} is a folder. Pass {flag.out} with a file name.")
        with _locked(folder, out), _resumable(out, folder, [out], scratch, inputs):
            try:
                yield staging, scratch
                staging.replace(out)
            finally:
                staging.unlink(missing_ok=True)


def write_whole(file: Path, content: bytes) -> None:
    """No reader ever sees a part of it."""
    with _writing(file):
        file.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=_STAGING, dir=file.parent) as staging:
            Path(staging, file.name).write_bytes(content)
            Path(staging, file.name).replace(file)


@contextmanager
def _locked(folder: Path, out: Path) -> Iterator[None]:
    """A folder that is only there for this goes again if the run leaves nothing in it."""
    from filelock import FileLock, Timeout  # slow to import, and a run with no --out needs none

    is_ours = folder != out or not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / _LOCK, blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"Another run is writing to {out}. {_elsewhere()}.") from None
    try:
        yield
    finally:
        lock.release()
        with suppress(OSError):
            (folder / _LOCK).unlink(missing_ok=True)
            if is_ours:
                folder.rmdir()


@contextmanager
def _resumable(
    out: Path, folder: Path, files: Sequence[Path], scratch: Scratch, inputs: Sequence[Any]
) -> Iterator[None]:
    """Refuse to replace other work. The last of the `files` marks a whole run, which ends the `scratch`."""
    from tokenproof._results.migration import unfinished_work  # slow to import

    kept, result, unreadable = scratch.folder, files[-1], unfinished_work(out, folder)
    assert kept is not None
    existing = [file for file in files if file.exists()]
    _require_no_input_among(existing, inputs, out)
    if not kept.exists():
        goes_on = False
    elif result.exists():  # only --overwrite starts work beside a result, and going on must not need it again
        goes_on = kept.stat().st_mtime > result.stat().st_mtime
    else:
        goes_on = existing in ([], [out / EXAMPLES])
    if not (scratch.afresh or goes_on):
        replace = f"{flag(overwrite=True)} to replace it"
        if unreadable and not result.exists():
            raise OccupiedError(
                f"{unreadable[0]} holds a run that was stopped under an earlier release of tokenproof, and "
                f"only that release can finish it. {_elsewhere()}, or {replace}."
            )
        if existing:
            raise OccupiedError(f"{existing[-1]} already exists. {_elsewhere()}, or {replace}.")
    try:
        with scratch.kept_if_stopped():
            yield
    finally:
        with suppress(OSError):
            kept.rmdir()  # only if it is empty
    for path in (kept, *unreadable):
        remove(path)


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def _require_no_input_among(files: Sequence[Path], inputs: Sequence[Any], out: Path) -> None:
    for source in inputs:
        if isinstance(source, str | os.PathLike):
            place = Path(os.path.realpath(os.path.expanduser(source)))
            if any(place.is_relative_to(file.resolve()) for file in files):
                raise InputError(f"Writing to {out} would replace {source}, an input. {_elsewhere()}.")


def _move_in(staging: Path, out: Path, names: Sequence[str]) -> None:
    """The old run goes whole, result first, so that no mix of two runs looks finished. Or it comes back."""
    replaced = staging / _REPLACED
    replaced.mkdir()
    moves = [(out / name, replaced / name) for name in reversed(names)]
    moves += [(staging / name, out / name) for name in names]
    with ExitStack() as undo:
        for source, destination in moves:
            if source.exists():
                source.rename(destination)
                undo.callback(destination.rename, source)
        undo.pop_all()


@contextmanager
def _writing(out: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        reason = error.strerror or first_line(error)
        raise InputError(
            f"Cannot write to {out}: {reason}. Pass an {flag.out} that can be written."
        ) from error


def _elsewhere() -> str:
    return f"Pass a different {flag.out}"
