"""An audit's measurements on disk: written as they come, and read back to resume or to judge again.

The first line says which model gave them. Each later one holds a text's digest, a question and the answer.
"""

import json
import os
from pathlib import Path

from tokenproof._base.errors import InputError, warn
from tokenproof._probing.record import Entries, Record
from tokenproof._results.runs import FORMAT, AuditResult
from tokenproof._results.stored import MEASUREMENTS, UNFINISHED_MEASUREMENTS
from tokenproof._store.identity import Identity


def open_record(
    identity: Identity,
    out: Path | None,
    *,
    overwrite: bool,
    reuse: str | os.PathLike[str] | AuditResult | None,
) -> Record:
    """With all that is known of this model, from `reuse` and from a run that was stopped in `out`."""
    record = Record(identity)
    if reuse is not None:
        earlier = _record_of(reuse)
        if changed := identity.differences_from(earlier.identity):
            raise InputError(f"The audit to reuse differs in {', '.join(changed)}. Drop --reuse.")
        record.take_over(earlier)
    if out is None:
        return record
    if not overwrite and (stopped := _read(out / UNFINISHED_MEASUREMENTS)):
        identity.require_same(stopped.identity, out)
        record.take_over(stopped)
        warn(f"Going on from the {len(stopped.entries):,} measurements of an audit that was stopped.")
    record.keep = _Journal(out / UNFINISHED_MEASUREMENTS, record).keep
    return record


def write_record(file: Path, record: Record) -> None:
    header = json.dumps({"format": FORMAT, "measured": record.identity.facts})
    file.write_text(f"{header}\n{_lines(record.entries)}", "ascii")


class _Journal:
    def __init__(self, file: Path, record: Record) -> None:
        self._file, self._record, self._is_begun = file, record, False

    def keep(self, entries: Entries) -> None:
        """An earlier file is replaced whole, and only now that this run is known to work."""
        if self._is_begun:
            with self._file.open("a", encoding="ascii") as stream:
                stream.write(_lines(entries))
            return
        draft = self._file.with_suffix(".draft")
        try:
            write_record(draft, self._record)
            draft.replace(self._file)
        finally:
            draft.unlink(missing_ok=True)
        self._is_begun = True


def _lines(entries: Entries) -> str:
    lines = ({"text": text, "asked": asked, "values": values} for (text, asked), values in entries.items())
    return "".join(json.dumps(line) + "\n" for line in lines)


def _record_of(source: str | os.PathLike[str] | AuditResult) -> Record:
    if isinstance(source, AuditResult) and source._record:
        return source._record
    folder = source.out if isinstance(source, AuditResult) else Path(source).expanduser()
    if folder is None or (record := _read(folder / MEASUREMENTS)) is None:
        raise InputError(
            f"{folder} has no readable {MEASUREMENTS}. Pass --reuse with an audit's --out folder."
        )
    return record


def _read(file: Path) -> Record | None:
    """None if the file is missing or is no record. A line that a stopped run left unfinished is skipped."""
    try:
        first, *lines = file.read_bytes().splitlines()
        record = Record(Identity(dict(json.loads(first)["measured"])))
    except (OSError, KeyError, TypeError, ValueError):
        return None
    for line in lines:
        try:
            entry = json.loads(line)
            record.entries[entry["text"], entry["asked"]] = list(map(float, entry["values"]))
        except (KeyError, TypeError, ValueError):
            continue
    return record
