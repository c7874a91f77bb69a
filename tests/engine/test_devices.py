"""What GPUs do, imitated on a CPU."""

import types

import pytest
import torch
import transformers
from support import sentiment, tiny
from support.engine import assert_close, scores_of

import tokenproof
from tokenproof._attribution import integrated
from tokenproof._attribution.settings import METHODS
from tokenproof._cluster import connection
from tokenproof._models.networks.hardware import full_fp32
from tokenproof._models.networks.memory import copied, is_lack_of_memory
from tokenproof._training import checkpoints

LOOP = {"epochs": 1, "batch_size": 16, "lr": 1e-2, "precision": "fp32", "quiet": True}


LACKS_OF_MEMORY = {
    "cuda": torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB"),
    "mps": RuntimeError("MPS backend out of memory (MPS allocated: 9.01 GB, other allocations: 1.20 MB)"),
    "mps-buffer": RuntimeError("Invalid buffer size: 24.00 GiB"),
}


class SmallDevice:
    """Runs out of memory in the backward pass of too many rows, once some gradients have been added."""

    def __init__(self, model, most_rows, error):
        self.most_rows, self.failures, self.error = most_rows, 0, error
        model.get_input_embeddings().register_forward_hook(self.watch)

    def watch(self, module, inputs, output):
        if output.requires_grad and len(output) > self.most_rows:
            output.register_hook(self.fail)

    def fail(self, gradient):
        self.failures += 1
        raise type(self.error)(*self.error.args)


@pytest.mark.parametrize(("accumulated", "kind"), [(1, "mps"), (2, "cuda")])
def test_training_goes_on_in_smaller_passes_to_the_same_weights(tmp_path, accumulated, kind):
    def trained(most_rows):
        model, tokenizer = sentiment.untrained()
        device, rows = SmallDevice(model.double(), 99, LACKS_OF_MEMORY[kind]), []
        for record in sentiment.rows(32, seed=0):
            row = tokenizer(record["text"], return_special_tokens_mask=True)
            targets = [place == 1 for place in range(len(row["input_ids"]))]
            rows.append({**row, "label": int(record["label"] == "positive"), "target_mask": targets})

        class Shrinking(transformers.TrainerCallback):
            def on_substep_end(self, *_, **__):
                device.most_rows = most_rows

            on_step_end = on_substep_end

        arguments = transformers.TrainingArguments(
            tmp_path,
            num_train_epochs=1,
            gradient_accumulation_steps=accumulated,
            optim="sgd",
            learning_rate=0.1,
            save_strategy="no",
            report_to="none",
            use_cpu=True,
            disable_tqdm=True,
        )
        loss = tokenproof.ExplanationLoss("lrp", direction="raise")
        tokenproof.ExplanationTrainer(
            model, arguments, train_dataset=rows, explanation_loss=loss, callbacks=[Shrinking()]
        ).train()
        return model.state_dict(), device.failures

    (expected, _), (found, failures) = trained(most_rows=99), trained(most_rows=2)
    torch.testing.assert_close(found, expected, rtol=0, atol=1e-9)
    assert failures == 2  # from 8 rows to 4 to 2, and never again
    with pytest.raises(tokenproof.InputError, match="One text alone"):
        trained(most_rows=0)


@pytest.mark.parametrize("kind", LACKS_OF_MEMORY)
def test_explaining_goes_on_in_smaller_passes(kind):
    model, tokenizer = tiny.build("bert")
    expected = tokenproof.explain((model, tokenizer), text="good film", method="saliency")[0]
    device = SmallDevice(model, 99, LACKS_OF_MEMORY[kind])
    model.classifier.register_forward_hook(lambda _, __, rows: device.fail(None) if len(rows) > 2 else None)
    found = tokenproof.explain((model, tokenizer), ["good film"] * 8, method="saliency")
    assert device.failures
    assert_close(scores_of(found[7]), scores_of(expected), 1e-5)


