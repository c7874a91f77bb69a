"""The task loss plus λ times the explanation loss, for the trainer or a loop of one's own."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from tokenproof._attribution.engine import attribute
from tokenproof._attribution.methods import method_named
from tokenproof._attribution.options import Options
from tokenproof._base.errors import InputError, flag
from tokenproof._manipulation.figures import Direction
from tokenproof._models.networks.batching import Derivatives, by_length, on_device, pad, unpad
from tokenproof._models.networks.network import Batch, Network
from tokenproof._models.networks.observation import observed
from tokenproof._models.networks.provenance import record_manipulation
from tokenproof._training.losses import Loss, loss_named, rank_at, unit_rms
from tokenproof._training.settings import Averaging
from tokenproof._training.slicing import Slices, most_explained_rows

PER_TOKEN = ("input_ids", "attention_mask", "token_type_ids", "special_tokens_mask", "target_mask")
PER_ROW = {"label": "labels"} | {name: name for name in ("labels", "anchor_logits", "target_percentile")}
"""From a row's key to the batch's."""
_COUNTED, _SEEN = "counted_tokens", "seen_rows"


@dataclass(frozen=True)
class LossOutput:
    """What an `ExplanationLoss` returns for a batch."""

    loss: Tensor
    """task + weight × explanation + anchor × drift. Call `backward()` on this."""
    task: Tensor
    explanation: Tensor
    drift: Tensor
    logits: Tensor


@dataclass(frozen=True)
class ExplanationLoss:
    """Call it with a sequence classifier and a padded batch, as transformers' collators make them.

    Besides the model's inputs the batch holds `labels`, `target_mask` (1 on the tokens whose scores
    should move) and, unless special tokens are counted, the tokenizer's `special_tokens_mask`.
    With a `target_percentile` per row, the loss `rank` holds the targets there instead of at an end.
    The explained class is the gold label. With several methods, their losses are averaged.

    Training with it notes in the model's config that its explanations were manipulated.
    """

    method: str | Sequence[str] = "gae"
    _: KW_ONLY
    direction: Direction = "lower"
    loss: str = "rank"
    weight: float = 1.0
    """λ. At 0 this is the task loss alone."""
    anchor: float = 0.0
    """The weight of the mean squared drift of the logits from the batch's `anchor_logits`."""
    order: int = 2
    """2 differentiates through the explanation's backward pass; 1 holds its gradients constant."""
    normalize: bool = True
    """Divide each text's scores by their root mean square."""
    special_tokens: bool = False
    dropout: bool = False
    """Give the task a forward pass of its own in the model's present mode. Explanations never drop out."""
    log_odds: bool = True
    """Explain the gold class's log-odds. False is its logit, as in the paper."""
    steps: int = 64
    baseline_id: int | None = None
    """For ig, the token whose embedding is the baseline. None is zero."""
    bf16: bool = False
    averaging: Averaging = "equations"
    """`authors`, as in their code: top-k averages over occurrences, and MSE and KL over all the rows."""

    def __post_init__(self) -> None:
        loss_named(self.loss, self.direction, self.averaging)
        has_weights = min(self.weight, self.anchor) >= 0
        if not (self.methods and self.order in (1, 2) and has_weights and self.steps >= 1):
            raise InputError(
                "The loss needs a method, an order of 1 or 2, weights of 0 or more, and steps > 0."
            )
        for name in self.methods:
            lowest = method_named(name).trainable_from
            if lowest is None:
                raise InputError(f"{name} has no gradient to train on. Pass a {flag.method} such as gae.")
            if self.order < lowest:
                raise InputError(
                    f"{name} is a gradient alone, which first order holds constant. Pass {flag(order=2)}."
                )

    @property
    def methods(self) -> list[str]:
        return [self.method] if isinstance(self.method, str) else list(self.method)

    @property
    def _loss(self) -> Loss:
        return loss_named(self.loss, self.direction, self.averaging)

    def __call__(self, model: nn.Module, batch: Mapping[str, Tensor]) -> LossOutput:
        network, batch = _prepared(self, model, batch)
        return _share(self, network, batch, *_counts(self, batch))


def sliced(loss: ExplanationLoss, model: nn.Module, batch: Batch) -> Slices:
    """Rows that need no explanation go in passes of their own, unless the task has its own pass anyway."""
    network, batch = _prepared(loss, model, batch)
    explained = batch[_SEEN] | (batch[_SEEN].any() & loss.dropout)
    lengths, most = batch["attention_mask"].bool().sum(-1), None
    if "ig" in loss.methods and loss.order == 2:
        most = most_explained_rows(network, batch["input_ids"].shape[1], loss.methods, loss.steps)

    def passes(group: Tensor, derivatives: Derivatives, most_rows: int | None) -> list[list[int]]:
        chosen = by_length(network, lengths[group].tolist(), derivatives, most_rows, trains=True)
        return [group.nonzero()[rows, 0].tolist() for rows in chosen]

    return Slices(
        _counts(loss, batch),
        passes(explained, Derivatives.SECOND, most) + passes(~explained, Derivatives.FIRST, None),
        lambda rows, counts: _share(loss, network, _rows_of(batch, rows), *counts).loss,
    )


