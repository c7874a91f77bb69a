"""Each shortcut gives what the general route gives, and steps aside where it might not."""

import threading
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from support import tiny
from support.engine import GENERAL_METHODS, assert_close, raw_scores

import tokenproof
from tokenproof._attribution.engine import attribute
from tokenproof._attribution.integrated import AdaptivePath
from tokenproof._attribution.options import Options
from tokenproof._attribution.trace import Trace
from tokenproof._models.networks import hardware, packing, rectangles
from tokenproof._models.networks.families import FAMILIES
from tokenproof._models.networks.network import Network

PACKED = [name for name, family in FAMILIES.items() if family.layout]
TRAINABLE = [name for name, method in GENERAL_METHODS.items() if method.trainable_from]


def padded(tokenizer, side="right"):
    return dict(tokenizer(tiny.TEXTS, padding=True, padding_side=side, return_tensors="pt"))


@pytest.mark.parametrize("architecture", PACKED)
@pytest.mark.parametrize("adapter", [False, True], ids=["plain", "lora"])
def test_packing_keeps_scores_and_their_gradients(architecture, adapter):
    model, tokenizer = tiny.build(architecture, torch.float64)
    model = tiny.with_lora(model) if adapter else model
    fast = Network.of(model)
    assert fast.packed
    weights = [weight for weight in model.parameters() if weight.requires_grad]

    def everything(network):
        result = attribute(network, padded(tokenizer), TRAINABLE, None, Options(steps=2), order=2)
        loss = result.logits.sum() + sum(scores.square().sum() for scores in result.scores.values())
        gradients = torch.autograd.grad(loss, weights, materialize_grads=True)
        return [result.logits, *result.scores.values(), torch.cat([own.flatten() for own in gradients])]

    for found, expected in zip(everything(fast), everything(replace(fast, packed=None)), strict=True):
        assert_close(found.detach(), expected.detach(), 1e-9)


@pytest.mark.parametrize(("attention", "order"), [("sdpa", 0), ("eager", 0), ("eager", 2)])
@pytest.mark.parametrize("map_bytes", [1, 2**23], ids=["row by row", "whole runs"])
def test_runs_of_one_length_keep_scores_and_their_gradients(attention, order, map_bytes, monkeypatch):
    model, tokenizer = tiny.build("bert", torch.float64)
    model.set_attn_implementation(attention)
    texts = [tiny.TEXTS[0], tiny.TEXTS[0], tiny.TEXTS[1], tiny.TEXTS[0]]
    batch, fast = dict(tokenizer(texts, padding=True, return_tensors="pt")), Network.of(model)
    batch["input_ids"][1, 1] = batch["input_ids"][1, 2]
    runs, context = [], rectangles.Runs.context
    monkeypatch.setattr(rectangles, "_LEAST_PER_RUN", 1)
    monkeypatch.setattr(hardware, "map_bytes", lambda _: map_bytes)
    monkeypatch.setattr(rectangles.Runs, "context", lambda *a: runs.append(len(a[0]._shapes)) or context(*a))

    def everything(network):
        for method in ("saliency", "lrp", "attnlrp"):
            scores = attribute(network, batch, [method], None, Options(), order).scores[method]
            yield scores
            if order:
                yield from torch.autograd.grad(scores.square().sum(), fast.packed.layers[0][0].query.weight)

    for found, expected in zip(everything(fast), everything(replace(fast, packed=None)), strict=True):
        assert_close(found.detach(), expected.detach(), 1e-9)
    assert set(runs) == {4 if map_bytes == 1 else 3}


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_halves_side_by_side_give_the_stock_logits_and_hand_the_threads_back(mode, monkeypatch, request):
    model, tokenizer = tiny.build("bert", torch.float64)
    batch, seen, through = padded(tokenizer), {}, packing.PackedStack._through

    def noted(*arguments):
        seen[threading.get_ident()] = torch.get_num_threads(), torch.is_grad_enabled()
        return through(*arguments)

    monkeypatch.setattr(packing.PackedStack, "_through", noted)
    monkeypatch.setattr(hardware, "_FEWEST_TO_HALVE", 2)
    monkeypatch.setattr(hardware, "_LEAST_TO_HALVE", 1)
    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    torch.set_num_threads(2)
    with mode():
        assert_close(Network.of(model).logits(batch), model(**batch).logits, 1e-9)
    assert list(seen.values()) == [(1, False)] * 2
    assert torch.get_num_threads() == 2


def test_scores_that_are_only_read_keep_no_graph_to_the_earlier_layers_weights():
    model, tokenizer = tiny.build("bert")
    weight = model.bert.encoder.layer[0].output.dense.weight
    for order in (0, 1):
        logits = Trace(Network.of(model), padded(tokenizer), order=order).logits
        assert (torch.autograd.grad(logits.sum(), weight, allow_unused=True)[0] is not None) == bool(order)


@pytest.mark.parametrize(("layers", "groups", "inner"), [(4, 2, 1), (5, 3, 2)])
def test_alberts_groups_are_called_in_its_order(layers, groups, inner):
    sizes = {"num_hidden_layers": layers, "num_hidden_groups": groups, "inner_group_num": inner}
    model, tokenizer = tiny.build("albert", torch.float64, **sizes)
    network, batch = Network.of(model), padded(tokenizer)
    assert len(network.packed.layers) == layers * inner
    with torch.no_grad():
        assert_close(network.logits(batch), model(**batch).logits, 1e-9)


