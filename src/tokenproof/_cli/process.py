"""What a command may tune and a library may not, since the process is its own."""

import ctypes
import gc
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

_PASS_AFTER_PASS = ("audit", "manipulate", "study", "train")
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from malloc.h


def tune_process(command: str) -> None:
    """Before torch is imported."""
    with _without_collecting():
        from tokenproof._models.networks.kernels import keep_few_kernels

        keep_few_kernels()
        import_module(f"tokenproof._api.{command}")
    if command in _PASS_AFTER_PASS:
        keep_freed_memory()


@contextmanager
def _without_collecting() -> Iterator[None]:
    """The libraries make millions of lasting objects, which the collector would walk again and again."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def keep_freed_memory() -> None:
    """glibc gives a pass's memory back to the system, and getting it again costs a tenth of the next."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 2**25)  # the most that it allows
        libc.mallopt(_M_TRIM_THRESHOLD, 2**30)
