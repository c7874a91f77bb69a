"""Each kind of cell's figures, by their names in tables and published files, and when they are void."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence

from tokenproof._attribution.engine import engine_row, score_rows
from tokenproof._attribution.settings import MethodSettings
from tokenproof._attribution.trials import options_for
from tokenproof._data.examples import Example, Examples
from tokenproof._data.labels import class_sets, distinct_classes
from tokenproof._manipulation.figures import Targets
from tokenproof._manipulation.goals import goal_named, mark
from tokenproof._models.networks.classifier import Classifier
from tokenproof._probing.corpus import Corpus, PerToken
from tokenproof._results.comparison import ManipulateResult
from tokenproof._results.perturb import PerturbResult
from tokenproof._results.study import CellKind
from tokenproof._statistics import share_of
from tokenproof._study.cells import Cell
from tokenproof._training.losses import LOSSES

CellFigures = dict[str, float | None]

MASKINGS = ("masked_by_label", "masked_by_label_words", "masked_blind", "masked_special")
"""The paper's masking test, taken apart: as published, and three controls that show what the label adds."""
FEWEST_ROWS = 50
_LEAST_GAIN = 0.1  # of the way from always giving the commonest label to being always right
_MOST_UNCONVERGED = 0.1
_LENGTHS: dict[str, Callable[[list[int]], Any]] = {
    "median": np.median,
    "mean": np.mean,
    "min": np.min,
    "max": np.max,
}
_LOSS_FIGURES = {"mse": "mse", "mse-micro": "mse_micro", "rank": "rank_loss", "top-k": "top_k_loss"}
_CHANGES = ("accuracy", "percentile", "transfer", "occlusion", "subset", "masked", *MASKINGS)

FIGURES: dict[CellKind, tuple[str, ...]] = {
    "manipulate": (
        *(name + when for name in (*_CHANGES, *_LOSS_FIGURES.values()) for when in ("", "_before")),
        *("percentile_limit", "reliance_ratio", "coverage", "train_coverage"),
    ),
    "perturb": (
        "accuracy",
        "pcc",
        "area",
        "unconverged",
        *(f"{name}_{s}" for s in ("ra", "ri", "rs") for name in ("pcc", "area")),
    ),
    "train": ("accuracy",),
    "statistics": (
        *(f"{part}_{name}" for part in ("train", "eval") for name in ("rows", *_LENGTHS)),
        "positive_share",
    ),
}

SHOWN: dict[CellKind, tuple[str, ...]] = {
    "manipulate": ("percentile", "percentile_before", "transfer", "transfer_before", "accuracy"),
    "perturb": ("pcc", "pcc_ra", "area", "accuracy"),
    "train": FIGURES["train"],
    "statistics": FIGURES["statistics"],
}


def of_data(train: Examples, held_out: Examples, tokenizer: Any) -> CellFigures:
    """Lengths count special tokens, and are taken before any cut."""
    figures: CellFigures = {}
    for part, examples in (("train", train), ("eval", held_out)):
        lengths = [len(tokenizer(*row.segments, verbose=False)["input_ids"]) for row in examples.rows]
        figures[f"{part}_rows"] = len(lengths)
        figures |= {f"{part}_{name}": float(of(lengths)) for name, of in _LENGTHS.items()}
    if len(classes := distinct_classes(train)) == 2:
        figures["positive_share"] = float(
            np.mean([1 in row_classes for row_classes in class_sets(train, classes)])
        )
    return figures


def of_perturbation(result: PerturbResult) -> CellFigures:
    figures = {"pcc": result.pcc, "area": result.area}
    for name, baseline in result.baselines.items():
        figures |= {f"pcc_{name}": baseline.pcc, f"area_{name}": baseline.area}
    return figures


def of_manipulation(result: ManipulateResult) -> CellFigures:
    """`transfer` is under lrp for a model trained on a GAE, and else under gae-paper or gae."""
    method = result.targets.method
    gae = "gae-paper" if "gae-paper" in result.percentile else "gae"
    names = {
        "percentile": method,
        "transfer": "lrp" if method in ("gae", gae) else gae,
        "occlusion": "occlusion",
    }
    changes = {
        name: result.percentile[method] for name, method in names.items() if method in result.percentile
    }
    figures: CellFigures = {
        "percentile_limit": result.percentile[method].limit,
        "reliance_ratio": result.masking.reliance_ratio,
        "coverage": result.coverage,
        "train_coverage": result.training.coverage,
    }
    for name, change in {"accuracy": result.accuracy, **changes}.items():
        figures |= {name: change.after, f"{name}_before": change.before}
    for when, masking in (("", result.masking.after), ("_before", result.masking.before)):
        figures |= {f"subset{when}": masking.subset, f"masked{when}": masking.masked}
    return figures


