"""From a file to its bytes, and from those to text."""

import gzip
import io
import zlib
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import charset_normalizer
import regex

from tokenproof._data.limits import require_within_limit
from tokenproof._errors import InputError, first_line, listing, warn

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_NOT_ASCII = regex.compile(r"\S{0,20}[^\x00-\x7f]\S{0,20}")


class Decoded(NamedTuple):
    text: str
    encoding: str | None
    """None for Unicode."""


def read_bytes(path: Path) -> bytes:
    opener: Callable[..., Any] = gzip.open if path.suffix.lower() == ".gz" else open
    content = io.BytesIO()
    try:
        with opener(path, "rb") as file:
            while chunk := file.read(2**20):  # one read up to the limit would reserve several times as much
                content.write(chunk)
                require_within_limit(str(path), content.tell())
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {path}: {first_line(error)}. Check the file and its name.") from error
    return content.getvalue()


def decode(source: str, content: bytes) -> str:
    """For the files that --encoding does not reach."""
    return _decoded(source, content, "save it as UTF-8").text


def decode_data(source: str, content: bytes, encoding: str | None) -> Decoded:
    if not encoding:
        return _decoded(source, content, "name its encoding with --encoding, or save it as UTF-8")
    try:
        return Decoded(content.decode(encoding).removeprefix("\ufeff"), encoding)
    except (LookupError, UnicodeError) as error:
        raise InputError(f"Cannot read {source}: {error}. Correct --encoding.") from None


def _decoded(source: str, content: bytes, fix: str) -> Decoded:
    # Odd characters are the user's text. They must neither reject a file nor outrank valid UTF-8.
    readings = charset_normalizer.from_bytes(
        content, cp_isolation=_ENCODINGS, threshold=float("inf"), preemptive_behaviour=False
    )
    if not readings:
        raise InputError(f"{source} is not UTF-8, UTF-16 or Windows-1252, so {fix}.")
    reading = min(readings, key=lambda reading: _ENCODINGS.index(reading.encoding))
    text = str(reading)
    if "\0" in text:
        warn(f"{source} holds NUL characters, as UTF-16 does with no byte-order mark. If it is that, {fix}.")
    if reading.encoding != "cp1252":
        return Decoded(text, None)
    example = listing(match[0] for match in islice(_NOT_ASCII.finditer(text), 2))
    warn(f"{source} is not UTF-8, so it is read as Windows-1252, as in {example}. If that is garbled, {fix}.")
    return Decoded(text, "Windows-1252")
