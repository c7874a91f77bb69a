"""Keeping the hub's kernels out of a model.

On a GPU, transformers downloads compiled kernels and puts them in place of activations and norms, on loading
and again at each `train()`. LRP cannot see into them, and they have no second derivative.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from torch import nn


def is_hub_kernel(layer: nn.Module) -> bool:
    return "_kernel_repo" in vars(layer)


def holds_hub_kernels(model: nn.Module) -> bool:
    return any(map(is_hub_kernel, _layers(model)))


def reset_hub_kernels(model: nn.Module) -> None:
    """Give each layer its own code back, and fetch no kernel later."""
    # transformers would also drop a `forward` that the user put on a layer.
    users_own = [
        (layer, layer.forward)
        for layer in model.modules()
        if "forward" in vars(layer) and not is_hub_kernel(layer)
    ]
    for module in model.modules():
        if getattr(type(module), "reset_kernels", None) and (module.use_kernels or holds_hub_kernels(module)):
            module.reset_kernels()  # type: ignore[operator]
    for layer, forward in users_own:
        layer.forward = forward


@contextmanager
def without_hub_kernels(model: nn.Module) -> Iterator[None]:
    """For a model of the user's, which gets its kernels back."""
    before = [(vars(layer), dict(vars(layer))) for layer in _layers(model)]
    reset_hub_kernels(model)
    taken = [
        (now, {name: value for name, value in earlier.items() if now.get(name) is not value})
        for now, earlier in before
    ]
    try:
        yield
    finally:
        for attributes, values in taken:
            attributes.update(values)


def _layers(model: nn.Module) -> Iterator[nn.Module]:
    """With the functions that a kernel can replace, such as the rotary embedding. Torch lists none."""
    for module in model.modules():
        yield module
        yield from vars(module).get("_kernel_funcs", {}).values()
