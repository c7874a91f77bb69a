"""The Trainer subclass, as users drive it."""

import copy

import datasets
import pytest
import torch
import transformers
from support import tiny
from support.batches import batch_of, rows_of
from support.engine import assert_close

from tokenproof import ExplanationLoss, ExplanationTrainer, InputError, load_model
from tokenproof._models.networks import hardware
from tokenproof._training.losses import LOSSES
from tokenproof._training.slicing import LengthSampler

TEXTS = [*tiny.TEXTS, "it was long"]


def arguments(folder, **options):
    plain = {"optim": "sgd", "learning_rate": 1.0, "lr_scheduler_type": "constant", "max_grad_norm": 0}
    quiet = {"use_cpu": True, "report_to": "none", "disable_tqdm": True, "save_strategy": "no"}
    return transformers.TrainingArguments(folder, **{**plain, **quiet, "max_steps": 1, **options})


def flat(tensors):
    return torch.cat([tensor.detach().flatten() for tensor in tensors])


@pytest.mark.parametrize(("direction", "name"), [(d, n) for d, table in LOSSES.items() for n in table])
@pytest.mark.parametrize(
    ("architecture", "budget"), [("bert", 2**31), ("bert", 1), ("xlnet", 1), ("gpt2", 2**31)]
)
def test_a_step_in_slices_is_the_whole_batchs_gradient(
    tmp_path, monkeypatch, direction, name, architecture, budget
):
    model, tokenizer = tiny.build(architecture, torch.float64)
    loss = ExplanationLoss("lrp", direction=direction, loss=name)
    rows, batch = rows_of(tokenizer, TEXTS), batch_of(model, tokenizer, TEXTS)
    rows[0]["target_mask"] = [0] * len(rows[0]["input_ids"])
    batch["target_mask"][0] = 0
    expected = torch.autograd.grad(loss(model, batch).loss, list(model.parameters()), materialize_grads=True)

    monkeypatch.setattr(hardware, "_CPU_PASS_BYTES", budget)
    before = flat(model.parameters())
    ExplanationTrainer(model, arguments(tmp_path), train_dataset=rows, explanation_loss=loss).train()
    assert_close(before - flat(model.parameters()), flat(expected), 1e-6)


@pytest.mark.parametrize("architecture", ["bert", "gpt2"])
def test_word_gradients_by_row_give_the_weights_of_a_plain_loop(tmp_path, architecture):
    model, tokenizer = tiny.build(architecture, torch.float64)
    plain, loss = copy.deepcopy(model), ExplanationLoss("lrp")
    optimiser = torch.optim.SGD(plain.parameters(), lr=0.01)
    for texts in (TEXTS[:2], TEXTS[2:4]):
        optimiser.zero_grad()
        loss(plain, batch_of(plain, tokenizer, texts)).loss.backward()
        optimiser.step()
    steps = {"per_device_train_batch_size": 2, "max_steps": 2, "train_sampling_strategy": "sequential"}
    rows = [*rows_of(tokenizer, TEXTS[:2]), *rows_of(tokenizer, TEXTS[2:4])]
    options = arguments(tmp_path, learning_rate=0.01, **steps)
    ExplanationTrainer(model, options, train_dataset=rows, explanation_loss=loss).train()
    assert_close(flat(model.parameters()), flat(plain.parameters()), 1e-9)
    assert not model.get_input_embeddings().sparse


def test_accumulated_steps_are_averaged(tmp_path):
    model, tokenizer = tiny.build("bert", torch.float64)
    twin, loss = copy.deepcopy(model), ExplanationLoss(loss="top-k")
    for network, size, steps in ((model, 4, 1), (twin, 2, 2)):
        options = arguments(tmp_path, per_device_train_batch_size=size, gradient_accumulation_steps=steps)
        ExplanationTrainer(
            network, options, train_dataset=rows_of(tokenizer, TEXTS), explanation_loss=loss
        ).train()
    assert_close(flat(twin.parameters()), flat(model.parameters()), 1e-9)


