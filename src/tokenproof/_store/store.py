"""Values by their keys, kept so that a run which was stopped need not compute them again."""

import json
import math
import sqlite3
import time
import zlib
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

from pydantic import TypeAdapter

from tokenproof._base.errors import warn
from tokenproof._store.identity import Identity
from tokenproof._store.spot_check import SpotCheck, StaleError, words_in

Q = TypeVar("Q")
V = TypeVar("V")

_IDENTITY = ""  # the key of the one row that holds no value
_SECONDS_UNWRITTEN = 1  # what a killed run can lose. Each write waits for the disk.
_SECONDS_OF_WAITING = 600  # for a write by another of a study's workers

_stopped: list[tuple[Any, dict[str, list[float]]]] = []


class Codec(NamedTuple):
    dump: Callable[[Any], bytes]
    load: Callable[[bytes], Any]

    @classmethod
    def of(cls, kind: Any) -> "Codec":
        adapter = TypeAdapter(kind)
        return cls(adapter.dump_json, adapter.validate_json)


JSON = Codec(lambda value: json.dumps(value).encode(), json.loads)


@dataclass
class Store(Generic[V]):
    """In a SQLite file or, with none, in memory. The file is made when there is something to keep.

    Each read and write has its own connection, so any thread or process may do it. SQLite's rollback journal
    undoes a write that was cut off and, unlike its write-ahead log, works on network file systems.
    """

    file: Path | None = None
    identity: Identity = field(default_factory=Identity)
    """Of all that the values depend on."""
    codec: Codec = JSON
    spot_check: SpotCheck = field(default_factory=SpotCheck)
    _unwritten: dict[str, V] = field(default_factory=dict)
    _trusted: set[str] = field(default_factory=set)
    """The keys that this run has computed, confirmed, or let pass unchecked."""
    _replaces_file: bool = False
    _last_write: float = -math.inf

    def values(
        self,
        questions: Mapping[str, Q],
        compute: Callable[[list[Q]], Iterable[Mapping[str, V]]],
        marks: Callable[[Q], Iterable[Hashable]],
        agree: Callable[[str, V, V], bool],
    ) -> dict[str, V]:
        """The value for each key. `compute` is given the questions that lack one, and yields them in chunks.

        It is also given those of an earlier run that the spot check picks by their `marks`.
        """
        known = self.get(questions)
        asked = {
            key: question
            for key, question in questions.items()
            if key not in known or (key not in self._trusted and self.spot_check.picks(marks(question)))
        }
        self._trusted.update(known.keys() - asked.keys())
        for chunk in compute(list(asked.values())):
            self.keep(chunk, agree)
            known.update({key: value for key, value in chunk.items() if key not in known})
        return known

    def get(self, keys: Iterable[str]) -> dict[str, V]:
        """Those that have a value, unchecked."""
        keys = list(keys)
        written = self._read([key for key in keys if key not in self._unwritten])
        unwritten = {key: self._unwritten[key] for key in keys if key in self._unwritten}
        return {key: self.codec.load(value) for key, value in written.items()} | unwritten

    def keep(self, values: Mapping[str, V], agree: Callable[[str, V, V], bool] | None = None) -> None:
        """An earlier run's values are replaced or, given `agree`, must agree with these and then stand."""
        values = {key: value for key, value in values.items() if key not in self._trusted}
        earlier = self.get(values) if agree else {}
        if agree and not all(agree(key, values[key], value) for key, value in earlier.items()):
            self.clear()
            raise StaleError
        self._trusted.update(values)
        self._unwritten.update({key: value for key, value in values.items() if key not in earlier})
        if time.monotonic() - self._last_write >= _SECONDS_UNWRITTEN:
            self.flush()

    def take_over(self, earlier: Mapping[str, V]) -> None:
        """Values from another run, which are spot-checked like those in the file."""
        self._unwritten.update(earlier)

    def everything(self) -> dict[str, V]:
        keys = [key for (key,) in self._query("SELECT key FROM kept ORDER BY rowid") if key != _IDENTITY]
        return self.get([*keys, *self._unwritten])

    def count(self) -> int:
        self.flush()
        written = self._query("SELECT count(*) FROM kept WHERE key != ?", [(_IDENTITY,)])
        return len(self._unwritten) + sum(count for (count,) in written)

    def differences(self) -> list[str]:
        """In what the run that left the file differs from this one."""
        if stored := self._read([_IDENTITY]):
            return self.identity.differences_from(Identity(json.loads(stored[_IDENTITY])))
        self._replaces_file = True  # nothing tells whose values they are
        return []

    def start_afresh(self) -> None:
        """The file goes only when this run has something to keep, so a mistake in its input loses nothing."""
        self._unwritten.clear()
        self._trusted.clear()
        self._replaces_file = True

    def clear(self) -> None:
        self.start_afresh()
        self._remove_file()

    def flush(self) -> None:
        if self.file is None or not self._unwritten or not self._trusted:  # until the run is known to work
            return
        if self._replaces_file:
            self._remove_file()
        self.file.parent.mkdir(parents=True, exist_ok=True)
        values = {key: self.codec.dump(value) for key, value in self._unwritten.items()}
        values[_IDENTITY] = JSON.dump(self.identity.facts)
        rows = [(key, value, zlib.crc32(value)) for key, value in values.items()]
        self._execute("INSERT OR REPLACE INTO kept VALUES (?, ?, ?)", rows)
        self._unwritten.clear()
        self._last_write = time.monotonic()

    def _read(self, keys: list[str]) -> dict[str, bytes]:
        """SQLite notices damage to its own structure, but not to a value."""
        rows = self._query("SELECT * FROM kept WHERE key = ?", [(key,) for key in keys]) if keys else []
        return {
            key: value for key, value, crc in rows if isinstance(value, bytes) and zlib.crc32(value) == crc
        }

    def _query(self, statement: str, parameters: Iterable[tuple[Any, ...]] = ((),)) -> list[Any]:
        has_file = self.file is not None and not self._replaces_file and self.file.exists()
        return self._execute(statement, parameters) if has_file else []

    def _execute(self, statement: str, parameters: Iterable[tuple[Any, ...]]) -> list[Any]:
        """Once for each row of parameters, all in one transaction."""
        try:
            with closing(sqlite3.connect(str(self.file), _SECONDS_OF_WAITING)) as database, database:
                database.execute("CREATE TABLE IF NOT EXISTS kept (key TEXT PRIMARY KEY, value, crc)")
                database.execute("BEGIN")
                return [row for own in parameters for row in database.execute(statement, own)]
        except sqlite3.OperationalError as error:  # a full disk, or a file that may not be written
            raise OSError(str(error)) from error
        except sqlite3.DatabaseError:
            warn(f"{self.file} is damaged, so what it held is computed again.")
            self._remove_file()
            return []

    def _remove_file(self) -> None:
        if self.file:
            self.file.unlink(missing_ok=True)
        self._replaces_file = False


