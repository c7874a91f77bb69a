"""Synonym tables and word vectors, as people save them, and the download of the published vectors."""

import gzip
import hashlib
import io
import json
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import openpyxl
import pytest
from support.rewording import toolkit, words_of

from tokenproof import InputError
from tokenproof._perturb.synonyms import counter_fitted, open_synonyms

TABLE = {"film": ["movie", "picture"], "naïve": ["simple"], "true": ["null", "real", "nan"]}
VECTORS = "film 1 0 0\nmovie 0.9 0.1 0\npicture 7 5 0\nnaïve 0 0 1\nsimple 0 -0.2 1e0\n, 1 0 0\nFilm 0 0 1\n"


def synonyms(source, text="Film naïve true dull", **options):
    return [list(own) for own in open_synonyms(source, toolkit(**options))(words_of(text).words)]


def zipped(**files):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return stream.getvalue()


def workbook():
    book, stream = openpyxl.Workbook(), io.BytesIO()
    for word, own in TABLE.items():
        book.active.append([word, *own])
    book.save(stream)
    return stream.getvalue()


def lines(form, separator):
    return "".join(form.format(word, separator.join(own)) for word, own in TABLE.items())


TABLES = {
    "plain.json": json.dumps(TABLE).encode(),
    "packed.JSON.gz": gzip.compress(json.dumps(TABLE, ensure_ascii=False).encode("utf-8-sig")),
    "weights.json": json.dumps({**TABLE, "film": {"picture": 0.5, "movie": 2}}).encode(),
    "ragged.csv": lines("{},{}\n", ",").encode(),
    "numbered.csv": (",word,synonyms\n" + lines("7,{},{}\n", ",")).encode(),
    "excel.csv": ("word;synonyms;;\r\n;;\r\n" + lines("{};{};\r\n", ";")).upper().encode("cp1252"),
    "quoted.csv": lines('"{}", "{}"\r', ", ").encode(),
    "pandas.csv": lines("{},\"['{}']\"\n", "', '").encode(),
    "pairs.tsv": "".join(f"{word} \t {new}\n" for word in TABLE for new in TABLE[word]).encode("utf-16"),
    "decomposed.tsv": lines("{}\t{}\n", "|").replace("ï", "i\u0308").encode(),
    "book.xlsx": workbook(),
}


@pytest.mark.parametrize("name", TABLES)
def test_a_table_as_people_save_it(tmp_path, name):
    (tmp_path / name).write_bytes(TABLES[name])
    assert synonyms(tmp_path / name) == [*TABLE.values(), []]


VECTOR_FILES = {
    "glove.txt": VECTORS.encode(),
    "fasttext.vec": ("7 3\n" + VECTORS.replace("\n", " \n")).encode(),
    "windows.txt": VECTORS.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
    "tabs.txt.gz": gzip.compress(VECTORS.replace(" ", "\t").encode()),
    "tabs.tsv": VECTORS.replace(" ", "\t").encode(),
    "spaces.txt": (VECTORS + ". . . 1 1 1\nzero 0 0 0").encode(),
    "mac.zip": zipped(**{"vectors.txt": VECTORS, "__MACOSX/._vectors.txt": "junk"}),
}


@pytest.mark.parametrize("name", VECTOR_FILES)
def test_vectors_give_their_nearest_words_by_cosine(tmp_path, name):
    (tmp_path / name).write_bytes(VECTOR_FILES[name])
    assert synonyms(tmp_path / name) == [["movie", "picture"], ["simple"], [], []]
    assert synonyms(tmp_path / name, "film", candidates=1) == [["movie"]]
    assert synonyms(tmp_path / name, "film", min_word_similarity=0.82) == [["movie"]]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", b'{"film": ["movie"]', "Line 1 of .* is not JSON"),
        ("a.json", b'["film", "movie"]', "not a table of synonyms"),
        ("a.json", b'{"film": "movie"}', "the entry for 'film' is not a list of words"),
        ("a.json", b'{"film": [1]}', "the entry for 'film'"),
        ("a.json", b'{"film": {"movie": NaN}}', "the entry for 'film'"),
        ("a.json", b"{}", "holds no synonym"),
        ("a.json.gz", b"{}", "Cannot read"),
        ("a.csv", b"", "holds no synonym"),
        ("a.csv", b"film movie picture\n", "holds no synonym"),
        ("a.txt", b"film movie\n", "holds no word vectors"),
        ("a.txt", b"film 1 0\nmovie 1\n", "Line 2 of .* is not a word and 2 finite numbers"),
        ("a.txt", b"film 1 0\nmovie 1 0 1\n", "Line 2"),
        ("a.txt", b"film 1 0\nmovie 1 nan\n", "Line 2"),
        ("a.txt", b"film 1 0\n", "fewer than two"),
        ("a.zip", b"film 1 0\n", "Cannot unzip"),
        ("a.zip", zipped(a=VECTORS, b=VECTORS), "holds 2 files"),
        ("missing.json", None, "There is no synonym file"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, name, content, message):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        synonyms(tmp_path / name)


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Answers each request with the next of its `replies`: a status, a body and the length that it claims."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, body, length = self.server.replies.pop(0)
            self.send_response(status)
            self.send_header("Content-Length", str(length))
            self.end_headers()
            self.wfile.write(body)

    with HTTPServer(("127.0.0.1", 0), Handler) as own:
        threading.Thread(target=own.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv(counter_fitted.URL_VARIABLE, f"http://127.0.0.1:{own.server_port}/vectors.txt.zip")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(
            counter_fitted.platformdirs, "user_cache_path", lambda *_, **__: tmp_path / "cache"
        )
        yield own
        own.shutdown()


ARCHIVE = zipped(vectors=VECTORS)


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ((404, b"", 0), "404"),
        ((200, b"<html>Sign in</html>", 20), "not a zip file"),
        ((200, ARCHIVE[:50], len(ARCHIVE)), "IncompleteRead"),
        ((200, b"", 2**40), "more than"),
    ],
)
def test_counter_fitted_is_downloaded_once_and_only_whole(server, tmp_path, reply, cause):
    server.replies = [reply, (200, ARCHIVE, len(ARCHIVE)), (500, b"", 0)]
    with pytest.raises(InputError, match=f"Cannot fetch the counter-fitted vectors.*{cause}"):
        synonyms("counter-fitted")
    assert not list((tmp_path / "cache").iterdir())

    assert synonyms("counter-fitted", "film") == synonyms("counter-fitted", "film") == [["movie", "picture"]]
    assert len(server.replies) == 1

    (cached,) = (tmp_path / "cache").iterdir()
    cached.write_bytes(b"damaged")
    with pytest.raises(InputError, match="Delete it"):
        synonyms("counter-fitted")


def test_a_download_with_another_hash_is_refused(server, monkeypatch):
    server.replies = [(200, ARCHIVE, len(ARCHIVE))] * 2
    monkeypatch.setenv(counter_fitted.HASH_VARIABLE, "0" * 64)
    with pytest.raises(InputError, match="does not match"):
        synonyms("counter-fitted")
    monkeypatch.setenv(counter_fitted.HASH_VARIABLE, hashlib.sha256(ARCHIVE).hexdigest())
    assert synonyms("counter-fitted", "film") == [["movie", "picture"]]
