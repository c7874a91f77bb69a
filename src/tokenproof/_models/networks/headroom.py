"""What a device's memory has turned out to hold. Once it has run out, every later pass is smaller."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TypeVar

import torch

from tokenproof._base.errors import InputError, flag

T = TypeVar("T")

# Only CUDA has a class of error for it. These are the words of MPS, and of the CPU on Unix and on Windows.
_NO_MEMORY = ("out of memory", "Invalid buffer size", "allocate memory", "not enough memory")


class TextTooLargeError(InputError, torch.OutOfMemoryError):
    """Also a lack of memory, since a pass within a pass may fit once the outer one is smaller."""


def is_lack_of_memory(error: BaseException) -> bool:
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or (
        isinstance(error, RuntimeError) and any(words in str(error) for words in _NO_MEMORY)
    )


@dataclass
class Headroom:
    share: float = 1.0
    """Of the rows that were planned for a pass."""
    _last_rows: int = 0

    def cut(self, passes: Iterable[list[int]]) -> Iterator[list[int]]:
        for planned in passes:
            size = math.ceil(self.share * len(planned))
            for start in range(0, len(planned), size):
                self._last_rows = len(planned[start : start + size])
                yield planned[start : start + size]

    def shrink(self) -> None:
        """After the last pass ran out of memory."""
        if self._last_rows == 1:
            raise TextTooLargeError(
                f"One text alone does not fit in the device's memory. Pass a smaller {flag.max_length}, or "
                f"{flag(device='cpu')}."
            ) from None
        self.share /= 2

    def run(
        self, job: Callable[[list[int]], T], passes: Iterable[list[int]]
    ) -> Iterator[tuple[list[int], T]]:
        """Each pass's rows and result."""
        for left in passes:
            planned = len(left)
            while left:
                chosen = left[: math.ceil(self.share * planned)]
                try:
                    result = job(chosen)
                except Exception as error:
                    if not is_lack_of_memory(error):
                        raise
                    self._last_rows = len(chosen)
                    self.shrink()
                    continue
                yield chosen, result
                left = left[len(chosen) :]
