"""Models as people hold them. Whatever was done to one, its scores are right or it says so."""

import copy

import pytest
import torch
from support import sentiment, tiny
from support.engine import GENERAL_METHODS, STEPS, assert_close, raw_scores, scores_of
from support.reference import Reference
from torch import nn
from transformers import BertForSequenceClassification, pipeline
from transformers.modeling_outputs import SequenceClassifierOutput

import tokenproof
from tokenproof import InputError, TokenproofWarning, UnsupportedMethodError

TEXT = tiny.TEXTS[0]
ROWS = [{"text": row["text"], "label": n % 3} for n, row in enumerate(sentiment.rows(6, seed=0))]


def explain(*held, **options):
    return tokenproof.explain(held if held[1:] else held[0], text=TEXT, quiet=True, **options)[0]


def audited_methods(*held, **options):
    return list(tokenproof.audit(held, ROWS, attack_rows=1, samples=1, quiet=True, **options).methods)


@pytest.mark.parametrize("architecture", tiny.LIKE_LLAMA)
def test_current_decoders_follow_the_formulas(architecture):
    model, tokenizer = tiny.build(architecture, torch.float64)
    texts = tiny.TEXTS[:2]
    for text, found in zip(texts, raw_scores(model, tokenizer, texts, list(GENERAL_METHODS)), strict=True):
        reference = Reference(model, tokenizer, text)
        assert_close(found.logits, reference.logits, 1e-5)
        for method in ("gae", "lrp", "attnlrp", "rollout", "saliency"):
            assert_close(found.scores[method], reference.scores(method, STEPS), 1e-4)


class Wrapper(nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, input_ids, attention_mask):
        return self.model(input_ids, attention_mask).logits


def compiled_in_place(model):
    model.compile(backend="aot_eager")
    return model


def offloaded(model):
    from accelerate import cpu_offload

    return cpu_offload(model, torch.device("cpu"))


HOLDERS = {
    "compiled": lambda model: torch.compile(model, backend="aot_eager"),
    "compiled in place": compiled_in_place,
    "own module": Wrapper,
    "data parallel": nn.DataParallel,
    "offloaded": offloaded,
}


@pytest.mark.parametrize("holder", HOLDERS)
def test_a_holder_changes_no_score_and_works_or_is_refused_in_every_command(holder):
    model, tokenizer = tiny.build("bert")
    held = HOLDERS[holder](copy.deepcopy(model)), tokenizer
    for method in ("gae", "lrp", "attnlrp", "saliency", "occlusion"):
        assert_close(
            scores_of(explain(*held, method=method)),
            scores_of(explain(model, tokenizer, method=method)),
            1e-3,
        )
    assert audited_methods(*held) == ["gae", "lrp", "attnlrp"]
    targets = tokenproof.Targets(goal="position", method="lrp", position=1)
    percentile = tokenproof.compare((model, tokenizer), held, ROWS, targets=targets, quiet=True).percentile
    assert percentile["lrp"].after == percentile["lrp"].before
    if holder in ("own module", "offloaded"):
        with pytest.raises(InputError, match="cannot be trained"):
            tokenproof.train(held, ROWS, quiet=True)
    else:
        trained = tokenproof.train(held, ROWS, epochs=1, quiet=True).model
        assert trained.state_dict().keys() == model.state_dict().keys()


def with_head(pool):
    class Pooled(BertForSequenceClassification):
        def forward(self, input_ids, attention_mask, **_):
            states = self.bert(input_ids, attention_mask).last_hidden_state
            return SequenceClassifierOutput(logits=self.classifier(pool(states, attention_mask[..., None])))

    model, tokenizer = tiny.build("bert", torch.float64)
    pooled = Pooled(model.config).double().eval()
    pooled.load_state_dict(model.state_dict())
    return pooled, tokenizer


@pytest.mark.parametrize(
    "pool",
    [lambda x, real: (x * real).sum(1) / real.sum(1), lambda x, real: x.mean(1)],
    ids=["over the text", "over the padding too"],
)
def test_a_head_that_averages_is_found_by_watching_it(pool):
    model, tokenizer = with_head(pool)
    found = raw_scores(model, tokenizer, tiny.TEXTS, ["gae"])[0]

    model.config._attn_implementation, maps = "eager", []
    for layer in model.bert.encoder.layer:
        layer.attention.self.register_forward_hook(lambda module, inputs, output: maps.append(output[1]))
    logits = model(**tokenizer(TEXT, return_tensors="pt")).logits[0]
    R = I = torch.eye(maps[0].shape[-1], dtype=torch.float64)  # noqa: E741
    for A, dA in zip(maps, torch.autograd.grad(logits.softmax(0).max().logit(), maps), strict=True):
        R = R + (A * dA).relu().mean(1)[0] @ R
    assert_close(found.logits, logits.detach(), 1e-6)
    assert_close(found.scores["gae"], (R - I).mean(0).detach(), 1e-6)


