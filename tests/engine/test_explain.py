"""`explain` as a user calls it: heads, pairs, cuts, refusals and precision."""

import gc
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
import transformers
from support import tiny
from support.engine import GENERAL_METHODS, assert_close, scores_of
from support.reference import Reference
from torch.utils.flop_counter import FlopCounterMode

import tokenproof
from tokenproof import InputError, TokenproofWarning, UnsupportedMethodError, explain
from tokenproof._attribution import trials
from tokenproof._models.networks import hardware

TEXT = tiny.TEXTS[2]


@pytest.fixture
def bert():
    return tiny.build("bert", id2label={2: "Sport", 0: "World", 1: "Money"})


def stock_logits(model, tokenizer, text):
    return model(**tokenizer(text, return_tensors="pt")).logits[0].detach()


def test_a_word_scores_the_sum_or_mean_of_its_pieces(bert):
    (tokens,), (words,), (means,) = (
        explain(bert, text="An Overlong film", **options)
        for options in ({"unit": "token"}, {}, {"pool": "mean"})
    )
    assert [f.text for f in tokens.features] == ["A", "n", "Over", "long", "film"]
    assert [(f.text, f.start, f.end) for f in words.features] == [
        ("An", 0, 2),
        ("Overlong", 3, 11),
        ("film", 12, 16),
    ]
    a, n, over, long, film = scores_of(tokens)
    assert scores_of(words) == pytest.approx([a + n, over + long, film])
    assert scores_of(means) == pytest.approx([(a + n) / 2, (over + long) / 2, film])


@pytest.mark.parametrize("pool", ["sum", "mean"])
def test_occlusion_hides_a_whole_word_at_once(bert, pool):
    (row,) = explain(bert, text="an overlong film", method="occlusion", pool=pool)
    reference = Reference(*bert, "an overlong film")
    assert_close(scores_of(row), [reference.without(pieces).item() for pieces in ([1, 2], [3, 4], [5])], 1e-3)


def test_classes_are_named_by_id_and_chosen_by_name_index_or_label(bert):
    logits = stock_logits(*bert, TEXT)
    (predicted,) = explain(bert, text=TEXT)
    assert predicted.prediction == predicted.target == ["World", "Money", "Sport"][logits.argmax()]
    assert predicted.probability == pytest.approx(logits.softmax(0).max().item(), rel=1e-5)

    expected = Reference(*bert, TEXT, target=1).scores("lrp")[1:-1]
    for target in ("mONEY", "1", 1, "label"):
        (row,) = explain(bert, [{"text": TEXT, "label": "money"}], target=target, method="lrp", unit="token")
        assert (row.target, row.prediction) == ("Money", predicted.prediction)
        assert_close(scores_of(row), expected, 1e-4)
    with pytest.raises(InputError, match="'World', 'Money', 'Sport'"):
        explain(bert, text=TEXT, target="weather")


def test_multi_label_heads_get_a_sigmoid_per_label():
    model, tokenizer = tiny.build("bert", problem_type="multi_label_classification")
    logits = stock_logits(model, tokenizer, "bad film")
    (row,) = explain(model, text="bad film", tokenizer=tokenizer, method="occlusion")
    assert row.probability == pytest.approx(logits.max().sigmoid().item(), rel=1e-5)
    assert row.labels == tuple(f"LABEL_{i}" for i in range(3) if logits[i] > 0)
    fall = logits - stock_logits(model, tokenizer, "[MASK] film")
    assert row.features[0].score == pytest.approx(fall[logits.argmax()].item(), abs=1e-5)

    def lrp(target, label=None):
        data = [{"text": TEXT, "labels": label}]
        return np.array(scores_of(explain((model, tokenizer), data, method="lrp", target=target)[0]))

    assert_close(lrp("label", [1, 0, 1]), lrp(0) + lrp(2), 1e-4)


