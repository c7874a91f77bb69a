"""The losses against the paper's equations, written out with loops."""

import math
from statistics import fmean

import pytest
import torch
from support import tiny
from support.batches import batch_of
from support.reference import Reference

from tokenproof import ExplanationLoss, InputError
from tokenproof._training.losses import LOSSES


def softmax(values, temperature):
    powers = [math.exp(value / temperature) for value in values]
    return [power / sum(powers) for power in powers]


def kl(q, h):
    return sum(a * math.log(a / b) for a, b in zip(q, softmax(h, 2), strict=True) if a)


def rank(rows, y):
    return fmean(
        max(0, -y * (p - n) + 0.5) for row in rows for p, is_p in row if is_p for n, is_n in row if not is_n
    )


def by_columns(formula):
    return lambda rows: fmean(formula(*zip(*row, strict=True)) for row in rows)


# Each takes the rows that hold a target, as lists of (score, 0 or 1).
EQUATIONS = {
    ("raise", "mse"): lambda rows: fmean(fmean((h - m) ** 2 for h, m in row) for row in rows),
    ("raise", "mse-micro"): lambda rows: fmean((h - m) ** 2 for row in rows for h, m in row),
    ("raise", "kl-hard"): by_columns(lambda h, m: kl([x / sum(m) for x in m], h)),
    ("raise", "kl-soft"): by_columns(lambda h, m: kl(softmax(m, 1), h)),
    ("raise", "rank"): lambda rows: rank(rows, +1),
    ("lower", "rank"): lambda rows: rank(rows, -1),
    ("lower", "top-k"): lambda rows: fmean(fmean(abs(h) for h, m in row if m) for row in rows),
}
every_loss = pytest.mark.parametrize(
    ("direction", "name"), [(d, n) for d, table in LOSSES.items() for n in table]
)


@every_loss
@pytest.mark.parametrize("paper", [False, True], ids=["default", "paper"])
@pytest.mark.parametrize("architecture", ["bert", "xlnet"])
def test_the_loss_is_cross_entropy_plus_lambda_times_the_equation(direction, name, paper, architecture):
    model, tokenizer = tiny.build(architecture, torch.float64)
    texts = [*tiny.TEXTS, "it was long"]
    batch = batch_of(model, tokenizer, texts)
    batch["target_mask"][-1] = 0

    rows, entropies = [], []
    for i, text in enumerate(texts):
        reference = Reference(model, tokenizer, text, target=int(batch["labels"][i]))
        entropies.append(-reference.logits.log_softmax(0)[reference.target].item())
        mask = batch["target_mask"][i][batch["attention_mask"][i].bool()].tolist()
        row = list(zip(reference.scores("lrp"), mask, strict=True))
        if not paper:
            row = [entry for entry, special in zip(row, reference.special, strict=True) if not special]
            rms = math.sqrt(fmean(h**2 for h, _ in row))
            row = [(h / rms, m) for h, m in row]
        if any(mask):
            rows.append(row)

    options = {"direction": direction, "loss": name, "normalize": not paper, "special_tokens": paper}
    output = ExplanationLoss("lrp", weight=10, **options)(model, batch)
    assert output.explanation.item() == pytest.approx(EQUATIONS[direction, name](rows))
    assert output.loss.item() == pytest.approx(fmean(entropies) + 10 * EQUATIONS[direction, name](rows))


def test_the_anchor_adds_the_mean_squared_drift_of_the_centred_logits():
    model, tokenizer = tiny.build("bert")
    batch = batch_of(model, tokenizer)
    free = ExplanationLoss()(model, batch)
    held = ExplanationLoss(anchor=0.5)(
        model, {**batch, "anchor_logits": free.logits + torch.tensor([8, 5, 5])}
    )
    assert (free.drift.item(), held.drift.item()) == pytest.approx((0, (2**2 + 1 + 1) / 3))
    assert held.loss.item() == pytest.approx(free.loss.item() + 1)


@every_loss
def test_a_batch_with_no_target_adds_exactly_zero(direction, name):
    model, tokenizer = tiny.build("bert")
    batch = batch_of(model, tokenizer)
    batch["target_mask"] = 1 - batch["attention_mask"]  # padding is never a target
    output = ExplanationLoss(direction=direction, loss=name)(model, batch)
    assert output.explanation.item() == 0
    assert output.loss.item() == output.task.item()


@every_loss
def test_scores_that_are_all_zero_give_a_finite_gradient(direction, name):
    model, tokenizer = tiny.build("bert")
    torch.nn.init.zeros_(model.classifier.weight)
    ExplanationLoss(["gae", "lrp"], direction=direction, loss=name)(
        model, batch_of(model, tokenizer)
    ).loss.backward()
    assert all(weight.grad.isfinite().all() for weight in model.parameters())


@pytest.mark.parametrize(("dropout", "passes"), [(False, [False]), (True, [False, True])])
def test_the_task_and_all_methods_share_one_forward_pass_unless_dropout_is_wanted(dropout, passes):
    model, tokenizer = tiny.build("bert")
    modes = []
    model.train().register_forward_hook(lambda module, *_: modes.append(module.training))
    ExplanationLoss(["gae", "lrp", "attnlrp", "rollout"], dropout=dropout)(model, batch_of(model, tokenizer))
    assert modes == passes
    assert model.training


@pytest.mark.parametrize(
    ("config", "labels"),
    [
        ({}, [0, 2, 1]),
        ({}, [[1.0, 0, 1], [0, 0, 0], [0, 1, 0]]),
        ({"num_labels": 1}, [0.3, 2.0, -1.0]),
        ({"num_labels": 1, "problem_type": "multi_label_classification"}, [[1.0], [0.0], [1.0]]),
    ],
)
def test_the_task_loss_is_the_one_that_transformers_uses(config, labels):
    model, tokenizer = tiny.build("bert", **config)
    batch = {**batch_of(model, tokenizer), "labels": torch.tensor(labels)}
    output = ExplanationLoss()(model, batch)
    stock = model(batch["input_ids"], batch["attention_mask"], labels=batch["labels"]).loss
    assert output.task.item() == pytest.approx(stock.item(), rel=1e-5)
    assert output.explanation > 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "occlusion"}, "no gradient"),
        ({"method": "saliency", "order": 1}, "--order 2"),
        ({"loss": "mse"}, "rank, top-k"),
        ({"loss": "top-k", "direction": "raise"}, "does not fit"),
        ({"direction": "up"}, "raise or lower"),
        ({"weight": -1}, "weight"),
    ],
)
def test_a_loss_that_cannot_train_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        ExplanationLoss(**options)


def test_a_batch_without_its_masks_is_refused():
    model, tokenizer = tiny.build("bert")
    batch = batch_of(model, tokenizer)
    with pytest.raises(InputError, match="shape of input_ids"):
        ExplanationLoss()(model, {**batch, "target_mask": batch["target_mask"][:, 1:]})
    del batch["special_tokens_mask"]
    with pytest.raises(InputError, match="no 'special_tokens_mask'"):
        ExplanationLoss()(model, batch)
