"""The C library's allocator. A command may tune it, since the process is its own."""

import ctypes
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from malloc.h


def keep_freed_memory() -> None:
    """glibc gives a pass's memory back to the system, and getting it again costs a tenth of the next."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 2**25)  # the most that it allows
        libc.mallopt(_M_TRIM_THRESHOLD, 2**30)