def test_a_head_with_no_row_of_its_own_refuses_gae_and_has_another_default():
    held = with_head(lambda x, real: x.masked_fill(real == 0, -9).amax(1))
    with pytest.raises(UnsupportedMethodError, match="neither one position nor the mean"):
        explain(*held, method="gae")
    assert explain(*held, baseline="mask").method == "ig"
    assert audited_methods(*held) == ["lrp", "attnlrp"]


class OwnNorm(nn.Module):
    def forward(self, x):
        return x / x.norm(dim=-1, keepdim=True)


def test_a_layer_that_the_rules_do_not_reach_is_refused_and_left_out_of_the_defaults():
    model, tokenizer = tiny.build("bert")
    model.bert.encoder.layer[0].output.LayerNorm = OwnNorm()
    with pytest.raises(UnsupportedMethodError, match="do not reach inside OwnNorm"):
        explain(model, tokenizer, method="lrp")
    assert audited_methods(model, tokenizer) == ["gae"]


class Quantised(nn.Linear):
    """Like an 8-bit kernel, it has no backward pass."""

    def forward(self, x):
        return super().forward(x).detach()


def test_quantised_weights_are_never_cast_and_need_no_gradient():
    model, tokenizer = tiny.build("bert", torch.bfloat16)
    model.bert.encoder.layer[0].intermediate.dense.__class__ = Quantised
    model.is_quantized, model.quantization_method = True, "bitsandbytes"
    assert explain(model, tokenizer).method == "occlusion"
    assert audited_methods(model, tokenizer) == ["shapley", "lime-style"]
    with pytest.raises(UnsupportedMethodError, match="let no gradient through"):
        explain(model, tokenizer, method="saliency")
    with pytest.raises(InputError, match="quantised"):
        tokenproof.train((model, tokenizer), ROWS, quiet=True)


@pytest.mark.parametrize("architecture", tiny.SELF_PADDING)
def test_a_model_that_pads_for_itself_has_a_working_default_and_is_left_as_it_was(architecture):
    model, tokenizer = tiny.build(architecture, torch.float64)
    kinds = [(type(module), getattr(module, "attention_type", None)) for module in model.modules()]
    row = explain(model, tokenizer, baseline="mask")
    assert row.method == "ig"
    assert row.completeness_error < 1e-3
    assert audited_methods(model, tokenizer) == ["ig"]
    assert [(type(module), getattr(module, "attention_type", None)) for module in model.modules()] == kinds
    p = model(**tokenizer(TEXT, return_tensors="pt")).logits.softmax(-1).max()
    assert row.output == pytest.approx(p.logit().item())


def test_scores_that_are_rounding_noise_are_told_from_the_scores():
    model, tokenizer = tiny.build("camembert")
    for table in (
        model.roberta.embeddings.position_embeddings,
        model.roberta.embeddings.token_type_embeddings,
    ):
        nn.init.zeros_(table.weight)
    with pytest.warns(TokenproofWarning, match="normalises the scale away"):
        explain(model, tokenizer, method="grad-x-input")


def test_a_pipeline_keeps_its_own_function():
    model, tokenizer = tiny.build("bert")
    classify = pipeline(
        "text-classification", model, tokenizer=tokenizer, function_to_apply="sigmoid", device="cpu"
    )
    assert explain(classify).probability == pytest.approx(classify(TEXT)[0]["score"], abs=1e-5)


def test_a_yes_or_no_has_one_answer_in_every_command():
    model, tokenizer = tiny.build(
        "bert", num_labels=1, id2label={0: "toxic"}, problem_type="multi_label_classification"
    )
    nn.init.constant_(model.classifier.bias, -9)
    reworded = tokenproof.perturb(
        (model, tokenizer), [TEXT], synonyms={"film": ["plot"]}, constraints=[], judges="none"
    )
    assert explain(model, tokenizer).prediction == reworded.examples[0].prediction == "not toxic"
