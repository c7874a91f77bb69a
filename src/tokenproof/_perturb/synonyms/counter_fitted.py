"""The counter-fitted word vectors of Mrkšić et al. 2016, downloaded once into the user's cache."""

import hashlib
import os
import tempfile
from pathlib import Path

import platformdirs

from tokenproof._base.errors import InputError, first_line, flag
from tokenproof._base.progress import stage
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
            f"Download them yourself, and pass the file as {flag.synonyms}."
        ) from error
    return vectors


def _download(url: str, destination: Path) -> None:
    import requests

    digest = hashlib.sha256()
    with (
        stage("Downloading word vectors") as advance,
        requests.get(url, stream=True, timeout=_TIMEOUT_SECONDS) as response,
        destination.open("wb") as file,
    ):
        response.raise_for_status()
        size = int(response.headers.get("Content-Length", 0))
        require_within_limit(url, size)
        for chunk in response.iter_content(_CHUNK_BYTES):
            file.write(chunk)
            digest.update(chunk)
            require_within_limit(url, file.tell())
            if file.tell() <= size:
                advance(len(chunk) / size)
    expected = os.environ.get(HASH_VARIABLE, "").lower().removeprefix("sha256:")
    if expected and digest.hexdigest() != expected:
        raise InputError(f"Its hash, {digest.hexdigest()}, does not match {HASH_VARIABLE}")
