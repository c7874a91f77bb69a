"""What a command may tune and a library may not, since the process is its own."""

import ctypes
import platform

_PASS_AFTER_PASS = ("audit", "manipulate", "study", "train")
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from malloc.h


def tune_process(command: str) -> None:
    """Before torch is imported."""
    from tokenproof._models.kernels import keep_few_kernels

    keep_few_kernels()
    if command in _PASS_AFTER_PASS:
        keep_freed_memory()


def keep_freed_memory() -> None:
    """glibc gives a pass's memory back to the system, and getting it again costs a tenth of the next."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 2**25)  # the most that it allows
        libc.mallopt(_M_TRIM_THRESHOLD, 2**30)
