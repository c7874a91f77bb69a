"""Claiming a place for output before the work starts, and filling it only when the work is whole."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import BaseFileLock, FileLock, Timeout

from tokenproof._base.errors import InputError, first_line
from tokenproof._results.stored import (
    CHECKPOINTS,
    COUNTERFACTUALS,
    CSV_TABLE,
    EXAMPLES,
    LATEX_TABLE,
    MEASUREMENTS,
    MODEL,
    PASSES,
    PLOTS,
    REPORT,
    RESULT,
    RESUME,
    SUBSTITUTIONS,
    SUMMARY,
    TABLES,
    TARGETS,
    UNFINISHED_MEASUREMENTS,
    WINDOWS,
    answers_beside,
)
from tokenproof._store.identity import OccupiedError

_LOCK, _STAGING, _REPLACED = ".lock", ".unfinished", ".replaced"


@dataclass(frozen=True)
class Products:
    """What a kind of run may leave in its folder."""

    particular: tuple[str, ...] = ()
    has_model: bool = False
    scratch: str | None = None
    """A file or folder that serves only to resume the run, and goes when it ends well."""

    @property
    def names(self) -> tuple[str, ...]:
        """In the order they arrive: result.json marks a whole run."""
        return (*self.particular, MODEL, TARGETS, REPORT, RESULT)


COMPARED, TRAINED = Products(scratch=PASSES), Products(has_model=True, scratch=CHECKPOINTS)
PERTURBED = Products((EXAMPLES, RESUME, SUBSTITUTIONS))
REPAIRED = Products((COUNTERFACTUALS, SUMMARY), has_model=True, scratch=CHECKPOINTS)
AUDITED = Products((MEASUREMENTS, TABLES, SUMMARY), scratch=UNFINISHED_MEASUREMENTS)
TABULATED = Products((CSV_TABLE, LATEX_TABLE, PLOTS))


def is_main_process() -> bool:
    """Only it writes. torchrun and `accelerate launch` set these two before any process group exists."""
    return "LOCAL_RANK" not in os.environ or os.environ.get("RANK", "0") == "0"


@contextmanager
def output_folder(out: Path, overwrite: bool, inputs: Sequence[Any], products: Products) -> Iterator[Path]:
    """Yield a staging folder whose content moves into `out` if the block ends well.

    A run that keeps a journal does so in `out` itself, and may find its own there.
    """
    with _writing(out):
        created = not out.exists()
        out.mkdir(parents=True, exist_ok=True)
        lock, staging = _locked(out, out), out / _STAGING
        try:
            if not products.has_model and (out / MODEL).exists():
                raise InputError(
                    f"{out} holds a model, whose results must stay with it. Pass a different --out."
                )
            is_unfinished = (
                RESUME in products.particular and (out / RESUME).exists() and not (out / RESULT).exists()
            )
            stopped_work = [answers_beside(out), *([out / products.scratch] if products.scratch else [])]
            may_replace = overwrite or is_unfinished or _is_being_replaced(out / RESULT, stopped_work)
            _require_free([out / name for name in products.names], may_replace, inputs, out)
            shutil.rmtree(staging, ignore_errors=True)
            staging.mkdir()
            yield staging
            _move_in(staging, out, products.names)
            if products.scratch:
                _remove(out / products.scratch)
        finally:
            shutil.rmtree(staging, ignore_errors=True)
            lock.release()
            with suppress(OSError):
                (out / _LOCK).unlink(missing_ok=True)
                if created:
                    out.rmdir()  # only if the run left nothing


@contextmanager
def output_file(out: Path) -> Iterator[Path]:
    """Yield a staging file that becomes `out` if the block ends well."""
    with _writing(out):
        out.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=_STAGING, dir=out.parent) as staging:
            yield Path(staging) / out.name
            (Path(staging) / out.name).replace(out)


@contextmanager
def claimed_file(out: Path, overwrite: bool, inputs: Sequence[Any]) -> Iterator[Path]:
    """As `output_file`, but no other run may write `out`, and a journal beside the staging file lasts."""
    with _writing(out):
        if out.is_dir():
            raise InputError(f"{out} is a folder. Pass --out with a file name.")
        folder = out.with_name(f"{_STAGING}-{hashlib.sha256(os.fsencode(out.name)).hexdigest()[:12]}")
        folder.mkdir(parents=True, exist_ok=True)
        lock, staging, is_whole = _locked(folder, out), folder / "output", False
        try:
            may_replace = overwrite or _is_being_replaced(out, [answers_beside(out), folder / WINDOWS])
            _require_free([out], may_replace, inputs, out)
            yield staging
            staging.replace(out)
            is_whole = True
        finally:
            staging.unlink(missing_ok=True)
            lock.release()
            if is_whole or not (folder / WINDOWS).exists() or not (folder / WINDOWS).stat().st_size:
                shutil.rmtree(folder, ignore_errors=True)


def remove_run(out: Path) -> None:
    """Clear the way for a journal, in a folder that `output_folder` has claimed."""
    for name in reversed(PERTURBED.names):
        (out / name).unlink(missing_ok=True)


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def _locked(folder: Path, out: Path) -> BaseFileLock:
    lock = FileLock(folder / _LOCK, blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"Another run is writing to {out}. Pass a different --out.") from None
    return lock


def _is_being_replaced(result: Path, stopped_work: Sequence[Path]) -> bool:
    """Only --overwrite starts work beside a result. As it also starts afresh, going on must not need it."""
    return result.exists() and any(
        path.exists() and path.stat().st_mtime > result.stat().st_mtime for path in stopped_work
    )


def _require_free(paths: Sequence[Path], overwrite: bool, inputs: Sequence[Any], out: Path) -> None:
    existing = [path for path in paths if path.exists()]
    for source in inputs:
        if isinstance(source, str | os.PathLike):
            place = Path(os.path.realpath(os.path.expanduser(source)))
            if any(place.is_relative_to(path.resolve()) for path in existing):
                raise InputError(
                    f"Writing to {out} would replace {source}, an input. Pass a different --out."
                )
    if existing and not overwrite:
        raise OccupiedError(
            f"{existing[-1]} already exists. Pass a different --out, or --overwrite to replace it."
        )


def _move_in(staging: Path, out: Path, products: Sequence[str]) -> None:
    """The old run goes whole, result first, so that no mix of two runs looks finished. Or it comes back."""
    replaced = staging / _REPLACED
    replaced.mkdir()
    moves = [(out / name, replaced / name) for name in reversed(products)]
    moves += [(staging / name, out / name) for name in products]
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
        raise InputError(f"Cannot write to {out}: {reason}. Pass an --out that can be written.") from error
