"""transformers swaps hub kernels in only on a GPU. Here it is told that it has stand-ins for the CPU."""

import kernels
import pytest
import torch
import transformers
from support import sentiment, tiny
from support.engine import assert_close, scores_of

import tokenproof
from tokenproof._models.networks.memory import copied

ROWS = sentiment.rows(16, seed=0)


@pytest.fixture
def hub(monkeypatch):
    """Lists each fetch of a kernel, and each run of one."""
    events = []

    class Opaque(torch.nn.Module):
        def forward(self, *args, **kwargs):
            events.append("run")
            return type(self).forward(self, *args, **kwargs)

    def fetch(repository, module_class):
        events.append("fetched")
        return Opaque

    repository = kernels.LayerRepository("nobody/nothing", layer_name="Opaque", version=1)
    mapping = {name: {"cpu": repository} for name in ("GeLU", "SiLU", "RMSNorm", "rotary_pos_emb")}
    monkeypatch.setattr("kernels._internals.layer.layer._get_layer_memoize", fetch)
    monkeypatch.setattr("transformers.integrations.hub_kernels.register_kernel_mapping_transformers", list)
    with kernels.use_kernel_mapping(mapping, inherit_mapping=False):
        yield events


def with_kernels(hub, model):
    model.set_use_kernels(True)
    assert runs_of(hub, model)
    return model


def runs_of(hub, model):
    hub.clear()
    model(torch.tensor([[3, 4]]))
    runs = hub.count("run")
    hub.clear()
    return runs


def test_a_model_that_we_load_never_gets_one(hub, workshop):
    result = tokenproof.train(workshop / "ref" / "model", ROWS, epochs=1)
    tokenproof.load_model(workshop / "ref" / "model")[0].train()
    result.model.train()
    assert hub == []


@pytest.mark.parametrize(("name", "method"), [("bert", "gae-paper"), ("bert", "lrp"), ("llama", "lrp")])
def test_a_live_model_is_explained_without_its_kernels_and_keeps_them(hub, name, method):
    model, tokenizer = tiny.build(name)
    expected = tokenproof.explain((model, tokenizer), text="good film", method=method)[0]
    runs = runs_of(hub, with_kernels(hub, model))
    found = tokenproof.explain((model, tokenizer), text="good film", method=method)[0]
    assert hub == []
    assert_close(scores_of(found), scores_of(expected), 1e-5)
    assert (runs_of(hub, model), model.use_kernels) == (runs, True)


def test_a_live_model_is_trained_without_its_kernels_and_keeps_them(hub, tmp_path):
    model, tokenizer = sentiment.untrained()
    runs = runs_of(hub, with_kernels(hub, model.eval()))
    tokenproof.manipulate((model, tokenizer), ROWS, eval=ROWS[:2], goal="position", method="lrp", epochs=1)
    rows = [tokenizer(row["text"], return_special_tokens_mask=True) for row in ROWS]
    rows = [{**row, "label": 0, "target_mask": [i == 1 for i in range(len(row.input_ids))]} for row in rows]
    arguments = transformers.TrainingArguments(
        tmp_path, max_steps=1, save_strategy="no", report_to="none", use_cpu=True, disable_tqdm=True
    )
    loss = tokenproof.ExplanationLoss("lrp", direction="raise")
    tokenproof.ExplanationTrainer(model, arguments, train_dataset=rows, explanation_loss=loss).train()
    assert hub == []
    assert (runs_of(hub, model), model.use_kernels) == (runs, True)


def test_a_copy_loses_the_kernels_but_not_a_forward_that_the_user_wrote(hub):
    model = with_kernels(hub, tiny.build("bert")[0])
    assert runs_of(hub, copied(model, torch.device("cpu")).train()) == 0
    model.reset_kernels()
    with kernels.use_kernel_mapping({}, inherit_mapping=False):
        model.set_use_kernels(True)  # as after loading on a CPU
    model.bert.encoder.layer[0].intermediate.intermediate_act_fn.forward = torch.tanh
    ids = torch.tensor([[3, 4]])
    assert torch.equal(copied(model, torch.device("cpu"))(ids).logits, model(ids).logits)
