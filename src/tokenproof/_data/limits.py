"""How much data may be read. A small file can stand for a vast table, so readers count as they go."""

from tokenproof._base.errors import InputError

MOST_BYTES = 2**30
MOST_CELLS = 50_000_000
MOST_COLUMNS = 100_000


def require_within_limit(source: str, size: int) -> None:
    if size > MOST_BYTES:
        raise InputError(f"{source} holds more than {MOST_BYTES:,} bytes of data. Split it or cut it down.")


def require_few_enough_cells(source: str, cells: int) -> None:
    if cells > MOST_CELLS:
        raise InputError(
            f"{source} has more than {MOST_CELLS:,} cells, counting empty ones. "
            "Split it, or keep only the columns in use."
        )


def require_few_enough_columns(where: str, columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise InputError(
            f"{where} has more than {MOST_COLUMNS:,} columns, counting empty ones. Keep only those in use."
        )
