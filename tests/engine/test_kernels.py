import pytest
import torch
import torch.nn.functional as F
from support import tiny
from support.engine import assert_close, scores_of

import tokenproof
from tokenproof._models.networks import hardware


@pytest.fixture
def convolutions(monkeypatch):
    """Every linear layer goes the fast way, on any processor."""
    calls, real = [], hardware._linear
    monkeypatch.setattr(hardware, "_linear", lambda *args: calls.append(1) or real(*args))
    for name, value in {"_mkl_is_slow": lambda: True, "_FEWEST_ROWS": 1, "_LEAST_WEIGHTS": 1}.items():
        monkeypatch.setattr(hardware, name, value)
    return calls


def test_a_convolution_has_a_linear_layers_value_and_first_two_derivatives():
    generator = torch.Generator().manual_seed(0)
    inputs = [
        torch.randn(shape, generator=generator).double().requires_grad_() for shape in ((2, 3, 4), (5, 4), 5)
    ]
    torch.testing.assert_close(hardware._linear(*inputs), F.linear(*inputs))
    assert torch.autograd.gradgradcheck(hardware._linear, inputs)


@pytest.mark.parametrize("name", [*tiny.ARCHITECTURES, "lstm-attention"])
def test_scores_do_not_depend_on_the_kernel(name, convolutions, monkeypatch):
    model, method = tiny.build(name), "saliency" if "lstm" in name else "attnlrp"
    fast = tokenproof.explain(model, tiny.TEXTS, method=method)
    assert convolutions
    monkeypatch.setattr(hardware, "_mkl_is_slow", lambda: False)
    for a, b in zip(fast, tokenproof.explain(model, tiny.TEXTS, method=method), strict=True):
        assert_close(scores_of(a), scores_of(b), 1e-3)
