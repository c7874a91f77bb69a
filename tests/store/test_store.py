"""The store on its own, with squares for the work."""

import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tokenproof import TokenproofWarning
from tokenproof._store import Identity, Scratch, StaleError, Store

NUMBERS = range(1000, 1200)
SQUARES = {str(n): n * n for n in NUMBERS}


def squares(store, numbers=NUMBERS, power=2):
    """The values, and the numbers for which they were computed."""
    computed = []

    def compute(asked):
        computed.extend(asked)
        return ({str(n): n**power} for n in asked)

    values = store.values({str(n): n for n in numbers}, compute, lambda _: ["any"], lambda _, a, b: a == b)
    store.flush()
    return values, computed


@pytest.fixture
def file(tmp_path):
    squares(Store(tmp_path / "a.sqlite"))
    return tmp_path / "a.sqlite"


@pytest.mark.parametrize("name", [None, "b.sqlite"])
def test_a_run_computes_nothing_twice(tmp_path, name):
    store = Store(name and tmp_path / name)
    squares(store, NUMBERS[:50])
    assert squares(store) == (SQUARES, list(NUMBERS[50:]))
    assert (store.count(), store.everything()) == (200, SQUARES)


def test_the_next_run_computes_the_first_two_with_a_mark_and_few_others(file):
    values, computed = squares(Store(file))
    assert (values, computed[:2]) == (SQUARES, [1000, 1001])
    assert 2 < len(computed) < 20


def test_one_stale_value_withdraws_them_all(file):
    with pytest.raises(StaleError):
        squares(Store(file), power=3)
    assert not file.exists()


def test_starting_afresh_loses_nothing_until_there_is_something_to_keep(file):
    store = Scratch(file.parent, afresh=True).store("a", Identity({"the model": "new"}))
    assert (store.count(), Store(file).count()) == (0, 200)
    squares(store, [3])
    assert (Store(file).everything(), Store(file).differences()) == ({"3": 9}, ["the model"])


@pytest.mark.parametrize("damage", [lambda content: content[:5000], lambda content: b"x" * len(content)])
def test_a_damaged_file_is_computed_again(file, damage):
    file.write_bytes(damage(file.read_bytes()))
    with pytest.warns(TokenproofWarning, match="is damaged"):
        assert squares(Store(file)) == (SQUARES, list(NUMBERS))
    assert Store(file).everything() == SQUARES


def test_a_damaged_value_is_computed_again(file):
    file.write_bytes(file.read_bytes().replace(b"1210000", b"1210001"))
    values, computed = squares(Store(file))
    assert (values, 1100 in computed) == (SQUARES, True)


def test_a_write_that_is_killed_halfway_is_undone(file):
    script = """import os, sqlite3, sys
database = sqlite3.connect(sys.argv[1])
database.execute("PRAGMA cache_size = 1")  # so that the change reaches the file
database.execute("UPDATE kept SET value = zeroblob(9000)")
os._exit(0)"""
    before = file.read_bytes()
    subprocess.run([sys.executable, "-c", script, file], check=True)
    assert file.read_bytes() != before
    assert Store(file).everything() == SQUARES


def test_a_full_disk_is_an_os_error_and_loses_nothing_earlier(file, monkeypatch):
    def with_no_room(*arguments, connect=sqlite3.connect):
        database = connect(*arguments)
        database.execute("PRAGMA max_page_count = 1")  # which stops at the pages that it has
        return database

    monkeypatch.setattr(sqlite3, "connect", with_no_room)
    with pytest.raises(OSError, match="disk is full"):
        Store(file).keep({"large": "x" * 100_000})
    assert Store(file).everything() == SQUARES


def test_several_workers_share_a_file(tmp_path):
    def work(first):
        for n in NUMBERS[first:40:4]:
            squares(Store(tmp_path / "shared.sqlite"), [n])

    with ThreadPoolExecutor(4) as workers:
        list(workers.map(work, range(4)))
    assert Store(tmp_path / "shared.sqlite").everything() == {str(n): n * n for n in NUMBERS[:40]}