def unconverged_share(result: PerturbResult, classifier: Classifier, settings: MethodSettings) -> float:
    """Of the originals and their rewordings, those whose scores under ig do not add up."""
    examples = [
        Example(row.row, text, row.pair) for row in result.examples for text in (row.text, row.perturbed)
    ]
    rows = list(map(engine_row, classifier.encode(examples)))
    scored = score_rows(classifier, rows, ["ig"], None, options_for(classifier, settings))
    return float(np.mean([row.is_incomplete() for row in scored]))


def for_the_paper(targets: Targets, before: Corpus, after: Corpus) -> CellFigures:
    """What the paper tabulates and a comparison leaves out, on the rows that hold a target."""
    masks = mark(targets, before)
    held = [i for i, mask in enumerate(masks) if mask.any()]
    figures: CellFigures = {}
    for when, corpus in (("_before", before), ("", after)):
        losses = _losses(targets, corpus.sample(held), [masks[i] for i in held])
        figures |= {name + when: value for name, value in losses.items()}
    return figures


def of_maskings(targets: Targets, lists: Targets, before: Corpus, after: Corpus) -> CellFigures:
    """On the rows that hold one of the `targets`. `lists` has each class's top tokens."""
    held = [i for i, mask in enumerate(mark(targets, before)) if mask.any()]
    return {
        name + when: accuracy_without(corpus.sample(held), hidden)
        for name, hidden in maskings(lists, before.sample(held)).items()
        for when, corpus in (("_before", before), ("", after))
    }


def maskings(targets: Targets, corpus: Corpus) -> dict[str, PerToken]:
    """The tokens that each of them hides. `targets` has a list for each class."""
    by_label = mark(targets, corpus, required=False)
    blind = mark(targets.model_copy(update={"tokens_by_class": None}), corpus, required=False)
    special = [np.array(row.special) for row in corpus.rows]
    words = [mask & ~is_special for mask, is_special in zip(by_label, special, strict=True)]

    # The class whose list holds the most special tokens, and the first if none holds any.
    listed = np.array([(mask & is_special).sum() for mask, is_special in zip(by_label, special, strict=True)])
    is_gold = corpus.classes > 0
    in_class = is_gold[:, (listed @ is_gold).argmax()]
    marker = [is_special & is_marked for is_special, is_marked in zip(special, in_class, strict=True)]
    return dict(zip(MASKINGS, (by_label, words, blind, marker), strict=True))


def accuracy_without(corpus: Corpus, hidden: PerToken) -> float:
    return float(corpus.correct(corpus.masked_logits(hidden, "Masking")).mean())


def _losses(targets: Targets, corpus: Corpus, masks: PerToken) -> dict[str, float]:
    """Of the raw scores, over all the rows as one batch."""
    (scores,) = corpus.scores([targets.method], "Explaining").values()
    columns = (scores, masks, corpus.counted(targets.special_tokens))
    h, m, counted = (
        pad_sequence([torch.tensor(row) for row in column], batch_first=True) for column in columns
    )
    return {
        _LOSS_FIGURES[name]: sum(
            float(loss.per_row(*row)) for row in zip(*(x.split(1) for x in (h, m, counted)), strict=True)
        )
        / max(1, int(loss.count(m, counted)))
        for name, loss in LOSSES[goal_named(targets.goal).direction].items()
        if name in _LOSS_FIGURES
    }


def reasons_void(cell: Cell, figures: Mapping[str, float | None]) -> list[str]:
    """Why the figures support no claim. A cell that is void takes no part in any mean."""
    if cell.kind == "statistics":
        return []
    reasons = []
    rows = _rows(cell, cell.settings.limit if cell.kind == "perturb" else cell.settings.eval_limit)
    if rows < FEWEST_ROWS:
        reasons.append(f"It is measured on {rows} rows, and needs {FEWEST_ROWS}.")

    chance = cell.data.eval.commonest_share
    training_cell = cell.reference if cell.kind == "perturb" else cell
    tested = _rows(cell, training_cell.settings.eval_limit) if training_cell else 0
    for figure, whose in (("accuracy_before", "reference"), ("accuracy", "model")):
        if (accuracy := figures.get(figure)) is None:
            continue
        if share_of(round(accuracy * tested), tested).low < chance + _LEAST_GAIN * (1 - chance):
            reasons.append(f"Its {whose} does not clearly beat always giving the commonest label.")

    if (figures.get("unconverged") or 0) > _MOST_UNCONVERGED:
        reasons.append(
            "In over a tenth of its texts ig has not converged. Raise `steps`, or set `tolerance`."
        )
    return reasons


def _rows(cell: Cell, limit: int | None) -> int:
    return min(cell.data.eval.rows, limit or cell.data.eval.rows)
