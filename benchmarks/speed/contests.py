"""One function for each kind of work: who does it, on what, and how their outputs are compared.

The peers explain the logit, so ours does too.
"""

import copy
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from peers import BATCHINGS, CaptumReader, Peer, Scores, outside
from race import forward_operations, median_correlation

import tokenproof
from tokenproof._attribution.options import Options
from tokenproof._data.examples import Example
from tokenproof._data.reading import read_examples
from tokenproof._models.networks.hardware import fast_products, has_bf16, has_faster_products
from tokenproof._models.networks.network import Network
from tokenproof._models.networks.sources import open_to_measure
from tokenproof._models.settings import ModelSettings
from tokenproof._perturb.attack import Attack, settled
from tokenproof._perturb.reader import Reader
from tokenproof._perturb.settings import PerturbSettings
from tokenproof._perturb.toolkit import Toolkit
from tokenproof._training.fit import run_trainer
from tokenproof._training.objective import collate, sliced
from tokenproof._training.settings import LoopSettings

WARM_UP = "Imports and first reads of the weights are not timed."

_IG_ERROR, _IG_AGREEMENT = 0.05, 0.95
_STEPS = (8, 16, 32, 64, 128, 256)
_TOLERANCES = (0.2, 0.1, 0.05, 0.02, 0.01, 0.003)
_CONVERGED = {"tolerance": 0.001, "steps": 256}


@dataclass(frozen=True)
class Subject:
    folder: Path
    model: Any
    tokenizer: Any
    peer: Peer
    """With a frozen copy of the model."""
    outside_python: Path

    @property
    def has_bf16(self) -> bool:
        return has_bf16(self.model.device)

    def lengths(self, texts: Sequence[str]) -> list[int]:
        return list(map(len, self.tokenizer(list(texts), truncation=True)["input_ids"]))

    def operations(self, texts: Sequence[str], passes: int | Sequence[int]) -> float:
        """For so many passes over each text. The gradient of the input counts as one."""
        return forward_operations(self.model.config, np.repeat(self.lengths(texts), passes))

    def explain(self, texts: Sequence[str], precision: str, **options: Any) -> tokenproof.Explanations:
        with warnings.catch_warnings(action="ignore", category=tokenproof.TokenproofWarning):
            return tokenproof.explain(
                (self.model, self.tokenizer),
                texts,
                unit="token",
                log_odds=False,
                precision=precision,
                quiet=True,
                **options,
            )

    def outside(self, name: str) -> Any:
        return outside(self.outside_python, name, self.folder, self.model.device)

    def eager_peer(self, *, trains: bool) -> Peer:
        model = copy.deepcopy(self.model).requires_grad_(trains)
        model.set_attn_implementation("eager")
        peer = Peer(model, self.tokenizer)
        peer.textbook_gae([WARM_UP])
        return peer


def scores_of(rows: tokenproof.Explanations) -> Scores:
    return [np.array([feature.score for feature in row.features]) for row in rows]


def _scores_agree(ours: tokenproof.Explanations, theirs: Scores) -> float:
    """In fp32, 1 less the worst row's relative error. Rounded or unconverged, the median correlation."""
    a, b = scores_of(ours), [scores[1:-1] for scores in theirs]
    if ours[0].precision != "fp32" or ours[0].method == "ig":
        return median_correlation(a, b)
    return 1 - float(np.max([np.linalg.norm(x - y) / np.linalg.norm(y) for x, y in zip(a, b, strict=True)]))


@dataclass(frozen=True)
class Contest:
    ours: Callable[[str], Any]
    """Takes the value of --precision."""
    rivals: dict[str, Callable[[], Any]]
    operations: float
    agreement: Callable[[Any, Any], float] = _scores_agree
    precision_of: Callable[[Any], str] = lambda rows: rows[0].precision
    precisions: tuple[str, ...] = ("fp32", "auto")
    least_agreement: float = 0.99
    note: Callable[[Any, Any], str] = lambda ours, theirs: ""


