"""Attention needs rectangles of tokens. These are the ways to form them from tokens laid end to end."""

from collections.abc import Callable
from itertools import groupby

import torch
from torch import Tensor

from tokenproof._models.networks import hardware

_LEAST_PER_RUN = 2**14  # values in the average run, below which its calls take longer than padding would

Attend = Callable[[Tensor, Tensor, Tensor, Tensor | None], Tensor]
"""(queries, keys, values, which keys each query sees) → context, each as (rows, tokens, width)."""


class _Rectangle:
    keys: Tensor | None

    def pack(self, x: Tensor) -> Tensor:
        raise NotImplementedError

    def unpack(self, x: Tensor) -> Tensor:
        raise NotImplementedError

    def context(self, attend: Attend, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        return self.pack(attend(self.unpack(q), self.unpack(k), self.unpack(v), self.keys))


class Packing(_Rectangle):
    """Between (rows, tokens, width) and (real tokens, width)."""

    def __init__(self, real: Tensor) -> None:
        kept = real.clone()
        kept[:, 0] = True  # the head reads it even if a caller padded on the left
        self.real = real
        self._kept = kept.flatten().nonzero()[:, 0]
        # Padding borrows a neighbour's vector. As a key it is masked, and as a query it is dropped.
        self._places = kept.flatten().cumsum(0) - 1
        self._is_full = len(self._kept) == real.numel()
        self.firsts = self._places[:: real.shape[1]]
        self.keys = None if self._is_full and real.all() else real[:, None, None]

    def pack(self, x: Tensor) -> Tensor:
        x = x.flatten(0, 1)
        return x if self._is_full else x.index_select(0, self._kept)

    def unpack(self, x: Tensor) -> Tensor:
        return (x if self._is_full else x.index_select(0, self._places)).unflatten(0, self.real.shape)


class Runs:
    """Neighbouring texts of one length are a rectangle already, which needs no copy, padding or mask."""

    def __init__(self, shapes: list[tuple[int, int]]) -> None:
        self._shapes = shapes

    @classmethod
    def if_few(cls, packing: Packing, x: Tensor, heads: int) -> "Runs | Packing":
        """A GPU takes long over each call, and in 16 bits a CPU compiles a kernel for each shape."""
        is_full_width = x.element_size() >= 4 and not torch.is_autocast_enabled("cpu")
        if not (x.is_cpu and is_full_width and packing.real[:, 0].all()):
            return packing
        shapes = []
        for length, texts in groupby(packing.real.sum(-1).tolist()):
            rows, most = len(list(texts)), max(1, int(hardware.map_bytes(x.device) / (4 * heads * length**2)))
            shapes += [(min(most, rows - start), length) for start in range(0, rows, most)]
        return cls(shapes) if x.numel() >= _LEAST_PER_RUN * len(shapes) else packing

    def context(self, attend: Attend, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        runs = zip(self._cut(q), self._cut(k), self._cut(v), strict=True)
        return torch.cat([attend(*run, None).flatten(0, 1) for run in runs])

    def _cut(self, x: Tensor) -> list[Tensor]:
        parts = x.split([rows * length for rows, length in self._shapes])
        return [part.unflatten(0, shape) for part, shape in zip(parts, self._shapes, strict=True)]


class SharedRows(_Rectangle):
    """Short texts share a row of the rectangle, and each attends only to itself.

    A shuffled batch is mostly padding, on which attention would otherwise spend most of its time.
    """

    def __init__(self, rows: list[list[range]], width: int, device: torch.device) -> None:
        """`rows` holds the places of each text's tokens among the real ones."""
        slots = [[(token, text.start) for text in row for token in text] for row in rows]
        padded = [row + [(0, -1)] * (width - len(row)) for row in slots]
        places, owners = torch.tensor(padded, device=device).unbind(-1)
        self._shape, self._places = places.shape, places.flatten()
        filled = (owners >= 0).flatten().nonzero()[:, 0]
        self._slots = filled[self._places[filled].argsort()]
        self.keys = (owners[:, :, None] == owners[:, None, :])[:, None]

    @classmethod
    def if_fewer(cls, packing: Packing) -> "SharedRows | Packing":
        """First fit, from the longest text to the shortest."""
        real = packing.real
        if not real[:, 0].all():
            return packing
        spans = zip(packing.firsts.tolist(), real.sum(-1).tolist(), strict=True)
        texts = sorted((range(first, first + length) for first, length in spans), key=len, reverse=True)
        rows: list[list[range]] = []
        room: list[int] = []
        for text in texts:
            at = next((i for i, left in enumerate(room) if left >= len(text)), len(rows))
            if at == len(rows):
                rows.append([])
                room.append(real.shape[1])
            rows[at].append(text)
            room[at] -= len(text)
        return cls(rows, real.shape[1], real.device) if len(rows) < len(real) else packing

    def pack(self, x: Tensor) -> Tensor:
        return x.flatten(0, 1).index_select(0, self._slots)

    def unpack(self, x: Tensor) -> Tensor:
        return x.index_select(0, self._places).unflatten(0, self._shape)
