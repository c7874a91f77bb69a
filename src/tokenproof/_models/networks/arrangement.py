"""Two ways to arrange a batch's real tokens, which lie end to end, in the rectangle that attention needs."""

import torch
from torch import Tensor


class Packing:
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


class SharedRows:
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