def logits(subject: Subject, texts: Sequence[str]) -> Iterator[Contest]:
    """The forward pass on which an audit spends most of its time, and the rough one that screens."""
    full = open_to_measure(subject.model, subject.tokenizer, ModelSettings(precision="fp32"))
    models = {model.precision: model for model in (full, full.rough())}
    examples = [Example(i, text) for i, text in enumerate(texts)]

    def errors(ours: tuple[str, np.ndarray], theirs: np.ndarray) -> np.ndarray:
        return np.abs(np.diff(ours[1] - theirs))

    yield Contest(
        lambda precision: (precision, models[precision].logits(examples)),
        {"transformers, tuned": partial(subject.peer.logits, texts)},
        subject.operations(texts, 1),
        lambda ours, theirs: 1 - errors(ours, theirs).mean() / np.abs(np.diff(theirs)).mean(),
        precision_of=lambda ours: ours[0],
        precisions=tuple(models),
        note=lambda *both: "log-odds off by {:.2g} in the median, {:.2g} at most".format(
            *np.quantile(errors(*both), [0.5, 1])
        ),
    )


def gradient(method: str, subject: Subject, texts: Sequence[str]) -> Iterator[Contest]:
    run = partial(subject.peer.gradient, method, texts)

    def with_our_kernel() -> Scores:
        with fast_products(subject.model.device):
            return run()

    rivals = {f"Captum, {name}": partial(run, batching) for name, batching in BATCHINGS.items()}
    if has_faster_products(subject.model.device):
        rivals["Captum, tuned, on our kernel"] = with_our_kernel
    yield Contest(partial(subject.explain, texts, method=method), rivals, subject.operations(texts, 2))


def attnlrp(subject: Subject, texts: Sequence[str]) -> Iterator[Contest]:
    if subject.model.config.model_type != "bert":  # LXT has no DistilBERT
        return
    with subject.outside("lxt") as lxt:
        lxt(texts=texts[:1], batches=[[0]])  # loads the model
        rivals = {
            f"LXT, {name}": partial(lxt, texts=texts, batches=subject.peer.batches(texts, batching))
            for name, batching in BATCHINGS.items()
        }
        yield Contest(partial(subject.explain, texts, method="attnlrp"), rivals, subject.operations(texts, 2))


def gae(subject: Subject, texts: Sequence[str]) -> Iterator[Contest]:
    rivals = {"Textbook, tuned": partial(subject.eager_peer(trains=False).textbook_gae, texts)}
    yield Contest(partial(subject.explain, texts, method="gae"), rivals, subject.operations(texts, 2))


def occlusion(subject: Subject, texts: Sequence[str]) -> Iterator[Contest]:
    rivals = {"Captum, batched": partial(subject.peer.ablation, texts)}
    operations = subject.operations(texts, [length - 1 for length in subject.lengths(texts)])
    yield Contest(partial(subject.explain, texts, method="occlusion"), rivals, operations)


def ig(subject: Subject, texts: Sequence[str]) -> Iterator[Contest]:
    """The peer takes the fewest points that are complete to 5%, and we must then err no more than it."""
    with subject.outside("interpret") as interpret:
        interpret(texts=texts[:1], steps=2)  # loads the model
        peers = {
            "Captum": (partial(subject.peer.integrated, texts), "zero"),
            "transformers-interpret": (partial(interpret, texts=texts), "pad"),
        }
        for name, (run, baseline) in peers.items():
            explain = partial(subject.explain, texts, method="ig", baseline=baseline)
            # The peers' points are our fixed ones, so their error can be found on our faster passes.
            fixed, theirs = _first_within(_IG_ERROR, explain, [{"steps": n} for n in _STEPS])
            adaptive = [{"tolerance": tolerance, "steps": 512} for tolerance in _TOLERANCES]
            options, rows = _first_within(_error(theirs), explain, adaptive)
            if np.mean([row.steps for row in rows]) >= fixed["steps"] or _error(rows) > _error(theirs):
                options, rows = fixed, theirs
            points = [row.steps for row in rows]
            note = f"{np.mean(points):.0f} points against {fixed['steps']}; "
            note += (
                f"errors {_error(rows):.1%} and {_error(theirs):.1%}{_who_is_right(explain, rows, theirs)}"
            )
            yield Contest(
                partial(explain, **options),
                {name: partial(run, **fixed)},
                2 * subject.operations(texts, points),
                precisions=("fp32",),  # rounding would spoil the error
                least_agreement=_IG_AGREEMENT,  # at that error, neither has converged
                note=lambda *_, note=note: note,
            )


