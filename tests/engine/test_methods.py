"""The suite that every method inherits, on every architecture."""

import copy

import numpy as np
import pytest
import torch
from captum.attr import InputXGradient, IntegratedGradients, Saliency
from support import tiny
from support.engine import GENERAL_METHODS, STEPS, assert_close, raw_scores
from support.reference import Reference

every_architecture = pytest.mark.parametrize("architecture", tiny.ARCHITECTURES)
every_method = pytest.mark.parametrize("method", GENERAL_METHODS)

# Llama's norms and the rotary families' softmax round to float32 whatever the model's type.
TOLERANCE = 1e-5
PAIR = ("the plot is dull", "it was not bad!")


@every_architecture
@every_method
@pytest.mark.parametrize("adapter", [False, True], ids=["plain", "lora"])
def test_scores_follow_the_formula_and_logits_the_stock_model(architecture, method, adapter):
    model, tokenizer = tiny.build(architecture, torch.float64)
    if adapter:
        model = tiny.with_lora(model)
    texts = [tiny.TEXTS[0], tiny.TEXTS[1], PAIR]
    for text, found in zip(texts, raw_scores(model, tokenizer, texts, [method]), strict=True):
        reference = Reference(model, tokenizer, *([text] if isinstance(text, str) else text))
        assert_close(found.logits, reference.logits, TOLERANCE)
        assert_close(found.scores[method], reference.scores(method, STEPS), TOLERANCE)


@every_architecture
@every_method
def test_a_batch_equals_its_texts_in_any_order_and_padding_side(architecture, method):
    model, tokenizer = tiny.build(architecture)
    alone = [raw_scores(model, tokenizer, [text], [method], batch_size=1)[0] for text in tiny.TEXTS]
    for side, order in (("left", [0, 1, 2]), ("right", [2, 0, 1])):
        tokenizer.padding_side = side
        together = raw_scores(model, tokenizer, [tiny.TEXTS[i] for i in order], [method])
        for i, found in zip(order, together, strict=True):
            assert_close(found.logits, alone[i].logits, 1e-4)
            assert_close(found.scores[method], alone[i].scores[method], 1e-3)


@every_architecture
def test_methods_that_share_a_forward_pass_do_not_disturb_each_other(architecture):
    model, tokenizer = tiny.build(architecture, torch.float64)
    (together,) = raw_scores(model, tokenizer, tiny.TEXTS[:1], list(GENERAL_METHODS))
    for method in GENERAL_METHODS:
        (alone,) = raw_scores(model, tokenizer, tiny.TEXTS[:1], [method])
        assert_close(together.scores[method], alone.scores[method], TOLERANCE)


@every_architecture
def test_gradient_methods_match_captum(architecture):
    model, tokenizer = tiny.build(architecture, torch.float64)
    (found,) = raw_scores(model, tokenizer, tiny.TEXTS[:1], ["ig", "saliency", "grad-x-input"], steps=12)
    reference = Reference(model, tokenizer, tiny.TEXTS[0])
    e = model.get_input_embeddings()(reference.inputs["input_ids"]).detach().requires_grad_()

    def f(batch):
        return torch.stack([reference.run(e=row)[0] for row in batch])

    captum = {
        "ig": IntegratedGradients(f).attribute(e, n_steps=12, method="gausslegendre"),
        "saliency": Saliency(f).attribute(e),
        "grad-x-input": InputXGradient(f).attribute(e),
    }
    for method, expected in captum.items():
        assert_close(found.scores[method], expected[0].sum(-1).detach(), TOLERANCE)


@every_architecture
@pytest.mark.parametrize("method", [name for name, method in GENERAL_METHODS.items() if method.uses_gradient])
def test_the_logit_can_replace_the_log_odds(architecture, method):
    model, tokenizer = tiny.build(architecture, torch.float64)
    (found,) = raw_scores(model, tokenizer, tiny.TEXTS[:1], [method], log_odds=False)
    expected = Reference(model, tokenizer, tiny.TEXTS[0], log_odds=False).scores(method, STEPS)
    assert_close(found.scores[method], expected, TOLERANCE)


