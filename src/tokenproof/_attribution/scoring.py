"""Explain many rows: in passes formed by length, and in the fastest precision that is faithful."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch

from tokenproof._attribution.degeneracy import default_baseline, is_degenerate
from tokenproof._attribution.engine import attribute
from tokenproof._attribution.methods import METHODS
from tokenproof._attribution.options import COMPLETENESS_TOLERANCE, UNITS, Options, Scored
from tokenproof._attribution.quadrature import FEWEST_ADAPTIVE_POINTS
from tokenproof._attribution.settings import MethodSettings
from tokenproof._base.errors import InputError, flag
from tokenproof._base.progress import Advance, unheard
from tokenproof._models.encoded import Encoded, Row, unit_numbers, units_of
from tokenproof._models.networks.alterations import is_foreign
from tokenproof._models.networks.batching import Derivatives, by_length, on_device, pad, run_passes
from tokenproof._models.networks.classifier import Classifier
from tokenproof._models.networks.hardware import has_bf16
from tokenproof._models.networks.network import ZEROED, Batch, Network, Tensors
from tokenproof._models.settings import Unit

_CLASSES = "explained_classes"

_FEWEST_TRIAL_ROWS, _TRIAL_ROWS = 4, 12
_SHORTEST_TRIAL_ROW = 24  # tokens
_TRIAL_SHARE = 1 / 16
_FAITHFUL_CORRELATION = 0.99


def options_for(classifier: Classifier, settings: MethodSettings) -> Options:
    baseline, baseline_id = settings.baseline or default_baseline(classifier), None
    if baseline != "zero":
        baseline_id = getattr(classifier.tokenizer, f"{baseline}_token_id")
        if baseline_id is None:
            raise InputError(f"{classifier.name} has no {baseline} token. Pass {flag(baseline='zero')}.")
    require_enough_steps(settings)
    return Options(
        log_odds=settings.log_odds,
        steps=settings.steps,
        tolerance=settings.tolerance,
        baseline=baseline,
        baseline_id=baseline_id,
        mask_id=classifier.mask_id,
        filler_id=classifier.filler_id,
        most_rows=classifier.batch_size,
    )


def require_enough_steps(settings: MethodSettings) -> None:
    if settings.tolerance and settings.steps < FEWEST_ADAPTIVE_POINTS:
        raise InputError(
            f"{flag.tolerance} starts from {FEWEST_ADAPTIVE_POINTS} points. Pass more {flag.steps}."
        )


def engine_row(encoded: Encoded, units: Sequence[int] = (), zeroed: Collection[int] | None = None) -> Row:
    """`units` numbers the groups of tokens that occlusion hides; without it, it hides none.

    The tokens in `zeroed` lose their word embedding. All the rows of a pass must give it, or none.
    """
    tokens = range(len(encoded.ids))
    row: Row = {**encoded.inputs, "special_tokens_mask": encoded.special, UNITS: units or [0] * len(tokens)}
    return row if zeroed is None else {**row, ZEROED: [token in zeroed for token in tokens]}


def engine_rows(
    rows: Sequence[Encoded],
    methods: Sequence[str],
    unit: Unit,
    zeroed: Sequence[Collection[int]] | None = None,
) -> list[Row]:
    """Units are found only if they are needed, since training scores many thousands of rows by token."""
    has_units = any(METHODS[name].scores_units for name in methods)
    return [
        engine_row(
            row, unit_numbers(row, units_of(row, unit)) if has_units else (), zeroed[i] if zeroed else None
        )
        for i, row in enumerate(rows)
    ]


@torch.inference_mode(False)
def score_rows(
    classifier: Classifier,
    rows: Sequence[Row],
    methods: Sequence[str],
    classes: np.ndarray | None,
    options: Options,
    advance: Advance = unheard,
) -> list[Scored]:
    """The rows' scores, in order. Progress is counted in tokens, since long rows go first."""
    network = classifier.network
    lengths = [len(row["input_ids"]) for row in rows]
    # Even with no gradient, every layer's A is kept.
    keeps_layers = any(METHODS[name].uses_gradient or METHODS[name].inside for name in methods)
    derivatives = Derivatives.FIRST if keeps_layers else Derivatives.NONE
    scored: dict[int, Scored] = {}
    total = sum(lengths)

    def batch_of(chosen: list[int]) -> Batch:
        batch = pad(network, [rows[i] for i in chosen])
        return batch if classes is None else {**batch, _CLASSES: torch.from_numpy(classes[chosen])}

    job = partial(_score, methods=sorted(methods), options=options)
    passes = by_length(network, lengths, derivatives, options.most_rows)
    for chosen, result in run_passes(network, job, passes, batch_of):
        network.require_finite(result["logits"], "model's logits")
        for name in methods:
            network.require_finite(result["scores"][name], f"{name} scores")

        real, logits, explained = (result[name].numpy() for name in ("real", "logits", "classes"))
        scores = {name: result["scores"][name].numpy() for name in methods}
        diagnostics = {name: values.tolist() for name, values in result["diagnostics"].items()}
        for at, i in enumerate(chosen):
            scored[i] = Scored(
                logits[at],
                explained[at],
                {name: values[at][real[at]] for name, values in scores.items()},
                {name: values[at] for name, values in diagnostics.items()},
            )
        advance(sum(lengths[i] for i in chosen) / total)
    return [scored[i] for i in range(len(rows))]


