"""A command's exit status. CI reads 0 and 1 as a judgement of the model, so no accident may give either.

Only the standard library is imported here, since importing anything else is a way to crash.
"""

import os
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress

BLOCKED, BAD_INPUT, CRASHED = 1, 2, 3
INTERRUPTED, PIPE_CLOSED = 130, 141  # what a shell reports for SIGINT and SIGPIPE


@contextmanager
def accidents_told_apart(*, may_exit: bool = False) -> Iterator[None]:
    """Whatever escapes the block ends the process with a status of its own.

    Left alone, Python gives 1 for an exception, Typer and Rich give 1 for a closed pipe or the end of
    input, and the user's code may call `sys.exit` with anything.
    """
    try:
        yield
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except BaseException as error:
        is_exit = isinstance(error, SystemExit)
        if isinstance(error.__context__ if is_exit else error, BrokenPipeError):
            discard_output()
            sys.exit(PIPE_CLOSED)
        if is_exit and may_exit:
            raise
        try:
            traceback.print_exc()
        finally:  # standard error may be closed too
            sys.exit(CRASHED)


def discard_output() -> None:
    """Once standard output has failed, or Python would try to write the rest on exit."""
    with suppress(OSError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
