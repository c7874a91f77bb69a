"""The int8 pass is near the full one, leaves the model alone, and steps aside where it would not serve."""

import copy

import numpy as np
import pytest
import torch
from support import tiny
from support.engine import assert_close

from tokenproof._attribution.engine import attribute
from tokenproof._attribution.options import Options
from tokenproof._data.examples import Example
from tokenproof._models.networks import hardware, rough
from tokenproof._models.networks.families import FAMILIES
from tokenproof._models.networks.sources import classifier_of
from tokenproof._models.settings import ModelSettings

pytestmark = pytest.mark.skipif(not hardware.has_vnni(), reason="the processor has no VNNI")

EXAMPLES = [Example(i, text) for i, text in enumerate(tiny.TEXTS)]


@pytest.fixture
def any_width(monkeypatch):
    assert rough.has_int8()
    monkeypatch.setattr(rough, "_LEAST_WIDTH", 1)


def opened(model, tokenizer):
    return classifier_of("tiny", model, tokenizer, ModelSettings())


def assert_near(fast, full):
    found, expected = fast.logits(EXAMPLES), full.logits(EXAMPLES)
    assert 1e-6 < np.abs(found - expected).max() / np.abs(expected).max() < 0.05


@pytest.mark.parametrize("architecture", [name for name, family in FAMILIES.items() if family.layout])
def test_it_is_near_the_full_pass_and_changes_nothing(architecture, any_width):
    model, tokenizer = tiny.build(architecture)
    full, weights = opened(model, tokenizer), copy.deepcopy(model.state_dict())
    before = full.logits(EXAMPLES)
    assert (full.rough().precision, full.precision) == ("int8", "fp32")
    assert_near(full.rough(), full)
    assert np.array_equal(full.logits(EXAMPLES), before)
    torch.testing.assert_close(model.state_dict(), weights, rtol=0, atol=0)


def negated(weight):
    with torch.no_grad():
        weight.neg_()


def stepped(weight):
    """A fused optimiser does not count up the tensor's version."""
    weight.grad = weight.detach().clone()
    torch.optim.AdamW([weight], lr=0.5, fused=True).step()


@pytest.mark.parametrize("change", [negated, stepped])
def test_it_follows_changed_weights(change, any_width):
    model, tokenizer = tiny.build("bert")
    full = opened(model, tokenizer)
    fast, before = full.rough(), full.logits(EXAMPLES)
    change(model.bert.encoder.layer[0].output.dense.weight)
    assert np.abs(full.logits(EXAMPLES) - before).max() > 0.1 * np.abs(before).max()
    assert_near(fast, full)


def test_gradients_are_never_rounded(any_width):
    model, tokenizer = tiny.build("bert")
    full, batch = opened(model, tokenizer), dict(tokenizer(tiny.TEXTS, padding=True, return_tensors="pt"))
    found, expected = (
        attribute(one.network, batch, ["saliency"], None, Options()).scores["saliency"]
        for one in (full.rough(), full)
    )
    assert_close(found, expected, 1e-6)


@torch.no_grad()
def test_a_huge_channel_or_token_does_not_blur_the_others():
    torch.manual_seed(0)
    linear, x = torch.nn.Linear(256, 64), torch.randn(40, 256)
    x[:, 7] *= 1000
    peaks = x.abs().amax(0)
    x[3] *= 1000
    x[5] = 0
    errors = linear(x) - rough._RoughLinear(linear, peaks)(given := x.clone())
    assert torch.equal(given, x)
    assert errors[4:].abs().max() < 0.03


def test_without_int8_or_width_it_is_the_model_itself(monkeypatch):
    narrow = opened(*tiny.build("bert"))
    assert narrow.rough() is narrow
    monkeypatch.setattr(rough, "_LEAST_WIDTH", 1)
    for other in (opened(*tiny.build("gpt2")), opened(*tiny.build("bert", torch.float64)), narrow.in_bf16()):
        assert other.rough() is other
    monkeypatch.setattr(rough, "has_int8", lambda: False)
    full = opened(*tiny.build("bert"))
    assert full.rough() is full


def test_a_model_that_rounding_throws_off_is_run_in_full(any_width):
    model, tokenizer = tiny.build("bert")
    model.classifier.weight.data *= 1e4
    full = opened(model, tokenizer)
    assert full.rough() is full
