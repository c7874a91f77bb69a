"""What GPUs do, imitated on a CPU."""

import types

import pytest
import torch
import transformers
from support import sentiment, tiny

import tokenproof
from tokenproof._attribution import integrated
from tokenproof._cluster import connection
from tokenproof._training import checkpoints

LOOP = {"epochs": 1, "batch_size": 16, "lr": 1e-2, "precision": "fp32", "progress": False}


class SmallDevice:
    """Runs out of memory in the backward pass of too many rows, once some gradients have been added."""

    def __init__(self, model, most_rows):
        self.most_rows, self.failures = most_rows, 0
        model.get_input_embeddings().register_forward_hook(self.watch)

    def watch(self, module, inputs, output):
        if output.requires_grad and len(output) > self.most_rows:
            output.register_hook(self.fail)

    def fail(self, gradient):
        self.failures += 1
        raise torch.OutOfMemoryError


@pytest.mark.parametrize("accumulated", [1, 2])
def test_training_goes_on_in_smaller_passes_to_the_same_weights(tmp_path, accumulated):
    def trained(most_rows):
        model, tokenizer = sentiment.untrained()
        device, rows = SmallDevice(model.double(), most_rows=99), []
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


def test_ig_does_not_blame_one_text_for_the_memory_that_its_batch_holds():
    model, tokenizer = tiny.build("bert")
    expected = tokenproof.explain((model, tokenizer), ["good film"] * 8, method="ig", steps=4)
    at = integrated._Line.at

    def crowded(self, points, rows):
        if len(self.e) > 2:
            raise torch.OutOfMemoryError
        return at(self, points, rows)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(integrated._Line, "at", crowded)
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


@pytest.mark.parametrize("has_cuda", [False, True])
def test_a_gpu_that_torch_cannot_use_gives_cpu_workers(monkeypatch, has_cuda):
    ray = types.SimpleNamespace(nodes=lambda: [{"Alive": True, "Resources": {"CPU": 8, "GPU": 1}}])
    monkeypatch.setattr(connection.Cluster, "submit", lambda self, function: function())
    monkeypatch.setattr(connection.Cluster, "result", lambda self, value: value)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: has_cuda)
    cluster = connection._cluster(ray, None, "auto")
    assert (cluster.gpus_each, cluster.workers) == ((1, 1) if has_cuda else (0, 2))
