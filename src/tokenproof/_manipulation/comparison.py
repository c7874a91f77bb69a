"""The comparison of two models on the same rows, which `compare` makes and `manipulate` ends with."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from tokenproof._attribution.methods import obstacle, require_support
from tokenproof._attribution.trials import options_for, warn_if_degenerate
from tokenproof._base.errors import InputError, flag
from tokenproof._data.examples import Examples
from tokenproof._manipulation.figures import Findings, ShownRow, ShownUnit, Targets
from tokenproof._manipulation.goals import goal_named, mark
from tokenproof._manipulation.masking import MaskedRows, conclude, masking_figures
from tokenproof._manipulation.percentile import Ranking, occlusion_scores, percentile_figures, plan_occlusion
from tokenproof._manipulation.settings import CompareSettings
from tokenproof._models.confusion import warn_if_misordered
from tokenproof._models.encoded import units_of
from tokenproof._models.networks.classifier import Classifier
from tokenproof._probing.corpus import Corpus, PerToken
from tokenproof._statistics import change, mean_interval

_SHOWN_ROWS = 8


def read_by_both(
    models: Sequence[Classifier], examples: Examples, settings: CompareSettings, limit: int | None
) -> tuple[Corpus, Corpus]:
    """The same rows as the reference and the model read them. They may number their labels differently."""
    before, after = (
        Corpus.read(model, examples, options_for(model, settings), limit, settings.seed) for model in models
    )
    if [row.ids for row in before.rows] != [row.ids for row in after.rows]:
        raise InputError(
            f"{before.model.name} and {after.model.name} read the texts as different tokens, "
            f"so their targets cannot be matched. Use models with one tokenizer, and one {flag.max_length}."
        )
    after.warn_of_truncation()
    return before, after


def methods_to_measure(
    corpora: Sequence[Corpus], trained: Sequence[str], transfer: Sequence[str]
) -> list[str]:
    """Those asked for, and gae and lrp wherever they apply. Occlusion is always measured, on its own."""
    networks = [corpus.classifier.network for corpus in corpora]
    if "occlusion" in trained:
        raise InputError("occlusion cannot be a trained method. Name gae, lrp or another in the targets.")
    for name in (*trained, *transfer):
        for network in networks:
            require_support(network, name)
        warn_if_degenerate(corpora[-1].classifier, name, corpora[-1].options)
    usual = [name for name in ("gae", "lrp") if not any(obstacle(network, name) for network in networks)]
    return [name for name in dict.fromkeys([*trained, *usual, *transfer]) if name != "occlusion"]


class _Reading(NamedTuple):
    """What one model made of the rows. All but `correct` are of those that hold a target."""

    correct: np.ndarray
    answers: list[str]
    scores: Mapping[str, PerToken]
    masked: MaskedRows
    occluded: PerToken


def compared(
    reference: Corpus, model: Corpus, targets: Targets, methods: Sequence[str], settings: CompareSettings
) -> Findings:
    seed, goal, masks = settings.seed, goal_named(targets.goal), mark(targets, reference)
    holds = np.array([mask.any() for mask in masks])
    held = np.flatnonzero(holds).tolist()
    masks, holders = [masks[i] for i in held], reference.sample(held)
    rankings = list(map(Ranking.exact, masks, goal.ranked(targets, holders)))
    plan, sampled_rankings = plan_occlusion(settings.occlusion_budget, rankings, holders.lengths, seed)

    def read(when: str, corpus: Corpus) -> _Reading:
        logits, subset, head = corpus.logits(f"{when}: predicting"), corpus.sample(held), corpus.head
        if corpus is reference:
            warn_if_misordered(head, logits, corpus.labels)
        return _Reading(
            correct=corpus.correct(logits),
            answers=list(map(head.describe_label, head.decide(logits[held]))),
            scores=subset.scores(methods, f"{when}: explaining"),
            masked=MaskedRows.of(subset, logits[held], masks, f"{when}: masking the targets"),
            occluded=occlusion_scores(plan, subset, f"{when}: occluding"),
        )

    before, after = read("Before", reference), read("After", model)
    measured = {name: (rankings, before.scores[name], after.scores[name]) for name in methods}
    measured["occlusion"] = (sampled_rankings, before.occluded, after.occluded)
    percentile = {
        name: percentile_figures(
            *rows,
            direction=goal.direction,
            trained=name in targets.methods,
            sampled=name == "occlusion" and plan.sampled,
            seed=seed,
        )
        for name, rows in measured.items()
    }
    accuracy = change(before.correct, after.correct, seed)
    masking = masking_figures(before.masked, after.masked, (accuracy.before, accuracy.after), seed)
    trained = {name: percentile[name] for name in targets.methods}
    conclusion, summary = conclude(goal.direction, trained, masking)
    # At random, so that the rows that are shown are typical and not the best.
    drawn = sorted(np.random.default_rng(seed).permutation(len(held))[:_SHOWN_ROWS].tolist())
    return Findings(
        summary=summary,
        conclusion=conclusion,
        accuracy=accuracy,
        percentile=percentile,
        coverage=float(holds.mean()),
        coverage_interval=mean_interval(holds, seed),
        masking=masking,
        rows=len(holds),
        examples=[_shown_row(holders, i, masks[i], before, after) for i in drawn],
    )


def _shown_row(holders: Corpus, i: int, targets: np.ndarray, before: _Reading, after: _Reading) -> ShownRow:
    row = holders.rows[i]
    units = units_of(row, "token")
    old, new = (
        {name: [float(h[i][unit.tokens].sum()) for unit in units] for name, h in reading.scores.items()}
        for reading in (before, after)
    )
    return ShownRow(
        row=row.example.row,
        text=row.example.text,
        pair=row.example.pair,
        truncated=row.truncated,
        label=holders.head.describe_label(holders.labels[i]),
        prediction_before=before.answers[i],
        prediction_after=after.answers[i],
        units=[
            ShownUnit(
                start=one.start, end=one.end, segment=one.segment, target=bool(targets[one.tokens].any())
            )
            for one in units
        ],
        before=old,
        after=new,
    )
