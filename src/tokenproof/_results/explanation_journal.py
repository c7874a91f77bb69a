"""The explanations so far of a long `explain --out`, so that the same command can go on from them."""

from dataclasses import dataclass, field
from pathlib import Path

from pydantic import TypeAdapter

from tokenproof._base.errors import warn
from tokenproof._results.explanation import Explanation
from tokenproof._results.stored import WINDOWS
from tokenproof._store.identity import Identity, OccupiedError

_IDENTITY = "identity.json"


@dataclass(frozen=True)
class Window:
    """Rows that were explained together."""

    rows: list[Explanation]
    incomplete: int
    """In how many of them ig did not converge."""
    logits: list[list[float]] = field(default_factory=list)
    """Each row's, to tell whether the model still answers alike."""


_ADAPTER = TypeAdapter(Window)


class ExplanationJournal:
    """Each line holds a window, so a resumed run forms the same batches."""

    def __init__(self, folder: Path, identity: Identity) -> None:
        self._file = folder / WINDOWS
        try:
            if self._file.exists():
                identity.require_same(Identity.read(folder / _IDENTITY), folder)
        except OccupiedError:
            warn(
                "A stopped run with other rows, options or weights wrote to the same --out. It is discarded."
            )
            self._file.unlink()
        identity.write(folder / _IDENTITY)
        self._file.touch()
        self._whole_bytes = 0

    def next_window(self) -> Window | None:
        """From the stopped run. A line that it left unfinished is cut off."""
        with self._file.open("r+b") as file:
            file.seek(self._whole_bytes)
            line = file.readline()
            if not line.endswith(b"\n"):
                file.truncate(self._whole_bytes)
                return None
        self._whole_bytes += len(line)
        return _ADAPTER.validate_json(line)

    def add(self, window: Window) -> None:
        with self._file.open("ab") as file:
            self._whole_bytes += file.write(_ADAPTER.dump_json(window) + b"\n")
