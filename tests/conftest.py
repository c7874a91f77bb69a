import gc
import os
import shlex
import shutil
from pathlib import Path

import pytest
import torch
from support import sentiment
from typer.testing import CliRunner

import tokenproof
from tokenproof._cli import app

# There is a test process on every core, and threads that wait for a busy core are slower than none.
torch.set_num_threads(1)
os.environ.setdefault("OMP_NUM_THREADS", "1")  # for the processes that tests start
os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")
# SHAP would compile for ten seconds to explain a few short texts.
os.environ.setdefault("NUMBA_DISABLE_JIT", "1")


def pytest_collection_modifyitems(items):
    # The longest go first, or one core would end up waiting for the other.
    items.sort(key=lambda item: item.get_closest_marker("real") is None)
    # The libraries' millions of objects would be walked again in every full collection.
    gc.freeze()


@pytest.fixture(scope="module", autouse=True)
def frozen_imports():
    """Accelerate collects garbage at the start of every training, and libraries load as the tests go."""
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session")
def shared():
    """The folder of golden values and real data, which is not part of the repository."""
    folder = os.environ.get("TOKENPROOF_SHARED")
    if not folder or not Path(folder).is_dir():
        pytest.skip("TOKENPROOF_SHARED does not name the folder of real data")
    return Path(folder)


@pytest.fixture(scope="session")
def workshop(tmp_path_factory):
    """A folder with train.csv, eval.csv, an untrained `base`, and `ref`, a run that learned their task."""
    folder = tmp_path_factory.mktemp("workshop")
    sentiment.write_csv(folder / "train.csv", sentiment.rows(320, seed=1))
    sentiment.write_csv(folder / "eval.csv", sentiment.rows(60, seed=2))
    model, tokenizer = sentiment.untrained()
    model.base_model.save_pretrained(folder / "base")
    tokenizer.save_pretrained(folder / "base")
    tokenproof.train(
        folder / "base",
        folder / "train.csv",
        eval=folder / "eval.csv",
        out=folder / "ref",
        **sentiment.LEARNING,
    )
    return folder


@pytest.fixture
def trained(workshop):
    return tokenproof.load_model(workshop / "ref" / "model")


@pytest.fixture
def run(workshop, tmp_path, monkeypatch):
    """Runs a command line in a copy of the workshop."""
    shutil.copytree(workshop, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return lambda line: CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)