def test_only_a_lack_of_memory_is_taken_for_one():
    with pytest.raises(RuntimeError) as too_large:
        torch.empty(2**60, dtype=torch.uint8)
    with pytest.raises(RuntimeError) as misshapen:
        torch.ones(2) @ torch.ones(3)
    assert (is_lack_of_memory(too_large.value), is_lack_of_memory(misshapen.value)) == (True, False)


@pytest.mark.parametrize("name", ["llama", "lstm"])
def test_a_copy_is_widened_weight_by_weight_and_shares_nothing(name, monkeypatch):
    model, _ = tiny.build(name, torch.bfloat16)
    model.get_input_embeddings().requires_grad_(False)
    monkeypatch.setattr(torch.nn.Parameter, "__deepcopy__", lambda *_: pytest.fail("A needless copy."))
    wide = copied(model, torch.device("cpu"), torch.float32)
    for own, copy in zip(model.parameters(), wide.parameters(), strict=True):
        assert (own.dtype, copy.dtype, copy.requires_grad) == (
            torch.bfloat16,
            torch.float32,
            own.requires_grad,
        )
        assert torch.equal(own.float(), copy)
    places = [{w.data_ptr() for w in one.parameters()} for one in (wide, copied(wide, torch.device("cpu")))]
    assert not places[0] & places[1]


@pytest.mark.parametrize("kind", ["cuda", "mps"])
def test_a_model_that_cannot_be_placed_widened_or_trained_gets_a_message(kind, workshop, monkeypatch):
    def full(*_, **__):
        raise type(LACKS_OF_MEMORY[kind])(*LACKS_OF_MEMORY[kind].args)

    folder, narrow = workshop / "ref" / "model", tiny.build("bert", torch.bfloat16)
    with monkeypatch.context() as patch:
        patch.setattr(transformers.PreTrainedModel, "to", full)
        with pytest.raises(tokenproof.InputError, match=r"^The model does not fit"):
            tokenproof.explain(folder, text="good")
        with pytest.raises(tokenproof.InputError, match=r"^A copy of the model does not fit"):
            tokenproof.explain(narrow, text="good", precision="fp32")
    monkeypatch.setattr(torch.optim.AdamW, "_init_group", full)
    with pytest.raises(tokenproof.InputError, match="optimiser's state, does not fit"):
        tokenproof.train(folder, sentiment.rows(4, seed=0), **LOOP)


class OnMps(torch.Tensor):
    """Whatever is computed from it stays on that device, which has no float64, until it is fetched."""

    @classmethod
    def __torch_function__(cls, func, types, args=(), kwargs=None):
        result = super().__torch_function__(func, types, args, kwargs)
        if func is torch.Tensor.cpu:
            return result.as_subclass(torch.Tensor)
        with torch._C.DisableTorchFunctionSubclass():
            if isinstance(result, cls) and result.dtype == torch.float64:
                raise TypeError("Cannot convert a MPS Tensor to float64")
        return result


def test_nothing_on_the_models_device_is_float64():
    model, tokenizer = sentiment.untrained()
    model.get_input_embeddings().register_forward_hook(lambda _, __, vectors: vectors.as_subclass(OnMps))
    with pytest.raises(TypeError, match="MPS"):
        model(torch.tensor([[3, 4]])).logits.double()
    for method in set(METHODS) - {"gae-paper"}:  # which takes no model with a hook
        tokenproof.explain((model, tokenizer), text="good film", method=method, steps=4)
    tokenproof.audit((model, tokenizer), sentiment.rows(4, seed=0), method="gae")


def test_captums_scores_may_come_from_such_a_device():
    scores = torch.tensor([[[1.0, 2.0]]]).as_subclass(OnMps)
    assert [span[:3] for span in tokenproof.from_captum(scores, [[(0, 4)]])[0]] == [(0, 4, 3.0)]


