"""What suits one model, found by trying it on a few rows: a baseline for ig, a method, and bf16."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from tokenproof._attribution.engine import engine_row, score_rows
from tokenproof._attribution.integrated import FEWEST_ADAPTIVE_POINTS
from tokenproof._attribution.methods import obstacle
from tokenproof._attribution.options import COMPLETENESS_TOLERANCE, Options, Scored
from tokenproof._attribution.settings import MethodSettings, PathStart
from tokenproof._attribution.trace import Trace
from tokenproof._base.errors import InputError, UnsupportedMethodError, flag, warn
from tokenproof._models.encoded import Row
from tokenproof._models.networks.alterations import is_foreign
from tokenproof._models.networks.batching import on_device, pad
from tokenproof._models.networks.classifier import Classifier
from tokenproof._models.networks.hardware import has_bf16

_FEWEST_TRIAL_ROWS, _TRIAL_ROWS = 4, 12
_SHORTEST_TRIAL_ROW = 24  # tokens
_TRIAL_SHARE = 1 / 16
_FAITHFUL_CORRELATION = 0.99

# Of the size of their terms, scores keep about 1/√width. Where e goes straight into a norm, the terms cancel.
_LEAST_KEPT = 2e-3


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
        keeps_template=classifier.network.is_prompted,
        mask_id=classifier.mask_id,
        filler_id=classifier.filler_id,
        most_rows=classifier.batch_size,
    )


def require_enough_steps(settings: MethodSettings) -> None:
    if settings.tolerance and settings.steps < FEWEST_ADAPTIVE_POINTS:
        raise InputError(
            f"{flag.tolerance} starts from {FEWEST_ADAPTIVE_POINTS} points. Pass more {flag.steps}."
        )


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


def default_baseline(classifier: Classifier) -> PathStart:
    """Zero, unless the model cannot tell one point on the way from zero from another."""
    if not _ignores_scale(classifier):
        return "zero"
    if classifier.tokenizer.mask_token_id is not None:
        return "mask"
    return "zero" if classifier.tokenizer.pad_token_id is None else "pad"


def is_degenerate(classifier: Classifier, method: str, options: Options) -> bool:
    """Where e goes straight into a norm, the methods that scale it follow their formula and say nothing."""
    scales_e = method == "grad-x-input" or (method == "ig" and options.baseline_id is None)
    return scales_e and _ignores_scale(classifier)


def warn_if_degenerate(classifier: Classifier, method: str, options: Options) -> None:
    """For a method that the user named. No default is degenerate."""
    if is_degenerate(classifier, method, options):
        warn(
            f"{method} asks what scaling a word's embedding does, but this {classifier.network.architecture} "
            f"model normalises the scale away, so the scores say little. Try {flag(method='occlusion')} or "
            "shapley."
        )


@torch.inference_mode(False)
@torch.enable_grad()
def _ignores_scale(classifier: Classifier) -> bool:
    network = classifier.network.in_bf16(False)
    # A block laid out as BERT's adds positions before its norm, and the word networks have no norm.
    if network.family.layout or network.family.attention != "layers" or obstacle(network, "grad-x-input"):
        return False
    try:
        trace = Trace(network, on_device(network, pad(network, classifier.sample_rows()[-1:])))
        terms = trace.value("e").detach() * trace.gradient(trace.logits[:, 0], "e")
    except UnsupportedMethodError:
        return False
    return bool(terms.sum(-1).abs().sum() < _LEAST_KEPT * terms.abs().sum())