@pytest.mark.parametrize("problem_type", [None, "regression", "multi_label_classification"])
def test_one_logit_is_a_probability_only_if_the_model_says_so(problem_type):
    model, tokenizer = tiny.build("bert", num_labels=1, problem_type=problem_type)
    logit = stock_logits(model, tokenizer, "bad film")[0]
    (row,) = explain((model, tokenizer), text="bad film", method="occlusion")
    is_logit = problem_type == "multi_label_classification"
    assert logit < 0
    sign = -1 if is_logit else 1  # a yes/no head answers "no", whose logit is minus that of "yes"
    assert row.output == pytest.approx(sign * logit.item(), abs=1e-5)
    assert row.to_dict()["probability"] == (pytest.approx(1 - logit.sigmoid().item()) if is_logit else None)
    fall = logit - stock_logits(model, tokenizer, "[MASK] film")[0]
    assert row.features[0].score == pytest.approx(sign * fall.item(), abs=1e-5)


@pytest.mark.parametrize("architecture", tiny.ARCHITECTURES)
def test_pairs_keep_their_own_offsets_beside_single_texts(architecture):
    pair, single = explain(tiny.build(architecture), [("good film", "I, it"), "dull"])
    assert [(f.segment, f.text, f.start) for f in pair.features] == [
        (0, "good", 0), (0, "film", 5), (1, "I", 0), (1, ",", 1), (1, "it", 3)
    ]  # fmt: skip
    assert pair.to_dict()["pair"] == "I, it"
    assert "pair" not in single.to_dict()
    assert set(single.to_dict()["features"][0]) == {"text", "start", "end", "score"}


@pytest.mark.filterwarnings("ignore::tokenproof.TokenproofWarning")
@pytest.mark.parametrize("architecture", ["bert", "xlnet", "gpt2", "llama"])
@pytest.mark.parametrize("method", GENERAL_METHODS)
def test_empty_text_has_no_features(architecture, method):
    rows = explain(tiny.build(architecture), ["", "good", " \n"], method=method, steps=2)
    assert [len(row.features) for row in rows] == [0, 1, 0]


@pytest.mark.parametrize(
    ("architecture", "words"), [("bert", 62), ("roberta", 60), ("mpnet", 60), ("camembert", 60), ("gpt2", 64)]
)
def test_long_texts_are_cut_to_the_usable_length_and_flagged(architecture, words):
    texts = [" ".join(["a"] * count) for count in (words, words + 1, 500)]
    with pytest.warns(TokenproofWarning, match="2 of 3 rows") as caught:
        rows = explain(tiny.build(architecture), texts, max_length=9999, method="saliency")
    assert len(caught) == 1
    assert [(row.truncated, len(row.features)) for row in rows] == [
        (False, words),
        (True, words),
        (True, words),
    ]


def test_a_word_that_the_cut_goes_through_ends_at_the_cut(bert):
    with pytest.warns(TokenproofWarning):
        (row,) = explain(bert, text="a overlong film", max_length=4)
    assert [f.text for f in row.features] == ["a", "over"]
    with pytest.raises(InputError, match="`max_length`"):
        explain(bert, text="a", max_length=2)


def test_a_typed_special_token_is_text(bert):
    (row,) = explain(bert, text="a [SEP] b", unit="token")
    assert [f.text for f in row.features] == ["a", "[", "S", "E", "P", "]", "b"]


def test_a_typed_special_token_is_not_special_under_a_unigram_vocabulary_either():
    model, tokenizer = tiny.build("xlm-roberta")
    seen = []
    model.get_input_embeddings().register_forward_hook(
        lambda module, ids, output: seen.extend(ids[0][0].tolist())
    )
    explain((model, tokenizer), text="a [SEP] [PAD] film")
    assert (seen.count(tokenizer.sep_token_id), seen.count(tokenizer.pad_token_id)) == (1, 0)


def test_a_decoder_is_read_where_its_head_reads_when_the_text_ends_in_padding():
    model, tokenizer = tiny.build("gpt2")
    model.config.pad_token_id = tokenizer(".")["input_ids"][0]
    ending, plain = explain((model, tokenizer), ["good film.", "good film"], method="rollout")
    assert scores_of(ending) == pytest.approx([*scores_of(plain), 0])


