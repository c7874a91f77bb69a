"""What this machine can do."""

import math
import os

import torch

from tokenproof._errors import InputError, first_line

_CPU_BF16_INSTRUCTIONS = ("avx512_bf16", "amx_bf16", "bf16")  # x86, x86, Arm
_CPU_PASS_BYTES = 2**31


def own_gpu() -> int:
    """Under torchrun, each process of a machine has its own."""
    return int(os.environ.get("LOCAL_RANK", 0))


def resolve_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name == "cuda":
        name = f"cuda:{own_gpu()}"
    try:
        probe = torch.zeros(1, device=name)
        probe.item()
    except (AssertionError, ImportError, RuntimeError) as error:
        raise InputError(
            f"The device {name!r} cannot be used: {first_line(error)}. Pass --device cpu."
        ) from error
    return probe.device


def has_bf16(device: torch.device) -> bool:
    """Whether bf16 is native. Torch emulates it elsewhere, which is slower than fp32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    capabilities = torch.cpu.get_capabilities()
    return device.type == "cpu" and any(capabilities.get(name) for name in _CPU_BF16_INSTRUCTIONS)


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
