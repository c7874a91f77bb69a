"""Keys and texts go to the endpoint that was named, and nowhere else."""

import base64
import pickle
import traceback

import pytest
from support import sentiment
from support.chat_server import ChatServer, Raw, error

import tokenproof
from tokenproof import InputError
from tokenproof._models.address import Address, authorization

SECRET = "s3cr3t-0123456789"
AMBIENT = {
    "OPENAI_API_KEY": f"key-{SECRET}",
    "OPENAI_ADMIN_KEY": f"admin-{SECRET}",
    "OPENAI_ORG_ID": f"org-{SECRET}",
    "OPENAI_PROJECT_ID": f"project-{SECRET}",
    "OPENAI_CUSTOM_HEADERS": f"X-Gateway: {SECRET}\nauthorization: Bearer {SECRET}\nuser-agent: {SECRET}",
}


def explain(server, **options):
    return tokenproof.explain("mock", text="good", method="occlusion", **server.options | options)


@pytest.mark.parametrize(
    ("address", "base_url", "is_sent"),
    [
        ("https://api.openai.com/v1", "", True),
        ("HTTPS://API.openai.com:443/v1/", "https://gateway.example/v1", True),
        ("https://gateway.example/v1", "https://gateway.example/v1/", True),
        ("https://gateway.example/other", "https://gateway.example/v1", False),
        ("http://api.openai.com/v1", "", False),
        ("https://api.openai.com:8443/v1", "", False),
        ("https://api.openai.com.example/v1", "", False),
        ("https://example.org/api.openai.com/v1", "", False),
        ("https://api.openai.com@example.org/v1", "", False),
    ],
)
def test_openais_key_is_the_default_only_for_its_own_address(address, base_url, is_sent):
    header = authorization(Address.of(address), None, {"OPENAI_API_KEY": SECRET, "OPENAI_BASE_URL": base_url})
    assert (header == f"Bearer {SECRET}") == is_sent


def test_the_clients_variables_reach_only_the_address_that_they_are_for(monkeypatch):
    with ChatServer() as named, ChatServer() as default:
        proxies = dict.fromkeys(["HTTP_PROXY", "http_proxy", "ALL_PROXY"], default.url.removesuffix("/v1"))
        for name, value in {**AMBIENT, **proxies, "OPENAI_BASE_URL": default.url, "MINE": "mine\n"}.items():
            monkeypatch.setenv(name, value)
        for name in ("NO_PROXY", "no_proxy"):
            monkeypatch.delenv(name, raising=False)
        explain(named)
        explain(named, api_key_env="MINE")
        assert not default.requests
        explain(default)
    assert not any(SECRET in str(request.headers) for request in named.requests)
    assert [named.requests[n].headers["Authorization"] for n in (0, -1)] == [None, "Bearer mine"]
    headers = default.requests[0].headers
    assert headers.get_all("Authorization") == [f"Bearer key-{SECRET}"]
    assert headers["OpenAI-Project"] == f"project-{SECRET}"


def test_a_redirect_is_not_followed():
    with ChatServer() as other:
        moved = Raw(307, "", {"Location": f"{other.url}/chat/completions"})
        with ChatServer(fault=lambda _: moved) as named, pytest.raises(InputError, match="Redirects"):
            explain(named)
    assert not other.requests


@pytest.mark.filterwarnings("ignore::tokenproof.TokenproofWarning")
def test_no_secret_reaches_a_file_or_the_terminal(tmp_path, capfd):
    def written():
        return b"".join(file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())

    with ChatServer(
        fault=lambda one: one.number == 30 and error(400, f"Bad: {one.headers} {one.path}")
    ) as server:
        address = server.url.replace("//", f"//me:{SECRET}@") + f"?key={SECRET}&api-version=1"
        options = server.options | {"endpoint": address, "quiet": False, "out": tmp_path / "run"}
        with pytest.raises(InputError) as stopped:
            tokenproof.audit("mock", sentiment.rows(4, seed=0), method="none", **options)
        unfinished = written()
        audit = tokenproof.audit("mock", sentiment.rows(4, seed=0), method="none", **options)
    login = base64.b64encode(f"me:{SECRET}".encode()).decode()
    assert server.requests[0].headers["Authorization"] == f"Basic {login}"
    assert server.requests[0].path.endswith(f"?key={SECRET}&api-version=1")
    assert audit.settings["endpoint"] == f"{server.url}?api-version=1"
    assert f"{server.url}?api-version=1" in (tmp_path / "run/summary.md").read_text()
    shown = [
        *capfd.readouterr(),
        *traceback.format_exception(stopped.value),
        repr(audit),
        str(pickle.dumps(audit.settings)),
        str(unfinished + written()),
    ]
    assert not any(secret in text for text in shown for secret in (SECRET, login))


@pytest.mark.parametrize(
    "options",
    [
        {"api_key_env": SECRET},
        {"api_key_env": "KEY"},
        {"api_key_env": "BROKEN"},
        {"endpoint": f"http://me:{SECRET}/x@localhost/v1"},
        {"endpoint": f"me:{SECRET}@localhost"},
        {"endpoint": f"http://me:{SECRET}"},
    ],
)
def test_no_error_repeats_a_secret(options, monkeypatch):
    monkeypatch.setenv("KEY", SECRET)
    monkeypatch.setenv("BROKEN", f"{SECRET}\n{SECRET}")
    with (
        ChatServer(fault=lambda _: error(401, f"Wrong key {SECRET}")) as server,
        pytest.raises(InputError) as refusal,
    ):
        explain(server, **options)
    assert SECRET not in "".join(traceback.format_exception(refusal.value))
