"""A training that was stopped goes on from its checkpoint, to the weights of one that never was."""

import pytest
import torch
from support import sentiment

import tokenproof
from tokenproof._training import checkpoints
from tokenproof._training.slicing import SlicingTrainer

LOOP = {"limit": 48, "epochs": 2.5, "batch_size": 16, "lr": 5e-3, "precision": "fp32", "quiet": True}
CALLS = {
    "train": {"dropout": True, "group_by_length": False},
    "manipulate": {"goal": "position", "occlusion_budget": 1},
    "repair": {"remove": "film"},
}


@pytest.fixture
def steps(monkeypatch):
    """The steps that were taken. One that is in `stop_at` is interrupted."""
    step = SlicingTrainer.training_step

    class Steps(list):
        stop_at = None

    def counted(self, *args):
        if self.state.global_step == taken.stop_at:
            taken.stop_at = None
            raise KeyboardInterrupt
        taken.append(self.state.global_step)
        return step(self, *args)

    taken = Steps()
    monkeypatch.setattr(SlicingTrainer, "training_step", counted)
    monkeypatch.setattr(checkpoints, "SECONDS_APART", 0)
    return taken


def call(name, workshop, out, model=None, **options):
    model, options = model or workshop / "ref" / "model", {**LOOP, **CALLS[name], **options}
    return getattr(tokenproof, name)(
        model, workshop / "train.csv", eval=workshop / "eval.csv", out=out, **options
    )


def stopped(steps, at, *arguments, **options):
    steps.stop_at = at
    with pytest.raises(KeyboardInterrupt):
        call(*arguments, **options)
    steps.clear()


@pytest.mark.parametrize(
    ("name", "architecture", "at"),
    [("train", None, 3), ("train", "albert", 4), ("manipulate", None, 7), ("repair", None, 1)],
)
def test_a_resumed_run_ends_with_the_same_weights(workshop, tmp_path, steps, name, architecture, at):
    model = architecture and sentiment.untrained(architecture)
    whole = call(name, workshop, None, model)
    stopped(steps, at, name, workshop, tmp_path, model)
    assert [path.name for path in tmp_path.iterdir()] == [".checkpoints"]
    (kept,) = (tmp_path / ".checkpoints").iterdir()
    assert (kept / "README.md").exists() == (name == "manipulate")

    with pytest.warns(tokenproof.TokenproofWarning, match=f"from step {at} of 8"):
        resumed = call(name, workshop, tmp_path, model)
    assert steps == list(range(at, 8))
    torch.testing.assert_close(resumed.model.state_dict(), whole.model.state_dict(), rtol=0, atol=0)
    assert not (tmp_path / ".checkpoints").exists()


@pytest.mark.parametrize("name", CALLS)
def test_a_run_that_is_stopped_while_it_measures_does_not_train_again(workshop, tmp_path, steps, name):
    def interrupt(*_):
        raise KeyboardInterrupt

    whole = call(name, workshop, None)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("tokenproof._probing.corpus.Corpus.correct", interrupt)
        stopped(steps, None, name, workshop, tmp_path)
    with pytest.warns(tokenproof.TokenproofWarning, match="from the trained model"):
        resumed = call(name, workshop, tmp_path)
    assert (steps, resumed.training, resumed.accuracy) == ([], whole.training, whole.accuracy)
    torch.testing.assert_close(resumed.model.state_dict(), whole.model.state_dict(), rtol=0, atol=0)
    assert not list(tmp_path.glob(".*"))


def test_another_run_replaces_a_checkpoint_only_when_asked(workshop, tmp_path, steps):
    stopped(steps, 2, "train", workshop, tmp_path)
    with pytest.raises(tokenproof.InputError, match="differs in the model, `lr`"):
        call("train", workshop, tmp_path, workshop / "base", lr=1e-3)
    call("train", workshop, tmp_path, lr=1e-3, overwrite=True)
    assert steps == list(range(8))


def test_overwriting_starts_afresh_even_from_a_checkpoint_of_the_same_run(workshop, tmp_path, steps):
    stopped(steps, 2, "train", workshop, tmp_path)
    call("train", workshop, tmp_path, overwrite=True)
    assert steps == list(range(8))


@pytest.mark.parametrize("change", ["config", "hook"])
def test_a_checkpoint_does_not_serve_another_model_with_the_same_weights(workshop, tmp_path, steps, change):
    stopped(steps, 2, "train", workshop, tmp_path, sentiment.untrained())
    model, tokenizer = sentiment.untrained(**{"hidden_dropout_prob": 0.3} if change == "config" else {})
    if change == "hook":
        model.classifier.register_forward_hook(lambda *call: call[-1] + 1)
    with pytest.raises(tokenproof.InputError, match=r"differs in the (answers of the )?model"):
        call("train", workshop, tmp_path, (model, tokenizer))


def test_a_full_disk_keeps_the_last_whole_checkpoint(workshop, tmp_path, steps, monkeypatch):
    def full(*_):
        raise RuntimeError("unexpected pos 704 vs 598")

    stopped(steps, 2, "train", workshop, tmp_path)
    monkeypatch.setattr(torch, "save", full)
    with pytest.warns(match="step 2"), pytest.raises(tokenproof.InputError, match="Cannot write"):
        call("train", workshop, tmp_path)
    assert [int(path.name[5:]) for path in (tmp_path / ".checkpoints").iterdir()] == [2]
