"""An audit's measurements on disk: written as they come, and read back to resume or to judge again.

The first line says which model gave them. Each later one holds a text's digest, a question and the answer.
"""

import json
import os
from pathlib import Path

from tokenproof._errors import InputError, warn
from tokenproof._identity import Identity
from tokenproof._probing.record import Entries, Record
from tokenproof._results.runs import FORMAT, AuditResult
from tokenproof._results.stored import MEASUREMENTS, UNFINISHED_MEASUREMENTS


def open_record(
    identity: Identity,
    out: Path | None,
    *,
    overwrite: bool,
    reuse: str | os.PathLike[str] | AuditResult | None,
) -> Record:
    """With all that is known of this model, from `reuse` and from `out`."""
    record = Record(identity)
    if reuse is not None:
        earlier = _record_of(reuse)
        if changed := identity.differences_from(earlier.identity.facts):
            raise InputError(f"The audit to reuse differs in {', '.join(changed)}. Drop --reuse.")
        record.entries.update(earlier.entries)
    if out is None:
        return record
    for name in (MEASUREMENTS, UNFINISHED_MEASUREMENTS):
        if (found := _read(out / name)) is None:
            continue
        if not (changed := identity.differences_from(found.identity.facts)):
            record.entries.update(found.entries)
            if name == UNFINISHED_MEASUREMENTS:
                warn(f"Going on from the {len(found.entries):,} measurements of an audit that was stopped.")
        elif not overwrite:
            raise InputError(
                f"{out} holds an unfinished audit that differs in {', '.join(changed)}. Repeat that run's "
                "command to finish it, pass a different --out, or pass --overwrite to start again."
            )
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
