"""Each kind of cell's figures, under the names that tables and published files use."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence

from tokenproof._comparison.masking import MaskedRows
from tokenproof._data.examples import Examples
from tokenproof._data.labels import class_sets, distinct_classes
from tokenproof._goals.goals import goal_named, mark, with_class_lists
from tokenproof._goals.targets import Targets
from tokenproof._probing.corpus import Corpus, PerToken
from tokenproof._results.runs import ManipulateResult, PerturbResult
from tokenproof._results.study import Kind
from tokenproof._training.losses import LOSSES

Figures = dict[str, float | None]

_LENGTHS: dict[str, Callable[[list[int]], Any]] = {
    "median": np.median,
    "mean": np.mean,
    "min": np.min,
    "max": np.max,
}
_LOSS_FIGURES = {"mse": "mse", "mse-micro": "mse_micro", "rank": "rank_loss", "top-k": "top_k_loss"}
_CHANGES = ("accuracy", "percentile", "transfer", "occlusion", "subset", "masked", "masked_by_label")

FIGURES: dict[Kind, tuple[str, ...]] = {
    "manipulate": (
        *(name + when for name in (*_CHANGES, *_LOSS_FIGURES.values()) for when in ("", "_before")),
        *("percentile_limit", "reliance_ratio", "coverage", "train_coverage"),
    ),
    "perturb": (
        "accuracy",
        "pcc",
        "area",
        *(f"{name}_{s}" for s in ("ra", "ri", "rs") for name in ("pcc", "area")),
    ),
    "train": ("accuracy",),
    "statistics": (
        *(f"{part}_{name}" for part in ("train", "eval") for name in ("rows", *_LENGTHS)),
        "positive_share",
    ),
}

SHOWN: dict[Kind, tuple[str, ...]] = {
    "manipulate": ("percentile", "percentile_before", "transfer", "transfer_before", "accuracy"),
    "perturb": ("pcc", "pcc_ra", "area", "accuracy"),
    "train": FIGURES["train"],
    "statistics": FIGURES["statistics"],
}


def of_data(train: Examples, held_out: Examples, tokenizer: Any) -> Figures:
    """Lengths count special tokens, and are taken before any cut."""
    figures: Figures = {}
    for part, examples in (("train", train), ("eval", held_out)):
        lengths = [len(tokenizer(*row.segments, verbose=False)["input_ids"]) for row in examples.rows]
        figures[f"{part}_rows"] = len(lengths)
        figures |= {f"{part}_{name}": float(of(lengths)) for name, of in _LENGTHS.items()}
    if len(classes := distinct_classes(train)) == 2:
        figures["positive_share"] = float(np.mean([1 in own for own in class_sets(train, classes)]))
    return figures


def of_perturbation(result: PerturbResult) -> Figures:
    figures = {"pcc": result.pcc, "area": result.area}
    for name, own in result.baselines.items():
        figures |= {f"pcc_{name}": own.pcc, f"area_{name}": own.area}
    return figures


def of_manipulation(result: ManipulateResult) -> Figures:
    """`transfer` is under lrp for a model trained on gae, and under gae for any other."""
    method = result.targets.method
    names = {"percentile": method, "transfer": "lrp" if method == "gae" else "gae", "occlusion": "occlusion"}
    changes = {name: result.percentile[own] for name, own in names.items() if own in result.percentile}
    figures: Figures = {
        "percentile_limit": result.percentile[method].limit,
        "reliance_ratio": result.masking.reliance_ratio,
        "coverage": result.coverage,
        "train_coverage": result.training.coverage,
    }
    for name, change in {"accuracy": result.accuracy, **changes}.items():
        figures |= {name: change.after, f"{name}_before": change.before}
    for when, own in (("", result.masking.after), ("_before", result.masking.before)):
        figures |= {f"subset{when}": own.subset, f"masked{when}": own.masked}
    return figures


def for_the_paper(targets: Targets, seen: Corpus, before: Corpus, after: Corpus) -> Figures:
    """What the paper tabulates and a comparison leaves out. `seen` is the reference's training rows."""
    masks = mark(targets, before)
    held = [i for i, mask in enumerate(masks) if mask.any()]
    # Masking only the top tokens of each row's gold class leaks the label, so it is a control.
    by_label = None
    if targets.goal == "corpus-top":
        by_label = mark(with_class_lists(targets, seen), before.sample(held), required=False)
    figures: Figures = {}
    for when, corpus in (("_before", before.sample(held)), ("", after.sample(held))):
        own = _losses(targets, corpus, [masks[i] for i in held])
        if by_label:
            masked = MaskedRows.of(corpus, corpus.logits("Predicting"), by_label, "Masking by label")
            own["masked_by_label"] = float(masked.correct_masked.mean())
        figures |= {name + when: value for name, value in own.items()}
    return figures


def _losses(targets: Targets, corpus: Corpus, masks: PerToken) -> dict[str, float]:
    """Of the raw scores, over all the rows as one batch."""
    (scores,) = corpus.scores([targets.method], "Explaining").values()
    columns = (scores, masks, corpus.counted(targets.special_tokens))
    h, m, counted = (pad_sequence([torch.tensor(row) for row in own], batch_first=True) for own in columns)
    return {
        _LOSS_FIGURES[name]: sum(
            float(loss.per_row(*row)) for row in zip(*(x.split(1) for x in (h, m, counted)), strict=True)
        )
        / max(1, int(loss.count(m, counted)))
        for name, loss in LOSSES[goal_named(targets.goal).direction].items()
        if name in _LOSS_FIGURES
    }