def test_no_linear_layer_sees_padding_and_the_last_computes_one_position(monkeypatch):
    model, tokenizer = tiny.build("bert")
    batch, seen, linear = padded(tokenizer), [], torch.nn.functional.linear
    monkeypatch.setattr(
        torch.nn.functional, "linear", lambda x, *rest: seen.append(len(x)) or linear(x, *rest)
    )
    Network.of(model).logits(batch)
    real, layers = int(batch["attention_mask"].sum()), model.config.num_hidden_layers
    assert real < batch["input_ids"].numel()
    assert seen == [real] * 6 * (layers - 1) + [len(tiny.TEXTS)] * 6


def test_every_weight_gets_a_gradient_as_ddp_requires():
    model, tokenizer = tiny.build("bert")
    Network.of(model).logits(padded(tokenizer)).sum().backward()
    assert [name for name, weight in model.named_parameters() if weight.grad is None] == []


@pytest.mark.parametrize("attention", ["eager", "sdpa"])
def test_a_callers_left_padding_gives_the_stock_logits(attention):
    model, tokenizer = tiny.build("bert", torch.float64)
    model.set_attn_implementation(attention)
    batch = padded(tokenizer, "left")
    with torch.no_grad():
        assert_close(Network.of(model).logits(batch), model(**batch).logits, 1e-9)


def hooked(model):
    model.bert.encoder.layer[0].attention.register_forward_hook(lambda _, __, out: (-out[0], *out[1:]))


def overridden(model):
    model.bert.pooler.forward = lambda states: states.mean(1)


def subclassed(model):
    class MeanPooler(torch.nn.Module):
        def forward(self, states):
            return states.mean(1)

    model.bert.pooler = MeanPooler()


def causal(model):
    model.config.is_decoder = True
    for layer in model.bert.encoder.layer:
        layer.attention.self.is_causal = True


@pytest.mark.parametrize("alter", [hooked, overridden, subclassed, causal])
def test_an_altered_model_is_run_as_it_is(alter):
    model, tokenizer = tiny.build("bert", torch.float64)
    inputs = tokenizer(tiny.TEXTS[0], return_tensors="pt")
    stock = model(**inputs).logits[0].detach()
    alter(model)
    altered = model(**inputs).logits[0].detach()
    assert not torch.allclose(stock, altered)
    assert_close(raw_scores(model, tokenizer, tiny.TEXTS[:1], ["saliency"])[0].logits, altered, 1e-9)


def test_dropout_in_the_layers_is_not_skipped():
    model, tokenizer = tiny.build("bert", hidden_dropout_prob=0.5)
    model.bert.encoder.train()
    network, batch = Network.of(model), padded(tokenizer)
    assert not torch.equal(network.logits(batch), network.logits(batch))


def test_adaptive_points_find_a_sharp_rise_and_give_it_to_its_token():
    """f is a step that one token causes, on a slope that another causes."""
    path = AdaptivePath(1e-4, 200)
    while alphas := path.wanted():
        for alpha in alphas:
            step = np.tanh(500 * (alpha - 0.3))
            path.add(alpha, step + alpha**2, np.array([500 * (1 - step**2), 2 * alpha]))
    assert path.scores == pytest.approx([2, 1], abs=3e-4)
    assert path.points < 80


def test_adaptive_points_stop_at_a_jump_that_has_no_slope():
    path = AdaptivePath(0.01, 4096)
    while alphas := path.wanted():
        for alpha in alphas:
            path.add(alpha, float(alpha > 0.3), np.zeros(1))
    assert (path.scores.sum(), path.change) == (0, 1)
    assert path.points < 60


@pytest.mark.parametrize("architecture", ["bert", "gpt2", "xlnet"])
def test_ig_with_a_tolerance_nears_the_integral_in_fewer_points(architecture):
    model, tokenizer = tiny.build(architecture, torch.float64)
    options = {"baseline": "pad" if tokenizer.pad_token_id is not None else "zero", "steps": 256}
    exact = raw_scores(model, tokenizer, tiny.TEXTS, ["ig"], **options)
    for found, dense in zip(
        raw_scores(model, tokenizer, tiny.TEXTS, ["ig"], tolerance=1e-4, **options), exact, strict=True
    ):
        assert_close(found.scores["ig"], dense.scores["ig"], 5e-3)
        assert abs(found.scores["ig"].sum() - dense.diagnostics["change"]) <= 1e-4 * abs(
            dense.diagnostics["change"]
        )
        assert found.diagnostics["steps"] < 128


def test_a_tolerance_that_the_steps_cannot_meet_is_reported():
    with pytest.warns(tokenproof.TokenproofWarning, match=r"more than 1e-07%\. Raise `steps`, or"):
        (row,) = tokenproof.explain(tiny.build("bert"), tiny.TEXTS[:1], method="ig", tolerance=1e-9, steps=12)
    assert row.steps == 11
    with pytest.raises(tokenproof.InputError, match="more `steps`"):
        tokenproof.explain(tiny.build("bert"), tiny.TEXTS, method="ig", tolerance=0.1, steps=8)


@pytest.mark.parametrize("method", ["gae", "ig", "occlusion"])
def test_passes_shrink_when_the_device_runs_out_of_memory(method):
    model, tokenizer = tiny.build("bert", torch.float64)
    texts, most_rows = tiny.TEXTS * 3, 2
    expected = raw_scores(model, tokenizer, texts, [method])

    def small_device(module, inputs):
        if len(inputs[0]) > most_rows:
            raise torch.OutOfMemoryError

    model.classifier.register_forward_pre_hook(small_device)
    for found, own in zip(raw_scores(model, tokenizer, texts, [method]), expected, strict=True):
        assert_close(found.scores[method], own.scores[method], 1e-9)
    most_rows = 0
    with pytest.raises(tokenproof.InputError, match="--max-length"):
        raw_scores(model, tokenizer, texts, [method])
