"""The loss's gradient, against finite differences and against the formulas with their gradients held."""

import numpy as np
import pytest
import torch
from support import tiny
from support.batches import batch_of
from support.engine import GENERAL_METHODS, assert_close

from tokenproof import ExplanationLoss
from tokenproof._training.losses import LOSSES

TRAINABLE = [name for name, method in GENERAL_METHODS.items() if method.trainable_from]


def slope_by_autograd_and_by_differences(model, batch, loss, step=1e-6):
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    torch.manual_seed(1)
    direction = [torch.randn_like(weight) for weight in weights]
    gradients = torch.autograd.grad(loss(model, batch).explanation, weights, allow_unused=True)
    by_autograd = sum((g * d).sum() for g, d in zip(gradients, direction, strict=True) if g is not None)

    values = []
    with torch.no_grad():
        for distance in (step, -2 * step):
            for weight, d in zip(weights, direction, strict=True):
                weight += distance * d
            values.append(loss(model, batch).explanation)
    return by_autograd.item(), ((values[0] - values[1]) / (2 * step)).item()


@pytest.fixture
def no_rounding_to_float32(monkeypatch):
    """Llama and ModernBERT cast to float32 inside, which would drown a finite difference."""
    monkeypatch.setattr(torch, "float32", torch.float64)
    monkeypatch.setattr(torch, "float", torch.float64)
    monkeypatch.setattr(torch.Tensor, "float", torch.Tensor.double)


@pytest.mark.usefixtures("no_rounding_to_float32")
@pytest.mark.parametrize("architecture", tiny.ARCHITECTURES)
@pytest.mark.parametrize("method", TRAINABLE)
def test_second_order_gradient_matches_finite_differences(architecture, method):
    model, tokenizer = tiny.build(architecture, torch.float64)
    loss = ExplanationLoss(method, direction="raise", loss="mse", steps=3)
    found, expected = slope_by_autograd_and_by_differences(model, batch_of(model, tokenizer), loss, 1e-7)
    assert abs(expected) > 1e-3
    assert found == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("architecture", ["attention-only", "albert", "bert", "distilbert"])
def test_second_order_gradient_of_their_gae_matches_finite_differences(architecture):
    model, tokenizer = tiny.build(architecture, torch.float64)
    loss = ExplanationLoss("gae-paper", direction="raise", loss="mse")
    found, expected = slope_by_autograd_and_by_differences(model, batch_of(model, tokenizer), loss, 1e-7)
    assert abs(expected) > 1e-3
    assert found == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(("direction", "name"), [(d, name) for d, table in LOSSES.items() for name in table])
@pytest.mark.parametrize("adapter", [False, True], ids=["plain", "lora"])
def test_every_loss_over_several_methods_matches_finite_differences(direction, name, adapter):
    model, tokenizer = tiny.build("bert", torch.float64)
    batch = batch_of(model, tokenizer)
    model = tiny.with_lora(model) if adapter else model
    loss = ExplanationLoss(["gae", "lrp", "attnlrp"], direction=direction, loss=name)
    found, expected = slope_by_autograd_and_by_differences(model, batch, loss)
    assert abs(expected) > 1e-3
    assert found == pytest.approx(expected, rel=1e-4)


@pytest.mark.usefixtures("no_rounding_to_float32")
@pytest.mark.parametrize("architecture", tiny.ARCHITECTURES)
def test_the_rules_leave_the_task_gradient_alone(architecture):
    model, tokenizer = tiny.build(architecture, torch.float64)
    batch, weights = batch_of(model, tokenizer), list(model.parameters())
    with_rules, plain = (
        torch.autograd.grad(loss(model, batch).task, weights, materialize_grads=True)
        for loss in (ExplanationLoss(["lrp", "attnlrp"]), ExplanationLoss(weight=0))
    )
    assert_close(torch.cat([g.flatten() for g in with_rules]), torch.cat([g.flatten() for g in plain]), 1e-5)


def test_first_order_lrp_reaches_only_the_embeddings():
    model, tokenizer = tiny.build("bert")
    ExplanationLoss("lrp", order=1)(model, batch_of(model, tokenizer)).explanation.backward()
    reached = {
        name for name, weight in model.named_parameters() if weight.grad is not None and weight.grad.any()
    }
    assert reached == {name for name, _ in model.named_parameters() if ".embeddings." in name}


def test_first_order_gae_holds_the_gradient_of_attention_constant():
    model, tokenizer = tiny.build("bert", torch.float64)
    batch = batch_of(model, tokenizer, tiny.TEXTS[:1])
    weight = model.bert.encoder.layer[0].attention.self.query.weight
    loss = ExplanationLoss("gae", loss="top-k", order=1, normalize=False)
    (found,) = torch.autograd.grad(loss(model, batch).explanation, weight)

    model.set_attn_implementation("eager")
    output = model(batch["input_ids"], output_attentions=True)
    log_odds = output.logits.softmax(-1)[0, batch["labels"][0]].logit()
    held = torch.autograd.grad(log_odds, output.attentions, retain_graph=True)
    R = torch.eye(batch["input_ids"].shape[1], dtype=torch.float64)
    for A, dA in zip(output.attentions, held, strict=True):
        R = R + (A * dA)[0].relu().mean(0) @ R
    (expected,) = torch.autograd.grad(R[0][batch["target_mask"][0].bool()].abs().mean(), weight)
    assert_close(found, expected, 1e-9)


@pytest.mark.parametrize("method", TRAINABLE)
@pytest.mark.parametrize("bf16", [False, True])
def test_the_penalty_alone_moves_the_weights_downhill(method, bf16):
    model, tokenizer = tiny.build("bert")
    batch, loss = batch_of(model, tokenizer), ExplanationLoss(method, steps=3, bf16=bf16)
    optimizer = torch.optim.Adam(model.parameters(), 3e-3)
    history = []
    for _ in range(15):
        optimizer.zero_grad()
        history.append(loss(model, batch).explanation)
        history[-1].backward()
        optimizer.step()
    assert np.isfinite(history[-1].item())
    assert history[-1] < 0.8 * history[0]
