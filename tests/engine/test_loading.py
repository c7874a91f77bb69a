"""Models from folders, and what is refused."""

import json
import os
import shutil
import socket

import huggingface_hub.constants
import pytest
import safetensors.torch
import torch
from support import tiny
from support.engine import assert_close, scores_of

from tokenproof import InputError, TokenproofWarning, explain, load_model
from tokenproof._models.networks.sources import open_classifier
from tokenproof._models.settings import ModelSettings


def saved(folder, model, tokenizer):
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


@pytest.mark.parametrize("architecture", tiny.ARCHITECTURES)
def test_a_saved_model_explains_like_the_live_one(tmp_path, architecture):
    live = tiny.build(architecture)
    found, expected = (explain(model, tiny.TEXTS)[0] for model in (saved(tmp_path, *live), live))
    assert_close(scores_of(found), scores_of(expected), 1e-5)


def test_weights_stored_in_16_bits_are_run_in_32(tmp_path):
    assert explain(saved(tmp_path, *tiny.build("bert", torch.bfloat16)), text="good")[0].precision == "fp32"


@pytest.mark.parametrize("stored", [torch.bfloat16, torch.float32])
def test_under_bf16_weights_are_loaded_as_they_are_stored(tmp_path, stored):
    folder = saved(tmp_path, *tiny.build("bert", stored))
    network = open_classifier(folder, None, ModelSettings(precision="bf16", device="cpu")).network
    assert (network.core.dtype, network.precision) == (stored, "bf16")


@pytest.mark.parametrize("architecture", ["bert", "roberta", "llama"])
def test_an_adapter_folder_brings_its_head_to_a_headless_base(tmp_path, architecture):
    model, tokenizer = tiny.build(architecture)
    model.config.num_labels = 2  # as in a base checkpoint, which knows nothing of the adapter's three
    saved(tmp_path / "base", model.base_model, tokenizer)
    model.config.num_labels = 3
    model.name_or_path = str(tmp_path / "base")
    adapted = tiny.with_lora(model)
    adapted.save_pretrained(tmp_path / "adapter")

    found, expected = (
        explain(m, tiny.TEXTS, method="lrp")[0] for m in (tmp_path / "adapter", (adapted, tokenizer))
    )
    assert_close(scores_of(found), scores_of(expected), 1e-5)


def test_an_adapter_that_brings_no_head_is_refused(tmp_path):
    import peft

    model, tokenizer = tiny.build("bert")
    saved(tmp_path / "base", model.base_model, tokenizer)
    model.name_or_path = str(tmp_path / "base")
    peft.get_peft_model(model, peft.LoraConfig(r=2)).save_pretrained(tmp_path / "adapter")
    with pytest.raises(InputError, match="no trained classification head"):
        load_model(tmp_path / "adapter")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: (folder / "config.json").unlink(), "no config.json"),
        (lambda folder: (folder / "config.json").write_text("{"), "Cannot load the model"),
        (lambda folder: (folder / "model.safetensors").write_bytes(b"cut short"), "Cannot load the model"),
        (lambda folder: [file.unlink() for file in folder.glob("tokenizer*")], "tokenizer"),
        (shutil.rmtree, "does not exist"),
    ],
)
def test_a_damaged_folder_is_named_with_its_fault(tmp_path, damage, message):
    folder = saved(tmp_path / "model", *tiny.build("bert"))
    damage(folder)
    with pytest.raises(InputError, match=message):
        explain(folder, text="good")


def test_a_trainers_folder_points_to_its_last_checkpoint(tmp_path):
    for step in (90, 100):
        saved(tmp_path / f"checkpoint-{step}", *tiny.build("bert"))
    with pytest.raises(InputError, match=r"Use .*checkpoint-100\."):
        load_model(tmp_path)