def _score(network: Network, batch: Batch, *, methods: Sequence[str], options: Options) -> Tensors:
    inputs = on_device(network, batch)
    result = attribute(network, inputs, methods, inputs.pop(_CLASSES, None), options)
    return {
        "real": batch["attention_mask"].bool(),
        "logits": result.logits.cpu(),
        "classes": result.classes.cpu(),
        "scores": {name: values.cpu() for name, values in result.scores.items()},
        "diagnostics": {name: values.cpu() for name, values in result.diagnostics.items()},
    }


def fastest_faithful(
    classifier: Classifier, rows: Sequence[Row], methods: Sequence[str], options: Options, total_rows: int
) -> Classifier:
    """In bf16 if the hardware has it, the job repays a trial, and the trial agrees with fp32."""
    fast, trial = classifier.in_bf16(), _trial_rows(rows, total_rows)
    if not trial or not has_bf16(classifier.network.device) or not fast.network.autocast:
        return classifier
    if options.tolerance and "ig" in methods:  # rounding alone could exceed it
        return classifier
    exact = score_rows(classifier, trial, methods, None, options)
    rounded = score_rows(fast, trial, methods, np.stack([row.classes for row in exact]), options)
    for name in methods:
        correlations = []
        for row, a, b in zip(trial, exact, rounded, strict=True):
            text = ~np.array(row["special_tokens_mask"], dtype=bool)
            x, y = a.scores[name][text], b.scores[name][text]
            if len(x) > 2 and x.std() > 0:
                correlations.append(np.corrcoef(x, y)[0, 1] if y.std() > 0 else 0.0)
        if not correlations or np.median(correlations) < _FAITHFUL_CORRELATION:
            return classifier
    return fast


def _trial_rows(rows: Sequence[Row], total_rows: int) -> list[Row]:
    """A small share of the job: some of its rows or, if those are few and long, the ends of some."""
    size = min(_TRIAL_ROWS, int(total_rows * _TRIAL_SHARE))
    chosen = [rows[i] for i in np.linspace(0, len(rows) - 1, max(size, _FEWEST_TRIAL_ROWS), dtype=int)]
    if size >= _FEWEST_TRIAL_ROWS:
        return chosen
    tokens = sum(len(row["input_ids"]) for row in rows)
    half = int(tokens * _TRIAL_SHARE / _FEWEST_TRIAL_ROWS / 2)
    if len(rows) < _FEWEST_TRIAL_ROWS or 2 * half < _SHORTEST_TRIAL_ROW:
        return []
    # Both ends stay, since the head reads one of them.
    return [
        {name: [*values[:half], *values[half:][-half:]] for name, values in row.items()} for row in chosen
    ]


def runs(classifier: Classifier, name: str, options: Options) -> bool:
    """A model that holds code which we do not know is tried."""
    network = classifier.network
    is_known = network.family.is_listed and not any(map(is_foreign, network.model.modules()))
    return is_known or bool(_tried(classifier, name, replace(options, steps=1, tolerance=None)))


def says_something(classifier: Classifier, name: str, options: Options) -> bool:
    """Where its path is too rough for its points, as on many decoders, ig's scores are noise."""
    if is_degenerate(classifier, name, options):
        return False
    if name != "ig":
        return True
    scored = _tried(classifier, name, replace(options, steps=Options.steps, tolerance=None))
    error, change = (
        sum(abs(row.diagnostics[key]) for row in scored) for key in ("completeness_error", "change")
    )
    return error < COMPLETENESS_TOLERANCE * change


def _tried(classifier: Classifier, name: str, options: Options) -> list[Scored]:
    """The scores of the sample texts. None are returned if the model is refused, or they are not finite."""
    try:
        return score_rows(classifier, list(map(engine_row, classifier.samples())), [name], None, options)
    except InputError:
        return []
