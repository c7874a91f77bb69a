"""The counter-fitted word vectors of Mrkšić et al. 2016, downloaded once into the user's cache."""

import hashlib
import os
import tempfile
from pathlib import Path
from unittest import mock

import platformdirs

from tokenproof._base.errors import InputError, first_line
from tokenproof._base.progress import Advance, stage
from tokenproof._data.limits import require_within_limit
from tokenproof._data.vectors import WordVectors, read_vectors

PUBLISHED_URL = "https://raw.githubusercontent.com/nmrksic/counter-fitting/master/word_vectors/counter-fitted-vectors.txt.zip"
URL_VARIABLE = "TOKENPROOF_COUNTER_FITTED_URL"
HASH_VARIABLE = "TOKENPROOF_COUNTER_FITTED_SHA256"  # its authors publish none

_TIMEOUT_SECONDS = 30
_CHUNK_BYTES = 2**20


def counter_fitted_vectors() -> WordVectors:
    url = os.environ.get(URL_VARIABLE) or PUBLISHED_URL
    folder = platformdirs.user_cache_path("tokenproof", appauthor=False)
    cached = folder / f"counter-fitted-{hashlib.sha256(url.encode()).hexdigest()[:12]}.zip"
    if cached.exists():
        try:
            return read_vectors(cached)
        except InputError as error:
            raise InputError(f"{error} Delete it, and it will be downloaded again.") from error
    try:
        folder.mkdir(parents=True, exist_ok=True)
        # Only a file that is whole and reads as vectors enters the cache.
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            download = Path(scratch) / cached.name
            _download(url, download)
            vectors = read_vectors(download)
            download.replace(cached)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot fetch the counter-fitted vectors from {url} into {folder}: {first_line(error)}. "
            "Download them yourself, and pass the file as --synonyms."
        ) from error
    return vectors


def _download(url: str, destination: Path) -> None:
    import pooch

    expected = os.environ.get(HASH_VARIABLE)
    logger = pooch.get_logger()  # it would print the file's hash, and advice for its caller's author
    with mock.patch.object(logger, "disabled", True), stage("Downloading word vectors") as advance:
        downloader = pooch.HTTPDownloader(
            progressbar=_Meter(url, advance), chunk_size=_CHUNK_BYTES, timeout=_TIMEOUT_SECONDS
        )
        pooch.retrieve(url, expected, destination.name, destination.parent, downloader=downloader)


class _Meter:
    """Stands in for the progress bar that pooch updates, and holds the download to the limit on files."""

    def __init__(self, url: str, advance: Advance) -> None:
        self._url, self._advance = url, advance
        self.reset()

    @property
    def total(self) -> int:
        return self._total

    @total.setter
    def total(self, size: int) -> None:
        require_within_limit(self._url, size)
        self._total = size

    def update(self, size: int) -> None:
        self._received += size
        require_within_limit(self._url, self._received)
        if size and self._received <= self._total:
            self._advance(size / self._total)

    def reset(self) -> None:
        self._received = self._total = 0

    def close(self) -> None:
        """There is no bar to take down."""