@pytest.mark.filterwarnings("ignore::tokenproof.TokenproofWarning")
@pytest.mark.parametrize("architecture", tiny.UNLISTED)
@pytest.mark.parametrize("method", GENERAL_METHODS)
def test_an_unlisted_architecture_gets_only_the_methods_that_stay_outside(architecture, method):
    model, tokenizer = tiny.build(architecture)
    if GENERAL_METHODS[method].inside:
        with pytest.raises(
            UnsupportedMethodError, match=f"^{method} cannot explain this {architecture}.*saliency"
        ):
            explain((model, tokenizer), text=TEXT, method=method)
        return
    assert explain((model, tokenizer), text=TEXT)[0].method == "ig"
    together = explain((model, tokenizer), tiny.TEXTS, method=method)
    alone = explain((model, tokenizer), text=tiny.TEXTS[0], method=method)
    assert_close(scores_of(together[0]), scores_of(alone[0]), 1e-3)


def fuse_attention(model):
    attention = model.bert.encoder.layer[0].attention.self
    attention.forward = lambda h, *_, **__: (torch.nn.functional.scaled_dot_product_attention(h, h, h), None)


def add_a_softmax(model):
    model.bert.pooler.register_forward_hook(lambda m, i, out: out.softmax(-1) @ torch.eye(out.shape[-1]))


def cut_attention_off(model):
    model.bert.encoder.layer[0].attention.self.register_forward_hook(
        lambda m, i, out: (out[0].detach(), out[1])
    )


@pytest.mark.parametrize("alter", [fuse_attention, add_a_softmax, cut_attention_off])
def test_a_model_that_departs_from_its_family_is_refused(bert, alter):
    alter(bert[0])
    with pytest.raises(UnsupportedMethodError, match=r"^gae cannot explain this bert model"):
        explain(bert, text=TEXT, method="gae")


@pytest.mark.parametrize(
    ("architecture", "config"),
    [("bert", {"hidden_act": "sigmoid"}), ("deberta-v2", {"pooler_hidden_act": "gelu_new"})],
)
def test_attnlrp_refuses_an_activation_that_its_rule_cannot_take(architecture, config):
    with pytest.raises(UnsupportedMethodError, match=next(iter(config))):
        explain(tiny.build(architecture, **config), text=TEXT, method="attnlrp")


@pytest.mark.parametrize(
    ("architecture", "eps"), [("modernbert", "norm_eps"), ("deberta-v2", "layer_norm_eps")]
)
def test_a_method_that_a_norm_makes_void_says_so(architecture, eps):
    model = tiny.build(architecture, **{eps: 1e-9})
    with pytest.warns(TokenproofWarning, match="normalises the scale away"):
        (row,) = explain(model, text=TEXT, method="grad-x-input")
    assert np.abs(scores_of(row)).max() < 1e-5 * max(
        scores_of(explain(model, text=TEXT, method="saliency")[0])
    )


def test_ig_warns_only_when_it_is_far_from_complete(bert):
    with pytest.warns(TokenproofWarning, match="`steps`"):
        explain(bert, tiny.TEXTS, method="ig", steps=1)
    with warnings.catch_warnings(action="error"):
        (row,) = explain(bert, text=TEXT, method="ig", steps=64)
    assert (row.steps, row.baseline) == (64, "zero")
    assert row.completeness_error < 1e-4


def test_non_finite_scores_stop_with_advice(bert):
    model, tokenizer = bert
    with torch.no_grad():
        model.classifier.weight.fill_(3e4)
        model.bert.pooler.dense.bias.fill_(9)
    with pytest.raises(InputError, match=r"not finite in fp16\. Pass `precision=.fp32.`"):
        explain((model.half(), tokenizer), text=TEXT)
    assert explain((model, tokenizer), text=TEXT, precision="fp32")[0].precision == "fp32"
    assert model.dtype == torch.float16


@pytest.mark.parametrize(
    ("has_bf16", "rows", "bar", "expected"),
    [(True, 64, 0.99, "bf16"), (False, 64, 0.99, "fp32"), (True, 3, 0.99, "fp32"), (True, 64, 1.0, "fp32")],
)
def test_auto_precision_needs_hardware_a_long_job_and_agreement(
    bert, monkeypatch, has_bf16, rows, bar, expected
):
    monkeypatch.setattr(trials, "has_bf16", lambda device: has_bf16)
    monkeypatch.setattr(trials, "_FAITHFUL_CORRELATION", bar)
    assert {row.precision for row in explain(bert, [TEXT] * rows)} == {expected}
    assert explain(bert, [TEXT] * rows, precision="fp32")[0].precision == "fp32"


