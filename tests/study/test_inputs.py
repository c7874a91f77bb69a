"""A stored cell or pass counts only while its files and models hold what they held."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from support import sentiment, stores, tiny
from support.studies import HEAD, study

import tokenproof
from tokenproof._models.networks.batching import predict
from tokenproof._models.networks.content import content_of
from tokenproof._models.networks.passes import PassCache, _saved
from tokenproof._models.networks.sources import DelegatedModel, open_to_measure
from tokenproof._models.settings import ModelSettings
from tokenproof._study.cells import keys_of
from tokenproof._study.definition import PACKAGED, read_definition

TRAINING = HEAD.replace("epochs = 4", "epochs = 1, limit = 8") + '[[grid]]\nkind = "train"\n'
OLD, NEW = "a" * 40, "b" * 40


def statuses(home, text):
    return [cell.status for cell in study(home, text, dry_run=True).cells]


@pytest.fixture
def publish(home, monkeypatch):
    """Points the hub name acme/model at a commit that holds a folder's files, in a cache of its own."""
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(home / "hub"))
    repository = home / "hub" / "models--acme--model"
    (repository / "refs").mkdir(parents=True)

    def point(commit, folder):
        shutil.copytree(home / folder, repository / "snapshots" / commit)
        (repository / "refs" / "main").write_text(commit)

    return point


@pytest.mark.parametrize("is_from_an_earlier_release", [False, True])
def test_cells_are_run_again_when_a_hub_name_moves(home, publish, is_from_an_earlier_release):
    text = TRAINING.replace('"base"', '"acme/model"')
    text += '[[grid]]\ngoal = "position"\nlimit = 8\neval_limit = 4\nepochs = 1\nocclusion_budget = 1\n'
    publish(OLD, "base")
    first = study(home, text).cells[0]
    for file in home.glob("out/cells/*/inputs.json") if is_from_an_earlier_release else ():
        file.unlink()
    assert statuses(home, text) == ["done", "done"]

    publish(NEW, "ref/model")
    with pytest.warns(tokenproof.TokenproofWarning, match="'acme/model' changed"):
        (second,) = study(home, text, only=["kind=train"]).cells
    assert second.figures["accuracy"] > 0.9 > first.figures["accuracy"]
    assert (
        tokenproof.load_result(home / "out/cells/replaced" / first.name).accuracy == first.figures["accuracy"]
    )
    with pytest.warns(tokenproof.TokenproofWarning, match="changed since 1 of"):
        assert statuses(home, text) == ["done", "planned"]


@pytest.mark.filterwarnings("ignore:.*changed since")
def test_a_cell_is_known_by_all_of_its_models_files_and_overwriting_runs_it_again(home):
    (home / "base" / "inner").mkdir()
    (home / "base" / "inner" / "part.json").write_text("1")
    (cell,) = study(home, TRAINING, out="base/out").cells
    outcome = home / "base/out/cells" / cell.name / "cell.json"
    outcome.write_text(json.dumps({"figures": {"accuracy": 0.125}}))
    assert study(home, TRAINING, out="base/out").cells[0].figures == {"accuracy": 0.125}
    assert study(home, TRAINING, out="base/out", overwrite=True).cells[0].figures == cell.figures

    for file in ("inner/part.json", "config.json", "tokenizer.json"):
        before = (home / "base" / file).read_text()
        (home / "base" / file).write_text(before + " ")
        assert study(home, TRAINING, out="base/out", dry_run=True).cells[0].status == "planned"
        (home / "base" / file).write_text(before)
    assert study(home, TRAINING, out="base/out", dry_run=True).cells[0].status == "done"


def test_an_adapter_is_known_by_its_base_too(home):
    tiny.with_lora(tokenproof.load_model(home / "ref/model")[0]).save_pretrained(home / "adapter")
    before = content_of(str(home / "adapter"))
    assert content_of(str(home / "adapter")) == before
    sentiment.untrained()[0].save_pretrained(home / "ref/model")
    assert content_of(str(home / "adapter")) != before


def test_stored_passes_that_no_longer_hold_are_computed_again(home):
    def logits():
        model = DelegatedModel(str(home / "ref/model"), PassCache(home / "passes"))
        rows = [{"input_ids": [0, token, 2]} for token in range(5, 15)]
        return predict(open_to_measure(model, None, ModelSettings()).network, rows, most_rows=1)

    first = logits()
    (file,) = home.glob("passes/*")
    stores.rewrite(file, lambda _: _saved({"logits": torch.zeros(1, 2)}))
    assert (logits() == first).all()


def test_the_papers_studies_explain_the_logit():
    for file in (*PACKAGED.glob("*.toml"), Path(__file__).parents[2] / "benchmarks" / "sample_top.toml"):
        for grid in read_definition(file).grids("full", keys_of):
            is_logit = grid.get("log_odds", grid.get("recipe") != "paper") is False
            assert is_logit == (file.stem != "smoke") or grid.get("kind") == "statistics"
