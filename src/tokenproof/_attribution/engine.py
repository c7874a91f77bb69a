"""Explain a batch under any number of methods from one forward pass, and many rows in batches by length."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from tokenproof._attribution.methods import METHODS, require_support
from tokenproof._attribution.options import UNITS, Options, Scored
from tokenproof._attribution.rules import TRUE_GRADIENT
from tokenproof._attribution.trace import Request, Trace
from tokenproof._base.errors import UnsupportedMethodError, flag
from tokenproof._base.progress import Advance, unheard
from tokenproof._models.encoded import Encoded, Row, unit_numbers, units_of
from tokenproof._models.networks.batching import Derivatives, on_device, run_passes
from tokenproof._models.networks.classifier import Classifier
from tokenproof._models.networks.network import ZEROED, Batch, Network, Tensors
from tokenproof._models.settings import Unit

_CLASSES = "explained_classes"


@dataclass(frozen=True)
class Attribution:
    logits: Tensor
    classes: Tensor
    scores: dict[str, Tensor]
    """Per method, (rows, tokens), and zero on padding."""
    diagnostics: dict[str, Tensor]


def attribute(
    network: Network,
    batch: Batch,
    methods: Sequence[str],
    classes: Tensor | None,
    options: Options,
    order: int = 0,
) -> Attribution:
    """Explain `classes`, or the predicted class if None. See `Trace` for `order`."""
    for name in methods:
        require_support(network, name)
    chosen = {name: METHODS[name] for name in methods}
    inside = [method.inside for method in chosen.values() if method.inside is not None]
    padding = ~batch["attention_mask"].bool()
    needs_graph = order > 0 or any(method.uses_gradient for method in chosen.values())
    with naming_refusals(methods), torch.set_grad_enabled(needs_graph):
        trace = Trace(network, batch, order=order, inside=inside)
        if classes is None:
            classes = torch.from_numpy(network.head.answer_classes(trace.logits.detach().cpu().numpy()))
        request = Request(trace, classes.to(trace.logits), options)
        scores = {name: method.score(request).masked_fill(padding, 0) for name, method in chosen.items()}
    if order:
        return Attribution(trace.logits, request.classes, scores, request.diagnostics)
    detached = {name: values.detach() for name, values in scores.items()}
    return Attribution(trace.logits.detach(), request.classes, detached, request.diagnostics)


@contextmanager
def naming_refusals(methods: Sequence[str]) -> Iterator[None]:
    """A `Trace` that refuses a model does not know which methods asked."""
    try:
        yield
    except UnsupportedMethodError as error:
        raise UnsupportedMethodError(
            f"{' and '.join(methods)} cannot explain {error}. Pass {flag(method='occlusion')} or shapley, "
            "which suit any model."
        ) from None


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
    """The rows' scores, in order. Those of a prompt's kept tokens, which are never shown, are left at 0."""
    # Even with no gradient, every layer's A is kept.
    keeps_layers = any(METHODS[name].uses_gradient or METHODS[name].inside for name in methods)
    derivatives = Derivatives.FIRST if keeps_layers else Derivatives.NONE
    network, job = classifier.network, partial(_score, methods=sorted(methods), options=options)
    given = {} if classes is None else {_CLASSES: classes}
    scored: dict[int, Scored] = {}
    reads_maps = any(METHODS[name].inside is TRUE_GRADIENT for name in methods)
    passes = run_passes(network, job, rows, options.most_rows, advance, derivatives, reads_maps, **given)
    for chosen, result in passes:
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
    return [scored[i] for i in range(len(rows))]


def _score(network: Network, batch: Batch, *, methods: Sequence[str], options: Options) -> Tensors:
    inputs = on_device(network, batch)
    classes = inputs.pop(_CLASSES, None)
    network, rest = network.resumed(inputs)
    result = attribute(network, rest, methods, classes, options)
    before = (len(network.prefix), 0)
    return {
        "real": batch["attention_mask"].bool(),
        "logits": result.logits.cpu(),
        "classes": result.classes.cpu(),
        "scores": {name: F.pad(values.cpu(), before) for name, values in result.scores.items()},
        "diagnostics": {name: values.cpu() for name, values in result.diagnostics.items()},
    }
