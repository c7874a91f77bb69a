"""A hub that refuses, against a server of our own."""

import http.server
import threading

import datasets
import huggingface_hub
import pytest
from support import tiny

import tokenproof
from tokenproof._data.reading import read_examples
from tokenproof._data.settings import DataSettings

OLD, NEW = "a" * 40, "b" * 40


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """It gives one answer to every request. The cache holds two revisions of shop/reviews."""

    class Refusing(http.server.BaseHTTPRequestHandler):
        def refuse(self):
            server.requests += 1
            self.send_response(server.status)
            self.send_header("X-Error-Code", server.code)
            self.send_header("Content-Length", "0")
            self.end_headers()

        do_GET = do_HEAD = refuse  # noqa: N815

        def log_message(self, *_):
            pass

    repository = tmp_path / "cache" / "models--shop--reviews"
    (repository / "refs").mkdir(parents=True)
    for reference, commit in (("v1", OLD), ("main", NEW)):
        for part in tiny.build("bert", id2label={0: reference, 1: "x", 2: "y"}):
            part.save_pretrained(repository / "snapshots" / commit)
        (repository / "refs" / reference).write_text(commit)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Refusing) as server:
        server.status, server.code, server.requests = 503, "", 0
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        template = address + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(huggingface_hub.constants, "ENDPOINT", address)
        monkeypatch.setattr(huggingface_hub.constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr("transformers.utils.hub.hf_api", lambda: huggingface_hub.HfApi(endpoint=address))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr("time.sleep", lambda _: pytest.fail("It waited to try again."))
        yield server
        server.shutdown()


@pytest.mark.parametrize("status", [429, 503])
def test_a_busy_hub_gives_way_to_the_cache_at_once(hub, status):
    hub.status = status
    assert tokenproof.explain("shop/reviews", text="good", target=0)[0].target == "main"
    with pytest.raises(tokenproof.InputError, match=f"answers {status}. Try again later"):
        tokenproof.explain("shop/tickets", text="good")


def test_a_gated_model_asks_for_a_login(hub):
    hub.status, hub.code = 401, "GatedRepo"
    with pytest.raises(tokenproof.InputError, match=r"It is gated.*`hf auth login`"):
        tokenproof.explain("shop/secret", text="good")


@pytest.mark.parametrize(
    ("suffix", "label", "commit"), [("", "main", NEW), ("@v1", "v1", OLD), (f"@{OLD}", "v1", OLD)]
)
def test_a_revision_can_be_named_and_is_recorded(hub, suffix, label, commit):
    result = tokenproof.train(f"shop/reviews{suffix}", [{"text": "good", "label": "x"}], epochs=1)
    assert (result.labels[0], result.environment["base_revision"]) == (label, commit)


@pytest.mark.parametrize(("revision", "label"), [(None, "main"), ("v1", "v1")])
def test_an_adapter_gets_the_revision_of_its_base_that_it_names(hub, tmp_path, revision, label):
    model, _ = tiny.build("bert")
    model.name_or_path = "shop/reviews"
    adapted = tiny.with_lora(model)
    adapted.active_peft_config.revision = revision
    adapted.save_pretrained(tmp_path / "adapter", save_embedding_layers=False)
    assert tokenproof.explain(tmp_path / "adapter", text="good", target=0)[0].target == label


def test_a_data_set_in_offline_mode_asks_nothing_of_the_hub(hub, tmp_path, monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_ENDPOINT", huggingface_hub.constants.ENDPOINT)
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "datasets")
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)  # all that HF_DATASETS_OFFLINE=1 does
    with pytest.raises(tokenproof.InputError, match="offline mode"):
        read_examples("shop/tickets", DataSettings())
    assert hub.requests == 0


def test_a_misspelt_name_is_refused_before_any_loading(hub, run, monkeypatch):
    hub.status, hub.code = 401, "RepoNotFound"
    monkeypatch.delattr("tokenproof._api.explain.stream")
    refused = run("explain ref/modle --text good")
    assert (refused.exit_code, "There is no folder 'ref/modle'" in refused.stderr) == (2, True)
