"""What has been computed, kept so that a stopped run can go on, and when it may be used again."""

import hashlib
import json
import math
import os
import random
import re
import sqlite3
import time
import zlib
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any, Generic, NamedTuple, Self, TypeVar

import numpy as np
from pydantic import TypeAdapter

from tokenproof._base.errors import InputError, flag, warn

_SHARE_ASKED_AGAIN = 1 / 32
# Of the largest value. Other batches and devices round differently, and a backward pass magnifies that.
_ROUNDING, _ROUNDING_IN_16_BITS = 0.005, 0.2
_LEAST_ROUNDING = 1e-5
_WORD = re.compile(r"[^\W\u2e80-\U0010ffff]+|\S")  # from U+2E80 on, scripts may put no space between words

Q = TypeVar("Q")
V = TypeVar("V")

_IDENTITY = ""  # the key of the one row that holds no value
_SECONDS_UNWRITTEN = 1  # what a killed run can lose. Each write waits for the disk.
_SECONDS_OF_WAITING = 600  # for a write by another of a study's workers

_stopped: list[tuple[Any, dict[str, list[float]]]] = []


class OccupiedError(InputError):
    """The place for the output holds other work, which only --overwrite may discard."""


@dataclass(frozen=True)
class Identity:
    """Two runs are the same if their inputs have the same content, and their options the same values."""

    facts: Mapping[str, Any] = field(default_factory=dict)
    """Under names that a user knows, since those that differ are shown."""

    @classmethod
    def of(cls, inputs: Mapping[str, Any], options: Mapping[str, Any]) -> Self:
        flags = {"--" + name.replace("_", "-"): value for name, value in options.items()}
        return cls(json.loads(json.dumps({**inputs, **flags})))  # as they are read back: tuples become lists

    @classmethod
    def of_run(cls, model: "Identity", inputs: Mapping[str, Any], options: Mapping[str, Any]) -> Self:
        """For work that depends on tokenproof's own algorithms, and not on the model alone."""
        return cls.of({"tokenproof's version": version("tokenproof"), **model.facts, **inputs}, options)

    @classmethod
    def read(cls, file: Path) -> Self:
        try:
            return cls(dict(json.loads(file.read_bytes())))
        except (OSError, TypeError, ValueError):
            raise OccupiedError(f"{file} is damaged. Pass {flag(overwrite=True)} to start again.") from None

    def write(self, file: Path) -> None:
        file.write_text(json.dumps(self.facts), "ascii")

    def differences_from(self, earlier: "Identity") -> list[str]:
        """As the caller would name them."""
        return [
            getattr(flag, name[2:].replace("-", "_")) if name.startswith("--") else name
            for name in {**self.facts, **earlier.facts}
            if self.facts.get(name) != earlier.facts.get(name)
        ]


def require_no_other_run(out: Path | None, differences: Iterable[str]) -> None:
    if listed := ", ".join(differences):
        raise OccupiedError(
            f"{out} holds an unfinished run that differs in {listed}. Repeat that run's command to finish "
            f"it, pass a different {flag.out}, or pass {flag(overwrite=True)} to start again."
        )


def digest_of(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()


class StaleError(Exception):
    """A stored answer was asked for again, and differs. Others may have been used, so the run starts over."""


class AgainError(InputError):
    """The run must start over, and can use all that it has stored. Its message is for where it cannot."""


@dataclass
class SpotCheck:
    """Picks the stored answers to ask for again, since code can change while weights and names do not.

    A rule on one word changes too few answers for a random sample to meet one. So each answer has marks, such
    as its words, and the first two with each mark are picked too: two, since one may have been right by luck.
    """

    watched: set[str] = field(default_factory=set)
    """Words that are picked every time."""
    left: float = math.inf
    """After so many picks, only the random sample is taken."""
    _once: set[Hashable] = field(default_factory=set)
    _twice: set[Hashable] = field(default_factory=set)
    _random: random.Random = field(default_factory=lambda: random.Random(0))

    def picks(self, marks: Iterable[Hashable]) -> bool:
        marks = set(marks if self.left > 0 else ())
        new = {mark for mark in marks if mark not in self._twice or str(mark).casefold() in self.watched}
        self._twice |= new & self._once
        self._once |= new
        is_picked = bool(new) or self._random.random() < _SHARE_ASKED_AGAIN
        self.left -= is_picked
        return is_picked


def words_in(texts: Iterable[str]) -> list[str]:
    """Marks for a spot check, as they are spelt."""
    return [word for text in texts for word in _WORD.findall(text)]


def agree(now: Any, earlier: Any, precision: str, least_size: float = 0, jitter: float = 0) -> bool:
    """Whether two arrays differ by rounding alone, or by the model's `jitter`. None stands for NaN.

    Logits that happen to lie near 0 are rounded like any others, and so need a `least_size`.
    """
    a, b = np.asarray(now, dtype=float), np.asarray(earlier, dtype=float)
    size = np.abs(a).max(where=np.isfinite(a), initial=least_size)
    slack = (_ROUNDING_IN_16_BITS if "16" in precision else _ROUNDING) * size + _LEAST_ROUNDING + jitter
    return a.shape == b.shape and np.allclose(a, b, rtol=0, atol=slack, equal_nan=True)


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

    def write(self, values: Mapping[str, V]) -> None:
        """Values that cost money, so that not even a second's worth may be lost. They replace any others.

        A killed process loses nothing that the system has been handed, so few writes wait for the disk.
        """
        self._trusted.update(values)
        self._unwritten.update(values)
        self.flush(waits=time.monotonic() - self._last_write >= _SECONDS_UNWRITTEN)

    def outlast_the_process(self, name: str) -> None:
        """If it has no file, it takes one in the user's cache, where that can be written."""
        from platformdirs import user_cache_path

        with suppress(OSError):
            if self.file is None:
                (folder := user_cache_path("tokenproof") / "unfinished").mkdir(0o700, True, exist_ok=True)
                self.file = folder / f"{name}.sqlite" if os.access(folder, os.W_OK) else None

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

    def flush(self, *, waits: bool = True) -> None:
        if self.file is None or not self._unwritten or not self._trusted:  # until the run is known to work
            return
        if self._replaces_file:
            self._remove_file()
        self.file.parent.mkdir(parents=True, exist_ok=True)
        values = {key: self.codec.dump(value) for key, value in self._unwritten.items()}
        values[_IDENTITY] = JSON.dump(self.identity.facts)
        rows = [(key, value, zlib.crc32(value)) for key, value in values.items()]
        self._execute("INSERT OR REPLACE INTO kept VALUES (?, ?, ?)", rows, waits=waits)
        self._unwritten.clear()
        if waits:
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

    def _execute(
        self, statement: str, parameters: Iterable[tuple[Any, ...]], *, waits: bool = True
    ) -> list[Any]:
        """Once for each row of parameters, all in one transaction."""
        try:
            with closing(sqlite3.connect(str(self.file), _SECONDS_OF_WAITING)) as database, database:
                database.execute(f"PRAGMA synchronous = {'FULL' if waits else 'OFF'}")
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
            if answers.file is None and answers.count():
                _stopped[:] = [(model, answers.everything())]
            raise
        if self.folder is None and answers.file:
            answers.clear()