def test_a_tagger_is_not_taken_for_a_classifier(tmp_path):
    folder = saved(tmp_path, *tiny.build("bert"))
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(
        json.dumps({**config, "architectures": ["BertForTokenClassification"]})
    )
    with pytest.raises(InputError, match="no trained classification head"):
        load_model(folder)


def test_code_that_comes_with_a_model_is_not_run(tmp_path):
    folder = saved(tmp_path / "model", *tiny.build("bert"))
    (folder / "custom.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    config = {"model_type": "custom", "auto_map": {"AutoConfig": "custom.Config"}}
    (folder / "config.json").write_text(json.dumps(config))
    with pytest.raises(InputError, match=r"custom code.*trust_remote_code=True"):
        explain(folder, text="good")
    assert not (tmp_path / "ran").exists()


def test_custom_code_over_a_stock_architecture_is_warned_of_and_not_run(tmp_path):
    model, tokenizer = tiny.build("bert")
    model.config.auto_map = {"AutoModelForSequenceClassification": "custom.Model"}
    folder = saved(tmp_path / "model", model, tokenizer)
    (folder / "custom.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.warns(TokenproofWarning, match="read as a stock bert"):
        explain(folder, text="good")
    assert not (tmp_path / "ran").exists()


class MakesAFolder:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


@pytest.mark.parametrize("is_adapter", [False, True])
def test_pickled_weights_load_as_tensors_or_not_at_all(tmp_path, is_adapter):
    model, tokenizer = tiny.build("bert")
    folder, name = saved(tmp_path / "model", model, tokenizer), "pytorch_model.bin"
    if is_adapter:
        model.name_or_path = str(folder)
        folder, name = saved(tmp_path / "adapter", tiny.with_lora(model), tokenizer), "adapter_model.bin"
    expected = explain(folder, text="good")[0]
    (file,) = folder.glob("*.safetensors")
    weights = safetensors.torch.load(file.read_bytes())
    file.unlink()
    torch.save(weights, folder / name)
    assert_close(scores_of(explain(folder, text="good")[0]), scores_of(expected), 1e-5)

    torch.save({**weights, "extra": MakesAFolder(tmp_path / "ran")}, folder / name)
    with pytest.raises(InputError, match="could run code"):
        explain(folder, text="good")
    assert not (tmp_path / "ran").exists()


@pytest.fixture
def no_network(tmp_path, monkeypatch):
    """The hub is a port of ours that refuses every call. Gives the cache's folder."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        hub = f"http://127.0.0.1:{closed.getsockname()[1]}"
        for name, value in {
            "ENDPOINT": hub,
            "HUGGINGFACE_CO_URL_TEMPLATE": hub + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(tmp_path / "cache"),
        }.items():
            monkeypatch.setattr(huggingface_hub.constants, name, value)
        monkeypatch.setattr("time.sleep", lambda _: pytest.fail("It waited to try again."))
        yield tmp_path / "cache"


def test_with_no_network_a_cached_model_works_and_another_gets_one_line(no_network, run):
    repository, commit = no_network / "models--shop--reviews", "0" * 40
    saved(repository / "snapshots" / commit, *tiny.build("bert"))
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(commit)
    cached, other = (run(f"explain shop/{name} --text good") for name in ("reviews", "tickets"))
    assert (cached.exit_code, cached.stderr) == (0, "")
    assert (other.exit_code, other.stderr.count("\n")) == (2, 1)
    assert "not cached also needs the network" in other.stderr
    assert not huggingface_hub.constants.HF_HUB_OFFLINE


def test_live_objects_of_the_wrong_kind_are_refused():
    model, tokenizer = tiny.build("bert")
    with pytest.raises(InputError, match="needs its tokenizer"):
        explain(model, text="good")
    with pytest.raises(InputError, match="not a sequence classifier"):
        explain((model.base_model, tokenizer), text="good")
    with pytest.raises(InputError, match="no embedding"):
        explain((model, tiny.tokenizer_of("byte-level")), text="good film")
