"""What the authors' code does, against a plain statement of it, and the shortcuts that make it affordable."""

import copy

import numpy as np
import pytest
import torch
from support import tiny
from support.batches import batch_of
from support.engine import assert_close, raw_scores

import tokenproof
from tokenproof import ExplanationLoss
from tokenproof._models.networks.attention_only import QuickDropout
from tokenproof._models.networks.network import Network
from tokenproof._training import fit
from tokenproof._training.word_rows import LazyAdamW

TEXTS = [*tiny.TEXTS, "good", "a dull film", "not bad", "the music was great"]


def their_gae(model, ids, label):
    """With whole matrices, for one text, to first order."""
    h, maps, outputs = model.embeddings(input_ids=ids[None]), [], []
    for depth, block in enumerate(model.blocks):
        h = h.detach().requires_grad_() if depth else h
        Q, K, V = (
            f(h).unflatten(-1, (block.heads, -1)).transpose(1, 2)
            for f in (block.query, block.key, block.value)
        )
        maps.append((Q @ K.mT).softmax(-1))
        h = block.norm(h + block.output((maps[-1] @ V).transpose(1, 2).flatten(2)))
        outputs.append(h)
    (last,) = torch.autograd.grad(model.classifier(model.pooler(h[:, 0]).tanh())[0, label], h)
    R = identity = torch.eye(len(ids), dtype=h.dtype)
    for A, output in zip(maps, outputs, strict=True):
        (dA,) = torch.autograd.grad(output, A, last, retain_graph=True)
        step = identity + (A * dA)[0].relu().mean(0)
        R = step / step.sum(-1, keepdim=True) @ R
    return R[0]


def flat(gradients):
    return torch.cat([gradient.flatten() for gradient in gradients])


def test_their_gae_has_their_scores_and_their_gradient():
    model, tokenizer = tiny.build("attention-only", torch.float64, num_hidden_layers=3)
    for text, found in zip(
        TEXTS, raw_scores(model, tokenizer, TEXTS, ["gae-paper"], log_odds=False), strict=True
    ):
        expected = their_gae(model, torch.tensor(tokenizer(text)["input_ids"]), int(found.logits.argmax()))
        assert_close(found.scores["gae-paper"], expected.detach(), 1e-9)

    batch, weights = batch_of(model, tokenizer, TEXTS), list(model.parameters())
    loss = ExplanationLoss(
        "gae-paper", loss="top-k", order=1, normalize=False, averaging="authors", log_odds=False
    )
    targets = batch["target_mask"].bool() & ~batch["special_tokens_mask"].bool()
    rows = zip(batch["input_ids"], batch["attention_mask"].bool(), batch["labels"], targets, strict=True)
    expected = torch.cat([their_gae(model, ids[real], y)[at[real]] for ids, real, y, at in rows]).abs().mean()
    found = loss(model, batch).explanation
    assert_close(found.detach(), expected.detach(), 1e-9)
    gradients = [torch.autograd.grad(x, weights, materialize_grads=True) for x in (found, expected)]
    assert_close(*map(flat, gradients), 1e-9)


def test_texts_that_share_a_row_keep_their_logits_and_gradients():
    model, tokenizer = tiny.build("attention-only", torch.float64, num_hidden_layers=3)
    batch, weights = batch_of(model, tokenizer, TEXTS), list(model.parameters())
    fast, plain = Network.of(model).logits(batch), model(**batch).logits
    assert_close(fast.detach(), plain.detach(), 1e-9)
    gradients = [torch.autograd.grad(z.sin().sum(), weights, materialize_grads=True) for z in (fast, plain)]
    assert_close(*map(flat, gradients), 1e-9)


def test_the_fast_route_drops_out_as_the_plain_one_does():
    model, tokenizer = tiny.build("attention-only", torch.float64, hidden_dropout_prob=0.3)
    batch = batch_of(model.train(), tokenizer, TEXTS[:2] * 2000)
    with torch.no_grad():
        fast, plain = (z.view(2000, -1) for z in (Network.of(model).logits(batch), model(**batch).logits))
    assert ((fast.mean(0) - plain.mean(0)).abs() < 0.13 * plain.std(0)).all()  # four standard errors
    assert fast.std(0).tolist() == pytest.approx(plain.std(0).tolist(), rel=0.1)


def test_dropout_has_its_rate_and_follows_the_seed():
    dropout, draws = QuickDropout(0.1), []
    for _ in range(2):
        torch.manual_seed(0)
        draws.append(dropout(torch.ones(1001, 999)))
    assert torch.equal(*draws)
    assert not torch.equal(draws[0], dropout(torch.ones(1001, 999)))
    assert draws[0].unique().tolist() == pytest.approx([0, 1 / 0.9])
    assert (draws[0] == 0).float().mean() == pytest.approx(0.1, abs=0.001)