def collate(network: Network, rows: Sequence[Mapping[str, Any]]) -> dict[str, Tensor]:
    if any("target_mask" in row and len(row["target_mask"]) != len(row["input_ids"]) for row in rows):
        raise InputError("A row's target_mask differs in length from its input_ids. Give one per token.")
    batch = pad(network, [{name: row[name] for name in PER_TOKEN if name in row} for row in rows])
    for name in PER_ROW.keys() & rows[0].keys():
        batch[PER_ROW[name]] = torch.stack([torch.as_tensor(row[name]) for row in rows])
    return batch


def _prepared(loss: ExplanationLoss, model: nn.Module, batch: Batch) -> tuple[Network, Batch]:
    """The batch on the model's device, with masks of the counted tokens and the rows that the loss sees."""
    batch = {name: values for name, values in batch.items() if isinstance(values, Tensor) and values.ndim}
    needed = ["input_ids", "labels", *(["anchor_logits"] if loss.anchor else [])]
    if loss.weight:
        needed += ["target_mask"] if loss.special_tokens else ["target_mask", "special_tokens_mask"]
    if missing := [name for name in needed if name not in batch]:
        raise InputError(f"The batch has no {missing[0]!r}. ExplanationLoss needs {', '.join(needed)}.")
    if loss.weight and batch["target_mask"].shape != batch["input_ids"].shape:
        raise InputError("target_mask must have the shape of input_ids. Pad it with zeros.")
    if "target_percentile" in batch and loss.loss != "rank":
        raise InputError(f"The loss {loss.loss} cannot aim at a target_percentile. Pass loss='rank'.")

    network = Network.for_labels(model, batch["labels"])
    batch = on_device(network, {"attention_mask": torch.ones_like(batch["input_ids"]), **batch})
    inputs = {name: batch[name] for name in PER_TOKEN if name in batch}
    network = observed(network, lambda: unpad(inputs)).in_bf16(loss.bf16)

    targets = counted = torch.zeros_like(batch["input_ids"], dtype=torch.bool)
    if loss.weight:
        # A row with no gold class has nothing to explain.
        counted = batch["attention_mask"].bool() & network.gold_classes(batch["labels"]).any(-1, keepdim=True)
        if not loss.special_tokens:
            counted &= ~batch["special_tokens_mask"].bool()
        targets = batch["target_mask"].bool() & counted
    seen = (counted if loss._loss.takes_every_row else targets).any(-1)
    return network, {**batch, "target_mask": targets, _COUNTED: counted, _SEEN: seen}


def _counts(loss: ExplanationLoss, batch: Batch) -> list[int]:
    """What the task loss and the explanation loss are each divided by."""
    seen = batch[_SEEN]
    return [len(seen), int(loss._loss.count(batch["target_mask"][seen], batch[_COUNTED][seen]))]


def _share(loss: ExplanationLoss, network: Network, batch: Batch, rows: int, count: int) -> LossOutput:
    """What these rows add to the loss of the batch that they are a slice of, given its `_counts`."""
    logits, explanation = None, None
    if batch[_SEEN].any():
        # With dropout the task has a pass of its own, so the other rows need not be in this one.
        logits, total = _explained(loss, network, _rows_of(batch, batch[_SEEN]) if loss.dropout else batch)
        explanation = total / max(count, 1)
    if logits is None or loss.dropout:
        with network.borrowed(dropout=loss.dropout):
            logits = network.logits(batch)
    task = network.head.task_loss(logits, batch["labels"]).sum() / rows
    zero = torch.zeros_like(task)
    explanation = zero if explanation is None else explanation
    drift = network.head.drift(logits, batch["anchor_logits"]).sum() / rows if loss.anchor else zero
    return LossOutput(
        task + loss.weight * explanation + loss.anchor * drift, task, explanation, drift, logits
    )


def _explained(loss: ExplanationLoss, network: Network, batch: Batch) -> tuple[Tensor, Tensor]:
    """The logits, and the explanation loss summed over the rows that it sees."""
    if order := loss.order if torch.is_grad_enabled() else 0:
        record_manipulation(network.core.config, methods=loss.methods, direction=loss.direction)
    options = Options(log_odds=loss.log_odds, steps=loss.steps, baseline_id=loss.baseline_id)
    result = attribute(network, batch, loss.methods, network.gold_classes(batch["labels"]), options, order)

    seen, per_row = batch[_SEEN], loss._loss.per_row
    targets, counted = batch["target_mask"][seen], batch[_COUNTED][seen]
    if "target_percentile" in batch:
        per_row = partial(rank_at, batch["target_percentile"][seen])
    totals = [
        per_row(unit_rms(h[seen], counted) if loss.normalize else h[seen], targets, counted).sum()
        for h in result.scores.values()
    ]
    return result.logits, torch.stack(totals).mean()


def _rows_of(batch: Batch, rows: Tensor | list[int]) -> Batch:
    """Some of a batch's rows, without the padding that they do not need."""
    used = batch["attention_mask"][rows].bool().any(0)
    return {
        name: v[rows][:, used] if name in (*PER_TOKEN, _COUNTED) else v[rows] for name, v in batch.items()
    }