@every_architecture
def test_lrp_conserves_the_logit_of_a_bias_free_relu_network(architecture, monkeypatch):
    names = (
        "hidden_act",
        "activation",
        "activation_function",
        "ff_activation",
        "pooler_hidden_act",
        "conv_act",
    )
    relu = dict.fromkeys((*names, "hidden_activation", "classifier_activation", "summary_activation"), "relu")
    model, tokenizer = tiny.build(architecture, torch.float64, **relu)
    monkeypatch.setattr(torch, "tanh", torch.relu)  # the poolers' tanh is not in the config
    if architecture == "electra":
        model.classifier.activation = torch.nn.ReLU()
    for name, module in model.named_modules():
        if getattr(module, "bias", None) is not None:
            torch.nn.init.zeros_(module.bias)
        if name.endswith(".mlp") and architecture.startswith(("llama", "modernbert")):
            # A gate multiplies two signals, so it is not a ReLU network: keep its one branch constant.
            act = getattr(module, "act_fn", None) or module.act
            act.register_forward_hook(lambda module, inputs, output: output.detach())

    (found,) = raw_scores(model, tokenizer, tiny.TEXTS[:1], ["lrp"], log_odds=False)
    assert_close(found.scores["lrp"].sum(), found.logits.max(), TOLERANCE)


def test_attnlrp_does_not_double_the_relevance_that_passes_a_gate():
    """With the attention's output silenced, a Llama is gated MLPs and norms alone, and conserves."""
    model, tokenizer = tiny.build("llama", torch.float64)
    for layer in model.model.layers:
        torch.nn.init.zeros_(layer.self_attn.o_proj.weight)
    (found,) = raw_scores(model, tokenizer, tiny.TEXTS[:1], ["attnlrp"], log_odds=False)
    assert_close(found.scores["attnlrp"].sum(), found.logits.max(), TOLERANCE)


@pytest.mark.parametrize("baseline", ["zero", "mask", "pad"])
def test_ig_reports_its_completeness_error(baseline):
    model, tokenizer = tiny.build("bert", torch.float64)
    reference = Reference(model, tokenizer, tiny.TEXTS[0])
    ids = reference.inputs["input_ids"][0].clone()
    if baseline != "zero":
        ids[1:-1] = getattr(tokenizer, f"{baseline}_token_id")
    start = model.get_input_embeddings()(ids) * (baseline != "zero")
    change = (reference.log_odds(reference.logits) - reference.run(e=start)[0]).item()

    few, many = (
        raw_scores(model, tokenizer, tiny.TEXTS, ["ig"], baseline=baseline, steps=steps)[0]
        for steps in (2, 64)
    )
    assert few.diagnostics["completeness_error"] == pytest.approx(abs(few.scores["ig"].sum() - change))
    assert few.diagnostics["completeness_error"] > 1e-5
    assert many.scores["ig"].sum() == pytest.approx(change, abs=1e-8)


@every_architecture
@every_method
def test_bf16_stays_near_fp32(architecture, method):
    model, tokenizer = tiny.build(architecture)
    exact, rounded = (
        raw_scores(model, tokenizer, tiny.TEXTS[2:], [method], precision=p)[0].scores[method]
        for p in ("fp32", "bf16")
    )
    assert rounded.dtype == np.float32
    assert not np.array_equal(exact, rounded)
    assert np.corrcoef(exact, rounded)[0, 1] > 0.9


def state_of(model, tokenizer):
    modules = list(model.modules())
    return {
        "weights": [weight.tolist() for weight in model.state_dict().values()],
        "flags": [weight.requires_grad for weight in model.parameters()],
        "gradients": [None if weight.grad is None else weight.grad.tolist() for weight in model.parameters()],
        "modes": [module.training for module in modules],
        "hooks": [(len(m._forward_hooks), len(m._forward_pre_hooks), "forward" in vars(m)) for m in modules],
        "config": copy.deepcopy(vars(model.config)),
        "random": torch.get_rng_state().tolist(),
        "tokenizer": (
            tokenizer.backend_tokenizer.to_str(),
            tokenizer.backend_tokenizer.encode_special_tokens,
        ),
    }


@every_architecture
@every_method
def test_the_model_is_left_as_it_was_even_after_an_error(architecture, method):
    model, tokenizer = tiny.build(architecture)
    expected = raw_scores(model, tokenizer, tiny.TEXTS, [method])
    model.train()
    model.get_input_embeddings().eval().requires_grad_(False)
    last_weight = list(model.parameters())[-1]
    last_weight.grad = torch.ones_like(last_weight)
    before = state_of(model, tokenizer)

    found = raw_scores(model, tokenizer, tiny.TEXTS, [method])
    assert state_of(model, tokenizer) == before
    assert all(
        np.array_equal(a.scores[method], b.scores[method]) for a, b in zip(found, expected, strict=True)
    )

    with model.register_forward_hook(lambda *_: 1 / 0), pytest.raises(ZeroDivisionError):
        raw_scores(model, tokenizer, tiny.TEXTS, [method])
    assert state_of(model, tokenizer) == before
