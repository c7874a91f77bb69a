"""How much data may be read. A small file can stand for a vast table, so readers count as they go."""

from collections.abc import Iterator
from contextlib import contextmanager

from tokenproof._base.errors import InputError, first_line


def require_within_limit(source: str, size: int = 0, *, cells: int = 0, columns: int = 0) -> None:
    for count, most, excess in (
        (size, 2**30, "bytes of data. Split it or cut it down"),
        (cells, 50_000_000, "cells, counting empty ones. Split it, or keep only the columns in use"),
        (columns, 100_000, "columns, counting empty ones. Keep only those in use"),
    ):
        if count > most:
            raise InputError(f"{source} has more than {most:,} {excess}.")


def too_large(source: str) -> InputError:
    return InputError(f"{source} does not fit in this machine's memory. Split it or cut it down.")


@contextmanager
def failing_as(fault: str, source: str, fix: str) -> Iterator[None]:
    """Around a library that reads a file. A damaged one makes them raise errors of many classes."""
    try:
        yield
    except InputError:
        raise
    except MemoryError:
        raise too_large(source) from None
    except Exception as error:
        raise InputError(f"{fault}: {first_line(error)}. {fix}.") from error
