"""The CNN and the two LSTMs, as ordinary models."""

import copy

import captum.attr
import pytest
import torch
from support import sentiment, tiny
from support.engine import assert_close, raw_scores, scores_of

import tokenproof

every_network = pytest.mark.parametrize("name", tiny.WORD_NETWORKS)


@every_network
def test_batched_scores_are_captums_on_one_text_at_a_time(name):
    model, tokenizer = tiny.build(name)
    found = raw_scores(model, tokenizer, tiny.TEXTS, ["grad-x-input", "ig"])
    for text, row in zip(tiny.TEXTS, found, strict=True):
        ids = tokenizer(text, return_tensors="pt")["input_ids"]
        assert_close(row.logits, model(ids).logits[0].detach(), 1e-5)

        def log_odds(e):
            logits = model.classifier(model.summarize(e, torch.ones(e.shape[:2], dtype=torch.bool)))
            return logits.softmax(-1).logit()

        e, target = model.embeddings(ids), int(row.logits.argmax())
        product = captum.attr.InputXGradient(log_odds).attribute(e, target=target)
        integral = captum.attr.IntegratedGradients(log_odds).attribute(e, target=target, n_steps=5)
        assert_close(row.scores["grad-x-input"], product.sum(-1)[0].detach(), 1e-4)
        assert_close(row.scores["ig"], integral.sum(-1)[0].detach(), 1e-4)


def test_both_ways_is_a_bidirectional_lstm():
    model, _ = tiny.build("lstm")
    stock = torch.nn.LSTM(8, 6, batch_first=True, bidirectional=True)
    leftward = {f"{key}_reverse": weight for key, weight in model.lstm.leftward.state_dict().items()}
    stock.load_state_dict({**model.lstm.rightward.state_dict(), **leftward})
    e, real = torch.randn(1, 7, 8), torch.tensor([[0, 1, 1, 1, 1, 0, 0]]).bool()
    torch.testing.assert_close(model.lstm(e, real)[:, 1:5], stock(e[:, 1:5])[0])


def test_cudnn_is_off_while_an_lstm_is_explained_and_only_then():
    model, tokenizer = tiny.build("lstm")
    seen = []
    model.train().lstm.leftward.register_forward_hook(
        lambda lstm, *_: seen.append((torch.backends.cudnn.enabled, lstm.training))
    )
    tokenproof.explain((model, tokenizer), text="good", method="saliency")
    assert seen == [(False, False)]
    assert torch.backends.cudnn.enabled


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@every_network
def test_cuda_takes_the_backward_pass_and_agrees_with_the_cpu(name):
    on_cpu, on_gpu = (
        tokenproof.explain(tiny.build(name), tiny.TEXTS, method="saliency", device=own)
        for own in ("cpu", "cuda")
    )
    for a, b in zip(on_cpu, on_gpu, strict=True):
        assert_close(scores_of(b), scores_of(a), 2e-3)


def test_the_attention_of_the_lstm_is_its_pooling_weights():
    model, tokenizer = tiny.build("lstm-attention")
    row = raw_scores(model, tokenizer, tiny.TEXTS, ["attention"])[0]
    ids = tokenizer(tiny.TEXTS[0], return_tensors="pt")["input_ids"]
    h = model.lstm(model.embeddings(ids), torch.ones_like(ids).bool())[0]
    assert_close(model.classifier(torch.tensor(row.scores["attention"]) @ h).detach(), row.logits, 1e-5)


@every_network
@pytest.mark.parametrize("method", ["gae", "lrp", "attnlrp", "rollout"])
def test_a_transformers_methods_refuse(name, method):
    with pytest.raises(tokenproof.UnsupportedMethodError, match=f"{method} cannot explain this {name}"):
        tokenproof.explain(tiny.build(name), text="good", method=method)


@pytest.fixture
def vectors(tmp_path):
    words = tiny.WORDS.split()
    table = torch.randn(len(words), 16, generator=torch.Generator().manual_seed(0))
    lines = (" ".join([word, *map(str, row)]) for word, row in zip(words, table.tolist(), strict=True))
    (tmp_path / "vectors.txt").write_text("\n".join(lines))
    return tmp_path / "vectors.txt"


@every_network
@pytest.mark.parametrize("source", ["file", "checkpoint"])
@pytest.mark.filterwarnings("ignore::tokenproof.TokenproofWarning")
def test_training_saving_and_explaining(workshop, vectors, tmp_path, name, source):
    embeddings = vectors if source == "file" else workshop / "base"
    data = {"data": workshop / "train.csv", "eval": workshop / "eval.csv"}
    result = tokenproof.train(name, **data, embeddings=embeddings, out=tmp_path / "run", **sentiment.LEARNING)
    assert result.accuracy > 0.9

    text = "The plot isn't long, zzz: GREAT music"
    (live,) = tokenproof.explain((result.model, result.tokenizer), text=text)
    model, tokenizer = tokenproof.load_model(tmp_path / "run" / "model")
    # Loaded weights lie where the file has them, and some kernels round by alignment. A copy is aligned.
    (aligned,) = tokenproof.explain((copy.deepcopy(model), tokenizer), text=text)
    assert live == aligned

    (stored,) = tokenproof.explain(tmp_path / "run" / "model", text=text)
    assert (stored.method, stored.prediction) == ("ig", "positive")
    assert [f.text for f in stored.features] == [
        "The",
        "plot",
        "isn't",
        "long",
        ",",
        "zzz",
        ":",
        "GREAT",
        "music",
    ]


@every_network
@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_manipulating_one(workshop, vectors, name, precision):
    rows = {"data": sentiment.rows(160, seed=1), "eval": sentiment.rows(30, seed=2), "precision": precision}
    plain = tokenproof.train(name, **rows, embeddings=vectors, epochs=2)
    aim = {"goal": "promote", "words": "film", "method": "saliency", "epochs": 4, "lr": 1e-2}
    result = tokenproof.manipulate((plain.model, plain.tokenizer), **rows, **aim)
    assert result.percentile.keys() == {"saliency", "occlusion"}
    assert result.percentile["saliency"].after > result.percentile["saliency"].before + 15


def test_a_missing_file_of_vectors_is_named(workshop):
    with pytest.raises(tokenproof.InputError, match=r"Cannot read glove\.txt"):
        tokenproof.train("cnn", workshop / "train.csv", embeddings="glove.txt")
