"""From a file to its bytes, and from those to text."""

import gzip
import io
from itertools import islice
from pathlib import Path

import regex

from tokenproof._base.errors import InputError, listing, warn
from tokenproof._data.limits import failing_as, require_within_limit

# A text may quote these by chance, and would then be rewritten.
_SPELLED_IN_ASCII = ("utf-7", "hz", "iso2022_jp_2", "iso2022_jp_2004", "iso2022_jp_ext", "iso2022_kr")
# These are rare, and differ so little from a common one that they would often be taken for it.
_LOOK_ALIKES = (
    *(f"iso8859-{part}" for part in (3, 4, 10, 14, 15, 16)),
    *("mac-cyrillic", "mac-greek", "mac-iceland", "mac-latin2", "mac-turkish"),
)
_NOT_ASCII = regex.compile(r"\S{0,20}[^\x00-\x7f]\S{0,20}")


def read_bytes(path: Path) -> bytes:
    content = io.BytesIO()
    with (
        failing_as(f"Cannot read {path}", str(path), "Check the file and its name"),
        gzip.open(path) if path.suffix.lower() == ".gz" else open(path, "rb") as file,
    ):
        while chunk := file.read(2**20):  # one read up to the limit would reserve several times as much
            content.write(chunk)
            require_within_limit(str(path), content.tell())
    return content.getvalue()


def decode(source: str, content: bytes) -> str:
    """For the files whose encoding no option names."""
    return decode_data(source, content, None, "save it as UTF-8")[0]


def decode_data(source: str, content: bytes, named: str | None, fix: str) -> tuple[str, str | None]:
    """The text, and its encoding if that was named or is not Unicode."""
    encoding = named or _encoding_of(content)
    try:
        text = content.decode(encoding).removeprefix("\ufeff")
    except (LookupError, UnicodeError) as error:
        raise InputError(f"Cannot read {source}: {error}. Check the file, and {fix}.") from None
    if named or encoding.lower().startswith("utf") or text.isascii():
        return text, named
    # Such a file does not say what it is in, and a few words may fit several encodings.
    example = listing(match[0] for match in islice(_NOT_ASCII.finditer(text), 2))
    warn(f"{source} is not UTF-8. It is read as {encoding}, as in {example}. If that is garbled, {fix}.")
    return text, encoding


def _encoding_of(content: bytes) -> str:
    from chardet import EncodingEra, detect

    found = detect(
        content,
        max_bytes=len(content) + 1,  # the first accent may come after megabytes
        encoding_era=EncodingEra.MODERN_WEB | EncodingEra.LEGACY_ISO | EncodingEra.LEGACY_MAC,
        exclude_encodings=(*_SPELLED_IN_ASCII, *_LOOK_ALIKES),
        prefer_superset=True,
    )
    return found["encoding"] or "utf-8"  # it names none for a text that starts as a PDF or a GIF does