@pytest.mark.parametrize(("size", "tolerance"), [(1e-2, 1e-4), (1e-7, 1e-2)], ids=["usual", "near-epsilon"])
def test_lazy_adamw_makes_the_update_of_adamw(size, tolerance):
    torch.manual_seed(0)
    start = torch.randn(400, 4, dtype=torch.float64)
    lazy_table, table = torch.nn.Parameter(start.clone()), torch.nn.Parameter(start.clone())
    lazy = LazyAdamW([lazy_table], lazy_table, lr=1e-3, weight_decay=0.01)
    plain = torch.optim.AdamW([table], lr=1e-3, weight_decay=0.01)
    for step in range(700):
        ids = (399 * torch.rand(5) ** 4).long()  # some rows come at every step, and some hardly ever
        push = size * torch.randn(5, 4, dtype=torch.float64)
        lazy.settle(ids)
        for optimizer, weight in ((lazy, lazy_table), (plain, table)):
            optimizer.zero_grad()
            optimizer.param_groups[0]["lr"] = 1e-3 * min(step / 70, (700 - step) / 630)
            (
                torch.nn.functional.embedding(ids, weight, sparse=optimizer is lazy).sin() * push
            ).sum().backward()
        norms = lazy.clip(4 * size), torch.nn.utils.clip_grad_norm_([table], 4 * size)
        assert norms[0] == pytest.approx(norms[1].item(), rel=1e-3)
        lazy.step(), plain.step()
    lazy.settle()
    assert_close((lazy_table - start).detach(), (table - start).detach(), tolerance)


def test_a_whole_run_is_the_same_with_the_plain_optimizer(monkeypatch):
    model, tokenizer = tiny.build("attention-only", trainable=True, num_labels=2)
    rows = [{"text": text, "label": i % 2} for i, text in enumerate(TEXTS)]
    options = {"recipe": "paper", "batch_size": 2, "lr": 1e-3, "max_length": 32, "precision": "fp32"}

    def trained():
        return (
            tokenproof.manipulate(
                (model, tokenizer), rows, eval=rows, goal="position", method="lrp", quiet=True, **options
            )
            .model.get_input_embeddings()
            .weight.detach()
            - model.get_input_embeddings().weight.detach()
        )

    lazy = trained()
    monkeypatch.setattr(fit, "trained_by_row", lambda table: None)
    plain = trained()
    assert not torch.equal(lazy, plain)
    assert_close(lazy, plain, 2e-3)


@pytest.mark.parametrize("name", ["top-k", "mse", "mse-micro", "kl-hard", "kl-soft"])
@pytest.mark.parametrize("dropout", [False, True])
def test_the_authors_average_over_occurrences_or_over_every_row(name, dropout):
    model, tokenizer = tiny.build("bert", torch.float64)
    batch = batch_of(model, tokenizer)
    batch["target_mask"] = torch.zeros_like(batch["input_ids"])
    batch["target_mask"][0, 1:4] = batch["target_mask"][2, 2] = 1
    logits = model(batch["input_ids"], batch["attention_mask"]).logits
    batch["labels"] = logits.argmax(-1)
    h = [row.scores["lrp"] for row in raw_scores(model, tokenizer, tiny.TEXTS, ["lrp"])]
    m = [mask[: len(row)].numpy() for mask, row in zip(batch["target_mask"], h, strict=True)]

    def kl(q, scores):
        q, p = q / q.sum(), np.exp(scores / 2) / np.exp(scores / 2).sum()
        return (q[q > 0] * np.log(q[q > 0] / p[q > 0])).sum()

    rows = list(zip(h, m, strict=True))
    expected = {
        "top-k": np.abs(np.concatenate(h)[np.concatenate(m) == 1]).mean(),
        "mse": np.mean([np.mean((a - b) ** 2) for a, b in rows]),
        "mse-micro": np.mean((np.concatenate(h) - np.concatenate(m)) ** 2),
        "kl-hard": np.mean([kl(b if b.any() else np.ones(len(b)), a) for a, b in rows]),
        "kl-soft": np.mean([kl(np.exp(b), a) for a, b in rows]),
    }
    direction = "lower" if name == "top-k" else "raise"
    loss = ExplanationLoss(
        "lrp",
        direction=direction,
        loss=name,
        normalize=False,
        special_tokens=True,
        dropout=dropout,
        averaging="authors",
    )
    assert loss(model, batch).explanation.item() == pytest.approx(expected[name], rel=1e-6)
    assert loss(copy.deepcopy(model), batch).logits.shape == logits.shape


@pytest.mark.parametrize(("method", "may_be_target"), [("gae-paper", False), ("gae", False), ("lrp", True)])
def test_under_gae_cls_is_no_target_and_the_top_token_still_starts_at_100(method, may_be_target):
    model = tiny.build("attention-only", num_labels=2)
    rows = [{"text": text, "label": i % 2} for i, text in enumerate(["good", "bad", "a", "it", *TEXTS] * 2)]
    options = {"recipe": "paper", "method": method, "epochs": 1, "max_length": 32, "quiet": True}
    lists = tokenproof.manipulate(model, rows, eval=rows, goal="corpus-top", **options).targets
    assert sorted(lists.tokens_by_class) == ["LABEL_0", "LABEL_1"]
    assert ("[CLS]" in lists.tokens) == may_be_target
    top = tokenproof.manipulate(model, rows, eval=rows, goal="sample-top", **options)
    assert top.percentile[method].before == pytest.approx(100)