@dataclass
class Scratch:
    """What a run keeps only in order to resume: a folder with a file for each of its stores."""

    folder: Path | None = None
    """None if there is no --out."""
    afresh: bool = False
    watched: set[str] = field(default_factory=set)
    """The words whose every stored answer is asked for again, since a gate rests on each."""
    _stores: list[Store[Any]] = field(default_factory=list)

    def store(self, name: str | None, identity: Identity | None = None, codec: Codec = JSON) -> Store[Any]:
        """One with no name stays in memory."""
        file = self.folder / f"{name}.sqlite" if self.folder and name else None
        store = Store[Any](file, identity or Identity(), codec, SpotCheck(self.watched))
        if self.afresh:
            store.start_afresh()
        self._stores.append(store)
        return store

    def watch(self, phrases: Iterable[str]) -> None:
        self.watched.update(word.casefold() for word in words_in(phrases) if word.isalnum())

    @contextmanager
    def kept_if_stopped(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            for store in self._stores:
                store.flush()
            raise

    @contextmanager
    def answers_of(self, model: Any) -> Iterator[Store[list[float]]]:
        """A function's, by their texts' digests. With no folder, those of the last run to stop are held."""
        answers = self.store("answers")
        if self.folder is None and _stopped:
            other, earlier = _stopped[0]
            # A method is bound anew each time that it is named, and then is equal but not the same.
            if other is model or (hasattr(model, "__func__") and other == model):
                _stopped.clear()
                answers.take_over({} if self.afresh else earlier)
        try:
            yield answers
        except BaseException:
            if self.folder is None and answers.count():
                _stopped[:] = [(model, answers.everything())]
            raise