def _who_is_right(explain: Callable[..., tokenproof.Explanations], *both: tokenproof.Explanations) -> str:
    """A sum can be complete while its parts are wrong."""
    if median_correlation(*map(scores_of, both)) >= _IG_AGREEMENT:
        return ""
    truth = scores_of(explain("fp32", **_CONVERGED))
    ours, theirs = (median_correlation(scores_of(explained), truth) for explained in both)
    return f"; PCC with the converged scores {ours:.3f} and {theirs:.3f}"


def _first_within(
    error: float, explain: Callable[..., tokenproof.Explanations], settings: Sequence[dict[str, Any]]
) -> tuple[dict[str, Any], tokenproof.Explanations]:
    """Or the last, if none is."""
    for options in settings:
        if _error(rows := explain("fp32", **options)) <= error:
            break
    return options, rows


def _error(rows: tokenproof.Explanations) -> float:
    """The rows' completeness errors, as a share of the size of their texts' summed scores."""
    sums = [abs(sum(feature.score for feature in row.features)) for row in rows]
    return sum(row.completeness_error for row in rows) / sum(sums)


def training(subject: Subject, texts: Sequence[str]) -> Iterator[Contest]:
    """The labels are arbitrary, and the rate so low that every round trains the same model."""
    labels, lr, peer = torch.arange(len(texts)) % 2, 1e-12, subject.eager_peer(trains=True)
    network = Network.of(copy.deepcopy(subject.model))
    settings = LoopSettings(epochs=1, lr=lr, batch_size=32, group_by_length=True)
    loss = partial(
        tokenproof.ExplanationLoss,
        "gae",
        direction="raise",
        special_tokens=True,
        normalize=False,
        log_odds=False,
    )

    def ours(precision: str) -> str:
        encoded, bf16 = subject.tokenizer(list(texts))["input_ids"], precision == "auto" and subject.has_bf16
        rows = [
            {"input_ids": ids, "labels": label, "target_mask": [i == 1 for i in range(len(ids))]}
            for ids, label in zip(encoded, labels, strict=True)
        ]
        run_trainer(network, rows, partial(collate, network), partial(sliced, loss(bf16=bf16)), settings)
        return "bf16" if bf16 else "fp32"

    def gradients_agree(precision: str, _: None) -> float:
        """Of the explanation loss alone."""
        inputs, gold = peer.encode(texts[:8]), labels[:8].to(peer.model.device)
        batch = {**inputs, "labels": gold, "target_mask": torch.zeros_like(inputs["input_ids"])}
        batch["target_mask"][:, 1] = 1
        a, b = (
            torch.cat(
                [
                    g.flatten()
                    for g in torch.autograd.grad(value, [*model.parameters()], materialize_grads=True)
                ]
            )
            for value, model in (
                (loss(bf16=precision == "bf16")(network.model, batch).explanation, network.model),
                (peer.textbook_losses(inputs, gold)[1], peer.model),
            )
        )
        return float(torch.cosine_similarity(a.double(), b.double(), 0))

    rivals = {"Textbook, sorted": partial(peer.textbook_training, texts, labels, lr)}
    # The forward pass and the explanation's backward pass, and then two products for each of theirs.
    yield Contest(ours, rivals, subject.operations(texts, 6), gradients_agree, precision_of=str)


def tef(synonyms: Path, subject: Subject, texts: Sequence[str]) -> Iterator[Contest]:
    settings = settled(PerturbSettings.parse({"synonyms": synonyms, "against": "none", "method": "saliency"}))
    classifier = open_to_measure(subject.model, subject.tokenizer, settings)
    attack = Attack.of(Toolkit(settings, subject.model.device))
    examples = read_examples(texts, settings).rows

    def search(reader: Reader) -> list[Any]:
        return attack.run(reader, reader.open(examples))

    def last_scores(attacked: list[Any]) -> Scores:
        return [found.readings[-1].scores for (found,) in attacked]

    ours = partial(search, Reader(classifier, "saliency", Options(log_odds=False)))
    theirs = partial(search, CaptumReader(classifier, "saliency", Options(log_odds=False), subject.peer))
    yield Contest(
        lambda _: ours(),
        {"Captum, tuned": theirs},
        2 * subject.operations(texts, [found.queries for (found,) in ours()]),
        lambda a, b: median_correlation(last_scores(a), last_scores(b)),
        precision_of=lambda _: "fp32",
        precisions=("fp32",),  # as perturb does unasked
    )
