"""A network's passes, kept on disk, so that runs which ask the same of it compute that once."""

import io
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

import torch
from torch import Tensor

from tokenproof._models.networks.batching import run_whole
from tokenproof._models.networks.classifier import network_content
from tokenproof._models.networks.network import Batch, Job, Network, Tensors
from tokenproof._store import Codec, Identity, StaleError, Store, agree, digest_of


def _saved(tensors: Tensors) -> bytes:
    torch.save(tensors, buffer := io.BytesIO())
    return buffer.getvalue()


def _loaded(content: bytes) -> Tensors:
    return torch.load(io.BytesIO(content), weights_only=True)


class PassCache:
    """For one model, which must not change while this lives. Any number of processes may share the folder."""

    def __init__(self, folder: Path, fingerprint: Identity | None = None) -> None:
        self._folder, self._fingerprint = folder, fingerprint
        self._store: Store[Tensors] | None = None

    def map(self, job: Job, network: Network, batches: Iterable[Batch]) -> Iterator[Tensors]:
        if self._store is None:
            model = self._fingerprint or Identity(network_content(network))
            file = self._folder / f"{digest_of(model.facts)[:16]}.sqlite"
            self._store = Store(file, model, Codec(_saved, _loaded))
        store = self._store
        asked = (job.func.__qualname__, job.keywords) if isinstance(job, partial) else job.__qualname__
        question = digest_of((asked, network.precision, network.head))
        passes = [(digest_of((question, {k: v.tolist() for k, v in b.items()}))[:32], b) for b in batches]
        known = store.get(key for key, _ in passes)
        # The libraries that compute a pass may have changed, though the model has not.
        picked = [
            (key, batch) for key, batch in passes if key in known and store.spot_check.picks([question])
        ]
        try:
            again = {key: run_whole(job, network, batch) for key, batch in picked}
            store.keep(again, lambda _, now, earlier: _is_alike(now, earlier, network.precision))
        except StaleError:  # none of them has been used, so the run can go on
            known = {}
        try:
            for key, batch in passes:
                if (result := known.get(key)) is None:
                    store.keep({key: (result := run_whole(job, network, batch))})
                yield result
        finally:
            store.flush()


def _is_alike(now: Tensors | Tensor, earlier: Tensors | Tensor, precision: str) -> bool:
    if isinstance(now, dict) and isinstance(earlier, dict):
        return now.keys() == earlier.keys() and all(_is_alike(now[k], earlier[k], precision) for k in now)
    if isinstance(now, Tensor) and isinstance(earlier, Tensor):
        return agree(now.double(), earlier.double(), precision)
    return False
