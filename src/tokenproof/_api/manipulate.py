"""`manipulate`: train a model's explanations towards a goal, and measure what changed."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tokenproof._api.running import running
from tokenproof._api.signatures import public
from tokenproof._base.errors import InputError, flag
from tokenproof._data.examples import Example
from tokenproof._data.phrases import with_phrases_in
from tokenproof._manipulation.comparison import compared, methods_to_measure, read_by_both
from tokenproof._manipulation.figures import Targets
from tokenproof._manipulation.goals import GoalRows, goal_named, mark, read_for_goal
from tokenproof._models.networks.checkpoints import NoTrainedHeadError
from tokenproof._models.networks.classifier import Classifier
from tokenproof._models.networks.provenance import record_manipulation
from tokenproof._models.networks.sources import copy_for_training, open_for_training, open_to_measure
from tokenproof._models.opening import network_of
from tokenproof._probing.methods import default_trained_method
from tokenproof._results.comparison import ManipulateResult
from tokenproof._results.run import Training
from tokenproof._training import recipes
from tokenproof._training.fit import fit
from tokenproof._training.settings import ManipulateCall, ManipulateSettings


@public(ManipulateCall)
def manipulate(settings: ManipulateCall) -> ManipulateResult:
    """Train on `data` so that the explanations meet `goal`, then compare with the reference on `eval`.

    The reference supplies targets and baselines, and is `model` as it was unless another is named.
    A live model is copied; the trained one is the result's `model`. With no `out`, nothing is written.
    """
    settings = recipes.with_opening_defaults(settings)
    settings = recipes.with_loss_defaults(settings, is_own_reference=settings.reference is None)
    recipes.require_sound(settings, has_reference=settings.reference is not None)
    goal = goal_named(settings.goal)
    with running(settings) as run:
        examples = read_for_goal(settings.data, settings.goal, settings, for_training=True)
        held_out = read_for_goal(settings.eval, settings.goal, settings)
        settings = with_phrases_in(examples.rows + held_out.rows, settings)
        original, trainee = _open_models(settings, examples.rows)
        settings = settings.updated(method=settings.method or [default_trained_method(trainee, settings)])
        seen, corpus = read_by_both((original, trainee), examples, settings, settings.limit)
        before, after = read_by_both((original, trainee), held_out, settings, settings.eval_limit)
        methods = methods_to_measure([before, after], settings.method, settings.transfer)

        seen = replace(seen, may_round=settings.precision == "auto")
        targets = goal.choose(_open_targets(settings), seen, settings.seed)
        mark(targets, before)  # which refuses, before the training, rows that hold no target
        rows = goal.extend(GoalRows(corpus, seen, mark(targets, seen)), targets, settings.seed)

        settings = recipes.with_loop_defaults(settings, rows.trained)
        bf16 = recipes.trains_in_bf16(settings, trainee.network)
        loss = replace(recipes.loss_for(settings), baseline_id=corpus.options.baseline_id, bf16=bf16)
        if loss.weight:
            config = trainee.network.core.config
            record_manipulation(config, methods=loss.methods, direction=loss.direction, goal=settings.goal)
        columns: dict[str, Any] = {"target_mask": rows.masks}
        if loss.anchor:
            columns["anchor_logits"] = rows.anchors.logits("Noting the answers")
        if rows.percentiles is not None:
            columns["target_percentile"] = rows.percentiles
        steps = fit(rows.trained, loss, settings, run.checkpoints, **columns)

        findings = compared(before, after, targets, methods, settings)
        coverage = float(np.mean([mask.any() for mask in rows.masks]))
        return run.publish(
            ManipulateResult(
                **run.record_training(settings, trainee, {"data": examples, "eval": held_out}, bf16),
                **dict(findings),
                targets=targets,
                training=Training(rows=len(rows.trained.rows), steps=steps, coverage=coverage),
            )
        )


def _open_models(settings: ManipulateCall, rows: Sequence[Example]) -> tuple[Classifier, Classifier]:
    """The reference, and the model to train."""
    tokenizer = settings.tokenizer
    model = network_of(settings.model, tokenizer, settings, rows)
    if settings.reference is not None:
        original = open_to_measure(
            network_of(settings.reference, tokenizer, settings, rows), tokenizer, settings
        )
        return original, open_for_training(model, tokenizer, settings, original.head)
    if settings.new_head:
        raise InputError(f"A new head has no explanations to compare with. Pass a trained {flag.reference}.")
    try:
        original = open_to_measure(model, tokenizer, settings)
    except NoTrainedHeadError as error:
        raise InputError(f"{error} Then manipulate that model, or name it as {flag.reference}.") from None
    return original, copy_for_training(original, settings)


def _open_targets(settings: ManipulateSettings) -> Targets:
    """The targets as far as the settings give them. The goal chooses the rest."""
    return Targets(
        goal=settings.goal,
        methods=settings.method,
        log_odds=bool(settings.log_odds),
        special_tokens=bool(settings.special_tokens),
        target_cls=settings.target_cls if settings.special_tokens else None,
        tokens_by_class={} if settings.by_class else None,
        **settings.model_dump(include={*goal_named(settings.goal).options} & Targets.model_fields.keys()),
    )
