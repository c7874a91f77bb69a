"""Every method explains the decision, also where each class has a pass of its own."""

import numpy as np
import pytest
import torch
from support import tiny
from support.engine import assert_close, scores_of
from transformers import pipeline

import tokenproof
from tokenproof._probing.methods import NAMES

TEXT = "the film was not good"
WORDS = slice(1, 6)
LABELS = ["music", "plot", "a long ending"]
NLI = {"contradiction": 0, "entailment": 1, "neutral": 2}


def explain(model, method, **options):
    options = {"steps": 32, "baseline": "mask", **options}
    return tokenproof.explain(model, text=TEXT, method=method, **options)[0]


def nli():
    return tiny.build("bert", torch.float64, label2id=NLI, id2label=dict(enumerate(NLI)))


def zero_shot(model, tokenizer):
    return pipeline(
        "zero-shot-classification",
        model=model,
        tokenizer=tokenizer,
        device="cpu",
        candidate_labels=LABELS,
        hypothesis_template="it is {}",
    )


class ByHand:
    """The log-odds of "plot", as one function of the text's embeddings."""

    def __init__(self):
        self.model, self.tokenizer = nli()
        self.model.set_attn_implementation("eager")
        self.embed = self.model.get_input_embeddings()
        self.pairs = [self.tokenizer(TEXT, f"it is {label}", return_tensors="pt") for label in LABELS]
        self.e = self.embed(self.pairs[0].input_ids)[0, WORDS].detach().requires_grad_()

    def f(self, e):
        self.outputs = []
        for pair in self.pairs:
            whole = self.embed(pair.input_ids).clone()
            whole[0, WORDS] = e
            self.outputs.append(
                self.model(inputs_embeds=whole, token_type_ids=pair.token_type_ids, output_attentions=True)
            )
        p = torch.stack([output.logits[0, 1] for output in self.outputs]).softmax(0)[1]
        return (p / (1 - p)).log()

    def gradient(self, e):
        return torch.autograd.grad(self.f(e), e)[0]

    def gae(self):
        f, scores = self.f(self.e), 0
        for output in self.outputs:
            R = torch.eye(output.attentions[0].shape[-1], dtype=torch.float64)
            for A in output.attentions:
                R = R + (A * torch.autograd.grad(f, A, retain_graph=True)[0]).relu()[0].mean(0) @ R
            scores = scores + R[0, WORDS]
        return scores

    def ig(self):
        b = self.embed.weight[self.tokenizer.mask_token_id].detach()
        nodes, weights = np.polynomial.legendre.leggauss(32)
        path = [
            w / 2 * self.gradient(b + (x + 1) / 2 * (self.e - b)) for x, w in zip(nodes, weights, strict=True)
        ]
        return ((self.e - b) * sum(path)).sum(-1)


@pytest.mark.parametrize(
    ("method", "formula"),
    [
        ("grad-x-input", lambda hand: (hand.e * hand.gradient(hand.e)).sum(-1)),
        ("saliency", lambda hand: hand.gradient(hand.e).abs().sum(-1)),
        ("gae", ByHand.gae),
        ("ig", ByHand.ig),
    ],
)
def test_a_zero_shot_classs_log_odds_are_traced_through_every_hypothesis(method, formula):
    hand, row = ByHand(), explain(zero_shot(*nli()), method, target="plot")
    assert_close(scores_of(row), formula(hand).detach(), 1e-5)
    assert row.output == pytest.approx(hand.f(hand.e).item(), abs=1e-6)


@pytest.mark.parametrize("tolerance", [None, 1e-3])
def test_a_zero_shot_texts_ig_scores_sum_to_the_change_in_log_odds(tolerance):
    hand = ByHand()
    row = explain(zero_shot(*nli()), "ig", target="plot", tolerance=tolerance, steps=64)
    change = (hand.f(hand.e) - hand.f(hand.embed.weight[hand.tokenizer.mask_token_id])).item()
    assert sum(scores_of(row)) == pytest.approx(change, rel=1e-3)
    assert row.completeness_error == pytest.approx(abs(sum(scores_of(row)) - change), abs=1e-6)


def test_a_zero_shot_classs_attention_is_that_of_its_own_hypothesis():
    row = explain(zero_shot(*nli()), "attention", target="plot")
    assert_close(scores_of(row), scores_of(explain(nli(), "attention", pair="it is plot"))[:5], 1e-6)


@pytest.mark.parametrize("method", ["saliency", "ig", "lrp"])
def test_a_zero_shot_logit_is_traced_through_one_pass(method):
    row = explain(zero_shot(*nli()), method, target="plot", log_odds=False)
    pair = explain(nli(), method, pair="it is plot", target="entailment", log_odds=False)
    assert row.output == pytest.approx(pair.output, abs=1e-6)
    if method != "ig":  # in a pair, both texts leave the baseline
        assert_close(scores_of(row), scores_of(pair)[:5], 1e-6)


def with_shifted_head(model, tokenizer):
    """Every logit gains the same function of the pooled state."""
    with torch.no_grad():
        model.classifier.weight += 3 * torch.randn(16, generator=torch.Generator().manual_seed(1))
    return model, tokenizer


@pytest.mark.parametrize("method", NAMES)
def test_a_shift_of_every_logit_changes_no_score(method):
    plain, shifted = explain(nli(), method), explain(with_shifted_head(*nli()), method)
    assert_close(scores_of(shifted), scores_of(plain), 1e-6)
    assert shifted.output == pytest.approx(plain.output, abs=1e-6)


def test_it_changes_an_explanation_of_the_logit():
    plain, shifted = (explain(held, "lrp", log_odds=False) for held in (nli(), with_shifted_head(*nli())))
    assert np.corrcoef(scores_of(plain), scores_of(shifted))[0, 1] < 0.99


def with_shifted_entailment(model, tokenizer):
    """Every class's pass gains the same function of the text's embeddings."""
    seen = {}
    model.bert.embeddings.LayerNorm.register_forward_hook(lambda _, __, h0: seen.update(h0=h0))
    model.classifier.register_forward_hook(lambda _, __, z: z + seen["h0"][:, 1:3, :4].sum((1, 2))[:, None])
    return model, tokenizer


@pytest.mark.parametrize("method", ["saliency", "grad-x-input", "ig", "attnlrp", "gae", "occlusion"])
def test_a_shift_of_every_hypothesis_changes_no_score(method):
    plain = explain(zero_shot(*nli()), method)
    shifted = explain(zero_shot(*with_shifted_entailment(*nli())), method)
    assert_close(scores_of(shifted), scores_of(plain), 1e-5)


def test_a_method_that_hides_words_reports_the_log_odds_that_it_explains():
    row = explain(nli(), "occlusion", log_odds=False)
    assert row.output == pytest.approx(np.log(row.probability / (1 - row.probability)))