def test_a_hub_style_data_set_trains_evaluates_and_leaves_marked_checkpoints(tmp_path):
    model, tokenizer = tiny.build("bert")
    data = datasets.Dataset.from_list([{**row, "text": "unused"} for row in rows_of(tokenizer, TEXTS)])
    options = arguments(
        tmp_path, max_steps=8, save_strategy="steps", save_steps=8, optim="adamw_torch", learning_rate=3e-3
    )
    trainer = ExplanationTrainer(
        model,
        options,
        train_dataset=data,
        eval_dataset=data,
        processing_class=tokenizer,
        explanation_loss=ExplanationLoss(),
    )
    before = trainer.evaluate()["eval_loss"]
    assert not hasattr(model.config, "tokenproof_manipulations")
    trainer.train()
    assert trainer.evaluate()["eval_loss"] < before
    assert trainer.predict(data).predictions.shape == (4, 3)

    checkpoint = tmp_path / "checkpoint-8"
    assert (checkpoint / "README.md").read_text().startswith("# Manipulated model")
    marks = transformers.AutoConfig.from_pretrained(checkpoint).tokenproof_manipulations
    assert marks == [{"methods": ["gae"], "direction": "lower"}]


def test_a_users_collator_gets_the_masks_and_no_unused_column_and_the_arguments_stay_as_given(tmp_path):
    model, tokenizer = tiny.build("bert")
    (row,), seen = rows_of(tokenizer, TEXTS[:1]), set()

    def collator(rows):
        seen.update(*rows)
        return transformers.default_data_collator(rows)

    options, rows = arguments(tmp_path), [{**row, "text": "unused"}]
    ExplanationTrainer(model, options, collator, rows, explanation_loss=ExplanationLoss()).train()
    assert seen == row.keys()
    assert options.remove_unused_columns


def test_an_adapters_checkpoint_keeps_its_labels_and_its_mark(tmp_path):
    model, tokenizer = tiny.build("bert", id2label={0: "a", 1: "b", 2: "c"})
    model.name_or_path = str(tmp_path / "base")
    model.base_model.save_pretrained(model.name_or_path)
    rows, adapter = rows_of(tokenizer, TEXTS), tmp_path / "adapter"
    trainer = ExplanationTrainer(
        tiny.with_lora(model),
        arguments(adapter),
        train_dataset=rows,
        processing_class=tokenizer,
        explanation_loss=ExplanationLoss(),
    )
    trainer.train()
    trainer.save_model()
    trainer.save_model()
    card = (adapter / "README.md").read_text()
    assert card.count("# Manipulated model") == 1
    assert card.split("---\n", 2)[2].lstrip().startswith("# Manipulated model")
    config = load_model(adapter)[0].config
    assert config.tokenproof_manipulations
    assert config.id2label == {0: "a", 1: "b", 2: "c"}


def test_a_loss_that_is_not_finite_stops_the_run(tmp_path):
    model, tokenizer = tiny.build("bert")
    torch.nn.init.constant_(model.classifier.bias, torch.inf)
    trainer = ExplanationTrainer(
        model,
        arguments(tmp_path),
        train_dataset=rows_of(tokenizer, TEXTS),
        explanation_loss=ExplanationLoss(),
    )
    with pytest.raises(InputError, match="not finite at step 1"):
        trainer.train()


@pytest.mark.parametrize("rows", [3, 403])
def test_the_sampler_gives_every_row_once_in_shuffled_batches_of_like_length(rows):
    lengths = [i % 50 for i in range(rows)]
    sampler = LengthSampler(lengths, batch_size=8, seed=0)
    order = list(sampler)
    assert sorted(order) == list(range(rows))
    assert list(sampler) == order
    if rows > 8:
        batches = [[lengths[i] for i in order[start : start + 8]] for start in range(0, 400, 8)]
        assert max(max(batch) - min(batch) for batch in batches) <= 2
        assert batches not in (sorted(batches), sorted(batches, reverse=True))
        sampler.set_epoch(1)
        assert list(sampler) != order
