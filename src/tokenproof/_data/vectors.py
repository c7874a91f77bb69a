"""Word vectors in the text format of GloVe, word2vec and fastText."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from zipfile import ZipFile

import numpy as np

from tokenproof._base.errors import InputError
from tokenproof._data.decoding import decode, read_bytes
from tokenproof._data.limits import failing_as, require_within_limit

SUFFIXES = (".txt", ".vec", ".zip")

_LINE = re.compile(r"([^\r\n]*)(?:\r\n?|\n|$)")
# Only these two separate fields. Other white space, such as a no-break space, occurs inside words.
_FIELD = re.compile(r"[^ \t]+")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


@dataclass(frozen=True)
class WordVectors:
    words: list[str]
    vectors: np.ndarray
    """(words, width)"""


def read_vectors(path: Path) -> WordVectors:
    return parse_vectors(str(path), read_text(path))


def read_text(path: Path) -> str:
    """A file's text, be it plain, gzipped, or alone in a zip archive."""
    content = read_bytes(path)
    return decode(str(path), _unzipped(str(path), content) if path.suffix.lower() == ".zip" else content)


def holds_vectors(text: str) -> bool:
    """Whether the first line is a word and numbers, or word2vec's count of words and their width."""
    _, fields = next(_rows(text), (0, []))
    return len(fields) > 1 and _NUMBER.fullmatch(fields[-1]) is not None


def parse_vectors(source: str, text: str) -> WordVectors:
    found: dict[str, np.ndarray] = {}
    width = 0
    for number, fields in _rows(text):
        if not width:
            is_header = len(fields) == 2 and all(field.isdecimal() for field in fields)
            width = int(fields[1]) if is_header else len(fields) - 1
            if is_header:
                continue
        word, vector = fields[:-width], _numbers(fields[-width:])
        # A few of GloVe's words hold spaces. A surplus number, though, is a fault.
        if vector is None or not word or (len(word) > 1 and _NUMBER.fullmatch(word[-1])):
            raise InputError(
                f"Line {number} of {source} is not a word and {width or 'some'} finite numbers. "
                "Give word vectors as text: on each line a word and its numbers, separated by spaces."
            )
        found.setdefault(" ".join(word), vector)
    if len(found) < 2:
        raise InputError(f"{source} holds fewer than two word vectors. Check the file.")
    return WordVectors(list(found), np.stack(list(found.values())))


def _rows(text: str) -> Iterator[tuple[int, list[str]]]:
    for number, line in enumerate(_LINE.finditer(text), 1):
        if fields := _FIELD.findall(line[1]):
            yield number, fields


def _numbers(fields: list[str]) -> np.ndarray | None:
    try:
        with np.errstate(over="ignore"):
            vector = np.array(fields, dtype=np.float32)
    except ValueError:
        return None
    return vector if np.isfinite(vector).all() else None


def _unzipped(source: str, content: bytes) -> bytes:
    with (
        failing_as(f"Cannot unzip {source}", source, "Check the file"),
        ZipFile(io.BytesIO(content)) as archive,
    ):
        files = [name for name in archive.namelist() if not name.endswith("/")]
        files = [name for name in files if not name.startswith("__MACOSX/")]
        if len(files) != 1:
            raise InputError(f"{source} holds {len(files)} files. Unzip it, and name the one to use.")
        require_within_limit(source, archive.getinfo(files[0]).file_size)
        return archive.read(files[0])
