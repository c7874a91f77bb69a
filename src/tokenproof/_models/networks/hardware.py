"""What this machine can do."""

import math
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import product

import torch

from tokenproof._base.errors import InputError, first_line, flag

_CPU_BF16_INSTRUCTIONS = ("avx512_bf16", "amx_bf16", "bf16")  # x86, x86, Arm
# By name, since `torch.backends.mkldnn.fp32_precision` reads one switch and writes another.
_FP32_SWITCHES = (("generic", "all"), *product(("cuda", "mkldnn"), ("all", "matmul", "conv", "rnn")))
_CPU_PASS_BYTES = 2**31


def local_gpu() -> int:
    """Under torchrun, each process of a machine has its own."""
    return int(os.environ.get("LOCAL_RANK", 0))


def resolve_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name == "cuda":
        name = f"cuda:{local_gpu()}"
    try:
        probe = torch.zeros(1, device=name)
        probe.item()
    except (AssertionError, ImportError, RuntimeError) as error:
        raise InputError(
            f"The device {name!r} cannot be used: {first_line(error)}. Pass {flag(device='cpu')}."
        ) from error
    return probe.device


def has_bf16(device: torch.device) -> bool:
    """Whether bf16 is native. Torch emulates it elsewhere, which is slower than fp32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    capabilities = torch.cpu.get_capabilities()
    return device.type == "cpu" and any(capabilities.get(name) for name in _CPU_BF16_INSTRUCTIONS)


@contextmanager
def full_fp32() -> Iterator[None]:
    """Torch lets cuDNN round fp32 to TF32, and a user's setting may let any product round.

    A switch that was never set reads as its parent does, and writing that value back would pin it there.
    So parents go first, and only those that do not follow them are touched.
    """
    with ExitStack() as undo:
        for switch in _FP32_SWITCHES:
            if (precision := torch._C._get_fp32_precision_getter(*switch)) != "ieee":
                torch._C._set_fp32_precision_setter(*switch, "ieee")
                undo.callback(torch._C._set_fp32_precision_setter, *switch, precision)
        yield


@contextmanager
def without_cudnn() -> Iterator[None]:
    """`torch.backends.cudnn.flags` would also read the older TF32 switch, and raise if the newer is set."""
    was_enabled, torch.backends.cudnn.enabled = torch.backends.cudnn.enabled, False
    try:
        yield
    finally:
        torch.backends.cudnn.enabled = was_enabled


def pass_bytes(device: torch.device) -> int:
    """The memory that one pass through a model may take."""
    if device.type == "cuda":
        return torch.cuda.get_device_properties(device).total_memory // 3
    return _CPU_PASS_BYTES


def pass_tokens(device: torch.device) -> int:
    """Past this many tokens a larger batch is no faster, and it holds more padding."""
    return 2048 if device.type == "cpu" else 32768


def map_bytes(device: torch.device) -> float:
    """The most that one layer's attention maps should take. On a CPU, larger ones fall out of the cache."""
    return 2**23 if device.type == "cpu" else math.inf


def pass_overhead(device: torch.device) -> int:
    """What a pass costs before it has read anything, in tokens. On a CPU that is fetching the weights."""
    return 64 if device.type == "cpu" else 4096