@pytest.mark.parametrize(("bar", "expected"), [(0.99, "bf16"), (1.0, "fp32")])
def test_a_few_long_texts_get_a_trial_on_their_ends(monkeypatch, bar, expected):
    monkeypatch.setattr(trials, "has_bf16", lambda device: True)
    monkeypatch.setattr(trials, "_FAITHFUL_CORRELATION", bar)
    model, lengths = tiny.build("bert", max_position_embeddings=512), []
    model[0].get_input_embeddings().register_forward_hook(lambda *call: lengths.append(call[2].shape[1]))
    rows = explain(model, [f"{TEXT} " * 40] * 6, max_length=512)
    assert {row.precision for row in rows} == {expected}
    assert 24 <= lengths[0] <= lengths[-1] / 10


@pytest.mark.parametrize("method", ["gae", "ig", "occlusion"])
def test_no_pass_exceeds_the_memory_budget_and_scores_do_not_depend_on_it(bert, monkeypatch, method):
    expected = explain(bert, tiny.TEXTS, method=method)
    sizes = []
    bert[0].register_forward_hook(lambda module, inputs, output: sizes.append(len(output.logits)))
    monkeypatch.setattr(hardware, "_CPU_PASS_BYTES", 1)
    for found, row in zip(explain(bert, tiny.TEXTS, method=method), expected, strict=True):
        assert_close(scores_of(found), scores_of(row), 1e-3)
    assert set(sizes) == {1}


def test_batches_are_formed_by_length_and_rows_come_back_in_order(bert, monkeypatch):
    monkeypatch.setattr("tokenproof._api.explanations._WINDOW_ROWS", 4)
    shapes = []
    bert[0].get_input_embeddings().register_forward_hook(
        lambda m, ids, out: shapes.append(tuple(ids[0].shape))
    )
    texts = ["a", "a a a a", "a", "a a a a", "a a"]
    rows = explain(bert, texts, batch_size=2)
    assert [(row.row, row.text) for row in rows] == list(enumerate(texts))
    assert shapes == [(2, 6), (2, 3), (1, 4)]


def test_explaining_computes_no_gradient_of_a_weight(bert):
    def linear_products(method):
        with FlopCounterMode(display=False) as counter:
            explain(bert, text=TEXT, method=method)
        counts = counter.get_flop_counts()["Global"]
        return counts.get(torch.ops.aten.mm, 0) + counts[torch.ops.aten.addmm]

    assert linear_products("saliency") == 2 * linear_products("attention")  # with weights it would be 3


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_gradients_are_available_inside_a_callers_no_grad(bert, mode):
    data = [{"text": TEXT, "label": 1}]
    with mode():
        found = explain(bert, data, target="label")
    assert found == explain(bert, data, target="label")


def test_threads_may_share_a_model(bert):
    def work(method):
        return explain(bert, tiny.TEXTS, method=method)

    methods = ["gae", "lrp", "attnlrp", "occlusion"] * 6
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, methods)) == list(map(work, methods))


def test_no_tensor_outlives_a_call_even_without_the_garbage_collector(bert):
    def tensors():
        return sum(type(thing) is torch.Tensor for thing in gc.get_objects())

    explain(bert, tiny.TEXTS)
    gc.collect()
    gc.disable()
    try:
        before = tensors()
        kept = [explain(bert, tiny.TEXTS, method=method) for method in GENERAL_METHODS]
        assert (len(kept), tensors()) == (len(GENERAL_METHODS), before)
    finally:
        gc.enable()


def test_a_pipeline_is_explained_with_its_own_probabilities(bert):
    pipeline = transformers.pipeline("text-classification", model=bert[0], tokenizer=bert[1], device="cpu")
    (row,), (answer,) = tokenproof.explain(pipeline, text=TEXT), pipeline(TEXT)
    assert (row.prediction, row.probability) == (answer["label"], pytest.approx(answer["score"]))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("method", GENERAL_METHODS)
def test_cuda_agrees_with_the_cpu(bert, method):
    on_cpu, on_gpu = (explain(bert, tiny.TEXTS, method=method, device=device) for device in ("cpu", "cuda"))
    for a, b in zip(on_cpu, on_gpu, strict=True):
        assert_close(scores_of(b), scores_of(a), 2e-3)
    assert bert[0].device.type == "cpu"
