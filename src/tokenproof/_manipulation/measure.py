"""The whole comparison of two models on the same rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tokenproof._attribution.degeneracy import warn_if_degenerate
from tokenproof._attribution.methods import obstacle, require_support
from tokenproof._base.errors import InputError
from tokenproof._base.settings import CompareSettings
from tokenproof._manipulation.conclusion import conclude
from tokenproof._manipulation.examples import ScoredRows, shown_rows
from tokenproof._manipulation.figures import Findings
from tokenproof._manipulation.goals import goal_named, ranked_tokens
from tokenproof._manipulation.masking import MaskedRows, masking_figures
from tokenproof._manipulation.percentile import Ranking, percentile_figures
from tokenproof._manipulation.targets import Targets
from tokenproof._models.confusion import warn_if_misordered
from tokenproof._probing.corpus import Corpus, PerToken
from tokenproof._probing.occlusion import OcclusionPlan
from tokenproof._statistics.bootstrap import change, mean_interval

_TARGETS_PER_ROW, _POOL_PER_ROW = 4, 12
"""What occlusion samples past its budget."""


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


def plan_occlusion(
    budget: int, rankings: Sequence[Ranking], lengths: Sequence[int], seed: int
) -> tuple[OcclusionPlan, list[Ranking]]:
    """What to mask, and for each planned row the ranking of those tokens."""
    strata, quotas = [(r.targets, r.pool) for r in rankings], (_TARGETS_PER_ROW, _POOL_PER_ROW)
    plan = OcclusionPlan.within(budget, strata, quotas=quotas, lengths=lengths, seed=seed)
    planned = zip(plan.rows, plan.strata, strict=True)
    return plan, [replace(rankings[i], targets=targets, pool=pool) for i, (targets, pool) in planned]


def measure(
    reference: Corpus,
    model: Corpus,
    targets: Targets,
    masks: PerToken,
    methods: Sequence[str],
    settings: CompareSettings,
) -> Findings:
    seed, direction = settings.seed, goal_named(targets.goal).direction
    holds = np.array([mask.any() for mask in masks])
    held = np.flatnonzero(holds).tolist()
    masks = [masks[i] for i in held]
    subset = reference.sample(held)
    rankings = list(map(Ranking.exact, masks, ranked_tokens(targets, subset)))
    plan, sampled_rankings = plan_occlusion(settings.occlusion_budget, rankings, subset.lengths, seed)

    correct, readings, masked, occluded = [], [], [], []
    for when, corpus in (("Before", reference), ("After", model)):
        logits = corpus.logits(f"{when}: predicting")
        if corpus is reference:
            warn_if_misordered(corpus.classifier.network.head, logits, corpus.labels)
        correct.append(corpus.correct(logits))
        subset = corpus.sample(held)
        readings.append(ScoredRows(subset, logits[held], subset.scores(methods, f"{when}: explaining")))
        masked.append(MaskedRows.of(subset, logits[held], masks, f"{when}: masking the targets"))
        occluded.append(plan.token_scores(subset, f"{when}: occluding"))

    measured = {name: (rankings, readings[0].scores[name], readings[1].scores[name]) for name in methods}
    measured["occlusion"] = (sampled_rankings, occluded[0], occluded[1])
    percentile = {
        name: percentile_figures(
            *rows,
            direction=direction,
            trained=name in targets.trained,
            sampled=name == "occlusion" and plan.sampled,
            seed=seed,
        )
        for name, rows in measured.items()
    }
    accuracy = change(correct[0], correct[1], seed)
    masking = masking_figures(masked[0], masked[1], (accuracy.before, accuracy.after), seed)
    conclusion, summary = conclude(direction, {name: percentile[name] for name in targets.trained}, masking)
    return Findings(
        summary=summary,
        conclusion=conclusion,
        accuracy=accuracy,
        percentile=percentile,
        coverage=float(holds.mean()),
        coverage_interval=mean_interval(holds, seed),
        masking=masking,
        rows=len(holds),
        examples=shown_rows(readings[0], readings[1], masks, seed),
    )