def test_ig_does_not_blame_one_text_for_the_memory_that_its_batch_holds():
    model, tokenizer = tiny.build("bert")
    expected = tokenproof.explain((model, tokenizer), ["good film"] * 8, method="ig", steps=4)
    at = integrated.Line.at

    def crowded(self, points, rows):
        if len(self.e) > 2:
            raise torch.OutOfMemoryError
        return at(self, points, rows)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(integrated.Line, "at", crowded)
        found = tokenproof.explain((model, tokenizer), ["good film"] * 8, method="ig", steps=4)
    assert [f.score for f in found[7].features] == pytest.approx(
        [f.score for f in expected[7].features], abs=1e-6
    )


def test_an_lstm_whose_weights_share_a_buffer_is_saved(tmp_path, monkeypatch):
    def flattened(lstm):
        weights = list(lstm.parameters())
        buffer = torch.cat([weight.data.flatten() for weight in weights])
        for weight, part in zip(weights, buffer.split([weight.numel() for weight in weights]), strict=True):
            weight.data = part.view_as(weight)

    monkeypatch.setattr(torch.nn.LSTM, "flatten_parameters", flattened)
    monkeypatch.setattr(checkpoints, "SECONDS_APART", 0)
    result = tokenproof.train(sentiment.untrained("lstm"), sentiment.rows(48, seed=0), out=tmp_path, **LOOP)
    assert len({w.untyped_storage().data_ptr() for w in result.model.lstm.rightward.parameters()}) == 1
    torch.testing.assert_close(
        tokenproof.load_model(tmp_path / "model")[0].state_dict(), result.model.state_dict()
    )


@pytest.fixture
def kernels():
    found = (torch.backends.cudnn.rnn, torch.backends.cudnn.conv, torch.backends.cuda.matmul)
    settings = [kernel.fp32_precision for kernel in found]
    yield found
    for kernel, setting in zip(found, settings, strict=True):
        kernel.fp32_precision = setting


@pytest.mark.parametrize("setting", ["ieee", "tf32"])
def test_fp32_means_fp32_whatever_torch_was_told(kernels, setting):
    for kernel in kernels:
        kernel.fp32_precision = setting
    model, tokenizer = tiny.build("lstm")
    seen = set()

    def note(*_):
        seen.update(kernel.fp32_precision for kernel in kernels)

    model.classifier.register_forward_hook(note)
    model.classifier.register_full_backward_hook(note)
    tokenproof.explain((model, tokenizer), text="good film", method="saliency", precision="fp32")
    assert seen == {"ieee"}
    assert {kernel.fp32_precision for kernel in kernels} == {setting}
    assert torch.backends.cudnn.enabled


@pytest.mark.parametrize("parent", [torch.backends, torch.backends.cudnn], ids=["all", "cuda"])
def test_switches_that_followed_their_parent_follow_it_afterwards(kernels, parent):
    for kernel in kernels:
        kernel.fp32_precision = "none"
    kernels[0].fp32_precision = "tf32"
    parent.fp32_precision = "tf32"
    try:
        with full_fp32():
            assert [kernel.fp32_precision for kernel in kernels] == ["ieee"] * 3
        assert [kernel.fp32_precision for kernel in kernels] == ["tf32"] * 3
        parent.fp32_precision = "ieee"
        assert [kernel.fp32_precision for kernel in kernels] == ["tf32", "ieee", "ieee"]
    finally:
        parent.fp32_precision = "none"


@pytest.mark.parametrize("has_cuda", [False, True])
def test_a_gpu_that_torch_cannot_use_gives_cpu_workers(monkeypatch, has_cuda):
    ray = types.SimpleNamespace(nodes=lambda: [{"Alive": True, "Resources": {"CPU": 8, "GPU": 1}}])
    monkeypatch.setattr(connection.Cluster, "submit", lambda self, function: function())
    monkeypatch.setattr(connection.Cluster, "result", lambda self, value: value)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: has_cuda)
    cluster = connection._cluster(ray, None, "auto")
    assert (cluster.gpus_each, cluster.workers) == ((1, 1) if has_cuda else (0, 2))
