"""What this machine can do, and the kernels with which it does that fastest."""

import ctypes
import math
import os
import platform
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import cache
from itertools import product
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode

from tokenproof._base.errors import InputError, first_line, flag

_CPU_BF16_INSTRUCTIONS = ("avx512_bf16", "amx_bf16", "bf16")  # x86, x86, Arm
# By name, since `torch.backends.mkldnn.fp32_precision` reads one switch and writes another.
_FP32_SWITCHES = (("generic", "all"), *product(("cuda", "mkldnn"), ("all", "matmul", "conv", "rnn")))
_CPU_PASS_BYTES = 2**31
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from malloc.h

# oneDNN rearranges the weights on every call, which a small product does not repay.
_FEWEST_ROWS, _LEAST_WEIGHTS = 128, 256 * 256

# Fewer rows would not part evenly, and on fewer values two threads would mostly wait for Python's lock.
_FEWEST_TO_HALVE, _LEAST_TO_HALVE = 16, 2**19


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


def has_vnni() -> bool:
    """Whether the CPU multiplies int8 into sums of 32 bits."""
    return any(torch.cpu.get_capabilities().get(name) for name in ("avx512_vnni", "avx_vnni"))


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


def step_tokens(device: torch.device) -> int:
    """How many tokens of a long row a causal model reads at a time."""
    return pass_tokens(device) // 4


def map_bytes(device: torch.device) -> float:
    """The most that one layer's attention maps should take. On a CPU, larger ones fall out of the cache."""
    return 2**23 if device.type == "cpu" else math.inf


def pass_overhead(device: torch.device) -> int:
    """What a pass costs before it has read anything, in tokens. On a CPU that is fetching the weights."""
    return 64 if device.type == "cpu" else 4096


def in_halves(job: Callable[[slice], Tensor], x: Tensor, lengths: Tensor) -> Tensor:
    """`job` for all the rows of x. A large pass with no gradient gives each half of them half the threads.

    Threads that share each operation wait for one another after it, and for Python before the next.
    """
    threads = torch.get_num_threads()
    is_plain = x.is_cpu and not torch.is_grad_enabled() and not torch.is_autocast_enabled("cpu")
    if threads % 2 or not is_plain or len(x) < _FEWEST_TO_HALVE or x.numel() < _LEAST_TO_HALVE:
        return job(slice(None))
    middle = 1 + int((lengths.cumsum(0) - lengths.sum() / 2)[:-1].abs().argmin())

    def second_half() -> Tensor:
        torch.set_num_threads(threads // 2)  # like the two below, it is set for each thread
        with torch.inference_mode(x.is_inference()), torch.no_grad(), fast_products(x.device):
            return job(slice(middle, None))

    with ExitStack() as undo:
        undo.callback(torch.set_num_threads, threads)
        torch.set_num_threads(threads // 2)
        second = undo.enter_context(ThreadPoolExecutor(1)).submit(second_half)
        return torch.cat([job(slice(middle)), second.result()])


def keep_few_kernels() -> None:
    """For a whole process, before its first pass.

    oneDNN keeps a kernel for each of the last 1,024 shapes. Texts come in many shapes, so that saves no time,
    and the kernels split up the heap, which then keeps growing. Where it runs the linear layers, they are
    worth keeping from one layer to the next.
    """
    cpu = torch.device("cpu")
    kept = 64 if has_bf16(cpu) or has_vnni() or has_faster_products(cpu) else 0
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", str(kept))
    os.environ.setdefault("LRU_CACHE_CAPACITY", str(max(kept, 1)))  # torch's own cache cannot be off


def keep_freed_memory() -> None:
    """For a whole process. glibc hands a layer's memory back to the system, and the next faults it in."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 2**25)  # the most that it allows
        libc.mallopt(_M_TRIM_THRESHOLD, 2**30)


def fast_products(device: torch.device) -> AbstractContextManager[Any]:
    return LinearAsConvolution() if has_faster_products(device) else nullcontext()


def has_faster_products(device: torch.device) -> bool:
    return device.type == "cpu" and _mkl_is_slow()


@cache
def _mkl_is_slow() -> bool:
    capabilities = torch.cpu.get_capabilities()
    return bool(capabilities.get("avx512_f")) and "AMD" in capabilities.get("cpu_name", "")


class LinearAsConvolution(TorchFunctionMode):
    """Faster fp32 linear layers on AMD processors with AVX-512.

    Torch sends matrix products to MKL, which runs at under half speed there. It sends convolutions to oneDNN,
    which does not, and a linear layer is a convolution of width one.
    """

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if func is F.linear and not kwargs and _repays(*args[:2]):
            return _linear(*args)
        return func(*args, **(kwargs or {}))


def _repays(x: Tensor, weight: Tensor) -> bool:
    is_fp32 = x.dtype == weight.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    return is_fp32 and weight.numel() >= _LEAST_WEIGHTS and x.shape[:-1].numel() >= _FEWEST_ROWS


def _linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    # As an image one pixel wide with its channels last, x needs no copy.
    image = x.reshape(1, -1, 1, x.shape[-1]).permute(0, 3, 1, 2)
    y = F.conv2d(image, weight[:, :, None, None], bias)
    return y.permute(0, 2, 3, 1).reshape(*x.shape[:-1], -1)
