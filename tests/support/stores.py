import sqlite3
import zlib
from contextlib import closing


def rewrite(file, change):
    """Make a store hold other values, as if they had been computed so."""
    with closing(sqlite3.connect(file)) as database, database:
        for key, value in database.execute("SELECT key, value FROM kept WHERE key != ''").fetchall():
            new = change(value)
            database.execute("UPDATE kept SET value = ?, crc = ? WHERE key = ?", (new, zlib.crc32(new), key))
