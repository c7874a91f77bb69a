"""A function's answers, kept beside --out while a run lasts, so that one that stops need not pay again.

Each line maps the digests of some texts to their answers. No text is stored.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from tokenproof._models.objects.caller import AnswerCache, ByText
from tokenproof._results.stored import answers_beside

# With no --out, the answers of the last run that stopped, and the model that gave them.
_stopped: list[tuple[Any, ByText]] = []


@contextmanager
def remembering(model: Any, out: Path | None, overwrite: bool) -> Iterator[AnswerCache]:
    if out is None:
        with _in_memory(model, overwrite) as memory:
            yield memory
        return
    file = answers_beside(out)
    memory = AnswerCache(earlier={} if overwrite else _read(file), where=str(file))
    is_begun = False

    def keep(new: ByText) -> None:
        """The first call replaces the file, whose answers are written again unless they were found stale."""
        nonlocal is_begun
        with file.open("a" if is_begun else "w", encoding="ascii") as stream:
            stream.write(json.dumps(new if is_begun else memory.known) + "\n")
        is_begun = True

    memory.keep = keep
    try:
        yield memory
    except BaseException:
        if is_begun and not memory.known:  # they were withdrawn
            file.unlink(missing_ok=True)
        raise
    if is_begun:
        file.unlink(missing_ok=True)


@contextmanager
def _in_memory(model: Any, overwrite: bool) -> Iterator[AnswerCache]:
    def is_same(other: Any) -> bool:  # a method is bound anew each time that it is named
        return other is model or (hasattr(model, "__func__") and other == model)

    earlier = next((answers for other, answers in _stopped if is_same(other)), {})
    if earlier:
        _stopped.clear()
    memory = AnswerCache(earlier={} if overwrite else earlier)
    try:
        yield memory
    except BaseException:
        if memory.known:
            _stopped[:] = [(model, memory.known)]
        raise


def _read(file: Path) -> ByText:
    """A line that a stopped run left unfinished is skipped."""
    answers: ByText = {}
    for line in file.read_bytes().splitlines() if file.is_file() else ():
        with suppress(AttributeError, TypeError, ValueError):
            answers.update({key: list(map(float, row)) for key, row in json.loads(line).items()})
    return answers
