"""What has been done to a live model since transformers built it: wrapped, compiled, spread or quantised.

On a GPU, transformers also downloads compiled kernels from the hub and puts them in place of activations and
norms, on loading and again at each `train()`. LRP cannot see into them, and they have no second derivative.
"""

from collections.abc import Hashable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from itertools import chain
from typing import Any

import torch
from torch import Tensor, nn

_KNOWN_CODE = ("torch.nn.", "torch._dynamo.", "transformers.", "peft.", "tokenproof.")


def is_foreign(module: nn.Module) -> bool:
    """Whether its `forward` is code that we know nothing about."""
    if _is_compiled(module) or is_hub_kernel(module):  # both are set aside while the model is borrowed
        return False
    written_in = getattr(type(module).forward, "__module__", None) or ""
    is_replaced = "forward" in vars(module) and not hasattr(
        module, "_hf_hook"
    )  # accelerate only moves tensors
    return is_replaced or not written_in.startswith(_KNOWN_CODE)


def uncompiled(model: nn.Module) -> AbstractContextManager[Any]:
    """A compiled graph has its backward pass fixed, so LRP's rules would be skipped in silence."""
    return (
        torch.compiler.set_stance("force_eager") if any(map(_is_compiled, model.modules())) else nullcontext()
    )


def _is_compiled(module: nn.Module) -> bool:
    forward = vars(module).get("forward")
    return module._compiled_call_impl is not None or hasattr(forward, "_torchdynamo_orig_callable")


def why_immovable(core: Any) -> str | None:
    """Why the model cannot be copied, cast or moved. None if it can."""
    if getattr(core, "is_quantized", False) or getattr(core, "quantization_method", None):
        return "its weights are quantised"
    if any(hasattr(module, "_hf_hook") for module in core.modules()):
        return "a device_map has spread it"
    return None


def state_of(module: nn.Module) -> Hashable:
    """It changes when a weight is trained, loaded, cast or moved."""
    return tuple(map(_state_of, chain(module.parameters(), module.buffers())))


def _state_of(tensor: Tensor) -> Hashable:
    """A fused optimiser leaves the version as it was, so a few of the values are read too."""
    state = tensor.dtype, tensor.device, None if tensor.is_inference() else tensor._version
    if type(tensor) not in (Tensor, nn.Parameter) or tensor.is_meta:  # quantised or offloaded
        return state
    return state, tensor.data_ptr(), *tensor.detach().flatten()[:: tensor.numel() // 16 | 1].tolist()


@contextmanager
def restored(model: nn.Module) -> Iterator[None]:
    """Undo what a model does to itself. BigBird, given a short text, swaps its attention for good."""
    saved = [(module, dict(vars(module)), dict(module._modules)) for module in model.modules()]
    try:
        yield
    finally:
        for module, attributes, children in saved:
            vars(module).update(attributes)
            module._modules.update(children)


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
