"""What a name stands for today, told without loading it: the bytes of its files, or its commit on the hub."""

import hashlib
import os
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from tokenproof._base.errors import InputError
from tokenproof._models.given import commit_of
from tokenproof._store import digest_of


def content_of(name: str, outputs: Collection[Path] = ()) -> str | None:
    """Of a file or a model. None if the hub cannot say. `outputs` are folders that the run itself fills."""
    name = os.path.expanduser(name)
    if os.path.isfile(name):
        return file_digest(Path(name))
    from tokenproof._models.networks.checkpoints import base_of_adapter  # a file's content needs no torch

    base = None
    with suppress(InputError):
        base = base_of_adapter(name)  # looking also brings the cache's commit up to date
    own = digest_of(sorted(_files(Path(name), outputs))) if os.path.isdir(name) else commit_of(name)
    if base is None or base == name:
        return own
    inherited = content_of(base, outputs)
    return own and inherited and digest_of([own, inherited])


def file_digest(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _files(folder: Path, outputs: Collection[Path]) -> Iterator[tuple[str, str]]:
    """Hidden ones, such as git's, are no part of a model."""
    skipped = {output.resolve() for output in outputs}
    for parent, inner, names in os.walk(folder):
        inner[:] = [n for n in inner if not n.startswith(".") and Path(parent, n).resolve() not in skipped]
        for file in (Path(parent, name) for name in names if not name.startswith(".")):
            if file.is_file():
                yield file.relative_to(folder).as_posix(), file_digest(file)
