"""Finding out how an altered or unlisted model works, by running it on two short texts.

A class's name says nothing of what a subclass, a wrapper or a swapped layer does.
"""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn

from tokenproof._base.errors import first_line
from tokenproof._models.encoded import Row
from tokenproof._models.networks.alterations import is_foreign
from tokenproof._models.networks.batching import on_device, pad
from tokenproof._models.networks.families import Family, Readout
from tokenproof._models.networks.network import Network, View

# Training asks at every step. A model is observed again only once its modules have changed.
_SEEN: WeakKeyDictionary[nn.Module, tuple[list[type], Family]] = WeakKeyDictionary()


def observed(network: Network, sample: Callable[[], Sequence[Row]]) -> Network:
    """The network, with its family corrected by what it does. `sample` gives rows of unequal length."""
    modules = list(network.model.modules())
    is_altered = isinstance(network.model, View) or any(map(is_foreign, modules))
    if network.family.is_listed and not is_altered:
        return network
    kinds = list(map(type, modules))
    if _SEEN.get(network.model, [None])[0] != kinds:
        rows = sorted(sample(), key=lambda row: len(row["input_ids"]))
        _SEEN[network.model] = kinds, _family(network.in_bf16(False), rows[0], rows[-1])
    return replace(network, family=_SEEN[network.model][1])


@torch.inference_mode(False)
def _family(network: Network, short: Row, long: Row) -> Family:
    family = network.family
    if family.padding and not _ignores_padding(network, short):
        family = replace(family, padding=None)
    try:
        weights = _position_weights(network, long)
    except _NoGradientError as error:
        return replace(family, gradient_obstacle=str(error), readout=None)
    return replace(family, readout=_readout(weights, family)) if family.attention == "layers" else family


def _ignores_padding(network: Network, row: Row) -> bool:
    longer = {name: [*values[:1], *values] for name, values in row.items()}
    with torch.no_grad(), network.borrowed():
        alone, padded = (
            network.logits(on_device(network, pad(network, rows)))[0] for rows in ([row], [row, longer])
        )
    tolerance = 0.05 if "16" in network.precision else 1e-4
    return bool((alone - padded).abs().max() <= tolerance * alone.abs().max())


class _NoGradientError(Exception):
    pass


def _position_weights(network: Network, row: Row) -> Tensor | None:
    """How much the head takes from each position's last state. None if it does not read those."""
    batch = on_device(network, pad(network, [row]))
    ids, seen = batch["input_ids"], dict[str, Tensor]()

    def at_table(module: nn.Module, inputs: Any, e: Tensor) -> Tensor:
        if "e" in seen:
            return e
        looked_up = inputs[0].T if network.family.time_first else inputs[0]
        if not isinstance(e, Tensor) or not torch.equal(looked_up[:, : ids.shape[1]].to(ids.device), ids):
            raise _NoGradientError("its embedding table does not give one vector per token")
        seen["e"] = e.detach().requires_grad_()
        return seen["e"].clone()

    def at_last_layer(module: nn.Module, inputs: Any, output: Any) -> None:
        seen["states"] = output[0]

    with torch.enable_grad(), network.borrowed(), ExitStack() as undo:
        undo.enter_context(network.core.get_input_embeddings().register_forward_hook(at_table))
        if network.core.base_model is not network.core or isinstance(network.model, View):
            undo.enter_context(network.core.base_model.register_forward_hook(at_last_layer))
        for module in filter(is_foreign, network.model.modules()):
            undo.enter_context(module.register_forward_hook(_require_gradient))
        logits = network.logits(batch)[0]
        if "e" not in seen or not logits.requires_grad:
            raise _NoGradientError("no gradient reaches its word embeddings")
        states = seen.get("states")
        sources = [seen["e"], *([states] if states is not None and states.requires_grad else [])]
        # Unequal factors, since the logits may have a constant sum.
        f = logits @ torch.arange(1, len(logits) + 1).to(logits)
        try:
            at_e, *at_states = torch.autograd.grad(f, sources, allow_unused=True)
        except RuntimeError as error:
            raise _NoGradientError(f"it has no backward pass ({first_line(error)})") from None
    if at_e is None:
        raise _NoGradientError("no gradient reaches its word embeddings")
    return at_states[0][0].float().norm(dim=-1).cpu() if at_states and at_states[0] is not None else None


def _require_gradient(module: nn.Module, inputs: Any, output: Any) -> None:
    """The residual stream would carry a gradient around such a layer, and the scores would look sound."""
    is_fed = any(isinstance(x, Tensor) and x.requires_grad for x in inputs)
    if not (is_fed and isinstance(output, Tensor) and output.is_floating_point()):
        return
    if not output.requires_grad or "NotImplemented" in (output.grad_fn.name() if output.grad_fn else ""):
        raise _NoGradientError(f"its {type(module).__name__} layers let no gradient through")


def _readout(weights: Tensor | None, family: Family) -> Readout | None:
    if weights is None:  # our own networks have no body apart from their head
        return family.readout if family.layout and family.layout.is_lean else None
    read = weights.nonzero()[:, 0].tolist()
    if read == [0]:
        return "first"
    if read == [len(weights) - 1]:
        return "last-unpadded" if family.readout == "last-unpadded" else "last"
    return "mean" if weights.min() > 0.98 * weights.max() else None
